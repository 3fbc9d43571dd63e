"""Locked models of numbers and of survival times."""

import functools
import re

import numpy as np
import pandas as pd
import pytest
from cohorts import draw
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import BayesianRidge, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from vbgp_jax import (
    Preparation,
    align_model,
    describe_model,
    explain,
    load_model,
    lock_model,
    predict_samples,
    save_model,
    survival_curves,
)
from vbgp_jax.baselines import CoxRidge, LinearRidge, ShrinkageDA
from vbgp_jax.catalogue import make_model
from vbgp_jax.data import survival_outcome
from vbgp_jax.locking._survival import round_times


def draw_outcomes(n, seed=0):
    """Raw intensities. The number rises with g0 and falls with g1, and so does the risk."""
    logged, rng = draw(n, seed, effect=0)[0], np.random.default_rng(seed + 100)
    score = (logged["g0"] - logged["g1"] - LEVEL).to_numpy()
    time, end = rng.exponential(30 * np.exp(-0.7 * score)), rng.uniform(10, 90, n)
    return 2**logged, {
        "numbers": 50 + 4 * score + rng.normal(0, 2, n),
        "survival": survival_outcome(time < end, np.minimum(time, end)),
    }


LEVEL = draw(2000, effect=0)[0].eval("g0 - g1").mean()
X, Y = draw_outcomes(91)
NEW, _ = draw_outcomes(40, seed=1)
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("stacked-gp", "panel-4")]
each_model = pytest.mark.parametrize("name", ["ridge", *SLOW])
each_kind = pytest.mark.parametrize("kind", list(Y))


@functools.cache
def locked(name, kind):
    pipeline = make_pipeline(Preparation(method="log2"), make_model(name, kind=kind))
    return lock_model(pipeline, X, Y[kind])


def prepared(model, table=NEW):
    return model[0].transform(table)


@each_model
def test_a_number_comes_with_its_interval(name):
    model = locked(name, "numbers")
    table = predict_samples(model, NEW)
    mean, sd = model[-1].predict(prepared(model), return_std=True)
    assert list(table) == ["sample", "predicted", "low", "high", "unlike_training"]
    assert_allclose(table[["low", "high"]].T, stats.norm.interval(0.9, mean, sd))
    assert_array_equal(table["predicted"], model.predict(NEW))
    assert (model.kind, model.horizon) == ("numbers", None)
    assert not hasattr(model, "predict_survival")


@each_model
def test_a_risk_comes_with_its_group_its_probability_and_its_median_time(name):
    model = locked(name, "survival")
    table, end = predict_samples(model, NEW, horizon=12), model.classifier.last_time_
    assert_array_equal(table["risk"], model.predict(NEW))
    assert_array_equal(table["risk_group"] == "high", table["risk"] > np.median(model.predict(X)))
    assert_allclose(table["event_free"], model[-1].predict_survival(prepared(model), [12])[:, 0])
    is_reached = model.predict_survival(NEW, [end])[:, 0] <= 0.5
    assert 0 < is_reached.sum() < len(NEW)
    assert_array_equal(table["median_time"].notna(), is_reached)
    at_median = model.predict_survival(NEW[is_reached], table["median_time"][is_reached])
    assert_allclose(np.diag(at_median), 0.5, atol=1e-3)
    assert set(predict_samples(model, NEW)["horizon"]) == {model.horizon}


@each_model
def test_curves(name):
    model = locked(name, "survival")
    curves = survival_curves(model, NEW.iloc[:, ::-1])
    assert list(curves.index) == list(NEW.index)
    assert (curves.columns[0], curves.columns[-1]) == (0, model.classifier.last_time_)
    assert_allclose(curves, model.predict_survival(NEW, curves.columns))
    assert_allclose(survival_curves(model, NEW, [10]), curves[[10]])


@given(st.floats(1e-6, 1e9), st.sampled_from([10, 50]))
def test_round_times_rise_from_0_to_the_end(end, most):
    times = round_times(end, most)
    assert (times[0], times[-1]) == (0, end)
    assert np.all(np.diff(times) > 0)
    assert most / 2.5 <= len(times) <= most + 2


