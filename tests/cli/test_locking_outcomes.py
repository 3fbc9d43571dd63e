"""`vbgp fit`, `describe` and `predict` for numbers and survival."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from locking.test_outcomes import NEW, X, Y

from vbgp_jax import load_model, predict_samples, survival_curves

FIT = "fit x.csv --samples sheet.csv --out m.vbgp"
OUTCOMES = {"numbers": "--response age", "survival": "--time months --event died"}


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = Y["survival"]
    sheet = {"age": Y["numbers"], "months": times["time"], "died": times["event"].astype(int)}
    sheet |= {"stage": np.resize(["I", "II", "III"], len(X)), "site": np.resize(["P", "Q"], len(X))}
    pd.DataFrame(sheet, X.index.rename("id")).to_csv("sheet.csv")
    X.rename_axis("id").to_csv("x.csv")
    NEW.rename_axis("id").to_csv("new.csv")


@pytest.mark.parametrize("kind", OUTCOMES)
def test_fit_describe_and_predict(vbgp, kind):
    vbgp(f"{FIT} {OUTCOMES[kind]} --model ridge")
    card = " ".join(vbgp("describe m.vbgp --out genes.csv").out.split())
    assert f"in the unit of {OUTCOMES[kind].split()[1]!r}" in card
    assert "holds no training sample" in card
    vbgp("predict m.vbgp new.csv --explain 2 --out p.csv")
    expected = predict_samples(load_model("m.vbgp"), NEW, explain=2)
    pd.testing.assert_frame_equal(pd.read_csv("p.csv"), expected, check_dtype=False)
    assert Path("p-curves.csv").exists() == Path("p-curves.png").exists() == (kind == "survival")


def test_the_horizon_and_the_curves(vbgp):
    vbgp(f"{FIT} {OUTCOMES['survival']} --model ridge --horizon 20")
    assert "is past" in vbgp("predict m.vbgp new.csv --horizon 900 --out p.csv", status=1).err
    Path("p-curves.csv").write_text("precious")
    vbgp("predict m.vbgp new.csv --out p.csv", status=1)
    assert (Path("p-curves.csv").read_text(), Path("p.csv").exists()) == ("precious", False)
    for flag, horizon in ("", 20), ("--horizon 10", 10):
        vbgp(f"predict m.vbgp new.csv {flag} --out q.csv")
        curves = pd.read_csv("q-curves.csv", index_col="sample")
        found = pd.read_csv("q.csv")["event_free"]
        np.testing.assert_allclose(found, curves[f"event_free_at_{horizon}"])
    np.testing.assert_allclose(curves, survival_curves(load_model("m.vbgp"), NEW))


@pytest.mark.parametrize(
    "flag",
    ["--specificity 0.9", "--prevalence 0.1", "--positive 1", "--class-weight 1=2", "--horizon 5"],
)
def test_flags_for_another_kind_are_refused(vbgp, flag):
    assert f"Error: {flag.split()[0]} " in vbgp(f"{FIT} --response age {flag}", status=1).err


@pytest.mark.slow
@pytest.mark.parametrize("kind", OUTCOMES)
@pytest.mark.parametrize("flags", ["", "--panel 3", "--align site"])
def test_the_gps_with_a_covariate(vbgp, kind, flags):
    vbgp(f"{FIT} {OUTCOMES[kind]} --covariates stage {flags}")
    vbgp("describe m.vbgp --out genes.csv")
    assert set(pd.read_csv("genes.csv")["feature"][:2]) == {"g0", "g1"}
    vbgp("predict m.vbgp x.csv --samples sheet.csv --explain 1 --out p.csv")
    table = pd.read_csv("p.csv")
    parts = table[["baseline", "effect_1", "other_effects"]]
    np.testing.assert_allclose(parts.sum(axis=1), table.iloc[:, 1], atol=1e-8)
    assert np.corrcoef(table.iloc[:, 1], Y["numbers"])[0, 1] > 0.7
