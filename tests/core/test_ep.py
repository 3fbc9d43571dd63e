"""Expectation propagation against exact sampling, brute-force refits and its own invariants."""

import re

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr

from vbgp_jax import core
from vbgp_jax.core._ep import (
    INTERCEPT_VARIANCE,
    Prior,
    Problem,
    latent_variance,
    propagate,
    tilt,
    weight_cavity,
)
from vbgp_jax.core._ep_members import fit_member
from vbgp_jax.core._ep_screening import sample_metric, screen
from vbgp_jax.core._held_out import Samples, same_group

fit = jax.jit(fit_member, static_argnames=("max_iter", "tol"))


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


def two_classes(seed, n_rows, n_features, n_markers, shift):
    signs = np.resize([1.0, -1.0], n_rows)
    X = np.random.default_rng(seed).normal(size=(n_rows, n_features))
    X[:, :n_markers] += shift / 2 * signs[:, None]
    return Problem(X, signs, np.ones(n_rows, bool))


def exact_posterior(problem, prior, rows, n_draws=500_000):
    """Inclusion and predictive probabilities, from draws of the prior weighted by likelihood."""
    rng = np.random.default_rng(0)
    included = rng.random((n_draws, rows.shape[1])) < prior.inclusion
    weights = rng.normal(size=included.shape) * np.sqrt(np.where(included, prior.slab, prior.spike))
    intercept = rng.uniform(-4, 4, size=(n_draws, 1))  # Its wide prior would waste most draws.
    likelihood = ndtr(problem.seen * (weights @ problem.features.T + intercept)).prod(axis=1)
    likelihood *= np.exp(-0.5 * intercept[:, 0] ** 2 / INTERCEPT_VARIANCE)
    likelihood /= likelihood.sum()
    assert 1 / np.sum(likelihood**2) > 1000
    return likelihood @ included, likelihood @ ndtr(weights @ rows.T + intercept)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("prior", "tolerance"),
    [(Prior(0.03, 1.0, np.full(8, 0.25)), 0.08), (Prior(0.3, 0.3, np.zeros(8)), 0.02)],
    ids=["sparse", "dense"],
)
def test_ep_agrees_with_the_exact_posterior(seed, prior, tolerance):
    problem = two_classes(seed, 12, 8, 2, 1.5)
    rows = two_classes(seed + 100, 10, 8, 2, 1.5).features
    held_out = np.tile(prior.inclusion, (12, 1))
    member = fit(problem, prior, held_out, 200, 1e-8)
    variance = latent_variance(
        problem.features, problem.mask, member.site_variance, member.inverse_factor, rows
    )
    predicted = ndtr((rows @ member.weights + member.intercept) / np.sqrt(1 + variance))

    inclusion, exact = exact_posterior(problem, prior, rows)
    assert np.ptp(exact) > 0.5
    assert_allclose(predicted, exact, atol=tolerance)
    if prior.inclusion.any():
        sites, gaussian, _ = jax.jit(propagate, static_argnums=(2, 3))(problem, prior, 200, 1e-8)
        cavity = weight_cavity(sites, gaussian.gradient, gaussian.curvature)
        assert_allclose(tilt(prior, *cavity)[0], inclusion, atol=0.05)


@pytest.mark.parametrize("share", [15 / 3100, 0], ids=["sparse", "dense"])
def test_active_sets_reach_the_fixed_point_of_updating_every_site(share, monkeypatch):
    problem, prior = two_classes(0, 30, 3100, 5, 2), Prior(15 / 3100, 1.0, np.full(3100, share))

    def solve():
        return jax.jit(lambda *own: propagate(*own, 200, 1e-9))(problem, prior)

    sites, gaussian, passes = solve()
    monkeypatch.setattr("vbgp_jax.core._ep._WIDE", 100)
    expected, _, all_passes = solve()
    assert np.sum(passes >= 0) < np.sum(all_passes >= 0) < 200
    for found, own in zip(sites, expected, strict=True):
        assert_allclose(found, own, atol=1e-6)
    X = problem.features
    B = X * sites.weight_variance @ X.T + INTERCEPT_VARIANCE + np.diag(1 / sites.sample_precision)
    assert_allclose(gaussian.curvature, np.sum(X * np.linalg.solve(B, X), axis=0))


@jax.jit
def screened_priors(features, signs, mask, groups=None):
    features, signs, shares = features * mask[:, None], signs * mask, np.full(400, 1 / 400)
    metric = sample_metric(features, Samples(mask, None, same_group(groups, mask)), shares)
    return screen(features, signs, metric, 15 * shares)


BY_SAMPLE_OR_GROUP = pytest.mark.parametrize("size", [1, 2], ids=["samples", "groups"])


