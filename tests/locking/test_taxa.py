"""A table of taxa has no row for one that none of its samples holds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from studies import COUNTS, SHEET, assert_holds, make_counts, save, warned

from vbgp_jax import Preparation, load_model, lock_model, predict_samples, save_model
from vbgp_jax.baselines import ShrinkageDA
from vbgp_jax.data import read_dataset, read_features

TAXA = pd.Index([f"k__Bacteria|g__Genus{n}" for n in range(40)], name="name")
NEW = make_counts(1, ["S21", "S22", "S23"]).set_axis(TAXA)
NEW.iloc[:6] = 0


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("sheet.csv", SHEET)


def study(table):
    return read_dataset(save("table.csv", table), samples="sheet.csv", label="dx")


def test_a_saved_model_takes_an_absent_taxon_for_zero():
    pipeline = make_pipeline(Preparation(method="clr"), ShrinkageDA())
    save_model(lock_model(pipeline, study(COUNTS.set_axis(TAXA))), "model.vbgp")
    model = load_model("model.vbgp")
    cohort, warning = warned(
        read_features,
        save("new.csv", NEW[6:]),
        model,
        samples=save("ids.csv", NEW.T[[]].rename_axis("id")),
    )
    assert_holds(cohort, NEW)
    assert "6 of the model's 40 features" in warning
    filled, expected = (
        warned(predict_samples, model, X.T, fill_missing=True)[0] for X in (NEW[6:], NEW)
    )
    pd.testing.assert_frame_equal(filled, expected)


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (COUNTS, COUNTS[6:]),
        (np.log(COUNTS / COUNTS.sum()).set_axis(TAXA), NEW[6:]),
        (COUNTS.set_axis(TAXA), NEW.rename(lambda name: name.replace("s1", "s_1"))),
        (COUNTS.set_axis(TAXA), NEW.set_axis([*TAXA[:9], *(f"g__Other{n}" for n in range(31))])),
    ],
    ids=["genes", "logged", "respelt", "another taxonomy"],
)
def test_other_absent_features_are_not(trained, new):
    with pytest.raises(ValueError, match="of the model's 40 features"):
        read_features(save("new.csv", new), study(trained))


def test_a_long_table_of_taxa():
    table = COUNTS.mask(COUNTS < 150, 0).rename_axis("taxon")
    long = table.reset_index().melt("taxon", var_name="run").query("value > 0")
    data = read_dataset(
        save("a.csv", long, index=False), samples="sheet.csv", label="dx", long="run,taxon,value"
    )
    assert_holds(data, table.loc[data.X.columns])
    assert (data.X == 0).any(axis=None)
