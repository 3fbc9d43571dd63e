"""Preparation inside a sweep, against a pipeline that is fitted anew in each fold."""

import pickle
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sweeps import GP_SETTINGS, GP_SPLITS, Logged, assert_same, count_folds, make_data

from vbgp_jax import (
    BlockPreparation,
    Preparation,
    StackedGPClassifier,
    VBGPClassifier,
    cross_validate,
)
from vbgp_jax.baselines import PAM, LogisticRidge
from vbgp_jax.core import preparing
from vbgp_jax.estimators import _bundler
from vbgp_jax.preparation import ScaleWarning, _lessons
from vbgp_jax.preparation.internal import SweepTable
from vbgp_jax.sweeps._scheduling._bundles import _shared_width

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = make_data(n_features=30)
RNG = np.random.default_rng(0)
COUNTS = pd.DataFrame(RNG.poisson(np.exp(X + 1.5)).astype(float)).add_prefix("g")
GAPPY = COUNTS.mask(RNG.random(X.shape) < 0.1)
# Interleaved, with a column that nothing uses. Some samples lack the second block.
NAMES = [f"{'ab'[n % 2]}:{n}" for n in range(27)] + ["age", "sex", "unused"]
STUDY = GAPPY.set_axis(NAMES, axis=1).assign(sex=(X[:, 0] > 0).astype(float))
STUDY.iloc[[3, 8, 21], 1:27:2] = STUDY.iloc[5, 28] = np.nan
learn_on_device = jax.jit(preparing.learn_fold, static_argnames="steps")
prepare_on_device = jax.jit(preparing.prepare, static_argnames="methods")


def by_blocks(**settings):
    a, b = Preparation(method="tmm", **settings), Preparation(method="log2", **settings)
    blocks = {"b": (b, NAMES[1:27:2]), "a": (a, NAMES[:27:2])}
    both = BlockPreparation(blocks, covariates=["age", "sex"], keep_absent=True)
    return both.set_output(transform="pandas")


CASES = {
    "log2 of small values": (Preparation(method="log2", top=8), GAPPY / 100),
    "log-share": (Preparation(method="log-share"), GAPPY),
    "tmm": (Preparation(method="tmm", top=12), COUNTS),
    "tmm with gaps": (Preparation(method="tmm", detected=0.85), GAPPY),
    "clr": (Preparation(method="clr", detected=0.8, top=12), GAPPY),
    "rank with gaps": (Preparation(method="rank", top=12), GAPPY),
    "half-min": (Preparation(method="log2", missing=0, floor=2, impute="half-min"), GAPPY),
    "half-min of shares": (Preparation(method="log-cpm", impute="half-min"), GAPPY),
    "blocks": (by_blocks(top=7, detected=0.8), STUDY),
}


@pytest.fixture(autouse=True)
def _compiled_however_small(monkeypatch):
    monkeypatch.setattr(_bundler, "_CELLS_WORTH_COMPILING", 0)


class Lone(Pipeline):
    """A subclass, which a sweep fits by `clone` and `fit`."""


class Unbundled(VBGPClassifier):
    """A subclass, which a sweep fits by `clone` and `fit`."""


def sweep(preparation, X, kind=VBGPClassifier):
    models = {"gp": make_pipeline(preparation, kind(**GP_SETTINGS))}
    return cross_validate(models, X, Y, cv=GP_SPLITS, progress=False)


def prepare_traced(preparation, X, mask):
    table = preparation._tabulate(X)
    with jax.enable_x64(True):
        lesson = learn_on_device(table.arrays, mask, table.steps)
        values = prepare_on_device(
            table.arrays, jnp.arange(len(X)), table.transforms, lesson.fitted
        )
    return np.asarray(values)[:, table.order[np.asarray(lesson.support)[table.order]]], lesson


@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")
@pytest.mark.parametrize("case", CASES)
@settings(max_examples=6)
@given(st.integers(0, 99), st.integers(12, 36))
def test_a_traced_fold_is_prepared_as_a_fit_to_its_training_rows_alone(case, seed, n_train):
    (preparation, X), mask = CASES[case], np.random.default_rng(seed).permutation(40) < n_train
    found, lesson = prepare_traced(preparation, X, mask)
    fitted = clone(preparation).fit(X[mask])
    np.testing.assert_allclose(found, fitted.transform(X), atol=1e-11)
    if case != "blocks":
        centre = np.median(np.asarray(lesson.profiles[0])[mask], axis=0)
        np.testing.assert_allclose(centre, fitted._scale.centre, atol=1e-11)


