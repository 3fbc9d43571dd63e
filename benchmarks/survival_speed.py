"""Time a survival sweep beside R's cv.glmnet with a Cox model, on the same folds and cores.

    python benchmarks/survival_speed.py [--files SET.npz ...] [--rscript PATH] [--repeats 10]

A file holds `X`, `event` and `time`. Without any, one study is simulated. R needs glmnet and
survival. Both sides use all the cores that the process may, so limit those with `taskset`.

Our first sweep of each set compiles everything anew. R's time leaves out its start and its reading.
The exit status is 1 unless each compiled sweep is ten times as fast as the quicker of R's two.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from joblib import cpu_count

from vbgp_jax import StackedGPSurvival, cross_validate
from vbgp_jax.catalogue import FOLDS, REPEATS, STACKED
from vbgp_jax.data import survival_outcome
from vbgp_jax.evaluation import RepeatedStratifiedGroupKFold
from vbgp_jax.internal.concordance import concordance

ALPHAS = {"ridge": 0, "elastic-net": 0.5}
TARGET, N_WARM = 10, 3
R_START = 3  # seconds that are allowed beyond the limit


def simulate(n_samples=150, n_features=4000):
    """The first of five shared factors sets the hazard."""
    rng = np.random.default_rng(0)
    factors, loadings = rng.normal(size=(n_samples, 5)), 0.3 * rng.normal(size=(5, n_features))
    onset, end = rng.exponential(np.exp(-0.7 * factors[:, 0])), rng.uniform(0, 2, n_samples)
    X = factors @ loadings + rng.normal(size=(n_samples, n_features))
    return {"X": X, "event": onset < end, "time": np.minimum(onset, end)}


def sweep(X, y, splits):
    """The seconds until the held-out predictions are scored, and their concordance."""
    start = time.perf_counter()
    results = cross_validate(StackedGPSurvival(), X, y, cv=splits, progress=False)
    score = results.summary()["concordance"].item()
    assert results.failures.empty
    return time.perf_counter() - start, score


def sweep_in_r(X, y, splits, alpha, options):
    """Likewise, with a process for each core. At the limit, the concordance is NaN."""
    tests = [test for _, test in splits]
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(Path(folder, "X.bin"))
        pd.DataFrame(y).astype(float).to_csv(Path(folder, "samples.csv"), index=False)
        Path(folder, "tests.txt").write_text("".join(" ".join(map(str, t)) + "\n" for t in tests))
        script, cores = Path(__file__).with_suffix(".R"), str(cpu_count())
        process = subprocess.Popen(
            [options.rscript, script, folder, str(alpha), cores],
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            start_new_session=True,  # so that its workers can be ended with it
        )
        try:
            printed, _ = process.communicate(timeout=options.limit + R_START)
        except subprocess.TimeoutExpired:
            return options.limit, np.nan
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    if process.returncode:
        sys.exit("R failed. Check that it has glmnet and survival.")
    seconds, *risks = map(float, printed.split())
    folds = np.arange(len(tests)).repeat(list(map(len, tests)))
    return seconds, concordance(y[np.concatenate(tests)], np.array(risks), folds)


def compare_speed(name, study, options):
    """Print a set's times, and return the lowest ratio of R's to ours."""
    X, y = np.asarray(study["X"], float), survival_outcome(study["event"], study["time"])
    cv = RepeatedStratifiedGroupKFold(n_splits=FOLDS, n_repeats=options.repeats, random_state=0)
    splits = list(cv.split(X, y["event"]))
    print(f"\n{name}: {len(X)} x {X.shape[1]:,}, {len(splits)} folds, {cpu_count()} cores")

    jax.clear_caches()
    cold, score = sweep(X, y, splits)
    warm = np.median([sweep(X, y, splits)[0] for _ in range(N_WARM)])
    print(f"{STACKED}: {warm:.2f} s, and {cold - warm:.1f} s to compile; concordance {score:.3f}")
    ratios = []
    for peer in options.peers:
        seconds, score = sweep_in_r(X, y, splits, ALPHAS[peer], options)
        over = "over " if np.isnan(score) else ""
        ratios.append(seconds / warm)
        print(
            f"glmnet {peer}: {over}{seconds:.1f} s, or {over}{seconds / warm:.1f} times ours "
            f"({seconds / cold:.1f} with compiling); concordance {score:.3f}",
            flush=True,
        )
    return min(ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", nargs="+", type=Path, default=[])
    parser.add_argument("--rscript", default=shutil.which("Rscript"))
    parser.add_argument("--peers", nargs="+", choices=ALPHAS, default=list(ALPHAS))
    parser.add_argument("--repeats", type=int, default=REPEATS, help=f"of {FOLDS} folds")
    parser.add_argument("--limit", type=float, default=50, help="seconds for one of R's sweeps")
    options = parser.parse_args()
    if options.rscript is None:
        parser.error("R was not found. Name it with --rscript.")

    jax.config.update("jax_enable_compilation_cache", False)
    studies = {file.stem: np.load(file) for file in options.files} or {"simulated": simulate()}
    lowest = min(compare_speed(name, study, options) for name, study in studies.items())
    print(f"\nThe lowest ratio is {lowest:.1f}, and the target is {TARGET}.")
    sys.exit(int(lowest < TARGET))


if __name__ == "__main__":
    main()
