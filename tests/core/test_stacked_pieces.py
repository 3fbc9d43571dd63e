"""The stacked model's parts against refits, SciPy, and sampling."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.polynomial import Legendre
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from scipy.stats import rankdata
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from vbgp_jax.core import _stacking as stacking
from vbgp_jax.core._blocks import ColumnParts, learn_features
from vbgp_jax.core._curves import interpolate
from vbgp_jax.core._held_out import Samples, same_group
from vbgp_jax.core._missing_blocks import add_up, learn_doubt, tempering
from vbgp_jax.core._regression import regress
from vbgp_jax.core._scaling import scale_each

N = 14
MASK = np.arange(N) < 12
GROUPS = np.array([0, 1, 0, 2, 2, 3, 0, 4, 5, 1, 6, 2, 0, 0])


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


@pytest.mark.parametrize("groups", [None, GROUPS], ids=["samples", "groups"])
def test_closed_form_held_out_predictions_equal_real_refits(groups):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2, N, 9)) * MASK[:, None]
    kernels, targets = features @ features.mT / 9, rng.normal(size=(3, N)) * MASK
    weights, noise = rng.uniform(0.3, 3, N), np.float64(0.2)
    samples = Samples(MASK, weights, same_group(groups, MASK))
    fit = jax.jit(regress)(kernels, targets, samples, noise)

    units = np.arange(N) if groups is None else groups
    for sample in np.flatnonzero(MASK):
        rest = np.flatnonzero(MASK & (units != units[sample]))
        covariance = kernels.sum(axis=0)[np.ix_(rest, rest)] + 1 + np.diag(noise / weights[rest])
        dual = np.linalg.solve(covariance, targets[:, rest].T)
        parts = kernels[:, sample, rest] @ dual
        assert_allclose(fit.held_out_parts[..., sample], parts.T, atol=1e-10)
        assert_allclose(fit.held_out_mean[:, sample], parts.sum(0) + dual.sum(0), atol=1e-10)


@given(arrays(float, (3, 5, 2), elements=st.sampled_from([-1.5, 0, 1e-9, 0.5, 2, 7])))
def test_curves_are_numpys(numbers):
    knots, heights, rows = np.sort(numbers[0], axis=0), *numbers[1:]
    expected = [np.interp(*column) for column in zip(rows.T, knots.T, heights.T, strict=True)]
    assert_allclose(jax.jit(interpolate)(knots, heights, rows).T, expected, atol=1e-12)


def test_ranks_run_through_the_means_of_eight_runs_of_three_sorted_values():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.lognormal(size=40), rng.poisson(0.6, 40), np.arange(40) == 7])
    learn = jax.jit(learn_features, static_argnums=3)
    _, features = learn(values, np.ones(40, bool), ColumnParts.of(np.zeros(3, int), 2), "float64")
    knots, levels = (
        np.sort(own, axis=0).reshape(8, 5, 3)[:, 1:4].mean(axis=1)
        for own in (values, (2 * rankdata(values, axis=0) - 41) / 40)
    )
    polynomials = (Legendre.basis(n)(levels) * np.sqrt(2 * n + 1) for n in (1, 2))
    views = np.array(
        [[np.interp(*own) for own in zip(values.T, knots.T, h.T, strict=True)] for h in polynomials]
    ).mT
    views = (views - views.mean(axis=1, keepdims=True)) / np.sqrt(views[0].var(axis=0)[:2].mean())
    assert_allclose(features.views[1:3], views, atol=1e-10)
    assert not features.views.values[:, 2].any()


def test_each_block_is_scaled_as_if_alone_and_from_the_samples_that_have_it():
    rng = np.random.default_rng(0)
    roles = np.array([0, 1, 0, 1, 0, 1, 2, 2, -1])
    values = rng.standard_t(2, (N, 9)) * np.where(roles == 1, 1e6, 1) * rng.uniform(1, 5, 9)
    values[np.ix_([0, 5], roles == 1)] = np.nan
    learn = jax.jit(learn_features, static_argnums=3)
    _, features = learn(values, MASK, ColumnParts.of(roles, 3), "float64")

    for role in 0, 1:
        rows = np.flatnonzero(MASK & ~np.isnan(values[:, role]))
        block = np.ix_(rows, roles == role)
        _, alone = jax.jit(scale_each, static_argnums=(2, 3))(
            values[block], MASK[rows], 2.5, "float64"
        )
        assert_allclose(features.views.values[block], alone, atol=1e-10)
        assert_allclose(np.mean(features.views.ranks[block] ** 2), 1)
    assert_allclose(np.std(features.views.values[MASK, 6:8], axis=0), 1)
    for view in features.views[:3]:
        assert not np.any([*view[~MASK].ravel(), *view[:, -1], *view[[0, 5], 1]])


def test_the_weights_are_a_posterior_mean():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    scores = (2 * y - 1) * np.array([[1.0], [0.5], [0]]) + rng.normal(size=(3, 40))
    claims, is_class = [1, 0.5, 2], y == [[0], [1]]
    found = stacking.stack_weights(scores[:, None], claims, np.zeros(1), is_class, np.ones(40))
    shares = softmax(rng.normal(np.log(claims), size=(100_000, 3)), axis=1)
    draws = shares * rng.lognormal(0, 0.7, (100_000, 1))
    likelihoods = expit((2 * y - 1) * (draws @ scores)).prod(axis=1)
    assert_allclose(found, np.average(draws, axis=0, weights=likelihoods), rtol=0.1)


def test_classes_are_told_apart_halfway_to_a_discriminant_analysis():
    rng = np.random.default_rng(0)
    y, centring = np.arange(90_000) % 3, np.eye(3) - 1 / 3
    means = np.array([[2.0, -1, -1], [-1, 0.8, 0.2], [-1, 0.2, 0.8]])
    odds = (means[y] + rng.normal(size=(len(y), 3)) * [2, 1, 0.5]) @ centring
    mixing, shift = jax.jit(stacking.tell_apart)(odds.T, y == np.c_[:3], np.ones(len(y)))
    found = (2 * (odds[:20] @ mixing.T + shift) - odds[:20]) @ centring
    expected = LinearDiscriminantAnalysis().fit(odds, y).decision_function(odds[:20]) @ centring
    assert_allclose(found / found.std(), expected / expected.std(), atol=0.01)


def test_a_missing_part_is_integrated_out():
    rng = np.random.default_rng(0)
    covariance = np.array([[4.0, 2, 0], [2, 6, 0], [0, 0, 0]])
    parts = rng.multivariate_normal([0.5, -1, 0], covariance, 400_000)
    doubt = learn_doubt(parts.T[None], np.ones((3, len(parts)), bool), np.ones(len(parts)))
    assert_allclose(doubt.covariance, covariance, atol=0.05)

    join, offset = jax.jit(add_up), np.array([0.3])
    mean, variance = join(np.array([[2, np.nan, 0]]), np.array([True, False, True]), offset, doubt)
    odds = mean / tempering(variance)
    alike = parts[np.abs(parts[:, 0] - 2) < 0.1]
    assert_allclose(expit(odds), np.mean(expit(0.3 + alike.sum(axis=1))), atol=0.015)
    whole = join(np.array([[2.0, 1, 0]]), np.ones(3, bool), offset, doubt)
    assert_allclose(np.hstack(whole), [3.3, 0])
