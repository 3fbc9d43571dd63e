"""The censored Gaussian likelihood, and EP on it, against quadrature and closed forms."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from vbgp_jax.core._censored import Bounds, fit_residuals, weighted_median
from vbgp_jax.core._ep import INTERCEPT_VARIANCE, Cavities, Prior, Problem, propagate_kernel
from vbgp_jax.core._ep_members import fit_member

N = 30
EVERY, BLANK = np.ones(N, bool), Cavities(np.zeros(N), np.ones(N))
fit = jax.jit(fit_member, static_argnames=("max_iter", "tol"))


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


def censored(seed, limit):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=N)
    latent, ends = x + rng.normal(size=N), limit + rng.normal(size=N)
    return x, Bounds(np.minimum(latent, ends), latent < ends)


def log_likelihoods(bounds, mean, sd=1):
    exact, above = (f(bounds.values, mean, sd) for f in (stats.norm.logpdf, stats.norm.logsf))
    return np.where(bounds.is_exact, exact, above)


@pytest.mark.parametrize("is_exact", [True, False])
@pytest.mark.parametrize("bound", [-3.0, 0.2, 4.0, 15.0])
def test_one_sites_moments_agree_with_quadrature(bound, is_exact):
    bounds, mean, variance = Bounds(np.array(bound), np.array(is_exact)), 0.5, 2.0
    f = np.linspace(-25, 25, 5001)
    mass = stats.norm.pdf(f, mean, variance**0.5) * np.exp(log_likelihoods(bounds, f))
    centre = np.average(f, weights=mass)
    log_mass, slope, bend = bounds.terms(mean, 1 + variance)
    assert_allclose(log_mass - is_exact * np.log(2 * np.pi) / 2, np.log(np.trapezoid(mass, f)))
    assert_allclose(mean + variance * slope, centre, rtol=1e-9)
    narrowed = variance - variance**2 * bend / (1 + variance)
    assert_allclose(narrowed, np.average((f - centre) ** 2, weights=mass), rtol=1e-9)


@pytest.mark.parametrize(
    ("limit", "tolerance"),
    [(np.inf, 1e-7), (0.5, 1e-3), (-1.5, 1e-2)],
    ids=["none", "some", "most"],
)
def test_ep_agrees_with_quadrature_over_the_slope_and_the_intercept(limit, tolerance):
    x, bounds = censored(0, limit)
    slope, intercept = np.reshape(np.meshgrid(*2 * [np.linspace(-3, 4, 141)]), (2, -1))
    f = slope[:, None] * x + intercept[:, None]
    own = log_likelihoods(bounds, f)
    whole = own.sum(axis=1) - slope**2 / 2 - intercept**2 / (2 * INTERCEPT_VARIANCE)
    without = np.exp(whole[:, None] - own)
    mean = np.average(f, 0, without)
    variance = np.average((f - mean) ** 2, 0, without)

    problem, prior = Problem(x[:, None], bounds, EVERY), Prior(*np.c_[[1.0, 1.0, 0.0]])
    member = fit(problem, prior, np.zeros((N, 1)), 200, 1e-10, cavities=BLANK)
    expected = np.average([slope, intercept], 1, np.exp(whole))
    assert_allclose([member.weights[0], member.intercept], expected, atol=tolerance)
    assert_allclose(member.held_out_mean, mean, atol=10 * tolerance)
    assert_allclose(member.held_out_variance, variance, atol=10 * tolerance)

    solve = jax.jit(propagate_kernel, static_argnums=(3, 4))
    _, gaussian = solve(problem, np.outer(x, x), BLANK, 200, 1e-10)
    assert_allclose(gaussian.cavity_mean, member.held_out_mean, atol=1e-8)


def test_the_residuals_are_fitted_as_scipy_fits_them():
    _, bounds = censored(1, 1.0)
    bounds = bounds._replace(values=bounds.values / 2)
    data = stats.CensoredData.right_censored(bounds.values, ~bounds.is_exact)
    shift, variance = fit_residuals(bounds, np.zeros(N), np.ones(N), np.ones(N))
    assert_allclose([shift, variance**0.5], stats.norm.fit(data), atol=1e-3)


@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(0, 3)), min_size=6, max_size=6))
def test_a_weighted_median_is_that_of_the_repeated_values(pairs):
    values, weights = np.array([*pairs, (0, 1)]).T
    found = jax.jit(weighted_median)(values * 1.0, weights / 7)
    assert found == np.median(values.repeat(weights))
