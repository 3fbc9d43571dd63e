"""Measurements of the package. Each runs in a process of its own, and returns a dict."""

import os
import platform
import resource
import sys
import time
import warnings
from functools import partial
from importlib.metadata import version
from pathlib import Path

import jax
import jax.numpy as jnp
import joblib
import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

import vbgp_jax
from speed_suite.peers import NumpyLoop
from vbgp_jax import VBGPClassifier, core, cross_validate
from vbgp_jax.core._gram import packed_grams
from vbgp_jax.core._relevance import Evidence
from vbgp_jax.core._sampler import log_evidences, unit_exponentials

# Rows in all, training rows of a tenfold split, and features.
SHAPES = {"colon": (62, 56, 2000), "prostate": (102, 92, 12600)}

warnings.filterwarnings("ignore", "The sampler's effective sample size")


def seconds(function):
    started = time.perf_counter()
    jax.block_until_ready(function())
    return time.perf_counter() - started


def median_seconds(function, repeats=5):
    seconds(function)  # Waited for, or the first timing would include it.
    return float(np.median([seconds(function) for _ in range(repeats)]))


def on_cpu():
    return jax.default_backend() == "cpu"


def product_rate(dtype="float32"):
    """Flops a second in a large product; on a CPU, the better of NumPy's and XLA's."""
    size = 2048 if on_cpu() else 8192
    matrix = np.random.default_rng(0).random((size, size), dtype)
    with jax.enable_x64(dtype == "float64"):
        resident = jnp.asarray(matrix)
        times = [median_seconds(lambda: jnp.matmul(resident, resident, precision="highest"), 3)]
    if on_cpu():
        times.append(median_seconds(lambda: matrix @ matrix, 3))
        time.sleep(0.2)  # BLAS's threads spin for a while
    return 2 * size**3 / min(times)


def floor_flops(n_rows, n_features, n_draws=300, max_iter=20):
    return max_iter * n_draws * n_rows * (n_rows + 1) * (n_features + 1)


def against_floor(function, n_fits, flops, dtype="float32", rounds=3):
    """Each round measures the rate again, since a shared machine's speed drifts."""
    pairs = np.array(
        [(flops / product_rate(dtype), seconds(function) / n_fits) for _ in range(rounds)]
    )
    floor, fit = np.median(pairs, axis=0)
    return {
        "seconds": fit,
        "floor_seconds": floor,
        "over_floor": np.median(pairs[:, 1] / pairs[:, 0]),
    }


def peak_mib():
    if not on_cpu():
        return jax.local_devices()[0].memory_stats()["peak_bytes_in_use"] / 2**20
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def generate(n_rows, n_features):
    y = np.arange(n_rows) % 2
    X = np.random.default_rng(0).normal(size=(n_rows, n_features))
    X[:, :20] += y[:, None]
    return X, y


def load(name, public, n_folds):
    n_all, n_train, n_features = SHAPES[name]
    X, y = generate(n_all, n_features)
    if public:
        data = vbgp_jax.fetch_dataset(name)
        X, y = data.X.to_numpy(), data.y
    splitter = StratifiedShuffleSplit(
        n_folds, train_size=n_train, test_size=n_all - n_train, random_state=0
    )
    return X, y, list(splitter.split(X, y))


def machine():
    description = Path("/proc/cpuinfo")
    lines = description.read_text().splitlines() if description.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    packages = "vbgp_jax", "jax", "jaxlib", "numpy", "scipy", "scikit-learn"
    return {
        "platform": jax.default_backend(),
        "devices": [device.device_kind for device in jax.local_devices()],
        "cpu": names[0] if names else platform.processor(),
        "cores": joblib.cpu_count(),
        "system": platform.platform(),
        "versions": {"python": platform.python_version(), **{p: version(p) for p in packages}},
        "environment": {k: v for k, v in os.environ.items() if k.startswith(("XLA_", "OPENBLAS_"))},
        "float32_gflops": product_rate() / 1e9,
    }


def fits(data, dtype, public, n_folds):
    """The paper's fit: the first in a process, a lone warm one, and inside warm sweeps."""
    X, y, splits = load(data, public, n_folds)
    # The time depends on no label, but a real difference would add the fits that check it.
    y, train = np.random.default_rng(0).permutation(y), splits[0][0]
    flops = floor_flops(*SHAPES[data][1:])
    fit = partial(VBGPClassifier(dtype=dtype, random_state=0).fit, X[train], y[train])

    def sweep(seed):
        model = VBGPClassifier(dtype=dtype, random_state=seed)
        return partial(cross_validate, model, X, y, cv=splits, progress=False)

    first = seconds(fit)
    sweep(0)()
    memory = peak_mib()
    timed = partial(against_floor, flops=flops, dtype=dtype, rounds=5 if data == "colon" else 3)
    lone = timed(fit, 1)
    seeded, unseeded = (timed(sweep(seed), n_folds) for seed in (0, None))
    return {
        "compile_seconds": first - lone["seconds"],
        "lone_seconds": lone["seconds"],
        "lone_over_floor": lone["over_floor"],
        "sweep_seconds": seeded["seconds"],
        "fits_a_second": 1 / seeded["seconds"],
        "sweep_over_floor": seeded["over_floor"],
        "unseeded_over_floor": unseeded["over_floor"],
        "peak_mib": memory,
    }


