"""Leaving out sites, with each aligned."""

import numpy as np
import pandas as pd
import pytest
from cohorts import GENES
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sweeps import count_folds

from alignment.platforms import as_counts, three_sites
from vbgp_jax import (
    BlockPreparation,
    PanelClassifier,
    Preparation,
    SpikeSlabClassifier,
    StackedGPClassifier,
    align_model,
    cross_validate,
    load_results,
    lock_model,
)
from vbgp_jax.baselines import ShrinkageDA

pytestmark = pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")

X, Y, SITES = three_sites(effect=1.5)
SLDA = make_pipeline(Preparation(method="auto"), ShrinkageDA())


def sweep(models, values=X, y=Y, **options):
    return cross_validate(models, values, y, leave_out=SITES, align=True, progress=False, **options)


def by_hand(model, values):
    """What a user gets from fitting to the other sites, and then aligning."""
    probabilities = pd.Series(np.nan, values.index)
    for site in np.unique(SITES):
        new = site == SITES
        locked = lock_model(model, values[~new], Y[~new], align=SITES[~new])
        probabilities[new] = align_model(locked, values[new]).predict_proba(values[new])[:, 1]
    return probabilities


def with_gaps(values):
    """One site also lacks a marker altogether."""
    is_gap = np.random.default_rng(0).random(values.shape) < 0.05
    is_gap[SITES == "R", 0] = True
    return values.mask(is_gap)


def in_blocks():
    names = [f"{'rna' if n % 2 else 'protein'}:{gene}" for n, gene in enumerate(GENES)]
    values = with_gaps(X).set_axis(names, axis=1).assign(age=np.linspace(40, 80, len(X)))
    values.loc[SITES == "R", names[::2]] = values.loc[values.index[:4], names[::2]] = np.nan
    blocks = {"rna": (Preparation(top=20), names[1::2]), "protein": (Preparation(), names[::2])}
    model = make_pipeline(
        BlockPreparation(blocks, covariates=["age"], keep_absent=True),
        StackedGPClassifier(blocks=list(blocks), covariates=["age"], dtype="float64"),
    )
    return model.set_output(transform="pandas"), values


def counted():
    panel = PanelClassifier(5, relative=True, dtype="float64")
    return make_pipeline(Preparation(method="log2"), panel), as_counts(X + 4)


def ranked():
    return make_pipeline(Preparation(method="rank"), PanelClassifier(6, dtype="float64")), X


@pytest.mark.parametrize(
    "case",
    [
        lambda: (make_pipeline(Preparation(), SpikeSlabClassifier(dtype="float64")), with_gaps(X)),
        *(pytest.param(own, marks=pytest.mark.slow) for own in (in_blocks, counted, ranked)),
    ],
)
def test_the_compiled_sweep_gives_what_fit_and_align_do(case, bundles):
    model, values = case()
    results = sweep(model, values)
    assert count_folds([call for call in bundles if call.folds.cohorts is not None]) == 3
    found = results.predictions.set_index("sample")["p_b"]
    assert_allclose(found[values.index], by_hand(model, values), atol=2e-3)


def test_so_does_any_other_model_even_if_one_site_sends_counts():
    values = with_gaps(X.mask(pd.Series(SITES == "Q", X.index), as_counts(X + 4), axis=0))
    values.loc[SITES == "Q"] = values.loc[SITES == "Q"].fillna(0)
    results = sweep(SLDA, values)
    found = results.predictions.set_index("sample")["p_b"]
    assert_allclose(found[values.index], by_hand(SLDA, values), atol=1e-8)
    assert results.summary()["auc"].item() > results.unaligned.summary()["auc"].item() + 0.1


def test_a_site_s_own_labels_never_reach_its_predictions():
    y = np.where(SITES == "Q", Y[::-1], Y)
    first, second = (sweep(SLDA, y=own).predictions.query("site == 'Q'") for own in (Y, y))
    assert (first["true"] != second["true"]).any()
    assert_allclose(first["p_b"], second["p_b"], atol=0)


def test_each_site_is_also_scored_as_a_plain_sweep_scores_it(tmp_path):
    aim = {"positive": "b", "specificity": 0.8}
    results = sweep(SLDA, store=tmp_path, learning_curve=[0.6], **aim)
    plain = cross_validate(SLDA, X, Y, leave_out=SITES, progress=False, **aim)
    assert results.failures.empty
    assert plain.unaligned is None
    for own in results, load_results(tmp_path):
        pd.testing.assert_frame_equal(own.unaligned.predictions, plain.predictions)
        pd.testing.assert_frame_equal(own.predictions, results.predictions)
        table = own.scores_by(SITES)
        assert_allclose(table["unaligned_error"], plain.scores_by(SITES)["error"])
        assert table["error"].mean() < table["unaligned_error"].mean() - 0.1
        assert list(own.verdict().evidence.sites.unaligned.values()) == [*table["unaligned_error"]]


def test_a_store_does_not_take_plain_fits_for_aligned_ones(tmp_path):
    cross_validate(SLDA, X, Y, leave_out=SITES, progress=False, store=tmp_path)
    pd.testing.assert_frame_equal(sweep(SLDA, store=tmp_path).predictions, sweep(SLDA).predictions)


def test_noise_stays_noise_even_if_the_sites_differ_in_their_mix():
    areas = []
    for seed in range(12):
        shifts = np.random.default_rng([seed, 1]).normal(0, 2, (3, 60))
        noise = np.random.default_rng(seed).normal(size=X.shape) + shifts[pd.factorize(SITES)[0]]
        areas.append(sweep(ShrinkageDA(), noise).summary()["within_batch_auc"].item())
    assert abs(np.mean(areas) - 0.5) < 0.05


def test_it_needs_sites_that_are_large_enough():
    with pytest.raises(ValueError, match="leave_out"):
        cross_validate(SLDA, X, Y, align=True)
    with pytest.raises(ValueError, match="'S' has 9"):
        cross_validate(SLDA, X, Y, leave_out=np.where(np.arange(86) < 9, "S", SITES), align=True)
