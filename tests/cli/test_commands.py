import csv
import errno
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reports import Page
from sklearn.pipeline import make_pipeline

import vbgp_jax
from vbgp_jax import Preparation, cross_validate, load_model, read_dataset, save_model
from vbgp_jax.baselines import PAM, ShrinkageDA
from vbgp_jax.catalogue import MODEL_NAMES, make_model
from vbgp_jax.cli import _compare
from vbgp_jax.data import read_features
from vbgp_jax.evaluation import RepeatedStratifiedGroupKFold, Results
from vbgp_jax.outputs._csv import as_csv

DATA = "counts.tsv --samples sheet.csv --label tissue"
COMPARE = f"compare {DATA} --transform log-cpm --folds 3 --repeats 1 --out results"
FIT = f"fit {DATA} --transform log-cpm --model sdda --out model.vbgp"
PREDICT = "predict model.vbgp new.csv --out out.csv"


@pytest.fixture(autouse=True)
def counts(tmp_path, monkeypatch):
    """Genes x samples, also written to the working folder with a sheet and a new cohort."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    means = rng.uniform(20, 500, (30, 1)) * np.ones(24)
    means[:3, 12:] *= 4
    genes = ["=1+1", "<script>", "[bold]x", *(f"g{number}" for number in range(3, 30))]
    table = pd.DataFrame(rng.poisson(means), genes, [f"S{number}" for number in range(24)])
    table.to_csv("counts.tsv", sep="\t")
    table.to_csv("new.csv")
    sheet = {"tissue": ["normal"] * 12 + ["tumour"] * 12, "pair": np.arange(24) % 12}
    pd.DataFrame(sheet, table.columns.rename("sample"))[::-1].to_csv("sheet.csv")
    return table


@pytest.fixture
def no_report(monkeypatch):
    """Drawing is most of a small comparison's time."""
    monkeypatch.setattr(Results, "report", lambda _, path, **__: path.touch())


def verdict():
    return json.loads(Path("results/verdict.json").read_text())


def read(path):
    return pd.read_csv(path, engine="pyarrow")  # It reads floats exactly.


