import jax
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats
from scipy.spatial.distance import cdist

from vbgp_jax import core
from vbgp_jax.core._gram import packed_grams, unpack
from vbgp_jax.core._kernels import correlation, cross_correlation
from vbgp_jax.core._likelihoods import log_cdf_and_ratio
from vbgp_jax.core._lockstep import lockstep_cholesky
from vbgp_jax.core._relevance import Evidence
from vbgp_jax.core._sampler import log_evidences, unit_exponentials

N, P = 7, 11
KERNELS = [core.Linear(), core.RBF(), core.LinearPlusRBF()]
correlate = jax.jit(correlation, static_argnums=0)
multinomial_moments = jax.jit(core.MultinomialProbit(4).moments)
multinomial_probabilities = jax.jit(core.MultinomialProbit(4).probabilities)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def training_set(X):
    return core.TrainingSet(X, np.arange(len(X)) % 2, np.ones(len(X), bool), np.float64(1))


def expected_kernel(kernel, phi, X, new):
    linear = reference.correlation(phi[: P + 1], reference.with_ones(new), reference.with_ones(X))
    if kernel == core.Linear():
        return linear
    squared_scale = X.var(axis=0) @ phi[:P] / phi[P + 1]
    rbf = np.exp(-cdist(new, X, "sqeuclidean", w=phi[:P]) / (2 * squared_scale))
    return rbf if kernel == core.RBF() else np.average([linear, rbf], axis=0, weights=phi[-2:])


@pytest.fixture(params=KERNELS, ids=str)
def problem(request):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, P))
    phi = rng.uniform(0.3, 2, P + 1 + request.param.n_parameters)
    return request.param, phi, X - X.mean(axis=0), rng.normal(size=(N, 2))


def test_kernels_match_their_formulas(problem):
    kernel, phi, X, _ = problem
    new = np.random.default_rng(1).normal(size=(3, P))
    assert_allclose(correlate(kernel, phi, training_set(X)), expected_kernel(kernel, phi, X, X))
    across = jax.jit(cross_correlation, static_argnums=0)(kernel, phi, training_set(X), new)
    assert_allclose(across, expected_kernel(kernel, phi, X, new))


def evidence_of(kernel, phi, X, targets):
    C = expected_kernel(kernel, phi, X, X)
    return sum(reference.log_evidence(column, C, 0.5) for column in targets.T)


def test_the_sampler_scores_every_kernel_and_several_latents(problem):
    kernel, phi, X, targets = problem
    draws = np.stack([phi, phi[::-1]])

    @jax.jit
    def score(X):
        evidence = Evidence(kernel, training_set(X), targets, 0.5)
        return log_evidences(packed_grams(X, draws[:, :P], 2**20), draws[:, P:], evidence)

    expected = [evidence_of(kernel, draw, X, targets) for draw in draws]
    assert_allclose(score(X) - N * np.log(2 * np.pi), expected)


def test_the_gradient_step_matches_finite_differences(problem):
    kernel, phi, X, targets = problem
    slope = optimize.approx_fprime(
        np.log(phi), lambda v: evidence_of(kernel, np.exp(v), X, targets)
    )
    assert np.abs(slope).min() < 0.1 < np.abs(slope).max()
    expected = phi * np.exp(np.clip(slope, -0.1, 0.1))
    expected[: P + 1] /= expected[: P + 1].mean()

    gradient, evidence = (
        core.Gradient(max_step=0.1),
        Evidence(kernel, training_set(X), targets, 0.5),
    )
    update = jax.jit(lambda phi: gradient.update(None, phi, gradient.init(phi), evidence))(phi)
    assert_allclose(update.phi, expected, rtol=1e-5)


@given(
    X=arrays(float, (N, P), elements=st.floats(-1e3, 1e3)),
    phi=arrays(float, P + 4, elements=st.floats(1e-3, 1e3)),
)
def test_the_mixed_kernel_is_a_correlation_matrix(X, phi):
    C = np.asarray(correlate(core.LinearPlusRBF(), phi, training_set(X - X.mean(axis=0))))
    assert_allclose(C, C.T, atol=1e-9)
    assert_allclose(np.diag(C), 1, atol=1e-9)
    assert np.linalg.eigvalsh(C)[0] > -1e-8