@each_model
@each_kind
def test_effects_add_up_and_point_the_way_that_the_card_says(name, kind):
    model = locked(name, kind)
    found, table = explain(model, NEW), predict_samples(model, NEW, explain=2)
    assert_allclose(found.baseline + found.effects.sum(axis=1), model.predict(NEW), atol=1e-8)
    parts = table[["baseline", "effect_1", "effect_2", "other_effects"]]
    assert_allclose(parts.sum(axis=1), table.iloc[:, 1], atol=1e-8)
    weights = describe_model(model).features.set_index("feature")["weight"]
    assert (weights.idxmax(), weights.idxmin()) == ("g0", "g1")
    assert stats.spearmanr(found.effects["g0"], NEW["g0"]).statistic > 0.9


@each_model
@each_kind
@pytest.mark.filterwarnings("ignore:The new samples are on another scale")
def test_strange_samples_and_absent_features(name, kind):
    model = locked(name, kind)
    assert predict_samples(model, NEW)["unlike_training"].mean() < 0.2
    assert predict_samples(model, NEW**1.7)["unlike_training"].all()
    with pytest.warns(UserWarning, match="Typical training values stand in"):
        filled = explain(model, NEW.drop(columns="g0"), fill_missing=True)
    assert filled.effects["g0"].abs().max() < 0.3 * explain(model, NEW).effects["g0"].std()


def test_the_card_summarises_the_outcome():
    y = Y["numbers"]
    facts = describe_model(locked("ridge", "numbers")).facts
    assert facts["Training data"] == (
        f"91 samples (mean {y.mean():.6g}, standard deviation {y.std(ddof=1):.4g})"
    )
    assert not {"Classes", "Threshold"} & facts.keys()

    event, time = Y["survival"]["event"], Y["survival"]["time"]
    model = lock_model(CoxRidge(), np.log2(X), Y["survival"], horizon=24)
    share = stats.ecdf(stats.CensoredData.right_censored(time, ~event)).sf.evaluate(24)
    assert (model.horizon, model.record.outcome.event_free) == (24, pytest.approx(share))
    assert describe_model(model).facts["Training data"] == (
        f"91 samples ({event.sum()} events; {share:.0%} were event-free at 24)"
    )


def test_a_sample_of_no_weight_is_not_in_the_record():
    model = lock_model(Ridge(), X, Y["numbers"], sample_weight=np.arange(91) < 60)
    assert model.record.outcome.mean == pytest.approx(Y["numbers"][:60].mean())


@pytest.mark.slow
@each_kind
@pytest.mark.parametrize("is_aligned", [False, True])
def test_a_panel_can_be_applied_by_hand(kind, is_aligned):
    model = locked("panel-4", kind)
    model = align_model(model, NEW) if is_aligned else model
    card, table = describe_model(model), predict_samples(model, NEW)
    first, *terms, key = card.formula
    steps, score = card.features.set_index("feature")["prepared_as"], float(first.split("=")[1])
    for term in terms:
        weight, value, low, high = re.fullmatch(
            r" +(.+?) x \[(.+), kept from (\S+) to (\S+)\]", term
        ).groups()
        gene = re.search(r"g\d+", value)[0]
        own = eval(steps[gene], {"log2": np.log2, "x": NEW[gene].to_numpy()})
        own = eval(value.replace(" x ", " * "), {gene: own}).clip(float(low), float(high))
        score += float(weight.replace(" ", "")) * own
    assert_allclose(score, table.iloc[:, 1], atol=1e-3)
    if kind == "numbers":
        assert_allclose(score + float(key.split()[-1][:-1]), table["high"], atol=1e-3)
        return
    slope = float(re.search(r"Phi\(a - (\S+) x risk", key)[1])
    levels, times = np.array(re.findall(r"(-?[\d.]+) at (\d+(?:\.\d+)?)", key), float).T
    assert model.horizon in times
    by_hand = stats.norm.cdf(levels - slope * score[:, None])
    assert_allclose(by_hand, model.predict_survival(NEW, times), atol=1e-3)


