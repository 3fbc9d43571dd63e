"""The default model's sweeps, each preparation and whole commands, beside another checkout.

    python benchmarks/whole_study.py --against CHECKOUT [--files sets/*.npz] [--rscript Rscript]

The files are as for accuracy.py. Let nothing else run.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from throughput import machine, show, start_worker

N_SAMPLES, N_GENES, N_ROUNDS = 100, 20_000, 5
FOLDS = RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=0)
# These are also swept with as many folds as the default.
WIDE_SETS = "prostate", "arcene", "rna_platelet_cancer"
LABEL = ["--samples", "sheet.csv", "--label", "diagnosis"]


def simulate_counts():
    """Negative binomial, with five hidden factors, varied depth and 60 genes that differ."""
    rng, y = np.random.default_rng(0), np.arange(N_SAMPLES) % 2
    logs = rng.normal(3, 2.2, N_GENES) + rng.normal(0, 0.3, (N_SAMPLES, 1))
    logs += rng.normal(size=(N_SAMPLES, 5)) @ rng.normal(0, 0.12, (5, N_GENES))
    logs[:, :60] += y[:, None] * rng.normal(0, 0.4, 60)
    counts = rng.poisson(np.exp(logs) * rng.gamma(6, 1 / 6, logs.shape))
    return pd.DataFrame(counts).add_prefix("g").add_prefix("s", axis=0), y


def heading(title, *columns):
    print(f"\n{title}\n")
    show(columns)
    show(["---"] + ["--:"] * (len(columns) - 1))


def sweep_stacked(X, y, splits):
    """The seconds, the CPU seconds and the log loss."""
    import vbgp_jax

    started = time.perf_counter(), time.process_time()
    model = vbgp_jax.StackedGPClassifier()
    results = vbgp_jax.cross_validate(model, X, y, cv=splits, progress=False)
    loss = results.summary()["log_loss"].item()
    return time.perf_counter() - started[0], time.process_time() - started[1], loss


def compare_sweeps(checkout, sources, rscript, folds=None):
    """On these `folds`, or else on each set's own."""
    from accuracy import load
    from baselines import run_r

    columns = "ms a fit", "the other's", "times as fast", "log loss", "the other's"
    heading(
        f"Warm sweeps of stacked-gp, {folds or '3 x 5 folds'}",
        "data",
        *columns,
        "CPU ms a fit",
        "cv.glmnet's",
    )
    losses = []
    for source in sources:
        X, y, cv = load(source)
        cv = folds or cv
        X, y = np.asarray(X, float), np.unique(y, return_inverse=True)[1]
        splits = cv if isinstance(cv, list) else list(cv.split(X, y))
        with start_worker(None) as ours, start_worker(checkout) as other:
            rounds = [
                [worker.submit(sweep_stacked, X, y, splits).result() for worker in (ours, other)]
                for _ in range(4)
            ]
        (seconds, cpu_seconds, loss), (other_seconds, _, other_loss) = np.median(rounds[1:], axis=0)
        losses.append((loss, other_loss))
        train, glmnet = splits[0][0], np.nan
        if rscript:
            glmnet = run_r(rscript, X[train], y[train], X[train], "glmnet", 1).iloc[0, 0]
        ms = [f"{1e3 * own / len(splits):.0f}" for own in (seconds, other_seconds, cpu_seconds)]
        cells = *ms[:2], f"{other_seconds / seconds:.1f}", f"{loss:.4f}", f"{other_loss:.4f}"
        show([Path(source).stem, *cells, ms[2], f"{1e3 * glmnet:.0f}"])
    print("\nMean log loss {:.4f}, and the other's {:.4f}".format(*np.mean(losses, axis=0)))


def preparations(counts):
    from vbgp_jax import BlockPreparation, Preparation

    names, rng = list(counts), np.random.default_rng(0)
    gappy = (1e3 * (counts + rng.random(counts.shape))).mask(rng.random(counts.shape) < 0.1)
    cpm, clr = Preparation(method="log-cpm"), Preparation(method="clr")
    blocks = {"a": (cpm, names[:15_000]), "b": (clr, names[15_000:])}
    return {
        "log-cpm": (cpm, counts),
        "log-share": (Preparation(method="log-share"), counts),
        "tmm": (Preparation(method="tmm"), counts),
        "clr": (clr, counts),
        "detected": (Preparation(method="log-cpm", detected=0.5), counts),
        "top": (Preparation(method="log-cpm", top=15_000), counts),
        "median": (Preparation(method="log2"), gappy),
        "half-min": (Preparation(method="log2", impute="half-min"), gappy),
        "covariates": (BlockPreparation({"a": (cpm, names[2:])}, covariates=names[:2]), counts),
        "blocks": (BlockPreparation(blocks), counts),
    }


