"""What `validate` and the commands say of an alignment."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from alignment.platforms import elsewhere, mixed, three_sites
from vbgp_jax import Preparation, align_model, load_model, lock_model, save_model, validate
from vbgp_jax.baselines import ShrinkageDA
from vbgp_jax.internal.overlap import Marks

pytestmark = pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")

X, Y = mixed([40, 40], seed=0)
NEW, Y_NEW = mixed([30, 20])
NEW = elsewhere(NEW)
KNOWN = np.where(np.arange(50) < 8, Y_NEW, "")


@pytest.fixture(scope="module")
def model():
    return lock_model(make_pipeline(Preparation(), ShrinkageDA()), X, Y)


def kinds(result):
    return [doubt.kind for doubt in result.verdict().evidence.findings]


def test_validate_marks_the_samples_that_aligned(model):
    aligned = align_model(model, NEW[:30])
    result = validate(aligned, NEW, Y_NEW)
    assert result.predictions["used_to_align"].tolist() == [True] * 30 + [False] * 20
    assert kinds(validate(model, NEW, Y_NEW)) == ["shift"]
    assert kinds(result) == ["aligned"]
    assert kinds(validate(aligned, NEW[30:], Y_NEW[30:])) == []
    assert kinds(validate(aligned, *mixed([30, 20], seed=5))) == ["shift"]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    "disguise", [lambda own: own, np.asarray, lambda own: own.rename(index="renamed {}".format)]
)
def test_samples_whose_labels_were_used_never_count(model, disguise):
    aligned = align_model(model, NEW, KNOWN)
    with pytest.warns(UserWarning, match="Left out 8 samples"):
        result = validate(aligned, disguise(NEW), Y_NEW)
    assert_allclose(result.predictions["p_b"], aligned.predict_proba(NEW[8:])[:, 1])


def test_nor_once_rounded_nor_their_patients_other_samples(model):
    aligned = align_model(model, NEW, KNOWN)
    with pytest.warns(UserWarning, match="Left out|stand in"):
        changed = validate(aligned, NEW.round(1).drop(columns="g9"), Y_NEW, fill_missing=True)
    assert changed.samples.index.equals(NEW.index[8:])
    namesakes = elsewhere(mixed([30, 20], seed=6)[0]).set_axis(NEW.index)
    assert len(validate(aligned, namesakes, Y_NEW).samples) == 50
    with pytest.warns(UserWarning, match="Left out 16"):
        paired = validate(aligned, NEW, Y_NEW, groups=np.arange(50) % 26)
    assert len(paired.samples) == 34
    with pytest.raises(ValueError, match="none can validate"):
        validate(aligned, NEW[:8], Y_NEW[:8])


def test_an_aligned_model_still_knows_its_training_samples(model):
    with pytest.warns(UserWarning, match="in the training set"):
        result = validate(align_model(model, mixed([20, 20])[0]), X, Y)
    assert result.verdict().evidence.reason == "overlap"


def test_a_guessed_id_matches_only_in_a_model_that_says_so(model):
    assert not align_model(model, NEW).held_samples
    assert align_model(model, NEW, KNOWN).held_samples
    scores, ids = np.random.default_rng(0).normal(size=(2, 20, 200)), list(NEW.index[:20])
    marks = Marks.of(scores[0], scores[0], ids, np.arange(20) < 5)
    assert not marks.is_guessable
    assert not marks.find(scores[1], scores[1], ids).any()
    assert marks.find(scores[1], scores[0] + 0.2 * scores[1], ids).sum() == 5


def test_the_file_names_no_sample(model, tmp_path):
    save_model(align_model(model, NEW, KNOWN), tmp_path / "site.vbgp")
    with np.load(tmp_path / "site.vbgp") as file:
        contents = b"".join(file[name].tobytes() for name in file)
        assert all(len(NEW) not in file[name].shape[:-1] for name in file)
    assert not any(name.encode() in contents for name in NEW.index)


@pytest.fixture
def files(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    save_model(model, "model.vbgp")
    NEW.T.to_csv("new table.csv")
    mixed([45, 5], seed=3)[0].T.to_csv("same.csv")
    pd.DataFrame({"dx": Y_NEW, "known": KNOWN}, NEW.index.rename("id")).to_csv("sheet.csv")


def suggested(run):
    return [line.removeprefix("vbgp ") for line in run.err.splitlines() if line[:5] == "vbgp "]


def test_a_shift_brings_the_command_that_mends_it(vbgp, files):
    assert suggested(vbgp("predict model.vbgp same.csv --out same_calls.csv")) == []
    (command,) = suggested(vbgp("predict model.vbgp 'new table.csv' --out calls.csv"))
    vbgp(command)
    out = shlex.split(command)[-1]
    assert suggested(vbgp(f"predict {out} 'new table.csv' --out calls.csv")) == []
    assert np.mean(pd.read_csv("calls.csv")["predicted"] != Y_NEW) < 0.1

    cohort = "'new table.csv' --samples sheet.csv --label dx --out checked"
    (command,) = suggested(vbgp(f"validate model.vbgp {cohort}"))
    vbgp(command)
    assert load_model(out).alignment._site.n_labelled.sum() == 0
    assert suggested(vbgp(f"validate {out} {cohort}")) == []
    assert pd.read_csv("checked/predictions.csv")["used_to_align"].all()


def test_a_sheet_may_label_only_some_samples(vbgp, files, model):
    vbgp("align model.vbgp 'new table.csv' --samples sheet.csv --label known --out site.vbgp")
    expected = align_model(model, NEW, KNOWN).predict_proba(NEW)
    assert_allclose(load_model("site.vbgp").predict_proba(NEW), expected)
    vbgp("describe site.vbgp --out genes.csv")
    genes = pd.read_csv("genes.csv", index_col="feature").loc[NEW.columns]
    assert_allclose(genes["site_gain"], load_model("site.vbgp").alignment.gains_)


def test_the_original_model_is_never_replaced(vbgp, files):
    before = Path("model.vbgp").read_bytes()
    vbgp("align model.vbgp 'new table.csv' --out model.vbgp", status=1)
    assert Path("model.vbgp").read_bytes() == before


def test_compare_shows_both_and_leads_to_the_model_that_it_tested(vbgp, files):
    values, y, sites = three_sites()
    values.assign(dx=y, site=sites).rename_axis("id").to_csv("study.csv")
    study = "compare study.csv --label dx --models slda --out results --align"
    vbgp(study, status=2)
    (command,) = suggested(vbgp(f"{study} --leave-out site"))
    table = pd.read_csv("results/sites.csv")
    found = json.loads(Path("results/verdict.json").read_text())["sites"]
    assert_allclose(list(found["unaligned"].values()), table["unaligned_error"])
    page = Path("results/report.html").read_text()
    assert all(f"{100 * own:.1f}%" in page for own in table["unaligned_error"])
    vbgp(command)
    assert load_model("results/model.vbgp").record.site == "P"
