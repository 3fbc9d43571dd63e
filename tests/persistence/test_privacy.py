"""A model file can be sent away: it holds no patient's profile, no ID and no path."""

import hashlib
import itertools
import json
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from persistence import test_model_files as fixtures
from vbgp_jax import describe_model, load_model, lock_model, save_model, validate
from vbgp_jax.baselines import ShrinkageDA
from vbgp_jax.catalogue import make_model
from vbgp_jax.cli._options import Transform
from vbgp_jax.data import read_features, survival_outcome
from vbgp_jax.internal.overlap import Traces

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MODELS = Path(__file__).parents[1] / "fixtures" / "models"
SYLLABLES = ["Kor", "Vin", "Tal", "Mes", "Dru", "Pol", "Zan", "Hiv"]
NAMES = [f"{a}{b.lower()}_{c}ia" for a, b, c in itertools.product(SYLLABLES, repeat=3)]
DATA = "ward7/cohort.tsv --samples ward7/patients.csv --label dx"
P = 120


def make_counts(n, seed=0):
    rng = np.random.default_rng(seed)
    means = np.random.default_rng(0).uniform(300, 3000, P) * rng.lognormal(0, 0.5, (n, P))
    means[1::2, :8] *= 2
    return pd.DataFrame(rng.poisson(means), rng.permutation(NAMES)[:n]).add_prefix("g")


@pytest.fixture(autouse=True)
def counts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ward7").mkdir()
    return write_study(make_counts(41))


def write_study(counts):
    counts.T.to_csv("ward7/cohort.tsv", sep="\t")
    rng, n = np.random.default_rng(1), len(counts)
    sheet = {"dx": np.resize(["a", "b"], n), "age": rng.normal(60, 9, n).round(3)}
    pd.DataFrame(sheet, counts.index.rename("id")).to_csv("ward7/patients.csv")
    return counts


def vectors(file, length):
    with np.load(file) as arrays:
        lines = [
            np.moveaxis(array, axis, -1).reshape(-1, length).astype(float)
            for array in arrays.values()
            for axis, size in enumerate(array.shape)
            if size == length and array.dtype.kind == "f"
        ]
    return np.vstack([np.empty((0, length)), *lines])


def likeness(file, table):
    """The highest correlation between a patient's own deviations and any vector in the file.

    The vector may hold them as they are, as ranks, or in each feature's units and level.
    """
    table = np.asarray(table, float)
    stored = np.nan_to_num(vectors(file, table.shape[1]), posinf=0, neginf=0)
    scores = (table - table.mean(axis=0)) / table.std(axis=0)
    forms = np.vstack([stored, (stored - table.mean(axis=0)) / table.std(axis=0)])
    profiles = np.vstack([scores, rankdata(table, axis=0)])
    forms = forms[np.ptp(forms, axis=1) > 1e-9]
    return np.abs(np.corrcoef(profiles, forms)[: len(profiles), len(profiles) :]).max()


def copied_share(file, table):
    """The largest share of one patient's values that stand anywhere in the file."""
    with np.load(file) as arrays:
        numbers = [a.astype("f4").ravel() for a in arrays.values() if a.dtype.kind == "f"]
    return np.isin(np.asarray(table, "f4"), np.concatenate(numbers)).mean(axis=1).max()


def assert_anonymous(file, ids):
    content = Path(file).read_bytes()
    words = {word for name in ids for word in name.split("_")}
    texts = {*words, "ward7", "cohort.tsv", "patients.csv", Path.cwd().name}
    traces = [text.encode(code) for text in texts for code in ("utf-8", "utf-32-le")]
    traces += [hashlib.sha256(name.encode()).digest()[:4] for name in ids]
    assert [trace for trace in traces if trace in content] == []
    assert vectors(file, len(ids)).size == 0


@pytest.mark.parametrize("transform", list(Transform))
def test_the_default_model_holds_no_profile_and_no_id(vbgp, counts, transform):
    vbgp(f"fit {DATA} --transform {transform} --out m")
    assert_anonymous("m", counts.index)
    prepared = load_model("m")[0].transform(counts)
    assert max(likeness("m", counts), likeness("m", prepared)) < 0.75
    assert copied_share("m", counts) < 0.25
    if transform == "rank":  # Every patient has the numbers 1 to P, so only their places can tell.
        assert (vectors("m", P)[:, None] == prepared).mean(axis=2).max() < 0.25
    else:
        assert copied_share("m", prepared) < 0.25


