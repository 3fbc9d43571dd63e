"""One patient: explanations, strange samples, abstaining and absent features."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import GENES, draw
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from vbgp_jax import (
    PanelClassifier,
    Preparation,
    StackedGPClassifier,
    VBGPClassifier,
    describe_model,
    explain,
    load_model,
    lock_model,
    make_simulation,
    predict_samples,
)
from vbgp_jax.baselines import PAM, DefaultSVM, ShrinkageDA
from vbgp_jax.internal.typicality import Typicality, moments

FILES = sorted((Path(__file__).parents[1] / "fixtures" / "models").glob("v*/*.vbgp"))
X, Y = draw(80)
X_NEW, _ = draw(400, seed=1)
MODEL = lock_model(make_pipeline(Preparation(), ShrinkageDA()), X, Y)


def assert_adds_up(model, new):
    found, classes, rows = explain(model, new), pd.Index(model.classes_), np.arange(len(new))
    log_p = np.log(model.predict_proba(new))
    toward, against = (classes.get_indexer(own) for own in (found.toward, found.against))
    assert_allclose(found.log_odds, log_p[rows, toward] - log_p[rows, against], atol=1e-8)
    assert_allclose(found.baseline + found.effects.sum(axis=1), found.log_odds, atol=1e-8)
    return found


@pytest.mark.parametrize("file", FILES, ids=lambda f: f"{f.parent.name}-{f.stem}")
def test_every_stored_model_is_described_and_explained_or_says_why_not(file):
    model, new = load_model(file), pd.read_csv(file.with_name("new.csv"))
    column = "risk" if model.kind == "survival" else "predicted"
    assert_array_equal(predict_samples(model, new)[column], model.predict(new))
    assert sorted(describe_model(model).features["feature"]) == sorted(model.feature_names_in_)
    if file.stem in ("svm", "forest", "vbgp", "blocks"):
        with pytest.raises(ValueError, match=r"no sum over the features|no record"):
            explain(model, new)
        return
    if model.kind != "classes":
        found = explain(model, new)
        assert_allclose(found.baseline + found.effects.sum(axis=1), model.predict(new), atol=1e-8)
        return
    assert_adds_up(model, new)
    # The terms are stretched to the log odds, so they are checked before that too.
    if file.stem in ("spike-slab", "stacked-gp", "panel"):
        classifier, prepared = model.classifier, model[0].transform(new)
        baseline, terms = classifier._terms(np.asarray(prepared))
        assert_allclose(
            baseline + terms.sum(axis=2), classifier.decision_function(prepared), atol=1e-9
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        VBGPClassifier(relevance="fixed"),
        PanelClassifier(6),
        StackedGPClassifier({"first": GENES[:20], "second": GENES[20:59]}, ["g59"]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_effects_point_at_the_markers(model):
    model, new = model.fit(X, Y), X_NEW[:60].copy()
    if isinstance(model, StackedGPClassifier):
        new.iloc[:5, 20:59] = new.iloc[5:10, :20] = np.nan
        assert describe_model(model).features["feature"].iloc[-1] == "g59"
    effects = assert_adds_up(model, new).effects
    baseline, terms = model._terms(new.to_numpy())
    assert_allclose(
        baseline[:, 0] + terms[:, 0].sum(axis=1), model.decision_function(new), atol=1e-9
    )
    assert set(effects.abs().mean().nlargest(6).index) >= set(GENES[:4])
    assert_array_equal(np.sign(effects[GENES[:4]].corrwith(new[GENES[:4]])), [1, 1, -1, -1])


def test_a_linear_model_s_effects_are_its_weights_times_the_departures():
    effects = assert_adds_up(MODEL, X_NEW).effects
    assert_allclose(effects, (X_NEW - X.mean()) * MODEL[-1].coef_[0], atol=1e-9)
    other = lock_model(ShrinkageDA(), X, Y, positive="a", prevalence=0.1)
    assert_allclose(assert_adds_up(other, X_NEW).effects, -effects, atol=1e-9)


def test_the_table_holds_the_largest_effects_and_adds_up():
    table, effects = predict_samples(MODEL, X_NEW, explain=2), explain(MODEL, X_NEW).effects
    assert table["feature_1"].tolist() == effects.abs().idxmax(axis=1).tolist()
    parts = table[["baseline", "effect_1", "effect_2", "other_effects"]]
    assert_allclose(parts.sum(axis=1), np.log(table["p_b"] / table["p_a"]))
    assert "effect_61" not in predict_samples(MODEL, X_NEW, explain=500)


def test_shuffled_samples_are_marked_and_few_ordinary_ones():
    shuffled = pd.DataFrame(
        np.random.default_rng(0).permuted(X_NEW.to_numpy(), axis=1), columns=GENES
    )
    with pytest.warns(UserWarning, match="another scale"):
        unlogged = predict_samples(MODEL, 2**X_NEW / 100)
    assert unlogged["unlike_training"].all()
    assert predict_samples(MODEL, shuffled)["unlike_training"].all()
    models = (lock_model(ShrinkageDA(), *draw(80, seed)) for seed in range(2, 10))
    assert 0.005 < np.mean([predict_samples(m, X_NEW)["unlike_training"] for m in models]) < 0.05


def test_shuffling_shows_even_if_all_features_have_one_range():
    train, test = (part.X.to_numpy() for part in make_simulation(n_test_per_class=50))
    typicality = Typicality.of(train, None)
    assert typicality.is_unlike(np.random.default_rng(0).permuted(test, axis=1)).mean() > 0.9
    assert typicality.is_unlike(test).mean() < 0.08


def varied(n, seed):
    """Like copy numbers: features of one range, in samples that differ much in level and spread."""
    pattern, rng = np.random.default_rng(99).normal(0, 0.3, 300), np.random.default_rng(seed)
    level, spread = rng.normal(size=(n, 1)), rng.lognormal(0, 0.5, (n, 1))
    return level + spread * (pattern + rng.normal(size=(n, 300)))


def test_shuffling_shows_in_samples_of_varied_level_and_spread():
    typicality, new = Typicality.of(varied(150, 0), None), varied(1000, 1)
    shuffled = np.random.default_rng(0).permuted(new, axis=1)
    assert typicality._replace(order=None).is_unlike(shuffled).mean() < 0.2
    assert typicality.is_unlike(shuffled).mean() > 0.85
    assert typicality.is_unlike(new).mean() < 0.05
    new[:, :200] = np.nan
    assert typicality.is_unlike(new).mean() < 0.05


def test_where_a_shuffle_changes_nothing_the_order_is_not_judged():
    noise = np.random.default_rng(0).normal(size=(1060, 100))
    assert Typicality.of(noise[:60], None).is_unlike(noise[60:]).mean() < 0.06


@pytest.mark.parametrize("name", ["panel/breast_gravier", "panel-modern/mic_crohn_ileum"])
def test_shuffled_samples_of_the_two_hardest_public_sets_are_marked(name, test_data):
    data, rng, marks = np.load(test_data / f"{name}.npz"), np.random.default_rng(0), []
    for is_new in data["folds"][0] == np.arange(5)[:, None]:
        typicality, new = Typicality.of(data["X"][~is_new].astype(float), None), data["X"][is_new]
        marks.append([typicality.is_unlike(own) for own in (new, rng.permuted(new, axis=1))])
    ordinary, shuffled = np.hstack(marks).mean(axis=1)
    assert ordinary < 0.03
    assert shuffled > 0.97


@given(st.floats(1e-200, 1e200), st.floats(-1e6, 1e6))
def test_moments_in_any_units_and_with_gaps(unit, offset):
    values = X.to_numpy()[:, :5].copy()
    values[::3, 1], values[:, 2] = np.nan, 0.1
    mean, sd = moments(unit * (values + offset))
    assert_allclose(mean / unit, np.nanmean(values, axis=0) + offset, atol=1e-6)
    assert_allclose(sd / unit, np.nanstd(values, axis=0), atol=1e-6)
    assert sd[2] == 0


def test_abstaining():
    table, p = predict_samples(MODEL, X_NEW, abstain=0.8), MODEL.predict_proba(X_NEW)
    is_called = p.max(axis=1) >= 0.8
    assert 0.2 < is_called.mean() < 0.95
    assert_array_equal(table["predicted"], np.where(is_called, MODEL.predict(X_NEW), "no call"))
    with pytest.raises(ValueError, match="share between 0 and 1"):
        predict_samples(MODEL, X_NEW, abstain=80)
    with pytest.raises(ValueError, match="cannot abstain"):
        predict_samples(DefaultSVM().fit(X, Y), X_NEW, abstain=0.8)


@pytest.mark.parametrize("impute", ["median", "half-min"])
@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")
def test_absent_features_are_weighed_and_then_add_nothing(impute):
    model = make_pipeline(Preparation(method="log2", impute=impute), PAM(threshold=1.0))
    model, fewer = lock_model(model, 2**X, Y), 2 ** X_NEW.drop(columns=["g0", "g30"])
    share = model[-1].feature_importances_[[0, 30]].sum() / model[-1].feature_importances_.sum()
    with pytest.raises(ValueError, match=f"lacks 2 .* {share:.1%}"):
        predict_samples(model, fewer)
    with pytest.warns(UserWarning, match=f" {share:.1%}"):
        effects = explain(model, fewer, fill_missing=True).effects
    assert_allclose(effects, explain(model, 2**X_NEW).effects.assign(g0=0, g30=0), atol=1e-9)
    with pytest.raises(ValueError, match="lacks 60 of"):
        predict_samples(model, X_NEW.add_prefix("other"), fill_missing=True)


@pytest.mark.filterwarnings("ignore:Typical training values")
def test_a_panel_s_absent_reference_is_refused_by_name():
    (file,) = (own for own in FILES if own.match("v3/panel.vbgp"))
    model, new = load_model(file), pd.read_csv(file.with_name("new.csv"))
    reference = model.features[model.classifier.references_.max()]
    with pytest.raises(ValueError, match=f"'{reference}'"):
        predict_samples(model, new.drop(columns=reference), fill_missing=True)


@pytest.mark.parametrize("method", ["log-cpm", "tmm", "clr"])
def test_absent_counts_still_count_toward_the_total(method):
    counts, new = ((2**own).round() for own in (X, X_NEW))
    model = lock_model(make_pipeline(Preparation(method=method), PAM(threshold=2.5)), counts, Y)
    unused = counts.loc[:, ~model[-1].support_].median().nlargest(15).index
    with pytest.warns(UserWarning, match=r" 0\.0%.* [5-9]\d%"):
        table = predict_samples(model, new.drop(columns=unused), fill_missing=True)
    assert np.mean(table["predicted"] == model.predict(new)) > 0.85


@pytest.mark.parametrize("name", ["panel/breast_gravier", "panel-modern/mic_crohn_ileum"])
def test_shuffling_shows_in_the_hardest_public_sets(test_data, name):
    values = np.load(test_data / f"{name}.npz")["X"].astype(float)
    typicality, new = Typicality.of(values[::2], None), values[1::2]
    assert typicality.is_unlike(np.random.default_rng(0).permuted(new, axis=1)).mean() > 0.95
    assert typicality.is_unlike(new).mean() < 0.1
