"""`Preparation` inside a sweep's compiled program, against the transformer in NumPy."""

import warnings

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import make_pipeline
from sweeps import GP_SETTINGS, GP_SPLITS, Logged, assert_same, count_folds, make_data

from vbgp_jax import BlockPreparation, Preparation, VBGPClassifier, cross_validate
from vbgp_jax.core._preparation import Steps, prepare
from vbgp_jax.evaluation._stacks import _shared_width
from vbgp_jax.preparation import ScaleWarning

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = make_data(n_features=30)
on_device = jax.jit(prepare, static_argnames=["n_train", "steps"])


class Unstacked(VBGPClassifier):
    """A subclass, which a sweep fits by `clone` and `fit`."""


def sweep(preparation, X, kind=VBGPClassifier):
    models = {"gp": make_pipeline(preparation, kind(**GP_SETTINGS))}
    return cross_validate(models, X, Y, cv=GP_SPLITS, progress=False)


def prepare_padded(train, test, top, steps):
    rows, mask = np.zeros((20, 32)), np.zeros(20, bool)
    rows[:, : train.shape[1]] = train[0]
    for start, part in (0, train), (16, test):
        rows[start : start + len(part), : train.shape[1]] = part
        mask[start : start + len(part)] = True
    with jax.enable_x64(True):
        return jax.device_get(on_device(rows, mask, 16, train.shape[1], top, steps))


@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")
@given(
    st.integers(2, 16),
    st.integers(8, 32),
    st.integers(1, 8),
    st.integers(-3, 2),
    st.integers(0, 99),
)
def test_offset_medians_and_selection_are_the_transformers(n_train, n_features, top, size, seed):
    rng = np.random.default_rng(seed)
    values = rng.exponential(10.0**size, (n_train + 3, n_features))
    values[:, 2:][rng.random(values[:, 2:].shape) < 0.3] = np.nan
    values[:n_train, 2], values[::4, 1] = np.nan, 0
    train, test = values[:n_train], values[n_train:]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vbgp_jax.preparation._recognition.GLANCE_SIZE", 100)
        expected = Preparation(method="log2", top=top).fit(train)
    found = prepare_padded(train, test, top, Steps(100, True, 8))
    np.testing.assert_array_equal(found.columns[:top], np.flatnonzero(expected.support_))
    for rows, prepared in (train, found.train), (test, found.test):
        np.testing.assert_allclose(
            prepared[: len(rows), :top], expected.transform(rows), atol=1e-12
        )
        assert not prepared[:, top:].any()
    np.testing.assert_allclose(found.profile[:2], expected._scale[:2], atol=1e-12)


@given(st.integers(0, 99))
def test_variances_that_differ_by_rounding_alone_select_the_same_features(seed):
    rng = np.random.default_rng(seed)
    train = rng.permuted(np.tile(np.log2(1 + rng.poisson(3, (13, 1))), 30), axis=0)
    expected = np.flatnonzero(Preparation(top=8).fit(train).support_)
    found = prepare_padded(train, train[:2], 8, Steps(n_columns=8))
    np.testing.assert_array_equal(found.columns, expected)


@pytest.mark.slow
def test_a_commands_pipeline_runs_on_the_device_with_the_same_result(stacks, monkeypatch):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(np.exp(X + 1))).add_prefix("g")
    preparation = Preparation(method="log-cpm", top=12, missing=(0,), floor=2, ceiling=30)
    expected = sweep(preparation, counts, Unstacked)
    assert not stacks
    monkeypatch.setattr(Preparation, "_fit", lambda *_: pytest.fail("fitted on the host"))
    found = sweep(preparation, counts)
    assert count_folds(stacks) == 6
    assert_same(found, expected)
    pd.testing.assert_frame_equal(found.stability(top=12), expected.stability(top=12))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")