@each_model
@each_kind
@pytest.mark.parametrize("is_aligned", [False, True])
def test_a_saved_model_says_the_same(name, kind, is_aligned, tmp_path):
    model = align_model(locked(name, kind), NEW) if is_aligned else locked(name, kind)
    save_model(model, tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert str(describe_model(loaded)) == str(describe_model(model))
    assert ("Alignment" in describe_model(loaded).facts) == is_aligned
    pd.testing.assert_frame_equal(*(predict_samples(m, NEW, explain=2) for m in (loaded, model)))


@each_kind
@pytest.mark.parametrize(
    "setting", [{"positive": 1}, {"specificity": 0.9}, {"sensitivity": 0.9}, {"prevalence": 0.1}]
)
def test_settings_for_classes_are_refused(kind, setting):
    with pytest.raises(ValueError, match=f"--{next(iter(setting))} .* is for classes"):
        lock_model(make_model("ridge", kind=kind), X, Y[kind], **setting)


def test_what_does_not_suit_the_model_is_refused():
    numbers, survival, logged = locked("ridge", "numbers"), locked("ridge", "survival"), np.log2(X)
    end, longest = survival.classifier.last_time_, Y["survival"]["time"].max()
    search = GridSearchCV(CoxRidge(), {"cv": [3]})
    for call, message in [
        (lambda: predict_samples(numbers, NEW, abstain=0.8), "--abstain .* is for classes"),
        (lambda: predict_samples(numbers, NEW, horizon=5), "--horizon .* is for survival"),
        (lambda: predict_samples(survival, NEW, horizon=end + 0.01), f"is past {end:g}"),
        (lambda: predict_samples(survival, NEW, horizon=0), "horizon"),
        (lambda: predict_samples(CoxRidge().fit(logged, Y["survival"]), logged), "no horizon"),
        (lambda: survival_curves(survival, NEW, [1, end + 1]), f"is past {end:g}"),
        (lambda: survival_curves(survival, NEW, [-1]), "negative"),
        (lambda: survival_curves(numbers, NEW), "predicts numbers"),
        (lambda: lock_model(CoxRidge(), logged, Y["survival"], horizon=longest), "is past"),
        (lambda: lock_model(LinearRidge(), logged, Y["numbers"], horizon=5), "horizon"),
        (lambda: lock_model(ShrinkageDA(), logged, Y["survival"]), "a model predicts classes"),
        (lambda: lock_model(search, logged, Y["survival"]), "best_estimator_"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_whole_numbers_are_numbers_to_a_regressor():
    y = Y["numbers"].round().astype(int)
    assert lock_model(LinearRidge(), np.log2(X), y).record.outcome.mean == pytest.approx(y.mean())


@pytest.mark.parametrize(
    ("regressor", "has_interval", "is_sum"),
    [
        (Ridge(), False, True),
        (PLSRegression(), False, True),
        (BayesianRidge(), True, True),
        (GridSearchCV(BayesianRidge(), {"tol": [1e-3]}, cv=2), True, False),
        (PoissonRegressor(solver="newton-cholesky"), False, False),
        (KNeighborsRegressor(), False, False),
    ],
    ids=lambda value: type(value).__name__,
)
def test_another_librarys_regressor(regressor, has_interval, is_sum):
    pipeline = make_pipeline(Preparation(method="log2"), regressor)
    model = lock_model(pipeline, X, Y["numbers"])
    table, facts = predict_samples(model, NEW), describe_model(model).facts
    assert_allclose(table["predicted"], pipeline.fit(X, Y["numbers"]).predict(NEW))
    assert ("low" in table) == ("90%" in facts["Predicts"]) == has_interval
    assert "may hold" in facts["Sharing"]
    if not is_sum:
        with pytest.raises(ValueError, match="no sum over the features"):
            explain(model, NEW)
        return
    found = explain(model, NEW)
    assert_allclose(found.baseline + found.effects.sum(axis=1), table["predicted"])
