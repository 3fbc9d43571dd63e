"""Splits, groups, labels, and input that is refused before the first fit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, RepeatedStratifiedKFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sweeps import Logged, assert_same, make_data, start_log

from vbgp_jax import cross_validate, load_results
from vbgp_jax.evaluation import RepeatedStratifiedGroupKFold

X, Y = make_data()
ROWS = np.arange(40)
IDS = [f"s{row}" for row in ROWS]


@given(st.lists(st.integers(1, 9), min_size=8, max_size=30), st.integers(2, 4), st.integers(0, 99))
def test_grouped_folds_part_the_groups_and_balance_the_classes(sizes, n_splits, seed):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    y = groups % 2
    cv = RepeatedStratifiedGroupKFold(n_splits=n_splits, n_repeats=1, random_state=seed)
    splits = list(cv.split(y, y, groups))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(y)))
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in splits)
    counts = np.array([np.bincount(y[test], minlength=2) for _, test in splits])
    assert counts.min() >= 1
    assert np.ptp(counts, axis=0).max() <= max(sizes)


def test_repeats_differ_even_if_no_two_groups_have_one_size():
    groups = np.repeat(np.arange(20), np.arange(1, 21))
    splits = RepeatedStratifiedGroupKFold(random_state=0).split(groups, groups % 2, groups)
    assert len({tuple(test) for _, test in splits}) > 45


def test_the_default_splits_are_repeated_stratified_and_grouped():
    patients = np.array([f"patient {row // 2}" for row in ROWS])
    table = cross_validate(Logged(), X, Y, groups=patients, progress=False).predictions
    assert table.groupby("repeat")["fold"].nunique().tolist() == [5] * 10
    assert table.groupby(["repeat", patients[table["sample"]]])["fold"].nunique().max() == 1
    assert table.groupby("split")["true"].mean().eq(0.5).all()


@given(st.lists(st.integers(0, 2), max_size=12), st.integers(2, 4), st.integers(0, 99))
def test_without_groups_the_default_splits_are_scikit_learns(extra, n_splits, seed):
    y = np.random.default_rng(seed).permutation([0, 1, 2] * 4 + extra)
    sizes = {"n_splits": n_splits, "n_repeats": 2}
    expected = RepeatedStratifiedKFold(**sizes, random_state=seed).split(y, y)
    expected = np.concatenate([test for _, test in expected]).tolist()
    for splitter in (RepeatedStratifiedGroupKFold, RepeatedStratifiedKFold):
        options = {"cv": splitter(**sizes), "progress": False, "random_state": seed}
        table = cross_validate(Logged(), y[:, None], y, **options).predictions
        assert table["sample"].tolist() == expected


def test_an_unseeded_splitter_is_seeded_on_a_copy():
    cv = KFold(4, shuffle=True)
    assert_same(*(cross_validate(Logged(), X, Y, cv=cv, progress=False) for _ in range(2)))
    assert cv.random_state is None


@pytest.mark.parametrize(
    "y",
    [
        np.array(["normal", "tumour"])[Y].tolist(),
        pd.Series(Y).map({0: "é", 1: "正常"}).astype("category"),
        pd.Series(Y, dtype="string"),
        pd.Series(Y, dtype="Int64"),
        pd.DataFrame({"class": Y.astype(object)}),
        Y.astype(bool),
        2.0 * Y - 1,
    ],
    ids=["list", "category", "string", "Int64", "column", "bool", "float"],
)
def test_any_label_type_gives_the_same_result_and_survives_the_store(y, tmp_path):
    table = pd.DataFrame(X, index=[f"s{row}" for row in ROWS])
    results = cross_validate(GaussianNB(), table, y, cv=4, store=tmp_path, progress=False)
    expected = cross_validate(GaussianNB(), X, Y, cv=4, progress=False).predictions
    labels, found = np.ravel(y), results.predictions
    assert results.positive == labels[1]
    assert found["sample"].tolist() == [f"s{row}" for row in expected["sample"]]
    assert found["predicted"].tolist() == labels[expected["predicted"]].tolist()
    np.testing.assert_allclose(found[f"p_{labels[1]}"], expected["p_1"])
    assert_same(load_results(tmp_path), results)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": np.where(ROWS < 3, "rare", "common")}, "'rare' has 3 samples.*at most 3 folds"),
        ({"groups": np.where(Y, ROWS % 8, ROWS + 8)}, "Class 1 has 4 groups.*at most 4 folds"),
        ({"groups": ROWS // 2, "cv": StratifiedKFold(3)}, "is on both sides of split"),
        ({"cv": [(ROWS[:20], ROWS[20:]), (ROWS[:21], ROWS[20:])]}, "split 1 overlap: row 20"),
        ({"cv": [(ROWS[:20], ROWS[20:] + 1)]}, "row numbers from 0 to 39"),
        ({"cv": [(ROWS, [])]}, "no test rows"),
        ({"cv": iter([])}, "no splits"),
        ({"cv": "loo"}, "cv must be"),
        ({"y": Y[1:]}, "lengths must match"),
        ({"groups": ROWS[1:]}, "lengths must match"),
        ({"y": np.zeros(40)}, "only one class"),
        ({"y": ["a", "b"] * 19 + ["a", np.nan]}, "missing values.*row 39"),
        ({"y": pd.Series(["a", 1] * 20)}, "all text or all numbers"),
        ({"y": X[:, 0]}, "continuous"),
        ({"X": pd.DataFrame(X), "y": pd.Series(Y).sample(frac=1, random_state=0)}, "another order"),
        ({"X": pd.DataFrame(X, IDS), "y": pd.DataFrame(Y, IDS[::-1])}, "another order"),
        ({"X": pd.DataFrame(X, IDS), "groups": pd.Series(ROWS, [*IDS[1:], "x"])}, "another order"),
        ({"groups": Y, "cv": 3}, "groups are the classes"),
        ({"positive": "tumour"}, "not one of"),
        ({"permutations": -1}, "permutations"),
        ({"batch_size": 0}, "batch_size"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"models": {}}, "no models"),
        ({"models": GaussianNB}, "instance"),
        ({"models": make_pipeline(StandardScaler())}, "instance"),
    ],
)
def test_bad_input_is_refused_before_any_fit(changes, message, tmp_path, monkeypatch):
    fits = start_log(tmp_path / "log", monkeypatch)
    with pytest.raises(ValueError, match=message):
        cross_validate(**{"models": Logged(), "X": X, "y": Y} | changes)
    assert not fits()
