"""Sweeps with batches, and with sites left out."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reports import make_data, sweep
from sklearn import metrics
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from vbgp_jax import load_results
from vbgp_jax.scoring._shuffling import exchangeable_pools, shuffle_labels

X, Y = make_data(0.7, sizes=(24, 24))
SITES = np.repeat(list("ABCDABC"), [10, 6, 3, 5, 4, 7, 13])  # D has only controls.


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 2, st.integers(0, 9)), min_size=1), st.booleans())
def test_no_label_leaves_its_batch(rows, is_grouped):
    y, batches, groups = np.transpose(rows)
    groups = 3 * groups + batches if is_grouped else np.arange(len(y))
    shuffled = shuffle_labels(y, exchangeable_pools(y, groups, batches), np.random.default_rng(0))
    for batch in set(batches):
        before, after = (set(zip(groups, v, strict=True)) for v in (y, shuffled))
        own = set(groups[batches == batch])
        labels = [sorted(label for group, label in v if group in own) for v in (before, after)]
        assert labels[0] == labels[1]


@pytest.mark.parametrize("options", [{"batches": SITES}, {"cv": None, "leave_out": SITES}])
def test_permutations_keep_each_batchs_classes(options):
    labellings = np.unique(
        sweep(GaussianNB(), X, Y, permutations=4, **options)._plan.folds.labels, axis=0
    )
    assert len(labellings) == 5
    for labels in labellings:
        np.testing.assert_array_equal(pd.crosstab(SITES, labels), pd.crosstab(SITES, Y))


def test_batches_change_no_fit_and_stay_in_the_store(tmp_path):
    plain = sweep(GaussianNB(), X, Y, store=tmp_path)
    pieces = set(tmp_path.glob("fits/*/*"))
    batched = sweep(GaussianNB(), X, Y, batches=SITES, store=tmp_path)
    assert set(tmp_path.glob("fits/*/*")) == pieces
    pd.testing.assert_frame_equal(batched.predictions.drop(columns="batch"), plain.predictions)
    pd.testing.assert_frame_equal(load_results(tmp_path).summary(), batched.summary())
    assert load_results(tmp_path).verdict() == batched.verdict() != plain.verdict()


def test_the_batch_alone_is_naive_bayes_on_that_column():
    cv = StratifiedKFold(4, shuffle=True, random_state=1)
    model = CategoricalNB(alpha=1e-9, fit_prior=False, min_categories=4)
    called = cross_val_predict(model, pd.factorize(SITES)[0][:, None], Y, cv=cv)
    found = sweep(GaussianNB(), X, Y, cv, batches=SITES).summary()["batch_alone_balanced_error"]
    assert found.item() == pytest.approx(1 - metrics.balanced_accuracy_score(Y, called))


def test_each_site_is_tested_once_and_scored_apart():
    results = sweep(GaussianNB(), X, Y, None, leave_out=SITES)
    options = {"cv": LeaveOneGroupOut(), "groups": SITES, "method": "predict_proba"}
    p = cross_val_predict(GaussianNB(), X, Y, **options)[:, 1]
    predictions = results.predictions.set_index("sample").loc[X.index]
    np.testing.assert_allclose(predictions["p_tumour"], p)
    assert predictions["site"].tolist() == SITES.tolist()

    table = results.scores_by(results.samples["site"][::-1]).set_index("value")
    for site in "ABC":
        expected = metrics.roc_auc_score(Y[site == SITES], p[site == SITES])
        assert table.at[site, "auc"] == pytest.approx(expected)
    assert table.at["D", "specificity"] == np.mean(p[SITES == "D"] < 0.5)
    assert table.loc["D", ["auc", "sensitivity"]].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"leave_out": SITES, "cv": 3}, "Pass no cv"),
        ({"leave_out": ["A"] * 48}, "from one site"),
        ({"leave_out": range(48)}, "a site of its own"),
        ({"leave_out": Y}, "Only site 'normal' has samples of 'normal'"),
        ({"leave_out": SITES, "groups": np.arange(48) % 24}, "has samples at several sites"),
        ({"batches": SITES[1:]}, "lengths must match"),
        ({"batches": [None, *SITES[1:]]}, "batches has missing values"),
    ],
)
def test_a_design_that_cannot_run_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        sweep(GaussianNB(), X, Y, **{"cv": None} | options)


def test_a_class_of_one_site_is_warned_of():
    with pytest.warns(UserWarning, match="Only site 'D' has samples of 'rare'"):
        sweep(GaussianNB(), X, np.where(SITES == "D", "rare", Y), None, leave_out=SITES)
