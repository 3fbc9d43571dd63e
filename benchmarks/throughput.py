"""Whole sweeps through `cross_validate` on JAX's default device, and their agreement with float64.

    python benchmarks/throughput.py [--generated] [--against CHECKOUT]

A time runs from making the splits to the summary table. Let nothing else run.
"""

import argparse
import itertools
import multiprocessing
import os
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

N_FOLDS = 10
SHAPES = {"colon": (62, 2000), "prostate": (102, 12600)}
# On a GPU no further case starts after this, which bounds the run on a slow card.
GPU_SECONDS = 240


class Case(NamedTuple):
    """A CPU fits the first `n_checked` folds again in float64, and a GPU all of them."""

    model: str
    data: str
    cpu_fits: int
    gpu_fits: int
    n_checked: int


CASES = [
    Case("stacked", "colon", 200, 1000, 10),
    Case("spike-and-slab", "colon", 200, 1000, 10),
    Case("the paper's GP", "colon", 20, 1000, 10),
    Case("no arithmetic", "colon", 1000, 1000, 10),
    Case("stacked", "prostate", 20, 200, 2),
    Case("spike-and-slab", "prostate", 20, 200, 2),
    Case("the paper's GP", "prostate", 2, 100, 2),
    Case("stacked, for survival", "colon", 200, 1000, 10),
]


def start_worker(checkout):
    """It imports vbgp_jax only once it runs, and so from the checkout if there is one."""
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, look_first_in, (checkout,))


def look_first_in(checkout):
    warnings.simplefilter("ignore")
    if checkout is not None:
        sys.path.insert(0, str(checkout))


@cache
def load(name, generated):
    import vbgp_jax

    if not generated:
        data = vbgp_jax.fetch_dataset(name)
        return data.X.to_numpy(), np.asarray(data.y)
    n_rows, n_features = SHAPES[name]
    y = np.arange(n_rows) % 2
    X = np.random.default_rng(0).normal(size=(n_rows, n_features))
    X[:, :20] += y[:, None]
    return X, y


def simulate_times(classes):
    """One class has three times the hazard, and about a third are censored."""
    from vbgp_jax.data import survival_outcome

    rng = np.random.default_rng(0)
    onset, end = rng.exponential(1 + 2 * (classes == classes[0])), rng.exponential(4, len(classes))
    return survival_outcome(onset < end, np.minimum(onset, end))


def machine():
    import jax
    import joblib

    device = jax.local_devices()[0]
    return (
        device.platform,
        f"{device.device_kind}, {joblib.cpu_count()} cores, JAX {jax.__version__}",
    )


def sweep(case, n_fits, generated, seed=0, **settings):
    """The seconds, and the probabilities of the last class or of no event."""
    import vbgp_jax

    X, y = load(case.data, generated)
    model, options = vbgp_jax.VBGPClassifier(**settings), {}
    if case.model == "stacked":
        model = vbgp_jax.StackedGPClassifier(**settings)
    elif case.model == "stacked, for survival":
        model, y = vbgp_jax.StackedGPSurvival(**settings), simulate_times(y)
    elif case.model == "spike-and-slab":
        model = vbgp_jax.SpikeSlabClassifier(**settings)
    elif case.model == "no arithmetic":
        model.set_params(relevance="fixed", max_iter=1)
        X, options = X[:, :40], {"batch_size": 250}

    started = time.perf_counter()
    cv = RepeatedStratifiedKFold(
        n_splits=N_FOLDS, n_repeats=max(1, n_fits // N_FOLDS), random_state=0
    )
    if n_fits < N_FOLDS:
        cv = list(itertools.islice(cv.split(X, load(case.data, generated)[1]), n_fits))
    options |= {"cv": cv, "progress": False, "random_state": seed}
    results = vbgp_jax.cross_validate(model, X, y, **options)
    results.summary()
    return time.perf_counter() - started, results.predictions.iloc[:, -1].to_numpy()


def measure(workers, case, on_cpu, generated):
    """The workers take turns, since a shared machine's speed drifts."""
    n_fits, n_rounds = (case.cpu_fits, 5) if on_cpu else (case.gpu_fits, 3)
    rounds = [
        [worker.submit(sweep, case, n_fits, generated).result() for worker in workers]
        for _ in range(1 + n_rounds)
    ]
    cold, *warm = np.array([[seconds for seconds, _ in turns] for turns in rounds])
    seconds, found = np.median(warm, axis=0)[0], rounds[0][0][1]
    check = partial(sweep, case, case.n_checked if on_cpu else n_fits, generated, dtype="float64")
    _, exact = workers[0].submit(check).result()
    cells = [case.model, case.data, f"{n_fits:,}", f"{cold[0]:.1f}", f"{seconds:.3g}"]
    cells += [f"{1e3 * seconds / n_fits:.4g}", f"{np.abs(found[: len(exact)] - exact).max():.0e}"]
    if not on_cpu:
        seconds, reseeded = workers[0].submit(check, seed=1).result()
        cells += [f"{seconds:.3g}", f"{np.abs(reseeded - exact).max():.0e}"]
    if len(workers) > 1:
        cells.append(f"{np.median([theirs / ours for ours, theirs in warm]):.2f}")
        cells.append(f"{np.abs(found - rounds[0][1][1]).max():.0e}")
    return cells


def show(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--generated", action="store_true", help="data of the same shapes, offline")
    parser.add_argument("--against", type=Path, help="a checkout of another commit, to compare")
    options = parser.parse_args()
    started, checkouts = time.monotonic(), [None]
    if options.against is not None:
        if not (options.against / "vbgp_jax").is_dir():
            parser.error(f"{options.against} has no folder vbgp_jax.")
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Two share the card.
        checkouts.append(options.against.resolve())

    workers = [start_worker(checkout) for checkout in checkouts]
    platform, description = workers[0].submit(machine).result()
    print(f"{description}, float32, {'generated' if options.generated else 'public'} data\n")
    on_cpu = platform == "cpu"
    columns = ["model", "data", "fits", "cold, s", "warm, s", "ms a fit", "from float64"]
    if not on_cpu:
        columns += ["warm in float64, s", "from another seed"]
    if options.against is not None:
        columns += ["times as fast as the other", "from the other"]
    show(columns)
    show(["---"] * 2 + ["--:"] * (len(columns) - 2))
    for case in CASES:
        if on_cpu or options.against or time.monotonic() < started + GPU_SECONDS:
            show(measure(workers, case, on_cpu, options.generated))
        else:
            print(f"Out of time: skipped {case.model} on {case.data}.", file=sys.stderr)


if __name__ == "__main__":
    main()