def in_new_process(*args):
    """The run, and the packages that it imported."""
    command = [sys.executable, "-X", "importtime", "-m", "vbgp_jax", *args]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    return run, {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    run, imported = in_new_process("--help")
    assert all(command in run.stdout for command in ("compare", "fit", "predict"))
    assert "typer" in imported
    assert not imported & {"jax", "numpy", "pandas", "sklearn", "matplotlib"}


def test_version(vbgp):
    assert vbgp("--version").out == f"vbgp {vbgp_jax.__version__}\n"


def test_the_catalogue():
    models = {name: make_model(name, device="cpu") for name in MODEL_NAMES}
    assert len(set(map(repr, models.values()))) == 13
    assert (models["vbgp"].random_state, models["spike-slab"].device) == (None, "cpu")
    assert models["slda"].selection == models["sdda"].selection == "hc"


def test_compare_gives_what_python_gives(vbgp):
    run = vbgp(f"{COMPARE} --models sdda,svm --group pair --positive normal --top 9 --seed 3")
    data = read_dataset("counts.tsv", samples="sheet.csv", label="tissue", group="pair")
    expected = cross_validate(
        make_pipeline(
            Preparation(method="log-cpm", top=9), ShrinkageDA(diagonal=True, selection="hc")
        ),
        data,
        cv=RepeatedStratifiedGroupKFold(n_splits=3, n_repeats=1),
        random_state=3,
    ).predictions
    found = read("results/predictions.csv").query("model == 'sdda'")
    for column in ("sample", "fold", "p_normal"):
        assert found[column].tolist() == expected[column].tolist()
    assert read("results/summary.csv")[["model", "positive"]].to_numpy().tolist() == [
        ["sdda", "normal"],
        ["svm", "normal"],
    ]
    assert "'=1+1" in read("results/features.csv")["feature"].tolist()
    assert "<script>" not in Path("results/report.html").read_text(encoding="utf-8")
    assert (verdict()["answer"], verdict()["headline"]) == ("yes", run.out.splitlines()[0])
    assert all(note in run.err for note in data.notes)
    assert "Warning" not in run.err


def test_compare_resumes_and_fits_80_columns(vbgp, no_report, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    vbgp(COMPARE, "--models", "pls-lda")
    first = Path("results/predictions.csv").read_bytes()
    run = vbgp(COMPARE, "--models", "pls-lda", "--permutations", 2)
    assert "3 from the store" in run.err
    assert Path("results/predictions.csv").read_bytes() == first
    assert "adjusted p" in run.out
    assert max(map(len, run.out.splitlines())) <= 80


def test_compare_warns_once_of_a_second_logarithm(vbgp, counts, no_report):
    np.log2(counts + 1).to_csv("counts.tsv", sep="\t")
    run = vbgp(COMPARE, "--models", "slda-all,lda", "--transform", "log2")
    assert run.err.count("Warning") == run.err.count("Warning: The values look like logar") == 1


def test_a_failed_model_is_named(vbgp, no_report, monkeypatch):
    monkeypatch.setattr(PAM, "fit", lambda *_: 1 / 0)
    run = vbgp(COMPARE, "--models", "lda,pam")
    assert "Warning: Model 'pam' has no result" in run.err
    assert ["pam", "failed", "-"] in [line.split()[:3] for line in run.out.splitlines()]


@pytest.fixture
def sites():
    """The sheet, with three sites of which two hold both classes, and two runs that follow them."""
    sheet = pd.read_csv("sheet.csv", index_col=0)[::-1]
    sheet["site"] = np.repeat(["north", "south", "west", "north", "south"], [4, 4, 4, 6, 6])
    sheet["run"] = np.repeat(["r1", "r2"], 12)
    sheet.drop(columns="run").to_csv("sheet.csv")
    return sheet


def test_compare_beyond_the_batch(vbgp, sites, no_report):
    run = vbgp(COMPARE, "--models", "sdda", "--batch", "site", "--permutations", 19)
    assert (verdict()["answer"], verdict()["settings"]["origins"]) == ("yes", ["batch"])
    assert (verdict()["luck"]["basis"], verdict()["p_value"]) == ("exact", 0.05)
    assert ["west", "4"] in [line.split()[:2] for line in run.out.splitlines()]
    assert read("results/summary.csv")["within_batch_auc_p_adjusted"].item() == 0.05


def test_compare_leaves_out_each_site(vbgp, sites):
    run = vbgp(COMPARE, "--models", "sdda", "--leave-out", "site", "--permutations", 0)
    assert (verdict()["answer"], verdict()["settings"]["origins"]) == ("yes", ["site"])
    assert "--folds and --repeats are not used" in run.err
    predictions = read("results/predictions.csv").set_index("sample").loc[sites.index]
    assert predictions["site"].tolist() == sites["site"].tolist()
    assert predictions.groupby("site")["split"].unique().map(list).tolist() == [[0], [1], [2]]
    page = Page(Path("results/report.html"))
    assert "batches" in page.sections
    assert f"vbgp {COMPARE} --models sdda --leave-out site" in page.sections["methods"]
    typo = vbgp(COMPARE, "--batch", "site", "--leave-out", "sight", status=1)
    assert "no column 'sight' of sites" in typo.err


def test_compare_audits_before_it_fits_and_the_finding_changes_the_headline(vbgp, sites, no_report):
    sites.to_csv("sheet.csv")
    run = vbgp(COMPARE, "--models", "sdda", "--permutations", 0)
    assert run.err.index("'run'") < run.err.index("Fitting")
    causes = [own["subject"] for own in verdict()["findings"] if own["could_explain"]]
    assert (verdict()["answer"], causes) == ("confounded", ["column 'run'"])


def test_compare_settles_a_small_study_unasked(vbgp, no_report):
    vbgp(COMPARE, "--models", "lda", "--group", "pair", "--folds", 2)
    assert (verdict()["answer"], verdict()["luck"]["test"]["n_runs"]) == ("yes", 49)


def test_no_positive_class_is_guessed(vbgp, no_report):
    run = vbgp(COMPARE, "--models", "lda")
    assert not re.search("sensitivity|specificity|PPV|NPV|positive", run.out, re.IGNORECASE)
    assert "With normal as the positive" in vbgp(f"{COMPARE} --models lda --positive normal").out
    for command in COMPARE, FIT:
        assert "--positive" in vbgp(command, "--specificity", 0.7, status=1).err


@pytest.mark.parametrize(
    ("flags", "models", "primary"),
    [
        ("", ["stacked-gp", "spike-slab", "elastic-net", "ridge", "slda"], "stacked-gp"),
        ("--models all", list(MODEL_NAMES), "stacked-gp"),
        ("--models pam --panel 3", ["pam", "panel-3"], "pam"),
        ("--models pam,lda", ["pam", "lda"], None),
    ],
)
def test_the_verdict_rests_on_one_model_unless_several_are_listed(
    vbgp, monkeypatch, flags, models, primary
):
    def stop(pipelines, data, **options):
        assert (list(pipelines), options["primary"], options["n_jobs"]) == (models, primary, 3)
        raise ValueError("Far enough.")

    monkeypatch.setattr("vbgp_jax.comparison._compare.cross_validate", stop)
    assert "Far enough" in vbgp(f"{COMPARE} {flags} --jobs 3", status=1).err


def test_compare_ends_with_the_fit_of_the_model_that_it_tested(vbgp, no_report):
    Path("sheet.csv").rename("my $heet.csv")
    flags = "counts.tsv --samples 'my $heet.csv' --label tissue --group pair --top 9 --seed 3"
    run = vbgp(f"compare {flags} --models pam --folds 3 --repeats 1 --out results")
    vbgp(run.err.splitlines()[-1].removeprefix("vbgp "))
    vbgp(f"fit {flags} --model pam --out by_hand.vbgp")
    printed, by_hand = load_model("results/model.vbgp"), load_model("by_hand.vbgp")
    assert repr(printed) == repr(by_hand)
    np.testing.assert_array_equal(printed[-1].coef_, by_hand[-1].coef_)


def test_a_failure_to_write_the_report_leaves_the_old_files_together(vbgp, monkeypatch):
    def read_outputs():
        return {p.name: p.read_bytes() for p in Path("results").iterdir() if p.name != "store"}

    def run_out_of_room(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    page = Path(__file__).parents[1] / "fixtures/outputs/v2/compare/report.html"
    monkeypatch.setattr(Results, "report", lambda _, path, **__: shutil.copy(page, path))
    vbgp(COMPARE, "--models", "lda", "--permutations", 0)
    before = read_outputs()
    monkeypatch.setattr(Results, "report", run_out_of_room)
    run = vbgp(COMPARE, "--models", "sdda", "--permutations", 0, status=1)
    assert "No space left on device. The files there are as they were" in run.err
    assert len(before) == 6
    assert read_outputs() == before


def test_compare_on_a_cluster(vbgp, no_report):
    distributed = pytest.importorskip("distributed")
    vbgp(COMPARE, "--models", "sdda")
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = ["--models", "sdda", "--scheduler", cluster.scheduler_address, "--out", "remote"]
        vbgp(COMPARE, *remote)
        assert cluster.scheduler.n_tasks > 3
        assert "no device 'gpu:9'" in vbgp(COMPARE, *remote, "--device", "gpu:9", status=1).err
    pd.testing.assert_frame_equal(read("remote/summary.csv"), read("results/summary.csv"))


def test_a_scheduler_that_does_not_answer(vbgp, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(_compare, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        run = vbgp(COMPARE, "--scheduler", f"tcp://127.0.0.1:{silent.getsockname()[1]}", status=1)
    assert run.err.startswith("Error: Cannot reach a Dask scheduler")


def test_a_missing_extra(vbgp, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "vbgp_jax[dask]" in vbgp(COMPARE, "--scheduler", "unused", status=1).err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{COMPARE} --models pam,[/b]", "no model '[/b]'. Choose from vbgp,"),
        (f"{COMPARE} --models ,", "no model ','"),
        (f"{COMPARE} --device gpu:9", "no device 'gpu:9'"),
        (f"{COMPARE} --positive cancer", "--positive 'cancer' is not one of"),
        (f"{COMPARE} --label tisue", "Did you mean 'tissue'?"),
        (f"{COMPARE} --folds 13", "fewer than the 13 folds"),
        (f"{COMPARE} --samples absent.csv", "absent.csv"),
        (f"{COMPARE} --out sheet.csv", "Cannot write in"),
        (f"{FIT} --model boosting", "no model 'boosting'"),
        (f"{FIT} --out ./counts.tsv", "is an input"),
        (f"{FIT} --out .", "is a folder"),
        ("predict counts.tsv new.csv --out out.csv", "is not a vbgp_jax model file"),
        ("predict absent.vbgp new.csv --out out.csv", "absent.vbgp: No such file"),
        ("predict absent.vbgp new.csv --out new.csv", "is an input"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(vbgp, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = vbgp(command, status=1)
    assert run.err.splitlines()[-1].startswith("Error: ")
    assert message in run.err.splitlines()[-1]
    assert not run.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("option", ["--folds 1", "--top 0", "--transform ln", "--seed -1", "--x"])
def test_a_bad_flag(vbgp, option):
    assert option.split()[0] in vbgp(f"{COMPARE} {option}", status=2).err


def test_negative_values_are_refused_before_any_fit(vbgp, counts):
    (counts - 100).to_csv("counts.tsv", sep="\t")
    assert "Error: Negative values" in vbgp(COMPARE, status=1).err
    assert not Path("results").exists()


def test_compare_spares_an_input_in_its_folder(vbgp):
    Path("sheet.csv").rename("summary.csv")
    assert "is an input" in vbgp(COMPARE, "--samples", "summary.csv", "--out", ".", status=1).err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(KeyboardInterrupt, 130, "Interrupted."), (MemoryError, 1, "Error: The memory ran out.")],
)
def test_being_stopped(vbgp, monkeypatch, error, status, message):
    def stop(*_):
        raise error

    monkeypatch.setattr(ShrinkageDA, "fit", stop)
    assert vbgp(FIT, status=status).err.splitlines()[-1].startswith(message)


@pytest.mark.slow
def test_the_default_model_predicts_identically_in_a_new_process(vbgp, counts):
    vbgp(f"fit {DATA} --out model.vbgp")
    in_new_process(*PREDICT.split())
    model = make_pipeline(Preparation(method="auto"), vbgp_jax.StackedGPClassifier())
    model.fit(counts.T, ["normal"] * 12 + ["tumour"] * 12)
    found = read("out.csv")
    assert list(found.columns) == ["sample", "predicted", "p_normal", "p_tumour", "unlike_training"]
    assert found["sample"].tolist() == list(counts.columns)
    assert found["predicted"].tolist() == model.predict(counts.T).tolist()
    np.testing.assert_array_equal(found.iloc[:, 2:4], model.predict_proba(counts.T))


def test_the_seed_decides_the_fit(vbgp):
    weights = []
    for seed in (0, 0, 1):
        vbgp(FIT, "--model", "vbgp", "--seed", seed)
        weights.append(load_model("model.vbgp")[-1].feature_importances_.tolist())
    assert weights[0] == weights[1] != weights[2]


def test_predict_in_any_order_either_way_and_alone(vbgp, counts):
    vbgp(FIT, "--model", "pam", "--top", 10)
    vbgp(PREDICT)
    expected = read("out.csv").set_index("sample")
    extended = pd.concat([counts[::-1], counts[:1].set_axis(["extra"]) * 1000])
    for table in (extended, extended.T, extended[["S17"]], extended[["S17"]].T):
        table.to_csv("new.csv")
        assert "Warning" not in vbgp(PREDICT).err
        found = read("out.csv").set_index("sample")
        pd.testing.assert_frame_equal(found, expected.loc[found.index], rtol=1e-9)


def test_predict_stops_on_absent_genes_and_warns_of_another_scale(vbgp, counts):
    vbgp(FIT, "--transform", "log2")
    counts.drop(["g20", "g4"])[::-1].to_csv("new.csv")
    assert "'g4', 'g20'" in vbgp(PREDICT, status=1).err
    np.log2(counts).to_csv("new.csv")
    assert vbgp(PREDICT).err.count("Warning: The new samples are on another scale") == 1


def test_the_code_for_missing_values_stays_with_the_model(vbgp, counts):
    vbgp(FIT, "--transform", "log2", "--missing", "0,Filtered")
    results = []
    for code in (0, np.nan):
        counts.mask(np.eye(30, 24, dtype=bool), code).to_csv("new.csv")
        vbgp(PREDICT)
        results.append(Path("out.csv").read_bytes())
    assert results[0] == results[1]


def test_the_svm_has_no_probabilities(vbgp):
    vbgp(FIT, "--model", "svm")
    assert "no probabilities" in vbgp(PREDICT).err
    assert list(read("out.csv").columns) == ["sample", "predicted", "unlike_training"]


def test_predict_with_models_saved_from_python(vbgp, counts):
    X, y = np.log2(counts.T), np.arange(24) // 12
    X.to_csv("new.csv")
    save_model(PAM().fit(X, y), "model.vbgp")
    vbgp(PREDICT)
    assert read("out.csv")["predicted"].tolist() == y.tolist()
    save_model(PAM().fit(X.to_numpy(), y), "model.vbgp")
    assert "no classifier with feature names" in vbgp(PREDICT, status=1).err


def test_repeated_lists_add_up_and_each_remark_is_made_once(vbgp):
    sheet = pd.read_csv("sheet.csv", index_col=0)
    sheet.loc["S23", "tissue"] = None
    sheet.to_csv("sheet.csv")
    run = vbgp(FIT, "--drop", "g3,g4", "--drop", "g5")
    assert "x 27 features" in run.err
    assert run.err.count("S23") == 1
    assert "CSV" in vbgp(PREDICT, "--out", "out.xlsx", status=1).err
    sheet.assign(tissue=sheet["tissue"].mask(sheet.index == "S22", "tumor")).to_csv("sheet.csv")
    for command in (FIT, COMPARE):
        assert "Error: Only one sample is labelled 'tumor': 'S22'" in vbgp(command, status=1).err
    assert "'x' for the --samples-sheet option" in vbgp(FIT, "--samples-sheet", "x", status=1).err


@pytest.mark.slow
def test_blocks_and_covariates_give_what_python_gives(vbgp, counts, no_report):
    proteins = (counts[:8] * 1e4).mask(np.eye(8, 24, dtype=bool), 0).iloc[:, ::-1]
    proteins.T.to_csv("a:p.csv", sep="|")
    sheet = pd.read_csv("sheet.csv", index_col=0)
    sheet.assign(age=[np.nan, *range(-5, 18)], sex=list("FMM") * 8).to_csv("sheet.csv")
    blocks = "--block protein=a:p.csv:log2,missing=0,impute=half-min,top=6,sep=|"
    study = f"{DATA} {blocks} --transform tmm --top 20 --covariates age,sex --batch pair"
    assert "38 features (counts: 30, protein: 8)" in vbgp(f"fit {study} --model sdda --out m").err
    vbgp("predict m new.csv --block protein=a:p.csv:sep=| --samples sheet.csv --out out.csv")

    tables = {"counts": "counts.tsv", "protein": "a:p.csv"}
    options = {"covariates": ["age", "sex"], "sep": {"protein": "|"}}
    data = read_dataset(tables, samples="sheet.csv", label="tissue", **options)
    steps = {
        "counts": Preparation(method="tmm", top=20),
        "protein": Preparation(method="log2", missing=0, impute="half-min", top=6),
    }
    preparation = vbgp_jax.BlockPreparation(
        {name: (steps[name], columns) for name, columns in data.blocks.items()},
        covariates=data.covariates,
    )
    model = make_pipeline(preparation, make_model("sdda")).fit(data.X, data.y)
    np.testing.assert_array_equal(load_model("m")[0].transform(data.X), model[0].transform(data.X))
    np.testing.assert_allclose(read("out.csv").iloc[:, 2:4], model.predict_proba(data.X))
    vbgp(f"compare {study} --models sdda --folds 3 --repeats 1 --out results")
    assert "counts:<script>" in read("results/features.csv")["feature"].tolist()


@pytest.fixture
def study(counts):
    """The flags of two blocks and a covariate. The proteins are noise."""
    proteins = np.random.default_rng(1).normal(size=(8, 24))
    pd.DataFrame(proteins, counts.index[:8], counts.columns).to_csv("p.csv")
    sheet = pd.read_csv("sheet.csv", index_col=0)
    sheet.assign(age=np.arange(24) * 7 % 24, w=[1, 2, 3] * 8).to_csv("sheet.csv")
    blocks = "--block rna=counts.tsv:log-cpm,top=20 --block protein=p.csv"
    return f"{blocks} --samples sheet.csv --label tissue --covariates age --group pair"


@pytest.mark.slow
def test_fit_stacks_blocks_and_predict_does_without_one(vbgp, study):
    said = vbgp(f"fit {study} --class-weight tumour=2 --sample-weight w --out m").err
    assert "Wrote the stacked-gp model" in said
    assert "score: rna " in said
    tables = {"rna": "counts.tsv", "protein": "p.csv"}
    data = read_dataset(tables, samples="sheet.csv", label="tissue", group="pair", covariates="age")
    preparation, loaded = load_model("m")
    prepared = preparation.transform(data.X)
    model = vbgp_jax.StackedGPClassifier(list(tables), ["age"], class_weight={"tumour": 2})
    model.fit(prepared, data.y, data.samples["w"], groups=data.groups)
    np.testing.assert_array_equal(loaded.predict_proba(prepared), model.predict_proba(prepared))

    predict = "predict m --samples sheet.csv --out out.csv"
    assert "every sample lacks it" in vbgp(f"{predict} --block protein=p.csv").err
    without_rna = read("out.csv").set_index("sample")
    assert set(without_rna["lacking"]) == {"rna"}
    read("new.csv").drop(columns="S3").assign(S20=np.nan).to_csv("few.csv", index=False)
    said = vbgp(f"{predict} --block rna=few.csv --block protein=p.csv").err
    assert "few.csv has no values for 2 samples" in said
    found = pd.read_csv("out.csv", index_col="sample")
    expected = pd.Series(model.predict_proba(prepared)[:, 1], data.X.index)
    expected.update(without_rna["p_tumour"][["S3", "S20"]])
    np.testing.assert_allclose(found["p_tumour"], expected[found.index], atol=1e-12)
    assert found["lacking"].dropna().to_dict() == {"S3": "rna", "S20": "rna"}
    assert "No table has values for" in vbgp(f"{predict} --block rna=few.csv", status=1).err
    # The two tables share their features' names, so a bare one could be either.
    assert "needs the blocks" in vbgp(f"{predict} p.csv", status=1).err


def test_without_a_sheet_a_sample_may_be_in_any_table(study, counts):
    tables = {"rna": "counts.tsv", "protein": "p.csv"}
    data = read_dataset(tables, samples="sheet.csv", label="tissue")
    counts.drop(columns=["S3", "S4"]).to_csv("few.csv")
    with pytest.warns(UserWarning, match="no values for 2 samples: 'S3', 'S4'"):
        found = read_features(tables | {"rna": "few.csv"}, data, allow_absent=True).X
    expected = data.X.copy()
    expected.loc[["S3", "S4"], data.blocks["rna"]] = np.nan
    pd.testing.assert_frame_equal(found.loc[expected.index], expected)
    counts.rename(columns={"S3": "s3"}).to_csv("few.csv")
    found = read_features(tables | {"rna": "few.csv"}, data, allow_absent=True).X
    pd.testing.assert_frame_equal(found, data.X.rename({"S3": "s3"}))
    counts.rename(columns={"S3": "S-3"}).to_csv("few.csv")
    with pytest.warns(UserWarning, match="'S3' is there as 'S-3'"):
        read_features(tables | {"rna": "few.csv"}, data, allow_absent=True)


@pytest.mark.slow
def test_compare_says_what_each_block_adds(vbgp, study, no_report):
    compare = f"compare {study} --folds 4 --repeats 1 --out results --models"
    assert "Block rna clearly adds" in " ".join(vbgp(compare, "stacked-gp").out.split())
    parts = "only-rna only-protein clinical without-rna without-protein without-covariates"
    names = ["stacked-gp", *(f"stacked-gp:{part}" for part in parts.split())]
    assert read("results/summary.csv")["model"].tolist() == names
    gains = read("results/added_value.csv").set_index(["metric", "input"])["gain"]
    assert gains["log_loss", "rna"] > 0.3 > gains["log_loss", "protein"]
    assert "put stacked-gp among" in vbgp(compare, "sdda").err
    assert not Path("results/added_value.csv").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model pam --class-weight balanced", "Only the model stacked-gp takes weights"),
        ("--model stacked-gp:clinical", "is a part of stacked-gp"),
        ("--class-weight tumor=2", "Did you mean 'tumour'?"),
        ("--class-weight tumour=0", "positive numbers"),
        ("--class-weight 3", "positive numbers"),
        ("--sample-weight weight", "sample sheet has no column"),
        ("--sample-weight tissue", "must hold numbers"),
    ],
)
def test_bad_flags_for_the_stacked_model(vbgp, study, flags, message):
    assert message in vbgp(f"fit {study} {flags} --out m", status=1).err


@pytest.mark.parametrize(
    "blocks", ["", "--block a", "--block a=new.csv:ln", "--block a=new.csv --block a=new.csv"]
)
def test_a_bad_block(vbgp, blocks):
    assert "--block" in vbgp(f"fit {blocks} --label tissue --out model.vbgp", status=2).err


def test_the_model_remembers_how_its_table_was_read(vbgp, counts):
    table = counts.assign(Sequences=range(30)).astype(object)
    table.iloc[4, 4] = "Filtered"
    table.to_csv("counts.tsv", sep="\t")
    vbgp(FIT, "--missing", "Filtered")
    save_model(load_model("model.vbgp"), "model.vbgp")
    run = vbgp("predict model.vbgp counts.tsv --out out.csv")
    assert "Warning: Left out 'Sequences', as training did" in run.err
    assert read("out.csv")["sample"].tolist() == list(counts.columns)


def test_control_characters_do_not_reach_the_terminal(vbgp, no_report):
    Path("sheet.csv").write_text(Path("sheet.csv").read_text().replace("normal", "\x1b[2Jn\a"))
    run = vbgp(COMPARE, "--models", "lda")
    assert r"\x1b[2Jn\x07: 12" in run.err
    assert not {"\x1b", "\a"} & set(run.out + run.err)


def test_text_stays_text_and_numbers_stay_numbers():
    formulas = ["=1+1", "+x", "-x", "@x", "-1+1", " =1", "\t1"]
    plain = ["-1", "a-b", "é", 'a,"b"', "a\r=1"]
    Path("out.csv").write_bytes(as_csv(pd.DataFrame({"=name": formulas + plain, "value": -1e-7})))
    with open("out.csv", encoding="utf-8", newline="") as file:
        names, values = zip(*csv.reader(file), strict=True)
    assert list(names) == ["'=name", *(f"'{text}" for text in formulas), *plain]
    assert set(values[1:]) == {"-1e-07"}


@pytest.mark.parametrize(
    ("command", "n_samples"),
    [
        ("cervical.txt --samples cervical_samples.csv --label tissue --transform log-cpm", 58),
        ("all_aml_train.gct.gz --samples all_aml_train.cls --top 2000", 38),
        ("MTBLS547.xlsx --id SampleID --label Class --drop Idx,Diet --transform log2", 118),
        ("GSE19161_series_matrix.txt.gz --label 'event indicator'", 61),
        ("proteinGroups.txt.gz --samples lfq.csv --label high --missing 0 --transform log2", 27),
    ],
)
def test_real_files(vbgp, test_data, no_report, command, n_samples):
    for file in (test_data / "files").iterdir():
        os.symlink(file, file.name)
    amounts = 50, 125, 250, 500, 2500, 5000, 12500, 25000, 50000
    is_high = {f"LFQ intensity {a}amol_{n}": a > 1000 for a in amounts for n in (1, 2, 3)}
    pd.Series(is_high, name="high").to_csv("lfq.csv")
    vbgp(f"compare {command} --models sdda --repeats 1 --out results")
    summary = read("results/summary.csv").iloc[0]
    assert len(read("results/predictions.csv")) == n_samples
    has_signal = not command.startswith("GSE19161")
    assert summary["error"] < summary["majority_error"] or not has_signal
