# The R half of survival_speed.py, which runs it as: Rscript survival_speed.R FOLDER ALPHA CORES
suppressMessages({
  library(glmnet)
  library(survival)
})
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
samples <- read.csv("samples.csv")
X <- matrix(readBin("X.bin", "double", file.size("X.bin") / 8), nrow(samples), byrow = TRUE)
y <- Surv(pmax(samples$time, 1e-8), samples$event) # glmnet refuses a time of 0.
tests <- lapply(strsplit(readLines("tests.txt"), " "), function(rows) as.integer(rows) + 1)

held_out_risks <- function(fold) {
  set.seed(fold)
  test <- tests[[fold]]
  fit <- suppressWarnings(cv.glmnet(
    X[-test, ], y[-test], family = "cox", alpha = as.numeric(arguments[2]), nfolds = 5, nlambda = 40
  ))
  drop(predict(fit, X[test, ], s = "lambda.min"))
}
seconds <- system.time(
  risks <- parallel::mclapply(seq_along(tests), held_out_risks, mc.cores = as.integer(arguments[3]))
)[["elapsed"]]
stopifnot(sapply(risks, is.numeric))
cat(seconds, unlist(risks), sep = "\n")