def first_fit(public, run):
    """A new process's first colon fit, and a warm one, against the NumPy loop over draws."""
    X, y, [(train, _)] = load("colon", public, 1)
    fit = partial(VBGPClassifier(random_state=0).fit, X[train], y[train])
    first, warm = seconds(fit), median_seconds(fit, 3)
    loop = seconds(partial(NumpyLoop().fit, X[train], y[train]))
    return {
        "first_seconds": first,
        "warm_seconds": warm,
        "numpy_seconds": loop,
        "warm_speedup": loop / warm,
    }


def profile(data):
    """Milliseconds of one iteration's parts, each compiled alone, and of the rest of a lone fit."""
    _, n_rows, n_features = SHAPES[data]
    X, y = generate(n_rows, n_features)
    features = jnp.asarray(X - X.mean(axis=0), "float32")
    fold = core.TrainingSet(features, jnp.asarray(y), jnp.ones(n_rows, bool), jnp.float32(1))
    key = jax.random.key(0, impl="philox4x32")
    evidence = Evidence(core.Linear(), fold, features[:, :1], 1e-4)

    n_iterations = 20 if data == "colon" else 3
    draw = partial(unit_exponentials, length=n_features + 1)
    grams = partial(packed_grams, tile_bytes=core.Sampling().tile_bytes)
    factor = partial(log_evidences, evidence=evidence)
    weights, rest = jnp.split(draw(key, jnp.arange(300)), [n_features], axis=1)

    def looped(function, fixed, varying):
        """As in a fit, XLA may hoist what depends on `fixed` alone, such as a small pair table."""

        def loop(fixed, varying):
            def step(number, _):
                return function(fixed, varying + number.astype(varying.dtype))

            blank = jax.eval_shape(function, fixed, varying)
            return jax.lax.fori_loop(0, n_iterations, step, jnp.zeros(blank.shape, blank.dtype))

        return partial(jax.jit(loop), fixed, varying)

    parts = {
        "random_numbers": looped(draw, key, jnp.arange(300)),
        "gram_matrices": looped(grams, features, weights),
        "cholesky": looped(factor, grams(features, weights), rest),
        "whole": partial(core.fit, key, fold, core.Settings(max_iter=n_iterations)),
    }
    rounds = [[median_seconds(part, 1) for part in parts.values()] for _ in range(5)]
    *times, whole = 1e3 * np.median(rounds, axis=0) / n_iterations
    return {
        "floor": 1e3 * floor_flops(n_rows, n_features, max_iter=1) / product_rate(),
        **dict(zip(parts, times, strict=False)),
        "rest": whole - sum(times),
        "whole": whole,
    }


def scaling(n_rows=56, n_features=2000, n_draws=300, n_folds=1, max_iter=20):
    """Seconds an iteration of a fit; of a fit inside a sweep if there are several folds."""
    X, y = generate(n_rows + 2, n_features)
    model = VBGPClassifier(n_draws=n_draws, max_iter=max_iter, random_state=0)
    splits = [np.split(np.roll(np.arange(len(y)), 2 * fold), [n_rows]) for fold in range(n_folds)]
    run = partial(cross_validate, model, X, y, cv=splits, progress=False)
    if n_folds == 1:
        run = partial(model.fit, X[:n_rows], y[:n_rows])
    first, memory = seconds(run), peak_mib()
    flops = floor_flops(n_rows, n_features, n_draws, max_iter)
    if first > 30:  # Compiling is then a small part, and a second run not worth the wait.
        fit, floor = first / n_folds, flops / product_rate()
        timing = {"seconds": fit, "floor_seconds": floor, "over_floor": fit / floor}
    else:
        timing = against_floor(run, n_folds, flops, rounds=3 if first < 8 else 1)
    return {
        "iteration_seconds": timing["seconds"] / max_iter,
        "floor_seconds": timing["floor_seconds"] / max_iter,
        "over_floor": timing["over_floor"],
        "peak_mib": memory,
    }


def peer(name, repeats):
    """Seconds a fit and test error on the paper's simulation, whose 1,000 test rows resolve it."""
    from speed_suite.peers import PEERS

    warnings.simplefilter("ignore")  # scikit-learn has one for each length scale at its bound
    times, errors = [], []
    for seed in range(repeats):
        train, test = vbgp_jax.make_simulation(random_state=seed)
        model = PEERS[name](seed)
        times.append(seconds(partial(model.fit, train.X.to_numpy(), train.y)))
        errors.append(np.mean(model.predict(test.X.to_numpy()) != test.y))
        if sum(times) > 60:
            break
    return {
        "repeats": len(times),
        "seconds": np.median(times),
        "error_percent": 100 * np.mean(errors),
    }
