# The R half of baselines.py, which runs it as: Rscript baselines.R FOLDER REPEATS PART
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
repeats <- as.integer(arguments[2])
y <- factor(scan(file.path(folder, "y.txt"), quiet = TRUE))
read_matrix <- function(name) {
  path <- file.path(folder, name)
  matrix(readBin(path, "double", file.size(path) / 8), nrow = length(y), byrow = TRUE)
}
X <- read_matrix("train.bin")
new <- read_matrix("test.bin")

write_rows <- function(rows) {
  write.table(do.call(rbind, rows), file.path(folder, "results.csv"),
              sep = ",", row.names = FALSE, col.names = FALSE)
}
set.seed(0)

if (arguments[3] %in% c("comparators", "glmnet")) {
  suppressMessages(library(glmnet))
  colnames(X) <- paste0("x", seq_len(ncol(X)))
  family <- if (nlevels(y) > 2) "multinomial" else "binomial"
  methods <- list(
    "elastic-net" = function() cv.glmnet(X, y, family = family, alpha = 0.5, nfolds = 5),
    "ridge" = function() cv.glmnet(X, y, family = family, alpha = 0, nfolds = 5),
    "forest" = function() {
      ranger(x = X, y = y, probability = TRUE, importance = "impurity", num.threads = 1)
    }
  )
  if (arguments[3] == "glmnet") methods <- methods[1] else suppressMessages(library(ranger))
  cpu_seconds <- function(method) sum(system.time(suppressWarnings(method()))[1:2])
  write_rows(lapply(names(methods), function(name) {
    c(name, median(replicate(repeats, cpu_seconds(methods[[name]]))))
  }))
  quit()
}

suppressMessages({
  library(sda)
  library(pamr)
  library(plsgenomics)
  library(e1071)
})

shrinkage_da <- function(diagonal, select = NULL) {
  kept <- seq_len(ncol(X))
  if (!is.null(select)) {
    ranking <- sda.ranking(X, y, diagonal = diagonal, verbose = FALSE)
    kept <- ranking[select(ranking), "idx"]
  }
  fit <- sda(X[, kept, drop = FALSE], y, diagonal = diagonal, verbose = FALSE)
  predict(fit, new[, kept, drop = FALSE], verbose = FALSE)$class
}
by_hc <- function(ranking) seq_len(which.max(ranking[seq_len(nrow(ranking) %/% 10), "HC"]))
by_fndr <- function(ranking) ranking[, "lfdr"] < 0.8

pam <- function(threshold = NULL) {
  data <- list(x = t(X), y = y)
  fit <- pamr.train(data, threshold = threshold)
  if (is.null(threshold)) {
    cv <- pamr.cv(fit, data, nfold = 10)
    threshold <- max(cv$threshold[cv$error == min(cv$error)])
  }
  pamr.predict(fit, t(new), threshold)
}

# No package has this one. MASS::ginv would need a P x P matrix, so R gets the quick route too.
pseudo_inverse_lda <- function() {
  counts <- tabulate(y)
  means <- rowsum(X, y) / counts
  parts <- corpcor::fast.svd((X - means[y, ]) / sqrt(length(y) - nlevels(y)))
  weights <- parts$v %*% (crossprod(parts$v, t(means)) / parts$d^2)
  max.col(sweep(new %*% weights, 2, log(counts) - colSums(weights * t(means)) / 2, "+"), "first")
}

methods <- list(
  "PAM, threshold given" = function() pam(1),
  "PAM, tuned" = function() pam(),
  "SLDA" = function() shrinkage_da(FALSE),
  "SLDA, higher criticism" = function() shrinkage_da(FALSE, by_hc),
  "SLDA, FNDR" = function() shrinkage_da(FALSE, by_fndr),
  "SDDA" = function() shrinkage_da(TRUE),
  "SDDA, higher criticism" = function() shrinkage_da(TRUE, by_hc),
  "PLS-LDA, 3 components" = function() pls.lda(X, y, new, ncomp = 3)$predclass,
  "PLS-LDA, tuned" = function() pls.lda(X, y, new, ncomp = 1:10, nruncv = 10)$predclass,
  "Pseudo-inverse LDA" = pseudo_inverse_lda,
  "SVM" = function() predict(svm(X, y), new)
)

rows <- lapply(names(methods), function(name) {
  seconds <- c()
  while (length(seconds) < repeats && sum(seconds) < 1) {
    start <- Sys.time()
    classes <- methods[[name]]()
    seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
  }
  c(name, median(seconds), as.integer(classes) - 1)
})
write_rows(rows)