@pytest.mark.slow
@pytest.mark.parametrize("model", ["--model stacked-gp", "--panel 20"])
def test_nor_with_blocks_and_covariates_nor_a_panel(vbgp, counts, model):
    blocks = "--block rna=ward7/cohort.tsv:tmm --block taxa=ward7/taxa.tsv:clr"
    counts.T.to_csv("ward7/taxa.tsv", sep="\t")
    blocks = blocks if "stacked" in model else "--block rna=ward7/cohort.tsv"
    vbgp(f"fit {blocks} --samples ward7/patients.csv --label dx --covariates age {model} --out m")
    assert_anonymous("m", counts.index)
    preparation = load_model("m")[0]
    columns = {f"{block}:{gene}": counts[gene] for block in ("rna", "taxa") for gene in counts}
    table = pd.DataFrame(columns).join(pd.read_csv("ward7/patients.csv", index_col=0)["age"])
    for own in table[preparation.feature_names_in_], preparation.transform(table):
        assert copied_share("m", own) < 0.25
        assert "panel" in model or likeness("m", own) < 0.75


def numbers_in(file):
    """Those of the header too."""
    with np.load(file) as arrays:
        found = [a.astype(float).ravel() for a in arrays.values() if a.dtype.kind == "f"]
        json.loads(arrays["header"].tobytes(), parse_float=lambda n: found.append([float(n)]))
    return np.concatenate(found)


@pytest.mark.parametrize("outcome", ["--response y", "--time y --event died"])
@pytest.mark.parametrize(
    "model",
    ["ridge", *(pytest.param(n, marks=pytest.mark.slow) for n in ("stacked-gp", "panel-20"))],
)
def test_nor_does_a_model_of_a_number_or_of_survival_hold_an_outcome(vbgp, counts, model, outcome):
    rng = np.random.default_rng(2)
    y = counts["g0"] * rng.lognormal(0, 0.3, 41)
    sheet = pd.DataFrame({"y": y, "died": rng.random(41) < 0.7})
    sheet.rename_axis("id").to_csv("ward7/patients.csv")
    vbgp(f"fit {DATA.removesuffix('--label dx')} {outcome} --model {model} --out m")
    assert_anonymous("m", counts.index)
    loaded, stored = load_model("m"), numbers_in("m")
    for form in y, np.log(y), np.log1p(y), (y - y.mean()) / y.std(ddof=0):
        assert not np.isclose(stored[:, None], form.to_numpy(), rtol=2e-7, atol=0).any()
    for own in counts[loaded.features], loaded[0].transform(counts):
        assert copied_share("m", own) < 0.25
        assert "panel" in model or likeness("m", own) < 0.75


@pytest.mark.parametrize("kind", ["numbers", "survival"])
def test_an_outcome_that_sets_one_patient_apart_is_not_saved(counts, kind):
    is_first = np.arange(41) == 0
    y = is_first * 5.0 if kind == "numbers" else survival_outcome(is_first, np.arange(41) + 1)
    model = make_model("ridge", kind=kind).set_params(penalty=1)
    with pytest.raises(ValueError, match="Only one patient"):
        save_model(lock_model(model, np.log2(counts), y), "m")


def test_the_search_finds_the_samples_of_a_model_that_holds_them(vbgp, counts):
    vbgp(f"fit {DATA} --model svm --out m")
    assert likeness("m", load_model("m")[0].transform(counts)) > 0.99


def test_an_outlier_is_no_principal_component(counts):
    table = np.log2(counts)
    table.iloc[4] += 3 * np.random.default_rng(0).normal(size=P)
    record = lock_model(ShrinkageDA(), table, np.arange(41) % 2).record
    for typicality in record.typicality, record.typicality.order:
        profile = table.to_numpy()[4] - table.mean().to_numpy()
        assert np.abs(np.corrcoef(profile, typicality.axes * typicality.scale)[0, 1:]).max() < 0.7


@pytest.mark.slow
def test_the_file_does_not_grow_with_the_study(vbgp):
    for n in 100, 400:
        write_study(make_counts(n))
        vbgp(f"fit {DATA} --transform tmm --out {n}")
    assert Path("400").stat().st_size < 1.05 * Path("100").stat().st_size


