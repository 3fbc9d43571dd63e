"""What a permutation keeps, and its test on pure noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold, check_cv
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sweeps import Logged, make_data

from vbgp_jax import cross_validate
from vbgp_jax.scoring._shuffling import exchangeable_pools, shuffle_labels

X, Y = make_data()


def permuted_folds(cv, y=Y, **options):
    results = cross_validate(Logged(), X, y, cv=cv, permutations=5, progress=False, **options)
    return results._plan.folds


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2)), max_size=20), st.integers(0, 99))
def test_groups_with_one_label_trade_whole_and_others_within(rows, seed):
    groups, y = np.array([*rows, (6, 0), (7, 1)]).T
    shuffled = shuffle_labels(y, exchangeable_pools(y, groups), np.random.default_rng(seed))
    whole_before, whole_after = [], []
    for group in set(groups):
        before, after = y[groups == group], shuffled[groups == group]
        if len(set(before)) == 1:
            assert len(set(after)) == 1
            whole_before.append(before[0])
            whole_after.append(after[0])
        else:
            # Each class's replicates stay together, so the classes trade names.
            assert len(set(zip(before, after, strict=True))) == len(set(before))
            assert set(after) == set(before)
    assert sorted(whole_after) == sorted(whole_before)


@pytest.mark.parametrize(
    ("y", "groups", "n_labellings"),
    [
        ([0, 0, 1, 1], None, 6),
        ([0, 1, 0, 1], [0, 0, 1, 1], 4),
        ([0, 0, 1, 1], [0, 0, 1, 2], 3),
    ],
)
def test_every_allowed_labelling_is_equally_likely(y, groups, n_labellings):
    blocks = exchangeable_pools(np.array(y), groups and np.array(groups))
    draws = shuffle_labels(np.tile(y, (2000, 1)), blocks, np.random.default_rng(0))
    counts = np.unique(draws, axis=0, return_counts=True)[1]
    np.testing.assert_allclose(counts / 2000, [1 / n_labellings] * n_labellings, atol=0.04)


@pytest.mark.parametrize("groups", [None, np.arange(40) % 20], ids=["samples", "groups"])
def test_each_permutation_is_stratified_on_its_own_labels(groups):
    folds = permuted_folds(5, groups=groups)
    assert len(np.unique(folds.labels, axis=0)) == 6
    for labels, test in zip(folds.labels, folds.test, strict=True):
        assert np.bincount(labels[test]).tolist() == [4, 4]


@pytest.mark.parametrize("wrap", [list, check_cv])
def test_explicit_splits_keep_their_rows_and_class_counts(wrap):
    y = (np.arange(40) % 3 == 0).astype(int)
    splits = list(StratifiedKFold(4, shuffle=True, random_state=0).split(X, y))
    folds = permuted_folds(wrap(splits), y)
    assert len(np.unique(folds.labels, axis=0)) == 6
    for split, labels, *sides in zip(
        folds.split, folds.labels, folds.train, folds.test, strict=True
    ):
        for rows, expected in zip(sides, splits[split], strict=True):
            np.testing.assert_array_equal(rows, expected)
            assert labels[rows].sum() == y[rows].sum()


def test_explicit_splits_that_pin_the_labels_are_refused():
    splits = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=0).split(X, Y)
    with pytest.raises(ValueError, match="Pass a splitter"):
        permuted_folds(splits)


@pytest.mark.slow
def test_selection_in_a_pipeline_finds_nothing_in_pure_noise():
    """A guard against leaks and gross errors; benchmarks/calibration.py measures the rates."""
    model = make_pipeline(SelectKBest(k=5), GaussianNB())
    options = {"cv": 2, "progress": False, "n_jobs": 1}
    rows, null_aucs = [], []
    for seed in range(12):
        noise, y = make_data(n_samples=30, n_features=300, shift=0, seed=seed)
        results = cross_validate(model, noise, y, permutations=19, random_state=seed, **options)
        rows.append(results.summary()[["auc", "error_p_value", "auc_p_value"]].iloc[0])
        null_aucs += results.permutation_scores["auc"].tolist()
    aucs, p_values = np.array(rows)[:, 0], np.array(rows)[:, 1:]
    assert aucs.mean() == pytest.approx(0.5, abs=0.08)
    assert np.mean(null_aucs) == pytest.approx(0.5, abs=0.025)
    assert (p_values <= 0.05).sum(axis=0).max() <= 2
    assert p_values.mean(axis=0).min() > 0.35

    signal = make_data(n_samples=30, shift=2)
    row = cross_validate(model, *signal, permutations=19, **options).summary().iloc[0]
    assert row["error_p_value"] == row["auc_p_value"] == 0.05
