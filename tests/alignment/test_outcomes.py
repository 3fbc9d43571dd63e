"""Aligning models of numbers and of survival times."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import vbgp_jax
from vbgp_jax import (
    BlockPreparation,
    Preparation,
    align_model,
    cross_validate,
    describe_model,
    load_model,
    lock_model,
    predict_samples,
    save_model,
)
from vbgp_jax.baselines import CoxRidge, LinearRidge
from vbgp_jax.cli import main
from vbgp_jax.data import survival_outcome
from vbgp_jax.internal.outcomes import as_times

pytestmark = pytest.mark.filterwarnings(
    "ignore::vbgp_jax.preparation.ScaleWarning", "ignore:Every known time is an event"
)

GENES = [f"g{n}" for n in range(60)]
EFFECTS = np.resize([1, -1, 0], 60) * 0.7
RIDGES = {"numbers": LinearRidge(), "survival": CoxRidge()}
each_kind = pytest.mark.parametrize("kind", RIDGES)


def draw(kind, n, seed, older=0.0, end=2.0):
    """The hazard is exp(age), and the number is the age with noise."""
    rng = np.random.default_rng(seed)
    age = rng.normal(older, 1, n)
    X = 8 + np.outer(age, EFFECTS) + rng.normal(size=(n, 60))
    X = pd.DataFrame(X, [f"s{seed}-{row}" for row in range(n)], GENES)
    time = rng.exponential(np.exp(-age))
    if kind == "numbers":
        return X, age + rng.normal(0, 0.4, n)
    return X, survival_outcome(time < end, np.minimum(time, end))


def elsewhere(X, seed=0):
    """All genes get other units and their own shifts, which also mimic a little more age."""
    rng = np.random.default_rng([seed, 7])
    return 3 * (X * rng.lognormal(0, 0.02, 60) + rng.normal(0, 0.5, 60)) + 20


def only(y, n_known):
    as_times(y := y.copy())[1][n_known:] = np.nan
    return y


def forecast(model, X):
    if model.kind == "numbers":
        return np.column_stack(model.predict(X, return_std=True))
    return np.column_stack([model.predict(X), model.predict_survival(X, [0.5])])


@pytest.fixture(scope="module")
def models():
    return {
        kind: lock_model(make_pipeline(Preparation(), ridge), *draw(kind, 150, 0))
        for kind, ridge in RIDGES.items()
    }


@each_kind
@pytest.mark.parametrize("older", [-1.5, 0, 1])
@pytest.mark.parametrize("platform", [lambda X: X, elsewhere], ids=["same", "other"])
def test_the_platform_goes_and_a_real_difference_stays(models, kind, older, platform):
    model, later = models[kind], draw(kind, 200, 2, older)[0]
    aligned = align_model(model, platform(draw(kind, 60, 1, older)[0]))
    found, true = aligned.predict(platform(later)), model.predict(later)
    assert abs(np.mean(found - true)) < (0.4 if platform is elsewhere else 0.2)
    assert np.std(found - true) < 0.2


def test_known_numbers_fix_the_level_even_beyond_the_training_range(models):
    (X, y), (later, truth) = draw("numbers", 40, 1, older=2), draw("numbers", 300, 2, older=2)
    hidden = 2 * EFFECTS  # The platform undoes just what the age does.
    errors = [
        np.mean(
            align_model(models["numbers"], elsewhere(X - hidden), known).predict(
                elsewhere(later - hidden)
            )
            - truth
        )
        for known in (None, only(y, 8))
    ]
    assert errors[0] < -1.5
    assert abs(errors[1]) < 0.4


@pytest.mark.parametrize("end", [0.3, 2, 50])
def test_known_times_fix_the_level_however_short_or_long_the_follow_up(models, end):
    X, y = draw("survival", 150, 1, older=1, end=end)
    later, truth = draw("survival", 1000, 2, older=1)
    aligned = align_model(models["survival"], elsewhere(X - EFFECTS), y)
    found = aligned.predict_survival(elsewhere(later - EFFECTS), [0.3]).mean()
    assert found == pytest.approx(np.mean(truth["time"] > 0.3), abs=0.06)


def test_known_times_without_events_lower_the_risk(models):
    X, model = elsewhere(draw("survival", 20, 1)[0]), models["survival"]
    known = only(survival_outcome([0] * 20, [1.5] * 20), 5)
    assert (align_model(model, X, known).predict(X) < align_model(model, X).predict(X)).all()


def test_a_regressor_with_no_sd_uses_known_numbers_too():
    X, y = draw("numbers", 40, 1)
    aligned = align_model(lock_model(Ridge(50), *draw("numbers", 150, 0)), X, y + 1)
    assert aligned.predict(X).mean() == pytest.approx(y.mean() + 1, abs=0.1)


def test_blanks_of_any_kind_are_unknown_numbers(models):
    X, y = draw("numbers", 12, 1)
    listed = [*y[:9], None, "", pd.NA]
    shifts = [
        align_model(models["numbers"], X, own).alignment.shifts_ for own in (listed, only(y, 9))
    ]
    assert_array_equal(*shifts)


def test_wrong_outcomes_are_refused_or_doubted(models):
    (X, numbers), times = draw("numbers", 20, 1), draw("survival", 20, 1)[1]
    for kind, y, message in [
        ("numbers", times, "this model predicts numbers"),
        ("numbers", ["case"] * 20, "must be plain numbers"),
        ("survival", numbers, "survival_outcome"),
        ("survival", times[:5], "lengths must match"),
    ]:
        with pytest.raises(ValueError, match=message):
            align_model(models[kind], X, y)
    with pytest.warns(UserWarning, match="give their times too, as censored"):
        align_model(models["survival"], X, only(survival_outcome([1] * 20, [0.5] * 20), 3))
    times["time"] /= 365
    for kind, y in {"numbers": 12 * numbers + 12, "survival": times}.items():
        with pytest.warns(UserWarning, match="same unit as in training"):
            align_model(models[kind], X, y)


def check_a_life(model, X, y, folder):
    aligned = align_model(model, X, only(y, 5))
    save_model(aligned, folder / "site.vbgp")
    loaded = load_model(folder / "site.vbgp")
    assert_allclose(forecast(loaded, X), forecast(aligned, X), atol=1e-5)
    assert_allclose(forecast(loaded, X[:1]), forecast(aligned, X)[:1], atol=1e-4)
    table = predict_samples(loaded, X, explain=2)
    parts = table.filter(regex="^(baseline|effect_|other_effects)").sum(axis=1)
    assert_allclose(parts, loaded.predict(X), atol=1e-3)
    words = describe_model(loaded).facts["Alignment"]
    assert "5 known outcomes" in words
    assert not {"class", "classes", "mix", "labels", "odds"} & set(words.replace(".", "").split())
    return loaded


@each_kind
def test_an_aligned_model_is_saved_and_explained(models, kind, tmp_path):
    X, y = draw(kind, 30, 1, older=1)
    loaded = check_a_life(models[kind], X := elsewhere(X), y, tmp_path)
    predicted = loaded.predict(X)
    level = np.mean(predicted if kind == "numbers" else predicted > 0)
    assert loaded.alignment.level_ == pytest.approx(level)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["StackedGPRegressor", "StackedGPSurvival", "PanelRegressor", "PanelSurvival"]
)
def test_the_gaussian_processes_and_panels(name, tmp_path):
    kind = "numbers" if "Regressor" in name else "survival"
    model = lock_model(make_pipeline(Preparation(), getattr(vbgp_jax, name)()), *draw(kind, 80, 0))
    X, y = draw(kind, 40, 1)
    loaded = check_a_life(model, elsewhere(X)[model.features], y, tmp_path)
    assert (len(loaded.features) < 60) == ("Panel" in name)
    differences = loaded.predict(elsewhere(X)[model.features]) - model.predict(X[model.features])
    assert np.abs(differences).mean() < 0.4 * model.predict(X[model.features]).std()


@each_kind
def test_blocks_are_aligned_and_a_covariate_is_left_alone(kind):
    def with_stage(X):
        return X.assign(stage=np.arange(len(X)) % 3)

    blocks = {"rna": (Preparation(top=20), GENES[:30]), "protein": (Preparation(), GENES[30:])}
    steps = BlockPreparation(blocks, covariates=["stage"]), RIDGES[kind]
    (X, y), (new, known) = draw(kind, 100, 0), draw(kind, 40, 1)
    model = lock_model(make_pipeline(*steps), with_stage(X), y)
    aligned = align_model(model, moved := with_stage(elsewhere(new)), only(known, 5))
    assert (aligned.alignment.gains_[-1], aligned.alignment.shifts_[-1]) == (1, 0)
    assert np.abs(aligned.predict(moved) - model.predict(with_stage(new))).mean() < 0.35


def three_sites(kind, apart=1):
    parts = [draw(kind, 60 - 5 * n, 10 + n, older) for n, older in enumerate([0, apart, -apart])]
    X = pd.concat([elsewhere(X, n) if n else X for n, (X, _) in enumerate(parts)])
    return X, np.concatenate([y for _, y in parts]), np.repeat(list("PQR"), [60, 55, 50])


@each_kind
def test_training_sites_keep_their_real_differences(kind):
    X, y, sites = three_sites(kind, apart=2)
    later = draw(kind, 300, 2)[0]
    age = (later - 8) @ EFFECTS / (EFFECTS @ EFFECTS)
    found = lock_model(RIDGES[kind], X, y, align=sites).predict(later)
    assert np.corrcoef(found, age)[0, 1] > 0.9
    assert np.polyfit(age, found, 1)[0] == pytest.approx(0.9, abs=0.25)


@each_kind
def test_a_sweep_is_what_a_user_would_get_without_the_sites_outcomes(kind):
    """The model that is made by hand never sees them."""
    X, y, sites = three_sites(kind)
    model = make_pipeline(Preparation(), RIDGES[kind])
    results = cross_validate(model, X, y, leave_out=sites, align=True, progress=False)
    found = results.predictions.set_index("sample")
    for new in (sites == site for site in "PQR"):
        locked = lock_model(model, X[~new], y[~new], align=sites[~new])
        by_hand = align_model(locked, X[new]).predict(X[new])
        column = "predicted" if kind == "numbers" else "risk"
        assert_allclose(found.loc[X.index[new], column], by_hand, atol=1e-6)


@each_kind
def test_the_command_reads_a_sheet_with_blanks(models, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = draw(kind, 20, 1, older=1)
    event, time = as_times(known := only(y, 8))
    sheet = pd.DataFrame({"t": time, "status": np.where(event, "dead", "alive")}, X.index)
    sheet.mask(sheet["t"].isna()).to_csv("sheet.csv", index_label="id")
    (X := elsewhere(X)).to_csv("new.csv", index_label="id")
    save_model(models[kind], "old.vbgp")
    flags = "--response t" if kind == "numbers" else "--time t --event status=dead"
    with pytest.raises(SystemExit, match="0"):
        main(f"align old.vbgp new.csv --samples sheet.csv {flags} --out new.vbgp".split())
    expected = forecast(align_model(models[kind], X, known), X)
    assert_allclose(forecast(load_model("new.vbgp"), X), expected, atol=1e-5)
