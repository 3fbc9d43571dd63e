"""What a GPU would run: its sizes, its CUDA program, and that program's results on the CPU."""

import re
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.pipeline import make_pipeline
from sweeps import (
    GP_SETTINGS,
    GP_SPLITS,
    Meets,
    assert_same,
    count_folds,
    make_data,
    meet,
    start_python,
    watching_bundles,
)

from vbgp_jax import (
    PanelClassifier,
    Preparation,
    SpikeSlabClassifier,
    VBGPClassifier,
    cross_validate,
)
from vbgp_jax.core._folds import learn_bundle, run_bundle
from vbgp_jax.core._linalg import border
from vbgp_jax.core._tensor_cores import (
    TensorCoreSampling,
    log_densities_draws_last,
    split,
    split_product,
)
from vbgp_jax.estimators._devices import Hardware, describe
from vbgp_jax.estimators._layout import lay_out
from vbgp_jax.internal.protocol import Shape, lane

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

GIB = 2**30
H100, T4, CPU = Hardware("gpu", 60 * GIB, True), Hardware("gpu", 11 * GIB), Hardware("cpu", 8 * GIB)
COLON, PROSTATE = Shape(1000, 56, 7, 2000, 2), Shape(200, 92, 11, 12600, 2)
GP, SPIKE_SLAB = VBGPClassifier()._method(2), SpikeSlabClassifier()._method(2)


@pytest.fixture
def on_h100(monkeypatch):
    for module in ("_bundler", "_on_device", "_base"):
        monkeypatch.setattr(f"vbgp_jax.estimators.{module}.describe", lambda device: H100)


def is_split(method):
    return isinstance(method.settings.relevance, TensorCoreSampling)


@pytest.mark.parametrize(
    ("capability", "expected"),
    [("7.5", False), ("8.0", True), ("9.0", True), ("12.0", True), ("gfx90a", False)],
)
def test_which_cards_have_tensor_cores(capability, expected):
    stats = {"bytes_limit": GIB}
    card = SimpleNamespace(platform="gpu", compute_capability=capability, memory_stats=stats.copy)
    assert describe(card) == Hardware("gpu", GIB, expected)


@pytest.mark.parametrize(
    ("method", "hardware", "shape", "splits"),
    [
        (GP, H100, COLON, True),
        (GP, H100, PROSTATE, True),
        (GP, T4, COLON, False),
        (GP, CPU, COLON, False),
        (GP, H100, COLON._replace(top=300), False),
        (GP, H100, Shape(50, 400, 100, 20000, 2), False),
        (VBGPClassifier(dtype="float64")._method(2), H100, COLON, False),
    ],
    ids=["colon", "prostate", "older card", "cpu", "few features", "huge pair table", "float64"],
)
def test_where_products_are_split(method, hardware, shape, splits):
    assert is_split(lay_out(method, hardware, shape).method) == splits


@pytest.mark.parametrize("method", [GP, SPIKE_SLAB])
def test_a_thousand_colon_folds_are_four_bundles_on_an_h100(method):
    layout = lay_out(method, H100, COLON)
    assert (layout.n_train, layout.n_kept) == (56, 2048)
    assert layout.capacity(1, None) == (256, 2, False)
    assert layout.capacity(4, 100) == (100, 8, False)
    similar = lay_out(method, H100, Shape(950, 50, 8, 1950, 2))
    assert similar._replace(shape=COLON) == layout
    assert similar.capacity(1, None) == (256, 2, False)


@given(
    st.sampled_from([GP, SPIKE_SLAB]),
    st.sampled_from([H100, T4]),
    st.integers(1, 10**5),
    st.integers(4, 1000),
    st.integers(1, 60000),
    st.none() | st.integers(1, 5000),
)
def test_bundles_hold_their_folds_and_fit_the_card(method, card, n_folds, n_train, n_features, top):
    layout = lay_out(method, card, Shape(n_folds, n_train, 20, n_features, 2, top))
    width, n_lanes, _ = layout.capacity(1, None)
    assert n_train <= layout.n_train < 1.13 * n_train + 8
    n_kept = min(top or n_features, n_features)
    assert n_kept <= layout.n_kept < 1.13 * n_kept + 64
    assert 1 <= width <= min(1.25 * n_folds, 256)
    assert (width, n_lanes) == (1, 1) or width * n_lanes * layout.fold_bytes <= 0.6 * card.memory


def test_a_bundle_too_wide_for_the_card_is_refused_with_the_remedy():
    with pytest.raises(MemoryError, match=r"GPU has 11.0 GiB.*smaller batch_size"):
        lay_out(GP, T4, PROSTATE).check_memory(1000)