@given(st.integers(0, 99))
def test_of_variances_that_differ_by_rounding_alone_the_first_are_kept(seed):
    rng = np.random.default_rng(seed)
    X = rng.permuted(np.tile(np.log2(1 + rng.poisson(3, (13, 1))), 30), axis=0)
    _, lesson = prepare_traced(Preparation(top=8), X, np.ones(13, bool))
    for support in lesson.support, Preparation(top=8).fit(X).support_:
        assert np.flatnonzero(support).tolist() == list(range(8))


def test_a_setting_that_the_core_does_not_know_is_refused():
    class Extended(Preparation):
        def __init__(self, *, method="none", novel=1):
            super().__init__(method=method)
            self.novel = novel

    with pytest.raises(TypeError, match="novel"):
        Extended().fit(X)


@pytest.mark.slow
def test_a_commands_pipeline_runs_on_the_device_with_the_same_result(bundles, monkeypatch):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(np.exp(X + 1))).add_prefix("g")
    preparation = Preparation(method="log-cpm", top=12, missing=(0,), floor=2, ceiling=30)
    expected = sweep(preparation, counts, Unbundled)
    assert not bundles
    monkeypatch.setattr(Preparation, "_fit", lambda *_: pytest.fail("fitted on the host"))
    found = sweep(preparation, counts)
    assert count_folds(bundles) == 6
    assert_same(found, expected)
    pd.testing.assert_frame_equal(found.stability(top=12), expected.stability(top=12))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")
@pytest.mark.parametrize("kind", ["counts", "intensities"])
def test_the_automatic_choice_runs_on_the_device_with_the_same_result(kind, bundles, monkeypatch):
    counts = np.random.default_rng(0).poisson(np.exp(X + 1.5))
    table = counts if kind == "counts" else 1e6 * np.exp(X) * (counts > 0)
    assert Preparation(method="auto").fit(table).kind_ == kind
    expected = sweep(Preparation(method="auto"), table, Unbundled)
    monkeypatch.setattr("vbgp_jax.sweeps._look_alikes.find_look_alikes", lambda _: None)
    monkeypatch.setattr(Preparation, "_fit", lambda *_: pytest.fail("fitted on the host"))
    assert_same(sweep(Preparation(method="auto"), table), expected)
    assert count_folds(bundles) == 6


@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning", "error:.*one fold at a")
@pytest.mark.parametrize("case", ["tmm", "clr", "half-min", "blocks"])
@pytest.mark.slow
def test_all_models_share_what_the_device_learns_once_for_each_fold(case, bundles, monkeypatch):
    preparation, X = CASES[case]
    models = {"gp": VBGPClassifier(**GP_SETTINGS), "ridge": LogisticRidge(), "pam": PAM()}
    if case == "blocks":
        models = {"gp": StackedGPClassifier(["a", "b"], ["age", "sex"], dtype="float64")}

    def run(kind):
        named = {name: kind([("p", preparation), ("m", model)]) for name, model in models.items()}
        return cross_validate(named, X, Y, cv=GP_SPLITS, parts=True, n_jobs=1, progress=False)

    monkeypatch.setattr("vbgp_jax.sweeps._look_alikes.find_look_alikes", lambda _: None)
    expected, learned, learn_on = run(Lone), [], _bundler.learn_on
    monkeypatch.setattr(_bundler, "learn_on", lambda *a: learned.extend(a[-1]) or learn_on(*a))
    monkeypatch.setattr(Preparation, "_fit", lambda *_: pytest.fail("fitted on the host"))
    monkeypatch.setattr(SweepTable, "_learn_here", lambda *_: pytest.fail("learned on the host"))
    found = run(Pipeline)
    assert_same(found, expected)
    pd.testing.assert_frame_equal(found.stability(top=5), expected.stability(top=5))
    assert len(learned) == 6
    assert count_folds(bundles) == (42 if case == "blocks" else 6)
    assert len({call.program for call in bundles}) == 1


@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")
def test_competitors_alone_share_each_folds_preparation(monkeypatch):
    def run(kind):
        models = {"ridge": LogisticRidge(), "pam": PAM()}
        named = {n: kind([("p", CASES["tmm"][0]), ("m", m)]) for n, m in models.items()}
        return cross_validate(named, COUNTS, Y, cv=GP_SPLITS, n_jobs=1, progress=False)

    expected, learned, learn = run(Lone), [], preparing.learn_fold
    monkeypatch.setattr(preparing, "learn_fold", lambda *a: learned.append(1) or learn(*a))
    assert_same(run(Pipeline), expected)
    assert len(learned) == 6


