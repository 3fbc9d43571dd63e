"""Validating models of numbers and survival times, and what the commands write of them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from reports import Page, sweep
from sklearn.metrics import r2_score

from outcomes.simulated import KINDS, draw, quick_model
from vbgp_jax import Dataset, lock_model, report, validate
from vbgp_jax.baselines import CoxRidge, LinearRidge
from vbgp_jax.data import survival_outcome

FLAGS = {"numbers": "--response '<b>fat'", "survival": "--time months --event died"}


@pytest.fixture(scope="module")
def locked():
    models = {"numbers": LinearRidge(), "survival": CoxRidge()}
    return {kind: lock_model(model, *draw(kind, 100)) for kind, model in models.items()}


def axes():
    return Figure().add_subplot()


def test_a_regressor_is_scored_and_a_shifted_outcome_is_no_success(locked):
    X, y = draw("numbers", seed=1)
    result = validate(locked["numbers"], X, y)
    assert result.summary().r2.item() == pytest.approx(r2_score(y, locked["numbers"].predict(X)))
    assert result.verdict().answer == "yes"

    found = validate(locked["numbers"], X, y + 40).verdict().evidence
    assert found.answer == "partly"
    assert found.forecasts.miscalibration == {"predictions": "low", "coverage": "low"}
    assert found.scores["bias"] == pytest.approx(result.summary().bias.item() - 40)


def test_a_survival_model_is_scored_and_another_unit_of_time_is_no_success(locked):
    model, (X, y) = locked["survival"], draw("survival", seed=1)
    found = validate(model, X, y).verdict().evidence
    assert (found.answer, found.forecasts.horizon) == ("yes", model.horizon)
    assert found.scores["concordance"] == pytest.approx(model.score(X, y))
    low, high = found.forecasts.risk_groups
    assert high.n_samples == np.sum(model.predict(X) > 0) == 60 - low.n_samples
    assert high.high < low.low

    def answer(event, time):
        return validate(model, X, survival_outcome(event, time)).verdict().answer

    assert answer(y["event"], y["time"] * 30) == "partly"
    assert answer(y["event"], y["time"] / 12) == "partly"
    assert answer(np.zeros(60), y["time"]) == "too few"


@pytest.mark.parametrize("kind", KINDS)
def test_the_training_samples_are_no_validation(kind, locked):
    with pytest.warns(UserWarning, match="training set"):
        assert validate(locked[kind], *draw(kind, 100)).verdict().answer == "confounded"


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "score"), [("numbers", "r2"), ("survival", "concordance")])
def test_a_validations_interval_holds_the_score_of_a_huge_cohort(kind, score, locked):
    def summary(n, seed):
        return validate(locked[kind], *draw(kind, n, seed=seed)).summary().iloc[0]

    truth, rows = summary(4000, 1)[score], [summary(40, seed) for seed in range(2, 202)]
    assert np.mean([row[f"{score}_low"] < truth < row[f"{score}_high"] for row in rows]) >= 0.92


def test_the_risk_groups_are_drawn_with_their_numbers_at_risk(locked):
    X, y = draw("survival", seed=1)
    ax = report.plot_risk_groups(validate(locked["survival"], X, y), axes())
    is_high, ticks = locked["survival"].predict(X) > 0, ax.get_xticks()
    counts = [np.sum(y["time"][own] >= tick) for own in (~is_high, is_high) for tick in ticks]
    assert [int(own.get_text()) for own in ax.texts if own.get_text().isdigit()] == counts


def test_each_sample_is_one_dot_at_its_mean_prediction():
    X, y = draw("numbers")
    results = sweep(quick_model("numbers"), X, y, cv=None)
    means = results.predictions.groupby("sample").predicted.mean()[X.index]
    dots = report.plot_predictions(results, axes()).collections[0].get_offsets()
    np.testing.assert_allclose(dots, np.column_stack([means, y]))
    for plot in report.plot_roc, report.plot_confusion, report.plot_risk_groups:
        with pytest.raises(ValueError, match="outcome is numbers"):
            plot(results, axes())


@pytest.mark.parametrize(("kind", "sign"), [("numbers", 1), ("survival", -1)])
def test_a_features_effect_points_toward_the_value_or_the_risk(kind, sign):
    data = Dataset(*draw(kind))
    table = report.feature_table(sweep(quick_model(kind), data), data).loc[["g0", "g1", "g2"]]
    assert (sign * table.effect_size > 0.25).all()
    assert table.direction.str.startswith("higher" if sign > 0 else "lower").all()


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "design", ["--batch site --learning-curve --permutations 19", "--leave-out site --align"]
)
def test_the_commands_write_every_page_and_know_their_files(
    kind, design, vbgp, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name, seed in ("old", 0), ("new", 1):
        X, y = draw(kind, 90, seed=seed)
        columns = {"<b>fat": y} if kind == "numbers" else {"months": y["time"], "died": y["event"]}
        sheet = pd.DataFrame(columns | {"site": list("ABC") * 30}, X.index.rename("id"))
        X.T.to_csv(f"{name}.csv"), sheet.to_csv(f"{name}_sheet.csv")
    old, new = (f"{name}.csv --samples {name}_sheet.csv {FLAGS[kind]}" for name in ("old", "new"))

    vbgp(f"compare {old} --models ridge,elastic-net --repeats 1 --jobs 1 {design} --out compared")
    vbgp(f"fit {old} --model ridge --out model.vbgp")
    vbgp(f"validate model.vbgp {new} --batch site --out validated")
    for folder in map(Path, ["compared", "validated"]):
        verdict, page = (
            json.loads((folder / "verdict.json").read_text()),
            Page(folder / "report.html"),
        )
        assert (verdict["answer"], verdict["settings"]["outcome"]) == ("yes", kind)
        assert {"forecasts", "forecast_scores", "forecast_batches"} <= page.sections.keys()
        assert "b" not in page.tags
        assert not {"class", "classes", "nan"} & set(page.text.lower().replace(".", " ").split())
        assert len(pd.read_csv(folder / "sites.csv").site.unique()) == 3