@pytest.mark.parametrize(
    "model",
    [
        VBGPClassifier(),
        SpikeSlabClassifier(),
        pytest.param(PanelClassifier(), marks=pytest.mark.slow),
    ],
    ids=["gp", "ep", "panel"],
)
def test_the_cuda_program_of_a_whole_bundle_keeps_the_data_on_the_card(model, on_h100):
    def stop(call):
        raise KeyboardInterrupt

    X, y = make_data(n_samples=20, n_features=3000)
    X[0, 0] = np.nan
    pipeline = make_pipeline(Preparation(method="log2", top=1000), model)
    with watching_bundles(stop) as calls, suppress(KeyboardInterrupt):
        cross_validate(pipeline, np.exp(X), y, permutations=4, progress=False)
    [(*arguments, program)] = calls
    with jax.enable_x64(True):
        traced = jax.jit(partial(run_bundle, program=program)).trace(*arguments)
        text = traced.lower(lowering_platforms=("cuda",)).as_text()

    assert calls[0].folds.train.shape == (256, 16)
    assert set(re.findall(r"custom_call @([\w.]+)", text)) <= {"cusolver_potrf_ffi", "mhlo.topk"}
    assert not re.search(r"callback|stablehlo\.(infeed|outfeed|send|recv)", text)
    # Probabilities, 201 features with their ranks, and a few diagnostics: no axis of 16 x 1,000.
    shapes = {leaf.shape[1:] for leaf in jax.tree.leaves(traced.out_info)}
    without_models = {tuple(size for size in shape if size != 1) for shape in shapes}
    assert without_models == {(8, 2), (201,), ()}
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    narrow = [line for line in products if "[HIGHEST, HIGHEST]" not in line and "xf64>" not in line]
    assert len(narrow) == (3 if isinstance(model, VBGPClassifier) else 0)
    assert all(re.search(r"xbf16>, tensor<\w+xbf16>\) -> tensor<\w+xf32>", line) for line in narrow)


@pytest.mark.parametrize("method", ["tmm", "clr", "log-share"])
def test_the_cuda_program_that_learns_a_preparation_never_calls_back(method):
    counts = np.random.default_rng(0).poisson(5.0, (20, 50)).astype(float)
    counts[0, 0] = np.nan
    table = Preparation(method=method, detected=0.5, top=9, impute="half-min")._tabulate(counts)
    learn = jax.jit(partial(learn_bundle, steps=table.steps, in_turn=False))
    with jax.enable_x64(True):
        traced = learn.trace(table.arrays, np.ones((4, 20), bool), 4)
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert not re.search(r"custom_call|callback|stablehlo\.(infeed|outfeed|send|recv)", text)
    assert max(leaf.size for leaf in jax.tree.leaves(traced.out_info)) == 4 * 50


@pytest.mark.parametrize(
    ("stats", "free"),
    [(None, 16 * GIB), ({"bytes_limit": 9 * GIB, "bytes_in_use": 2 * GIB}, 7 * GIB)],
)
def test_a_cards_memory_is_what_it_has_free_and_never_the_hosts(stats, free):
    assert describe(SimpleNamespace(platform="gpu", memory_stats=lambda: stats)).memory == free


@pytest.mark.filterwarnings("error:.*one fold at a time")
def test_a_bundle_that_runs_out_of_memory_is_narrowed_and_tried_again(on_h100):
    def allocate(call):
        if len(call.folds.seed) > 2:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")

    def sweep(**options):
        model = VBGPClassifier(**GP_SETTINGS | {"relevance": "fixed"})
        return cross_validate(model, *make_data(), cv=GP_SPLITS, progress=False, **options)

    with watching_bundles(allocate) as calls:
        found = sweep(permutations=1, batch_size=6, n_jobs=1)
    assert [len(call.folds.seed) for call in calls] == [6, 3] + [1] * 12
    assert_same(found, sweep(permutations=1, batch_size=1))


BROKEN_CARD = """
import sys, jax.extend
def start():
    raise RuntimeError("CUDA_ERROR_NO_DEVICE")
jax.extend.backend.register_backend_factory("broken", start, priority=500, fail_quietly=False)
from vbgp_jax.cli import main
for device in ["--device", "cpu"], []:
    try:
        main(["fit", *sys.argv[1:], "--label", "y", "--model", "vbgp", "--top", "5", *device])
    except SystemExit as stop:
        print("status", stop.code)
"""


