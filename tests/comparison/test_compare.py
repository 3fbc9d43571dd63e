"""`compare` in Python, held to the command."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from vbgp_jax import (
    Preparation,
    Results,
    audit,
    compare,
    cross_validate,
    load_model,
    lock_model,
    make_simulation,
    read_dataset,
    validate,
)
from vbgp_jax.baselines import PAM
from vbgp_jax.data import read_features, write_example
from vbgp_jax.report import feature_table

SHEET = {"samples": "sheet.csv", "label": "diagnosis"}
FLAGS = "--samples sheet.csv --label diagnosis"


@pytest.fixture(autouse=True)
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Results, "report", lambda _, path, **__: path.touch())
    write_example(".")


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.*")}


@pytest.mark.parametrize(
    ("flags", "reading", "options"),
    [
        ("counts.tsv --models slda,pam", {}, {"models": ["slda", "pam"]}),
        ("counts.tsv --models lda --leave-out site", {}, {"models": "lda", "leave_out": "site"}),
        (
            "protein.tsv --models sdda --missing 0 --batch site --transform log2 --top 9 --seed 4 "
            "--positive benign --specificity 0.7",
            {"missing": [0], "batch": "site"},
            {
                "models": ["sdda"],
                "preparation": Preparation(method="log2", top=9),
                "random_state": 4,
                "positive": "benign",
                "specificity": 0.7,
            },
        ),
    ],
)
def test_python_writes_the_files_of_the_command(vbgp, flags, reading, options):
    vbgp(f"compare {flags} {FLAGS} --repeats 1 --out command")
    data = read_dataset(flags.split()[0], **SHEET, **reading)
    written = compare(data, repeats=1, progress=False, **options).write("python")
    assert {"summary.csv", "verdict.json"} < {path.name for path in written}
    assert files_in("python") == files_in("command")


def test_a_validation_writes_the_files_of_the_command(vbgp):
    vbgp(f"fit counts.tsv {FLAGS} --model pam --out m.vbgp")
    new = "new_counts.tsv --samples new_sheet.csv --label diagnosis --batch site"
    vbgp(f"validate m.vbgp {new} --out command")
    model, columns = load_model("m.vbgp"), {"label": "diagnosis", "batch": "site"}
    cohort = read_features("new_counts.tsv", model, samples="new_sheet.csv", **columns)
    result = validate(model, cohort, name="m.vbgp")
    result.write("python", data=cohort)
    ours, theirs = files_in("python"), files_in("command")
    assert [name for name in theirs if ours[name] != theirs[name]] == ["report.html"]
    assert json.loads(ours["verdict.json"])["p_value"] == result.permutation_test().p_value


def test_the_verdict_and_the_sites_are_those_of_the_predictions():
    data = read_dataset("counts.tsv", **SHEET)
    result = compare(data, ["slda"], leave_out="site", progress=False)
    result.write("out")
    calls = pd.read_csv("out/predictions.csv").eval("wrong = true != predicted")
    sites = pd.read_csv("out/sites.csv").set_index("site")
    np.testing.assert_allclose(sites["error"], calls.groupby("site")["wrong"].mean())
    verdict = json.loads(Path("out/verdict.json").read_text())
    assert (verdict["answer"], verdict["model"]) == ("yes", "slda")
    assert verdict["p_value"] == result.approximate_test().p_value
    assert verdict["scores"]["error"] == pytest.approx(calls["wrong"].mean())


def test_its_pipeline_is_the_one_that_fit_saves(vbgp):
    vbgp(f"fit counts.tsv {FLAGS} --model sdda --out m.vbgp")
    data = read_dataset("counts.tsv", **SHEET)
    tested = compare(data, "sdda", repeats=1, progress=False).pipelines["sdda"]
    expected = load_model("m.vbgp").predict_proba(data.X)
    np.testing.assert_array_equal(lock_model(tested, data).predict_proba(data.X), expected)


def test_a_simulation_has_numbers_for_labels_and_no_files():
    data, _ = make_simulation(n_train_per_class=10, n_test_per_class=1)
    paths = compare(data, "lda", folds=2, repeats=1, permutations=0, progress=False).write("out")
    assert pd.read_csv(paths[0])["splits"].tolist() == [2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"models": {"mine": PAM()}}, "cross_validate"),
        ({"models": PAM()}, "cross_validate"),
        ({"models": ["pamm"]}, "no model 'pamm'"),
        ({"panels": 5}, "panels must be"),
        ({"panels": [2000]}, "no panel of 2000"),
        ({"leave_out": "cite"}, "Did you mean 'site'"),
        ({"sample_weight": "sex"}, "numbers of at least 0"),
        ({"class_weight": {"cancr": 2}}, "Did you mean 'cancer'"),
        ({"models": "pam", "class_weight": "balanced"}, "takes weights"),
        ({"preparation": {"rna": Preparation()}}, "preparation must be"),
        ({"preparation": "log2"}, "preparation must be"),
    ],
)
def test_a_mistake_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        compare(read_dataset("counts.tsv", **SHEET), **options)


def test_quiet_leaves_the_results_and_the_warnings(vbgp):
    command = f"compare counts.tsv {FLAGS} --models lda --repeats 1 --jobs 1 --out"
    loud, quiet = vbgp(command, "loud"), vbgp(command, "quiet", "--quiet")
    warned = [line for line in loud.err.splitlines() if line.startswith("Warning: ")]
    assert 0 < len(warned) < len(loud.err.splitlines())
    assert (quiet.out, quiet.err.splitlines()) == (loud.out, warned)


def test_help_begins_with_the_common_flags_and_loses_none(vbgp):
    lines = vbgp("compare --help").out.splitlines()
    flags = [line.split()[0] for line in lines if line.startswith("  --")]
    outcomes = ["--label", "--response", "--time", "--event", "--positive"]
    assert flags[:9] == ["--samples", *outcomes, "--group", "--batch", "--out"]
    assert len(set(flags)) == len(flags) > 40


def test_a_sweep_audits_on_the_scale_of_its_preparation():
    data = read_dataset("counts.tsv", **SHEET)
    preparation = Preparation(method="tmm", top=30)
    compared = compare(data, "pam", preparation=preparation, repeats=1, progress=False)
    swept = cross_validate(compared.pipelines, data, cv=5, progress=False)
    effects = feature_table(swept, data)["effect_size"].sort_index()
    assert effects.count() == 30
    pd.testing.assert_series_equal(
        effects, feature_table(compared, data)["effect_size"].sort_index()
    )


def test_recoding_the_labels_changes_no_finding():
    data = read_dataset("counts.tsv", **SHEET)
    named, recoded = audit(data), audit(replace(data, y=data.y == "cancer"))
    assert [own.subject for own in recoded.findings] == [own.subject for own in named.findings]
    by_another = replace(data, y=(data.y == "cancer") ^ (np.arange(len(data.y)) % 9 == 0))
    assert "column 'diagnosis'" in [own.subject for own in audit(by_another).findings]


def test_one_class_says_nothing_of_guessing():
    data = read_dataset("counts.tsv", **SHEET)
    cases = data.y == "cancer"
    model = lock_model(PAM(), np.log1p(data.X[::2]), data.y[::2])
    found = validate(model, np.log1p(data.X[cases]) + 0.1, data.y[cases]).verdict().evidence
    assert (found.may_be_guessing, found.is_worse_than_guessing) == (False, False)


def test_blocks_whose_columns_were_renamed_are_one_table():
    data = read_dataset({"rna": "counts.tsv", "protein": "protein.tsv"}, **SHEET)
    renamed = replace(data, X=np.log1p(data.X).add_prefix("log_"))
    result = compare(renamed, "lda", repeats=1, permutations=0, progress=False)
    assert result.summary()["failed_fits"].tolist() == [0]