def time_preparations():
    """Median seconds by name. They take turns, and the first round compiles."""
    from vbgp_jax import VBGPClassifier, cross_validate

    counts, y = simulate_counts()
    cases, y = preparations(counts), np.random.default_rng(0).permutation(y)

    def seconds(preparation, X):
        model = make_pipeline(preparation, VBGPClassifier(relevance="fixed", max_iter=1))
        started = time.perf_counter()
        cross_validate(model, X, y, cv=FOLDS, progress=False)
        return time.perf_counter() - started

    rounds = [{name: seconds(*case) for name, case in cases.items()} for _ in range(1 + N_ROUNDS)]
    return pd.DataFrame(rounds[1:]).median()


def compare_preparations():
    heading("Next to no fitting, 100 x 20,000", "preparation", "ms a fold", "times log-cpm")
    with start_worker(None) as worker:
        times = worker.submit(time_preparations).result()
    for name, seconds in times.items():
        each = 1e3 * seconds / FOLDS.get_n_splits()
        show([name, f"{each:.0f}", f"{seconds / times['log-cpm']:.2f}"])


def run_command(checkout, folder, *arguments):
    """Its seconds, and the peak bytes of it and its workers together."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    paths = {} if checkout is None else {"PYTHONPATH": str(checkout)}
    command, started, peak = [sys.executable, "-m", "vbgp_jax", *arguments], time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(command, cwd=folder, env=os.environ | paths, **quiet) as job:
        while job.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(p.memory_info().rss for p in [job, *job.children(True)]))
            time.sleep(0.1)
    if job.returncode:
        raise subprocess.CalledProcessError(job.returncode, command)
    return time.perf_counter() - started, peak


def compare_commands(checkout):
    heading("Cold commands", "command", "s", "the other's", "share", "GB", "the other's")
    with tempfile.TemporaryDirectory() as name:
        folder, (counts, y) = Path(name), simulate_counts()
        counts.T.to_csv(folder / "counts.tsv", sep="\t", index_label="gene")
        pd.DataFrame({"id": counts.index, "diagnosis": y}).to_csv(folder / "sheet.csv", index=False)
        run_command(None, folder, "example", "study")
        cases = {
            "the README's first analysis": (folder / "study", ["--positive", "cancer"], []),
            "tmm, 100 x 20,000; the other has one repeat": (
                folder,
                ["--transform", "tmm"],
                ["--repeats", "1"],
            ),
        }
        for title, (place, options, shorter) in cases.items():
            command = ["compare", "counts.tsv", *LABEL, *options, "--no-cache", "--out", "out"]
            rounds = [
                [
                    run_command(None, place, *command),
                    run_command(checkout, place, *command, *shorter),
                ]
                for _ in range(3)
            ]
            (ours, others), peaks = np.median(rounds, axis=0)[:, 0], np.max(rounds, axis=0)[:, 1]
            cells = f"{ours:.1f}", f"{others:.1f}", f"{ours / others:.2f}"
            show([title, *cells, *(f"{peak / 1e9:.2f}" for peak in peaks)])


def main():
    parts = ["sweeps", "preparations", "commands"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--against", type=Path, required=True, help="a checkout of another commit")
    parser.add_argument("--files", nargs="+", type=Path, help="in place of the public sets")
    parser.add_argument("--rscript", help="an Rscript that has glmnet")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    checkout = options.against.resolve()
    if not (checkout / "vbgp_jax").is_dir():
        parser.error(f"{options.against} has no folder vbgp_jax.")
    with start_worker(None) as worker:
        print(worker.submit(machine).result()[1])
    if "sweeps" in options.only:
        from vbgp_jax.data import PUBLIC_DATASETS

        sources = options.files or PUBLIC_DATASETS
        compare_sweeps(checkout, sources, options.rscript)
        if wide := [source for source in sources if Path(source).stem in WIDE_SETS]:
            compare_sweeps(checkout, wide, None, FOLDS)
    if "preparations" in options.only:
        compare_preparations()
    if "commands" in options.only:
        compare_commands(checkout)


if __name__ == "__main__":
    main()