@pytest.mark.slow
def test_a_card_that_cannot_start_leaves_the_cpu(tmp_path):
    X, y = make_data()
    pd.DataFrame(X).add_prefix("g").assign(y=y).rename("s{}".format).to_csv(tmp_path / "t.csv")
    files = tmp_path / "t.csv", "--out", tmp_path / "m.vbgp"
    with start_python(BROKEN_CARD, *files, JAX_PLATFORMS="") as job:
        output, errors = job.communicate()
    assert re.findall(r"status (\d)", output) == ["0", "1"], errors
    assert "--device" in errors
    assert "CUDA_ERROR_NO_DEVICE" in errors
    assert "Traceback" not in errors


def test_lone_fits_in_a_sweep_take_the_devices_in_turn(monkeypatch):
    monkeypatch.setattr("vbgp_jax.estimators._base.find_devices", lambda name: ["first", "second"])

    def device_in(number):
        lane.set(number)
        return VBGPClassifier()._device()

    found = [copy_context().run(device_in, number) for number in range(3)]
    assert found == ["first", "second", "first"]


def test_split_products_keep_sixteen_bits():
    left, right = np.random.default_rng(0).normal(size=(2, 20, 500)).astype(np.float32)
    found = jax.jit(lambda a, b: split_product(split(a), split(b)))(left, right)
    error = np.abs(found - left.astype(float) @ right.T.astype(float))
    assert (error <= 2**-16 * np.abs(left) @ np.abs(right).T).all()


@pytest.mark.parametrize("n_latents", [1, 3])
def test_the_cholesky_with_the_draws_last_gives_scipys_density(n_latents):
    rng = np.random.default_rng(0)
    targets, factors = rng.normal(size=(11, n_latents)), rng.normal(size=(4, 11, 15))
    covariances = factors @ factors.swapaxes(1, 2)
    expected = [np.sum(multivariate_normal(cov=c).logpdf(targets.T)) for c in covariances]
    covariances[-1, 5, 5], expected[-1] = -1, np.nan
    with jax.enable_x64(True):
        matrices = jax.vmap(border, (0, None), out_axes=2)(covariances, targets)
        found = np.array(jax.jit(log_densities_draws_last, static_argnums=1)(matrices, n_latents))
    np.testing.assert_allclose(found - 11 * n_latents * np.log(2 * np.pi) / 2, expected)


@pytest.mark.slow
def test_split_products_agree_with_float64_and_singular_folds_are_fitted_again(on_h100, bundles):
    X, y = make_data(n_samples=12, n_features=150)
    X[1] = X[3]  # so the two folds that train on both have a singular kernel
    settings = {"n_draws": 40, "max_iter": 5, "random_state": 0}
    cv = [(np.delete(np.arange(12), test), test) for test in np.arange(12).reshape(4, 3)]
    cv = [(train[:8], test) for train, test in cv]
    found = cross_validate(VBGPClassifier(**settings), X, y, cv=cv, progress=False).predictions
    assert [(is_split(c.program.method), c.n_folds) for c in bundles] == [(True, 4), (False, 2)]
    assert not bundles[0].program.in_turn

    exact = VBGPClassifier(**settings, dtype="float64")
    expected = [exact.fit(X[train], y[train]).predict_proba(X[test])[:, 1] for train, test in cv]
    np.testing.assert_allclose(found["p_1"], np.ravel(expected), atol=1e-3)
    np.testing.assert_allclose(found["p_1"][:6], np.ravel(expected)[:6], atol=1e-4)


def test_a_lone_fit_never_splits_its_products(on_h100, monkeypatch):
    """On a real card they can move a probability by 0.003, which no CPU shows."""

    def refuse(*_):
        raise AssertionError("The products were split.")

    monkeypatch.setattr(TensorCoreSampling, "tabulate", refuse)
    X, y = make_data(n_samples=12, n_features=190)
    assert is_split(lay_out(GP, H100, Shape(1, 12, 0, 190, 2)).method)
    assert VBGPClassifier(n_draws=8, max_iter=2, random_state=0).fit(X, y).n_iter_ == 2


@pytest.mark.filterwarnings("error:.*one fold at a time")
@pytest.mark.slow
def test_other_models_run_while_the_gpu_works(on_h100, tmp_path):
    gp = VBGPClassifier(**GP_SETTINGS | {"relevance": "fixed"})
    models = {"gp": gp, "other": Meets(str(tmp_path))}
    with watching_bundles(lambda call: meet(tmp_path, "device", "model")) as calls:
        results = cross_validate(models, *make_data(), cv=GP_SPLITS, n_jobs=2, progress=False)
    assert results.failures.empty
    assert count_folds(calls) == 6
