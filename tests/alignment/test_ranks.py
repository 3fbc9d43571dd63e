"""The rank transform, and panels of pairs."""

import numpy as np
import pandas as pd
import pytest
from cohorts import GENES
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.pipeline import make_pipeline

from alignment.platforms import error, mixed
from vbgp_jax import (
    PanelClassifier,
    Preparation,
    align_model,
    cross_validate,
    describe_model,
    load_model,
    lock_model,
    predict_samples,
    save_model,
)
from vbgp_jax.baselines import ShrinkageDA

X, Y = mixed([40, 40], seed=0)
LATER, Y_LATER = mixed([100, 100], seed=2)


def distorted(values):
    """Each sample has a rising curve of its own."""
    rng = np.random.default_rng(0)
    return 1e9 * np.exp(values * rng.uniform(0.2, 1, (len(values), 1))) - 5


@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")
@given(arrays(float, (4, 7), elements=st.integers(-3, 3)))
def test_they_are_scipy_s_ranks(values):
    assert_array_equal(Preparation(method="rank").fit_transform(values), rankdata(values, axis=1))


def test_a_gap_keeps_its_usual_place():
    step = Preparation(method="rank").fit([[10, 20, 30, 40, 50]] * 2)
    new = [[np.nan, np.nan, 3, 1, 2], [7, np.nan, 7, np.nan, 0]]
    assert step.transform(new).tolist() == [[1, 2, 5, 3, 4], [4, 2, 4, 4, 1]]


def test_one_sample_from_any_platform_even_without_the_faint_genes():
    model = lock_model(make_pipeline(Preparation(method="rank"), ShrinkageDA()), X, Y)
    assert_array_equal(model.predict_proba(distorted(LATER)), model.predict_proba(LATER))
    faint = X[GENES[4:]].mean().nsmallest(25).index
    with pytest.warns(UserWarning, match="25 of"):
        calls = predict_samples(model, distorted(LATER).drop(columns=faint), fill_missing=True)
    assert np.mean(calls["predicted"] != Y_LATER) < error(model, LATER, Y_LATER) + 0.04


@pytest.fixture(scope="module")
def panel():
    return lock_model(make_pipeline(Preparation(method="rank"), PanelClassifier(6)), X, Y)


def test_a_panel_needs_only_the_order_of_its_own_genes(panel, tmp_path):
    save_model(panel, tmp_path / "panel.vbgp")
    loaded, own = load_model(tmp_path / "panel.vbgp"), distorted(LATER)[panel.features]
    genes = describe_model(loaded).features.dropna(subset="relative_to").query("relative_to != ''")
    signs = np.sign(own[genes["feature"]].to_numpy() - own[genes["relative_to"]].to_numpy())
    odds = loaded[-1].intercept_ + signs @ genes["weight_b"]
    assert 4 <= len(panel.features) <= 6
    assert_allclose(loaded.predict_proba(own)[:, 1], expit(odds), atol=1e-6)
    assert error(loaded, own, Y_LATER) < 0.15


def test_a_lost_gene_costs_a_panel_only_its_pairs(panel):
    classifier = panel[-1]
    lost = classifier.references_.max()
    with pytest.warns(UserWarning, match="1 of"):
        calls = predict_samples(panel, LATER.drop(columns=panel.features[lost]), fill_missing=True)
    own = LATER[panel.features].to_numpy()
    signs = np.sign(own - own[:, classifier.references_])
    signs = np.where(classifier.references_ == lost, classifier._centre, signs)
    assert_allclose(calls["p_b"], expit(classifier.intercept_ + signs @ classifier.coef_[0]), 1e-5)
    assert error(align_model(panel, LATER[:40]), LATER, Y_LATER) < 0.15


def test_a_sweep_tests_the_panel_that_is_saved(panel):
    both, y = pd.concat([X, LATER[:20]]), np.append(Y, Y_LATER[:20])
    unfitted = make_pipeline(Preparation(method="rank"), PanelClassifier(6))
    results = cross_validate(unfitted, both, y, cv=[(range(80), range(80, 100))], progress=False)
    assert_allclose(results.predictions["p_b"], panel.predict_proba(LATER[:20])[:, 1], atol=1e-3)
    chosen = results.selections("Pipeline")
    assert (set(chosen["feature"]), set(chosen["role"])) == (set(panel.features), {"marker"})


def test_what_ranks_cannot_do_is_refused():
    with pytest.raises(ValueError, match="Half-min"):
        Preparation(method="rank", impute="half-min").fit(X)
    with pytest.raises(ValueError, match="too small for ranks"):
        PanelClassifier(1, pairs=True).fit(X, Y)
