"""The GP's folds: equal to a loop over `fit` however they are batched, and compiled once."""

import warnings

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sweeps import GP_SETTINGS, GP_SPLITS, assert_same, make_data, start_python

from vbgp_jax import SpikeSlabClassifier, VBGPClassifier, cross_validate, load_results

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = make_data()  # Training folds have 26 or 27 rows.
WIDE, _ = make_data(n_features=30)


def gp(**settings):
    return VBGPClassifier(**GP_SETTINGS | settings)


def sweep(model, X=X, cv=GP_SPLITS, **options):
    return cross_validate(model, X, Y, cv=cv, progress=False, **options)


def loop(model, X=X):
    folds = GP_SPLITS.split(X, Y)
    return np.vstack([clone(model).fit(X[a], Y[a]).predict_proba(X[b]) for a, b in folds])


@pytest.fixture
def stacks(monkeypatch):
    """The shape of each stack that reaches the core: folds, rows, features."""
    shapes, solve = [], VBGPClassifier._solve

    def recording(self, stack):
        shapes.append(stack[1].features.shape)
        return solve(self, stack)

    monkeypatch.setattr(VBGPClassifier, "_solve", recording)
    return shapes


@pytest.mark.parametrize("batch_size", [None, 3, 4])
def test_any_batch_width_equals_a_loop_over_fit(batch_size):
    model = gp(random_state=3)
    results = sweep(model, batch_size=batch_size)
    np.testing.assert_allclose(results.predictions[["p_0", "p_1"]], loop(model), rtol=0, atol=1e-8)


def test_the_spike_and_slab_model_is_stacked_too():
    model = SpikeSlabClassifier(dtype="float64")
    results = sweep(model, batch_size=3)
    np.testing.assert_allclose(results.predictions[["p_0", "p_1"]], loop(model), rtol=0, atol=1e-8)


def test_an_unseeded_model_is_seeded_by_its_split_and_not_by_its_batch():
    alone = sweep(gp(), permutations=1, batch_size=1, n_jobs=1)
    assert_same(sweep(gp(), permutations=1, batch_size=3), alone)
    assert not np.allclose(sweep(gp(), random_state=1).predictions["p_1"], alone.predictions["p_1"])
    twice = sweep(gp(), cv=[next(GP_SPLITS.split(X, Y))] * 2).predictions
    assert not np.allclose(twice.query("split == 0")["p_1"], twice.query("split == 1")["p_1"])


def test_folds_of_unequal_size_are_compiled_once(caplog):
    def n_compiles():
        return sum("Compiling" in m and "fit_folds" in m for m in caplog.messages)

    # Not the context manager, which threads would not see.
    jax.config.update("jax_log_compiles", True)
    try:
        sweep(gp(relevance="fixed", max_iter=7))
        assert n_compiles() == 1
        more = RepeatedStratifiedKFold(n_splits=3, n_repeats=4)
        sweep(gp(relevance="fixed", max_iter=7), cv=more, permutations=1)
        assert n_compiles() == 1
    finally:
        jax.config.update("jax_log_compiles", False)


def test_a_resumed_sweep_keeps_its_width(stacks, tmp_path):
    sweep(gp(), cv=list(GP_SPLITS.split(X, Y))[:5], store=tmp_path, batch_size=3)
    assert_same(sweep(gp(), store=tmp_path, batch_size=3), sweep(gp(), batch_size=3))
    assert stacks == [(3, 27, 12)] * 5


@pytest.mark.parametrize("style", ["plain", "memory", "pandas"])
def test_a_pipeline_selects_in_each_fold_and_is_still_stacked(style, stacks, tmp_path):
    steps = [("scale", StandardScaler()), ("select", SelectKBest(k=12)), ("skip", "passthrough")]
    memory = str(tmp_path) if style == "memory" else None
    model = Pipeline([*steps, ("gp", gp(random_state=3))], memory=memory)
    if style == "pandas":
        model.set_output(transform="pandas")
    results = sweep(model, pd.DataFrame(WIDE).add_prefix("g"), batch_size=3)
    assert stacks == [(3, 27, 12)] * 2
    expected = loop(model, WIDE)
    np.testing.assert_allclose(results.predictions[["p_0", "p_1"]], expected, rtol=0, atol=1e-8)
    assert results.stability(top=12)["Pipeline"][["g0", "g1", "g2"]].min() > 0.5