@pytest.mark.parametrize("numbered", [False, True])
def test_columns_that_were_left_out_name_nobody(vbgp, counts, numbered):
    def with_p_values(table):
        p_values = pd.DataFrame(np.random.default_rng(0).random(table.shape), table.index)
        p_values = p_values.set_axis(table.columns, axis=1).rename(index="{} Detection Pval".format)
        return pd.concat([table, p_values]).T

    dropped = ["Smith_Annie", "Virtanen_Aino_Maria"]
    table = write_study(counts.set_axis([f"S{n}" for n in range(41)]) if numbered else counts)
    failed = pd.DataFrame(np.random.default_rng(0).random((2, P)), dropped, counts.columns)
    with_p_values(pd.concat([table, failed])).to_csv("ward7/cohort.tsv", sep="\t")
    vbgp(f"fit {DATA} --drop {','.join(dropped)} --model lda --out m")
    assert_anonymous("m", [*counts.index, *dropped])
    new = make_counts(9, seed=1)
    with_p_values(new).to_csv("new.csv")
    assert list(read_features("new.csv", load_model("m")).X.index) == list(new.index)


def test_a_guessed_id_is_not_confirmed_but_a_cohort_of_them_is_noticed():
    rng, ids = np.random.default_rng(0), NAMES[:100]
    traces = Traces.of(rng.normal(size=(100, 9)), ids)

    def namesakes(names):
        return traces.find(rng.normal(size=(len(names), 9)), names).namesakes

    assert not any(namesakes([name]).passed.any() for name in ids)
    strangers = [f"P{n}" for n in range(400)]
    found = namesakes(ids + strangers)
    assert found.passed[:100].mean() > 0.7
    assert found.passed[100:].mean() == pytest.approx(0.25, abs=0.07)
    assert found.n_real == pytest.approx(100, abs=30)
    assert not any(namesakes([f"{n}-{k}" for k in range(40)]).n_real for n in range(300))


def test_a_class_of_one_patient_is_not_saved(vbgp, counts):
    sheet = pd.read_csv("ward7/patients.csv").assign(dx=["c", *np.resize(["a", "b"], 40)])
    sheet.to_csv("ward7/patients.csv", index=False)
    assert "'c'" in vbgp(f"fit {DATA} --model lda --out m", status=1).err
    sheet.loc[1, "dx"] = "c"
    model = lock_model(ShrinkageDA(), counts, sheet["dx"], groups=np.arange(41).clip(1))
    with pytest.raises(ValueError, match="'c'"):
        save_model(model, "m")
    assert not Path("m").exists()


def test_a_block_that_one_patient_of_a_class_has_is_not_that_class_mean(counts):
    table, y = np.log2(counts), np.arange(41) % 2
    table.iloc[3::2, 60:] = np.nan
    blocks = {"first": slice(60), "second": slice(60, None)}
    save_model(make_model("stacked-gp").set_params(blocks=blocks).fit(table, y), "m")
    assert copied_share("m", table.iloc[[1]]) < 0.1
    table.iloc[3:, 60:] = np.nan
    with pytest.raises(ValueError, match="Leave that block out"):
        save_model(make_model("stacked-gp").set_params(blocks=blocks).fit(table, y), "m")


@pytest.mark.parametrize(
    "name", ["svm", *(pytest.param(n, marks=pytest.mark.slow) for n in ("vbgp", "spike-slab"))]
)
def test_a_model_that_needs_its_samples_is_private_and_says_so(vbgp, name):
    assert "share" not in vbgp(f"fit {DATA} --model lda --out m").err.lower()
    public = describe_model(load_model("m")).facts["Sharing"]
    Path("m").chmod(0o664)
    for out in "m", "new":
        said = vbgp(f"fit {DATA} --model {name} --out {out}").err
        assert stat.S_IMODE(Path(out).stat().st_mode) == 0o600
    private = describe_model(load_model("m")).facts["Sharing"]
    assert private != public
    assert private in said
    assert private in " ".join(vbgp("describe m").out.split())


@pytest.mark.parametrize(
    ("name", "mode"), [("stacked-gp", 0o600), ("blocks", 0o600), ("panel", 0o644)]
)
def test_an_earlier_file_with_samples_is_private_when_saved_again(name, mode):
    model, new = load_model(MODELS / f"v2/{name}.vbgp"), pd.read_csv(MODELS / "v2/new.csv")
    Path("m").touch()
    Path("m").chmod(0o644)
    save_model(model, "m")
    assert stat.S_IMODE(Path("m").stat().st_mode) == mode
    np.testing.assert_array_equal(load_model("m").predict_proba(new), model.predict_proba(new))


def test_an_earlier_file_still_knows_its_training_samples():
    result = validate(load_model(MODELS / "v2/stacked-gp.vbgp"), fixtures.X, fixtures.y)
    assert set(result.samples["in_training"]) == {"same values"}