@BY_SAMPLE_OR_GROUP
def test_screening_without_a_sample_equals_screening_the_rest(size):
    (features, signs, mask, _), units = two_classes(0, 30, 400, 3, 1.5), np.arange(30) // size
    _, held_out = screened_priors(features, signs, mask, units if size > 1 else None)
    for sample in (0, 7, 29):
        refitted, _ = screened_priors(features, signs, units != units[sample])
        assert_allclose(held_out[sample], refitted, atol=1e-9)


def test_screening_sees_markers_through_a_nuisance_factor():
    features, signs, mask, _ = two_classes(0, 30, 400, 3, 2.5)
    rng = np.random.default_rng(1)
    features = features + np.outer(rng.normal(size=30), rng.choice([-6, 6], size=400))
    inclusion, _ = screened_priors(features / features.std(), signs, mask)
    assert set(np.argsort(inclusion)[-3:].tolist()) == {0, 1, 2}


@BY_SAMPLE_OR_GROUP
def test_held_out_means_are_those_of_refits_that_select_again(size):
    """On noise the screened prior fits the labels; only a true hold-out shows that it is luck."""
    (features, signs, everyone, _), units = two_classes(0, 30, 400, 0, 0), np.arange(30) // size

    def refit(mask, groups=None, parts=None):
        inclusion, held_out = screened_priors(features, signs, mask, groups)
        problem = Problem(features * mask[:, None], signs * mask, mask)
        return fit(
            problem,
            Prior(15 / 400, 1.0, inclusion),
            held_out,
            200,
            1e-8,
            same_group(groups, mask),
            parts,
        )

    refits = [refit(units != unit) for unit in units]
    brute = np.array([x @ m.weights + m.intercept for x, m in zip(features, refits, strict=True)])
    halves = np.eye(2).repeat(200, axis=1)
    whole = refit(everyone, units if size > 1 else None, halves)
    held_out, by_half = (
        whole.held_out_mean,
        [halves @ (x * m.weights) for x, m in zip(features, refits, strict=True)],
    )
    assert np.corrcoef(whole.held_out_parts.T.ravel(), np.ravel(by_half))[0, 1] > 0.9
    assert np.corrcoef(held_out, brute)[0, 1] > 0.95
    assert abs(np.mean(signs * (held_out - brute))) < 0.2 * brute.std()


def test_a_weight_counts_as_that_many_copies():
    problem, copies = two_classes(0, 12, 8, 2, 1.5), np.resize([1, 3, 2], 12)
    repeated = Problem(*(array.repeat(copies, axis=0) for array in problem[:3]))
    weighted, copied = (
        fit(own, Prior(0.3, 0.3, np.zeros(8)), np.zeros(8), 200, 1e-8)
        for own in (problem._replace(weights=1.0 * copies), repeated)
    )
    assert_allclose(weighted.weights, copied.weights, atol=1e-5)


@pytest.mark.slow
def test_padded_folds_under_vmap_equal_the_folds_alone():
    rng = np.random.default_rng(0)
    settings = core.SpikeSlabSettings(n_classes=3)
    labels = np.resize([0, 1, 2], (2, 24))
    features = rng.normal(size=(2, 24, 50))
    features[0, :, :3] += 3 * np.eye(3)[labels[0]]
    features[:, 20:] = np.nan
    mask = np.tile(np.arange(24) < 20, (2, 1))
    stacked, histories = core.fit_spike_slab_folds(features, labels, mask, settings)
    assert len(set(histories.ran.sum(axis=(1, 2, 3)).tolist())) == 2

    rows = rng.normal(size=(5, 50))
    together = jax.vmap(core.predict_spike_slab, in_axes=(0, None))(stacked, rows)
    for fold in range(2):
        alone, history = core.fit_spike_slab(
            features[fold, :20], labels[fold, :20], mask[fold, :20], settings
        )
        assert_allclose(histories.change[fold], history.change, atol=1e-8)
        assert_allclose(stacked.inclusion[fold], alone.inclusion, atol=1e-8)
        for batched, single in zip(together, core.predict_spike_slab(alone, rows), strict=True):
            assert_allclose(batched[fold], single, atol=1e-8)


def test_the_cuda_program_stays_in_float32_at_full_precision():
    shapes = [((3, 8, 20), np.float32), ((3, 8), np.int32), ((3, 8), bool)]
    traced = core.fit_spike_slab_folds.trace(
        *(jax.ShapeDtypeStruct(*shape) for shape in shapes), core.SpikeSlabSettings()
    )
    assert {leaf.dtype.name for leaf in jax.tree.leaves(traced.out_info)} == {"float32", "bool"}
    program = traced.lower(lowering_platforms=("cuda",)).as_text()
    products = re.findall(r"stablehlo\.dot_general.*", program)
    assert products
    assert all("[HIGHEST, HIGHEST]" in product and "f64" not in product for product in products)
    assert "lapack_" not in program
