"""The cost of a sweep: colon at 100 x 10 folds, beside a lone fit and scikit-learn.

    python benchmarks/sweep.py [--repeats 100] [--generated]

Each line is measured in a fresh process, so that it has its own compilation and peak memory.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn import model_selection

import vbgp_jax

N_FOLDS = 10


def load(generated):
    if not generated:
        try:
            data = vbgp_jax.fetch_dataset("colon")
            return "colon", data.X.to_numpy(), np.asarray(data.y)
        except OSError as error:
            print(f"Colon cannot be had: {error}", file=sys.stderr)
    y = np.repeat([0, 1], [22, 40])
    X = np.random.default_rng(0).normal(size=(len(y), 2000))
    X[:, :50] += y[:, None]
    return "generated data", X, y


def model():
    return vbgp_jax.VBGPClassifier(random_state=0)


def splitter(n_repeats):
    return model_selection.RepeatedStratifiedKFold(
        n_splits=N_FOLDS, n_repeats=n_repeats, random_state=0
    )


def timed(function, *arguments, **options):
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


def lone_fit(X, y):
    """The median seconds of a warm fit of the first fold."""
    train, _ = next(splitter(1).split(X, y))
    return np.median([timed(model().fit, X[train], y[train])[0] for _ in range(12)][1:])


def our_sweep(X, y, n_repeats):
    """Seconds to compile and seconds to sweep into a store, the peak MiB, and the error."""
    splits = list(splitter(n_repeats).split(X, y))
    largest = max(splits, key=lambda split: len(split[0]))
    first, _ = timed(vbgp_jax.cross_validate, model(), X, y, cv=[largest], progress=False)
    with tempfile.TemporaryDirectory() as store:
        options = {"cv": splitter(n_repeats), "store": store, "progress": False}
        seconds, results = timed(vbgp_jax.cross_validate, model(), X, y, **options)
    error = results.fold_scores["error"].mean()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return first, seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), error


def scikit_learn_sweep(X, y, n_repeats):
    """Seconds, with its workers' start and compilation, and the error."""
    options = {"cv": splitter(n_repeats), "n_jobs": -1}
    seconds, scores = timed(model_selection.cross_validate, model(), X, y, **options)
    get_reusable_executor().shutdown()  # Idle workers would hold this process for five minutes.
    return seconds, 1 - scores["test_score"].mean()


def in_fresh_process(function, *arguments):
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, warnings.simplefilter, ("ignore",)) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=100, help="of 10 folds, in the long sweep")
    parser.add_argument("--generated", action="store_true", help="data of colon's shape instead")
    options = parser.parse_args()
    name, X, y = load(options.generated)
    print(f"{name}, {X.shape[0]} x {X.shape[1]:,}")

    lone = in_fresh_process(lone_fit, X, y)
    print(f"A lone warm fit: {lone:.3f} s", flush=True)
    figures = []
    short = max(1, options.repeats // 10)
    for n_repeats in (short, options.repeats):
        first, seconds, peak, error = in_fresh_process(our_sweep, X, y, n_repeats)
        each = seconds / (N_FOLDS * n_repeats)
        figures.append((each, peak, first + seconds))
        print(
            f"{N_FOLDS * n_repeats:,} fits: {seconds:.1f} s, after {first:.1f} s for a first fit; "
            f"{each:.3f} s a fit, {each / lone:.2f} of a lone one; peak {peak:,.0f} MiB; "
            f"error {error:.3f}",
            flush=True,
        )
    time_ratio, memory_ratio, _ = np.divide(figures[1], figures[0])
    print(f"Long over short: {time_ratio:.2f} for the time a fit, {memory_ratio:.2f} for memory")

    theirs, error = in_fresh_process(scikit_learn_sweep, X, y, short)
    print(
        f"scikit-learn, n_jobs=-1, {N_FOLDS * short:,} fits: {theirs:.1f} s, "
        f"{theirs / figures[0][2]:.2f} times ours with compilation on both sides; error {error:.3f}"
    )


if __name__ == "__main__":
    main()
