import re
from dataclasses import replace

import jax
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from vbgp_jax import core
from vbgp_jax.core import _vb
from vbgp_jax.core._gram import packed_grams
from vbgp_jax.core._kernels import correlation
from vbgp_jax.core._relevance import Evidence
from vbgp_jax.core._sampler import log_evidences, unit_exponentials

N, P, S = 12, 30, 25
SETTINGS = core.Settings(relevance=core.Sampling(n_draws=S), max_iter=4)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def make_key(seed=0):
    return jax.random.wrap_key_data(np.array([seed, 0], np.uint32), impl="philox4x32")


def make_fold(n_real=N, seed=0, n_rows=N):
    """The padding is rubbish, which a fit must ignore."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n_rows, dtype=np.int32) % 2
    X = rng.normal(size=(n_rows, P))
    X[:, :3] += 2 * labels[:, None]
    X[:n_real] -= X[:n_real].mean(axis=0)
    X[n_real:] *= 100
    return core.TrainingSet(X, labels, np.arange(n_rows) < n_real, np.float64(1))


def stack(items):
    return jax.tree.map(lambda *leaves: jax.numpy.stack(leaves), *items)


def draws_of(key):
    return np.asarray(jax.jit(unit_exponentials, static_argnums=2)(key, np.arange(S), P + 1), float)


def test_every_intermediate_of_an_iteration_matches_numpy():
    rng = np.random.default_rng(1)
    data, key = make_fold(), make_key()
    m, phi, psi = rng.normal(size=N), rng.uniform(0.2, 3, P + 1), rng.uniform(0.2, 3, P + 1)
    A = reference.with_ones(data.features)
    expected = reference.iterate(A, 2 * data.labels - 1, m, phi, psi, draws_of(key))

    @jax.jit
    def intermediates(key, data, draws):
        state = _vb.init(key, data, SETTINGS)._replace(latent=m[:, None], phi=phi, memory=psi)
        new, record = _vb.step(key, state, data, SETTINGS)
        packed = packed_grams(data.features, draws[:, :P], 2**20)
        evidence = Evidence(core.Linear(), data, new.latent, 1e-4)
        return {
            "C": correlation(core.Linear(), phi, data),
            "y": _vb.condition(state, data, SETTINGS)[0][:, 0],
            "m": new.latent[:, 0],
            "bound": record.lower_bound,
            "draws": unit_exponentials(key, np.arange(S), P + 1) / psi,
            "log_weights": log_evidences(packed, draws[:, P:], evidence)
            - N / 2 * np.log(2 * np.pi),
            "size": record.effective_sample_size,
            "phi": new.phi,
            "psi": new.memory,
        }

    actual = intermediates(key, data, expected["draws"])
    for name, value in expected.items():
        assert_allclose(actual[name], value, rtol=1e-9, atol=1e-12, err_msg=name)


def test_a_whole_fit_and_its_predictions_match_numpy():
    data, keys = make_fold(), jax.random.split(make_key(), SETTINGS.max_iter + 1)
    A, t = reference.with_ones(data.features), 2 * data.labels - 1
    m = np.asarray(jax.random.normal(keys[0], (N,), np.float32), float)
    state = {"m": m, "phi": np.ones(P + 1), "psi": np.ones(P + 1)}
    for key in keys[1:]:
        state = reference.iterate(A, t, state["m"], state["phi"], state["psi"], draws_of(key))
    new = np.random.default_rng(2).normal(size=(5, P))
    mean, nu, probability = reference.predict(
        A, t, state["m"], state["phi"], reference.with_ones(new)
    )

    posterior, _ = core.fit(make_key(), data, SETTINGS)
    prediction = core.predict(posterior, new, SETTINGS)
    assert_allclose(posterior.phi, state["phi"], rtol=1e-8)
    assert_allclose(prediction.mean[:, 0], mean, atol=1e-9)
    assert_allclose(prediction.variance, nu**2 - 1, atol=1e-9)
    assert_allclose(prediction.probabilities, np.column_stack([1 - probability, probability]))


def test_chunks_and_tiles_do_not_change_the_result():
    cramped = core.Sampling(n_draws=S, memory_budget=60_000, tile_bytes=600)
    whole = core.fit(make_key(), make_fold(), SETTINGS)
    pieces = core.fit(make_key(), make_fold(), replace(SETTINGS, relevance=cramped))
    assert cramped.cost(N, P, 8)[0] < SETTINGS.relevance.cost(N, P, 8)[0] - 2**24
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-9, atol=1e-12), whole, pieces)


@pytest.mark.slow
def test_padded_folds_in_a_batch_stop_where_each_would_alone():
    settings = replace(SETTINGS, max_iter=30, tol=0.012)
    keys = [make_key(seed) for seed in range(3)]
    folds = [make_fold(n_real=N, seed=seed, n_rows=N + 3) for seed in range(3)]
    posteriors, histories = core.fit_folds(stack(keys), stack(folds), settings)
    n_iterations = histories.ran.sum(axis=1).tolist()
    assert len(set(n_iterations)) > 1
    assert max(n_iterations) < settings.max_iter

    for number, (key, fold) in enumerate(zip(keys, folds, strict=True)):
        bare = core.TrainingSet(fold.features[:N], fold.labels[:N], fold.mask[:N], fold.constant)
        posterior, history = core.fit(key, bare, settings)
        assert_allclose(posteriors.phi[number], posterior.phi, rtol=1e-8)
        assert_allclose(posteriors.dual[number, :N], posterior.dual, atol=1e-9)
        assert_allclose(histories.lower_bound[number], history.lower_bound, atol=1e-9)
        changes = np.asarray(history.change)[: n_iterations[number]]
        assert changes[-1] < settings.tol <= changes[:-1].min()


def test_the_bound_rises_while_phi_is_fixed():
    settings = core.Settings(relevance=core.Fixed(), max_iter=8)
    posterior, history = core.fit(make_key(), make_fold(), settings)
    assert np.all(np.diff(history.lower_bound) > 0)
    assert_array_equal(posterior.phi, 1)


@pytest.mark.parametrize("noise", [-0.15, -2.0])
def test_draws_without_a_factor_get_no_weight_and_are_counted(noise):
    data, key, ones = make_fold(), make_key(), np.ones(P + 1)
    data = data._replace(constant=np.float64(1.5))
    A = np.column_stack([data.features, np.full(N, 1.5)])
    draws = draws_of(key)
    matrices = [reference.correlation(draw, A, A) for draw in draws]
    usable = [s for s, C in enumerate(matrices) if np.linalg.eigvalsh(C)[0] + noise > 0]
    m = np.linspace(-0.1, 0.1, N)

    evidence = Evidence(core.Linear(), data, m[:, None], noise)
    update = jax.jit(lambda: SETTINGS.relevance.update(key, 3 * ones, ones, evidence))()
    assert update.failed_draws == S - len(usable) > 0
    assert bool(usable) == (noise > -1)
    weights = np.exp([reference.log_evidence(m, matrices[s], noise) for s in usable])
    assert_allclose(update.phi, weights @ draws[usable] / weights.sum() if usable else 3 * ones)


def lowered_for_cuda(settings, n_folds=3):
    keys, folds = stack([make_key()] * n_folds), stack([make_fold()] * n_folds)
    folds = folds._replace(
        features=folds.features.astype("float32"), constant=folds.constant.astype("float32")
    )
    traced = core.fit_folds.trace(keys, folds, settings)
    return traced.lower(lowering_platforms=("cuda",)).as_text()


def test_on_cuda_all_folds_and_draws_share_one_cholesky():
    calls = [line for line in lowered_for_cuda(SETTINGS).splitlines() if "potrf" in line]
    shapes = [re.search(r": \(tensor<(\w+)xf32>\)", line)[1] for line in calls]
    assert all("cusolver_potrf_ffi" in line for line in calls)
    assert shapes.count(f"3x{S}x{N + 1}x{N + 1}") == 1
    assert set(shapes) == {f"3x{S}x{N + 1}x{N + 1}", f"3x{N}x{N}"}  # the other is Eq. 1's


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"tol": 0.01, "kernel": core.RBF(), "likelihood": core.MultinomialProbit(3)},
        {"relevance": core.Gradient(), "kernel": core.LinearPlusRBF()},
    ],
)
def test_the_cuda_program_stays_on_the_device_in_full_float32(changes):
    text = lowered_for_cuda(replace(SETTINGS, **changes))
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    assert products
    assert all("precision = [HIGHEST, HIGHEST]" in line and "f64" not in line for line in products)
    assert "callback" not in text
    assert "lapack" not in text


def test_a_batch_that_has_settled_skips_its_remaining_iterations():
    steps = []

    class Counting(core.Fixed):
        def update(self, key, phi, memory, evidence):
            jax.debug.callback(lambda: steps.append(1))
            return super().update(key, phi, memory, evidence)

    settings = core.Settings(relevance=Counting(), max_iter=50, tol=1e-2)
    keys, folds = stack([make_key(), make_key(1)]), stack([make_fold(), make_fold(9, seed=1)])
    _, histories = jax.block_until_ready(core.fit_folds(keys, folds, settings))
    jax.effects_barrier()
    assert len(steps) == histories.ran.sum(axis=1).max() < 15