@pytest.mark.parametrize("tile_bytes", [8, 200, 2**20])
def test_the_pair_table_gives_the_gram_matrices(tile_bytes):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(N, P)), rng.uniform(size=(3, P))
    unpack_all = jax.vmap(lambda packed: unpack(packed, N, N))
    grams = jax.jit(lambda X: unpack_all(packed_grams(X, weights, tile_bytes)))(X)
    assert_allclose(grams, np.einsum("ip,sp,jp->sij", X, weights, X))


def test_draws_are_independent_unit_exponentials():
    key = jax.random.wrap_key_data(np.zeros(2, np.uint32), impl="philox4x32")
    draws = np.asarray(jax.jit(unit_exponentials, static_argnums=2)(key, np.arange(20), 2000))
    assert stats.kstest(draws.ravel(), "expon").pvalue > 0.01
    assert np.abs(np.corrcoef(draws) - np.eye(20)).max() < 0.1


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 2e-5), ("float64", 1e-12)])
def test_the_probit_terms_are_accurate_in_both_tails(dtype, rtol):
    z = np.concatenate([-np.geomspace(1e6, 40, 50), np.linspace(-40, 8, 2000)]).astype(dtype)
    log_cdf, ratio = jax.jit(log_cdf_and_ratio)(z)
    assert ratio.dtype == dtype
    assert_allclose(log_cdf, special.log_ndtr(z.astype(float)), rtol=rtol)
    assert_allclose(ratio, np.sqrt(2 / np.pi) / special.erfcx(-z.astype(float) / 2**0.5), rtol=rtol)


@pytest.mark.parametrize(
    "m",
    [[0.3, -0.2, 1.0, 0.0], [6, 0, -1, 2], [-30, 0, 5, 1], [-300, 200, 199, -900], [90, 0, 0, 0]],
)
def test_multinomial_moments_match_adaptive_quadrature(m):
    m = np.array(m, float)
    margins = m[0] - m[1:]

    def log_integrand(u):
        return stats.norm.logpdf(u) + special.log_ndtr(u + margins).sum()

    mode = optimize.minimize_scalar(lambda u: -log_integrand(u)).x

    def integrands(u):
        ratios = np.exp(stats.norm.logpdf(u + margins) - special.log_ndtr(u + margins))
        return np.exp(log_integrand(u) - log_integrand(mode)) * np.append(1, ratios)

    total, *pulls = integrate.quad_vec(integrands, mode - 10, mode + 10)[0]
    pulls = np.array(pulls) / total
    auxiliary, log_likelihood = multinomial_moments(m[None], np.zeros(1, int))
    assert_allclose(log_likelihood[0], np.log(total) + log_integrand(mode), atol=1e-7)
    assert_allclose(auxiliary[0], np.append(m[0] + pulls.sum(), m[1:] - pulls), atol=1e-6)


@given(scores=arrays(float, (3, 4), elements=st.floats(-1e3, 1e3)))
def test_multinomial_probabilities_sum_to_one_and_follow_the_scores(scores):
    probabilities = np.asarray(multinomial_probabilities(scores))
    assert_allclose(probabilities.sum(axis=1), 1)
    in_order = np.take_along_axis(probabilities, scores.argsort(axis=1), axis=1)
    assert np.all(np.diff(in_order, axis=1) > -1e-12)


def test_two_multinomial_classes_are_the_probit_of_their_difference():
    m, labels = np.linspace(-9, 9, 10)[:, None], np.arange(10) % 2
    pair = np.hstack([-m, m]) / np.sqrt(2)
    auxiliary, _ = jax.jit(core.MultinomialProbit(2).moments)(pair, labels)
    difference = np.diff(auxiliary)[:, 0] / np.sqrt(2)
    assert_allclose(difference, reference.auxiliary(m[:, 0], 2 * labels - 1), atol=1e-9)
    probabilities = jax.jit(core.MultinomialProbit(2).probabilities)(pair)
    assert_allclose(probabilities[:, 1], stats.norm.cdf(m[:, 0]), atol=1e-9)


def test_the_lockstep_cholesky_matches_numpy_and_isolates_a_failure():
    rows = np.random.default_rng(0).normal(size=(5, 10, 20))
    matrices = rows @ rows.swapaxes(1, 2)
    matrices[0, 6, 6] = 0
    factors = np.moveaxis(jax.jit(lockstep_cholesky)(np.moveaxis(matrices, 0, 2)), 2, 0)
    assert np.isnan(factors[0, 6, 6])
    assert_allclose(factors[1:], np.linalg.cholesky(matrices[1:]), atol=1e-12)