@pytest.mark.parametrize("kind", ["counts", "intensities"])
def test_the_automatic_choice_runs_on_the_device_with_the_same_result(kind, stacks, monkeypatch):
    counts = np.random.default_rng(0).poisson(np.exp(X + 1.5))
    table = counts if kind == "counts" else 1e6 * np.exp(X) * (counts > 0)
    assert Preparation(method="auto").fit(table).kind_ == kind
    expected = sweep(Preparation(method="auto"), table, Unstacked)
    monkeypatch.setattr("vbgp_jax.evaluation._look_alikes.find_look_alikes", lambda _: None)
    monkeypatch.setattr(Preparation, "_fit", lambda *_: pytest.fail("fitted on the host"))
    assert_same(sweep(Preparation(method="auto"), table), expected)
    assert count_folds(stacks) == 6


@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")
@pytest.mark.parametrize(
    "preparation",
    [
        Preparation(method="tmm", top=12),
        Preparation(method="clr", top=12),
        Preparation(method="log2", top=12, detected=0.8),
        Preparation(method="log2", top=12, missing=0, impute="half-min"),
        BlockPreparation({"a": (Preparation(method="tmm", top=11), range(1, 30))}, covariates=[0]),
    ],
    ids=["tmm", "clr", "detected", "half-min", "blocks"],
)
@pytest.mark.slow
def test_what_the_device_cannot_learn_is_learned_in_each_fold_and_stacked(preparation, stacks):
    counts = np.random.default_rng(0).poisson(np.exp(X + 1.5))
    assert_same(sweep(preparation, counts), sweep(preparation, counts, Unstacked))
    assert count_folds(stacks) == 6
    assert len({(call.table.shape, call.program) for call in stacks}) == 1


def test_folds_that_keep_similar_numbers_of_features_share_a_shape():
    assert {_shared_width(width, 60_000) for width in range(14_400, 15_300)} == {15_360}
    assert _shared_width(59_900, 60_000) == 60_000


@pytest.mark.parametrize("head", [[], [Preparation(detected=0.1)]], ids=["bare", "behind a head"])
@pytest.mark.slow
def test_a_stacked_classifier_warns_of_an_extreme_value(head, stacks):
    wild = X[:, :12].copy()
    wild[5, 7] = 1e7
    model = make_pipeline(*head, VBGPClassifier(**GP_SETTINGS))
    with pytest.warns(UserWarning, match=r"extreme value 1e\+07 in column 7"):
        cross_validate(model, wild, Y, cv=GP_SPLITS, progress=False)
    assert count_folds(stacks) == 6


@pytest.mark.parametrize(
    ("change", "messages"),
    [
        (lambda X: X, []),
        (lambda X: 100 * np.exp(X), ["raw intensities"]),
        (
            lambda X: X + 30 * np.isin(np.arange(40), next(GP_SPLITS.split(X, Y))[1])[:, None],
            ["another scale"],
        ),
    ],
    ids=["ordinary", "raw", "shifted fold"],
)
def test_it_still_warns_about_the_scale(change, messages, stacks):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sweep(Preparation(top=9), change(X[:, :12]))
    found = [str(warning.message) for warning in caught if warning.category is ScaleWarning]
    assert count_folds(stacks) == 6
    assert len(found) == len(messages)
    assert all(part in text for part, text in zip(messages, found, strict=True))


def test_a_warning_made_an_error_fails_only_its_own_model():
    models = {"gp": make_pipeline(Preparation(), VBGPClassifier()), "other": Logged()}
    with (
        pytest.warns(FitFailedWarning, match="'gp'.*raw intensities"),
        warnings.catch_warnings(action="error", category=ScaleWarning),
    ):
        results = cross_validate(models, 100 * np.exp(X), Y, cv=2, progress=False)
    assert results.summary()["failed_fits"].tolist() == [2, 0]


def test_values_that_it_refuses_fail_with_its_message():
    table = pd.DataFrame(X).add_prefix("g")
    with pytest.raises(ValueError, match=r"Negative values.*feature 'g"):
        sweep(Preparation(method="log2"), table)
    table.iloc[5, 7] = 1e200
    with pytest.raises(ValueError, match="sample '5', feature 'g7' is too large"):
        sweep(Preparation(top=12), table)