def test_folds_may_keep_different_numbers_of_features(stacks):
    class Varying(SelectKBest):
        def fit(self, X, y):
            self.k = 12 if len(X) == 27 else 5
            return super().fit(X, y)

    model = make_pipeline(Varying(), gp(random_state=3))
    results = sweep(model, WIDE, batch_size=3)
    assert set(stacks) == {(3, 27, 12), (3, 27, 5)}
    expected = loop(model, WIDE)
    np.testing.assert_allclose(results.predictions[["p_0", "p_1"]], expected, rtol=0, atol=1e-8)


def test_a_bad_fold_does_not_take_its_stack_with_it():
    spoil = FunctionTransformer(lambda X: X * np.nan if len(X) == 26 else X)
    with pytest.warns(FitFailedWarning, match="2 of 6 fits.*NaN"):
        results = sweep(make_pipeline(spoil, gp(random_state=3)), batch_size=3)
    assert results.failures["split"].tolist() == [0, 3]
    expected = sweep(gp(random_state=3)).predictions.query("split not in [0, 3]")
    np.testing.assert_allclose(results.predictions["p_1"], expected["p_1"], rtol=0, atol=1e-8)


def test_an_invalid_setting_fails_only_its_own_model():
    with pytest.warns(FitFailedWarning, match="'bad'.*kernel must be"):
        results = sweep({"bad": gp(kernel="cubic"), "good": gp()})
    assert results.summary()["failed_fits"].to_dict() == {"bad": 6, "good": 0}


def test_a_frozen_model_is_not_fitted_again(stacks):
    fitted = gp(random_state=3).fit(X[:27], Y[:27])
    predictions = sweep(FrozenEstimator(fitted)).predictions
    assert len(stacks) == 1
    np.testing.assert_allclose(
        predictions["p_1"], fitted.predict_proba(X)[predictions["sample"], 1]
    )


def test_threads_inherit_the_configuration_and_warn_once():
    kinds = set()

    def note(X):
        kinds.add(type(X))
        warnings.warn(f"{len(X)} odd rows", stacklevel=1)
        return X

    model = make_pipeline(StandardScaler(), FunctionTransformer(note), gp())
    filters = list(warnings.filters)
    with config_context(transform_output="pandas"), pytest.warns(match="odd rows") as caught:
        sweep(model)
    assert kinds == {pd.DataFrame}
    assert sum("odd rows" in str(warning.message) for warning in caught) == 1
    assert warnings.filters == filters


ON_TWO_DEVICES = """
import sys, threading, jax, sweeps, vbgp_jax
solve, used, both = vbgp_jax.VBGPClassifier._solve, set(), threading.Barrier(2)
def recording(self, stack):
    if jax.default_device.value.id not in used:
        both.wait(60)
    result = solve(self, stack)
    used.update(device.id for device in result[0].phi.devices())
    return result
vbgp_jax.VBGPClassifier._solve = recording
vbgp_jax.cross_validate(vbgp_jax.VBGPClassifier(**sweeps.GP_SETTINGS), *sweeps.make_data(),
                        cv=sweeps.GP_SPLITS, n_jobs=2, store=sys.argv[1])
print(sorted(used))
used, both = set(), threading.Barrier(1)
with jax.default_device(jax.devices()[1]):
    vbgp_jax.cross_validate(vbgp_jax.VBGPClassifier(**sweeps.GP_SETTINGS), *sweeps.make_data(),
                            cv=sweeps.GP_SPLITS, n_jobs=2)
print(sorted(used))
"""


def test_several_devices_share_the_folds_unless_one_is_the_default(tmp_path):
    with start_python(
        ON_TWO_DEVICES, tmp_path, JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu"
    ) as job:
        expected = sweep(gp())
        output, errors = job.communicate()
    assert output.splitlines() == ["[0, 1]", "[1]"], errors
    assert_same(load_results(tmp_path), expected)
