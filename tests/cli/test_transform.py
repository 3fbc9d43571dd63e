"""The commands' default transform."""

import numpy as np
import pandas as pd
import pytest

from vbgp_jax import load_model
from vbgp_jax.data import write_example

SHEET = "--samples sheet.csv --label diagnosis --positive cancer"
FIT = f"fit {SHEET} --model slda-all --out model.vbgp"


@pytest.fixture(autouse=True)
def example(tmp_path, monkeypatch):
    write_example(tmp_path)
    monkeypatch.chdir(tmp_path)


def test_counts_are_normalised_and_new_ones_get_the_same_choice(vbgp):
    assert "look like counts" in vbgp(FIT, "counts.tsv").err
    new = pd.read_csv("new_counts.tsv", sep="\t", index_col=0)
    (new * np.linspace(0.5, 3, new.shape[1])).to_csv("deeper.csv")
    vbgp("predict model.vbgp new_counts.tsv --out first.csv")
    vbgp("predict model.vbgp deeper.csv --out second.csv")
    pd.testing.assert_frame_equal(pd.read_csv("first.csv"), pd.read_csv("second.csv"))


def test_each_block_without_a_transform_gets_its_own(vbgp):
    vbgp(FIT, "--block", "rna=counts.tsv:tmm", "--block", "protein=protein.tsv")
    steps = load_model("model.vbgp")[0].preparations_.values()
    assert [(step.method, step.missing) for step in steps] == [("tmm", ()), ("log2", (0,))]


def test_zeros_of_a_new_cohort_are_missing_too(vbgp):
    vbgp(FIT, "protein.tsv")
    new = pd.read_csv("new_protein.tsv", sep="\t", index_col=0)
    new.where(new > 0).to_csv("gaps.csv")
    vbgp("predict model.vbgp new_protein.tsv --out first.csv")
    vbgp("predict model.vbgp gaps.csv --out second.csv")
    pd.testing.assert_frame_equal(pd.read_csv("first.csv"), pd.read_csv("second.csv"))


def test_none_is_obeyed_without_a_warning(vbgp):
    assert "Warning" not in vbgp(FIT, "counts.tsv", "--transform", "none").err
    X = pd.read_csv("counts.tsv", sep="\t", index_col=0).T
    np.testing.assert_array_equal(load_model("model.vbgp")[0].transform(X), X)


@pytest.mark.slow
def test_a_panel_of_counts_takes_ratios_without_a_warning(vbgp):
    assert "Warning" not in vbgp(f"fit counts.tsv {SHEET} --panel 4 --out model.vbgp").err
    model = load_model("model.vbgp")
    assert (len(model.feature_names_in_), model[-1].relative) == (4, True)