@given(
    st.lists(st.lists(st.integers(0, 7), min_size=1, max_size=5), max_size=6), st.integers(1, 99)
)
def test_lessons_come_back_in_order_whatever_was_forgotten(batches, most_bytes):
    lessons, masks = _lessons.Lessons(), np.eye(8, dtype=bool)

    def learn(masks):
        return preparing.Lesson(None, masks, (), (), np.ones(len(masks), bool))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_lessons, "_MOST_BYTES", most_bytes)
        for batch in batches:
            np.testing.assert_array_equal(lessons.recall(masks[batch], learn).support, masks[batch])
            assert len(lessons._places) <= max(most_bytes // 9, 1)


@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")
def test_a_bootstraps_repeated_rows_count_and_a_blocks_subclass_has_its_way():
    class Doubling(Preparation):
        def _select(self, values):
            return values**2

    def run(kind):
        own = BlockPreparation({"a": (Doubling(), list(COUNTS)[:12])})
        steps = {"gp": (Preparation(top=9), VBGPClassifier(**GP_SETTINGS))}
        steps |= {"pam": (Preparation(top=9), PAM()), "own": (own, PAM())}
        models = {name: kind([("p", p), ("m", m)]) for name, (p, m) in steps.items()}
        return cross_validate(models, COUNTS, Y, cv=cv, n_jobs=1, progress=False)

    cv = [(np.random.default_rng(0).choice(27, 27), np.arange(27, 40))]
    assert_same(run(Pipeline), run(Lone))


def test_a_table_goes_to_a_worker_without_its_device():
    table = Preparation(method="clr")._tabulate(COUNTS)
    train = np.arange(30)[None]
    expected, _ = table.prepare(table.learn(train), 0)
    table.learner = lambda *_: pytest.fail("A worker has no such device.")
    sent = pickle.loads(pickle.dumps(table))
    np.testing.assert_array_equal(sent.prepare(sent.learn(train), 0)[0], expected)


@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")
@pytest.mark.slow
def test_a_fold_that_keeps_no_feature_fails_with_the_transformers_message():
    _, test = next(GP_SPLITS.split(X, Y))
    values = COUNTS.to_numpy()[:, :12] + 1
    values[test[:12], np.arange(12)] = 0
    models = {"gp": VBGPClassifier(**GP_SETTINGS), "pam": PAM()}
    models = {name: make_pipeline(Preparation(detected=1), m) for name, m in models.items()}
    cv = [next(GP_SPLITS.split(X, Y))[::side] for side in (1, -1)]
    with pytest.warns(FitFailedWarning, match="No feature is detected"):
        results = cross_validate(models, values, Y, cv=cv, progress=False)
    assert results.failures["split"].tolist() == [1, 1]


@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")
@pytest.mark.slow
def test_a_model_that_knows_no_blocks_refuses_a_sample_that_lacks_one():
    model = make_pipeline(by_blocks(), StackedGPClassifier())
    with pytest.raises(ValueError, match="X contains NaN"):
        cross_validate(model, STUDY, Y, cv=GP_SPLITS, progress=False)


def test_folds_that_keep_similar_numbers_of_features_share_a_shape():
    assert {_shared_width(width, 60_000) for width in range(14_400, 15_300)} == {15_360}
    assert _shared_width(59_900, 60_000) == 60_000


@pytest.mark.parametrize("head", [[], [FunctionTransformer()]], ids=["bare", "behind a head"])
@pytest.mark.slow
def test_a_bundled_classifier_warns_of_an_extreme_value(head, bundles):
    wild = X[:, :12].copy()
    wild[5, 7] = 1e7
    model = make_pipeline(*head, VBGPClassifier(**GP_SETTINGS))
    with pytest.warns(UserWarning, match=r"extreme value 1e\+07 in column 7"):
        cross_validate(model, wild, Y, cv=GP_SPLITS, progress=False)
    assert count_folds(bundles) == 6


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
def test_it_still_warns_about_the_scale(change, messages, bundles):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sweep(Preparation(top=9), change(X[:, :12]))
    found = [str(warning.message) for warning in caught if warning.category is ScaleWarning]
    assert count_folds(bundles) == 6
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
