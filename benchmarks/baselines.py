"""Time each competitor beside its R original, and measure its peak memory on wide data.

    python benchmarks/baselines.py [--rscript PATH] [--only time|memory|comparators]

R needs the packages sda, pamr, plsgenomics and e1071. The exit status is 1 if a method is slower
than R's, or needs 2 GiB or more.

`--only comparators` needs glmnet and ranger instead. It prints the CPU time of the elastic net,
ridge and the forest on public sets, and sets no target.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from vbgp_jax import fetch_dataset
from vbgp_jax.baselines import PAM, PLSLDA, DefaultSVM, PseudoInverseLDA, ShrinkageDA
from vbgp_jax.catalogue import make_model

METHODS = {
    "PAM, threshold given": PAM(threshold=1),
    "PAM, tuned": PAM(),
    "SLDA": ShrinkageDA(),
    "SLDA, higher criticism": ShrinkageDA(selection="hc"),
    "SLDA, FNDR": ShrinkageDA(selection="fndr"),
    "SDDA": ShrinkageDA(diagonal=True),
    "SDDA, higher criticism": ShrinkageDA(diagonal=True, selection="hc"),
    "PLS-LDA, 3 components": PLSLDA(n_components=3),
    "PLS-LDA, tuned": PLSLDA(),
    "Pseudo-inverse LDA": PseudoInverseLDA(),
    "SVM": DefaultSVM(),
}
TIMED_SHAPES = [(50, 1_000, 2), (100, 5_000, 4)]  # samples, features, classes
WIDE_SHAPE = (200, 50_000, 2)
MEMORY_LIMIT_MIB = 2048
REPEATS = 15  # R stops repeating a method once it has had a second.
COMPARATORS = ["elastic-net", "ridge", "forest"]
COMPARATOR_SETS = ["colon", "srbct", "prostate", "arcene"]
COMPARATOR_SEEDS = 3


def make_problem(n_samples: int, n_features: int, n_classes: int) -> tuple[np.ndarray, ...]:
    """Training rows, their labels and as many new rows: five shared factors, 50 real features."""
    rng = np.random.default_rng(0)
    y = np.arange(n_samples) % n_classes
    rows = rng.standard_normal((2, n_samples, n_features))
    loadings = 0.3 * rng.standard_normal((5, n_features))
    means = 0.7 * rng.standard_normal((n_classes, 50))
    for half in rows:
        half += rng.standard_normal((n_samples, 5)) @ loadings
        half[:, :50] += means[y]
    return rows[0], y, rows[1]


def run_python(name: str, X: np.ndarray, y: np.ndarray, new: np.ndarray) -> tuple[float, object]:
    """The seconds that one fit and prediction take, and the predicted classes."""
    start = time.perf_counter()
    classes = METHODS[name].fit(X, y).predict(new)
    return time.perf_counter() - start, classes


def run_r(
    rscript: str, X: np.ndarray, y: np.ndarray, new: np.ndarray, part: str, repeats: int
) -> pd.DataFrame:
    """A row a method: R's median seconds on one thread, then any predicted classes."""
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(Path(folder, "train.bin"))
        new.tofile(Path(folder, "test.bin"))
        np.savetxt(Path(folder, "y.txt"), y, fmt="%d")
        subprocess.run(
            [rscript, Path(__file__).with_suffix(".R"), folder, str(repeats), part],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return pd.read_csv(Path(folder, "results.csv"), header=None, index_col=0)


def compare_times(rscript: str, shape: tuple[int, int, int]) -> bool:
    """Print the times, and say whether none is slower than R's."""
    problem = make_problem(*shape)
    r_results = run_r(rscript, *problem, "competitors", REPEATS)
    rows = {}
    for name in METHODS:
        with threadpool_limits(1):
            times, classes = zip(*(run_python(name, *problem) for _ in range(REPEATS)), strict=True)
        r_seconds, *r_classes = r_results.loc[name]
        rows[name] = {
            "ms": 1000 * np.median(times),
            "R ms": 1000 * r_seconds,
            "times faster": r_seconds / np.median(times),
            "% same class": 100 * np.mean(classes[0] == r_classes),
        }
    table = pd.DataFrame(rows).T
    print("\nFit and predict, {} x {:,}, {} classes".format(*shape), table.round(1), sep="\n")
    return table["times faster"].min() >= 1


def cpu_seconds(name: str, seed: int, X: np.ndarray, y: np.ndarray) -> float:
    model = make_model(name).set_params(random_state=seed)
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(X, y)
        return time.process_time() - start


def compare_comparators(rscript: str) -> None:
    columns = {}
    for source in COMPARATOR_SETS:
        data = fetch_dataset(source)
        X, y = data.X.to_numpy(float), np.unique(data.y, return_inverse=True)[1]
        columns[source, "ours"] = {
            name: np.median([cpu_seconds(name, seed, X, y) for seed in range(COMPARATOR_SEEDS)])
            for name in COMPARATORS
        }
        columns[source, "R"] = run_r(rscript, X, y, X, "comparators", COMPARATOR_SEEDS)[1]
    print("CPU seconds of one tuned fit", pd.DataFrame(columns).round(2).to_string(), sep="\n")


def measure_wide(name: str) -> dict[str, float]:
    with threadpool_limits(1):
        seconds, _ = run_python(name, *make_problem(*WIDE_SHAPE))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"seconds": seconds, "peak MiB": peak // (2**20 if sys.platform == "darwin" else 2**10)}


def check_memory() -> bool:
    """Print the peak of a fresh process for each method, and say whether all are in the limit."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        table = pd.DataFrame(pool.map(measure_wide, METHODS), index=list(METHODS))
    print("\nFit and predict, {} x {:,}, {} classes".format(*WIDE_SHAPE), table.round(2), sep="\n")
    return table["peak MiB"].max() < MEMORY_LIMIT_MIB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rscript", default="Rscript", help="the default is the one on PATH")
    parser.add_argument(
        "--only", choices=["time", "memory", "comparators"], help="memory needs no R"
    )
    options = parser.parse_args()
    if options.only != "memory" and not shutil.which(options.rscript):
        parser.error(f"{options.rscript} was not found: give --rscript, or use --only memory")

    if options.only == "comparators":
        compare_comparators(options.rscript)
        return

    met = []
    if options.only != "time":
        met.append(check_memory())
    if options.only != "memory":
        met += [compare_times(options.rscript, shape) for shape in TIMED_SHAPES]
    if not all(met):
        sys.exit("A method is slower than its R original, or over the memory limit.")


if __name__ == "__main__":
    main()
