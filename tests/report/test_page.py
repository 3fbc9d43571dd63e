"""The page and its verdict."""

import hashlib
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from reports import Page, make_data, sweep
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut, RepeatedStratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from vbgp_jax import Dataset, Preparation, audit, load_results, report
from vbgp_jax.baselines import DefaultSVM, ShrinkageDA
from vbgp_jax.report import feature_table
from vbgp_jax.report._page import judge, write_page


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A clear difference, one mislabelled sample, one useless model and one broken one."""
    folder = tmp_path_factory.mktemp("study")
    X, y = make_data(3)
    y[0] = "tumour"
    models = {
        "guess": DummyClassifier(),
        "sdda": ShrinkageDA(diagonal=True),
        "bayes": GaussianNB(),
        "broken": LogisticRegression(C=-1),
    }
    cv = RepeatedStratifiedKFold(n_splits=3, n_repeats=2)
    options = {"store": folder / "store", "random_state": 77, "positive": "tumour"}
    with pytest.warns(FitFailedWarning):
        results = sweep(models, X, y, cv, permutations=19, **options)
    checksums = {"x.tsv": hashlib.sha256(b"x").hexdigest()}
    data = Dataset(X, y, name="gut", citation="A study.", notes=("A note.",), checksums=checksums)
    return results, data, results.report(str(folder / "report.html"), data=data)


def test_page_is_self_contained_and_in_order(study):
    results, _, path = study
    page = Page(path)
    assert len(page.pictures) == len(page.links) == 11
    assert all(link.startswith("data:") for link in page.links)
    assert not page.tags & {"script", "link"}
    assert not re.search(r"url\(|@import", page.text)
    parts = [results.verdict().headline, "Errors by model", "ROC and calibration", "Confusion"]
    parts += [
        "Predictive values and decisions",
        "Making no call",
        "Audit of the study",
        "Stable features",
        "nearly always wrong",
        "Permutation test",
        "Methods",
    ]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)


def test_page_lists_the_mislabelled_sample_alone(study):
    text = Page(study[2]).text
    assert "got 1 sample wrong" in text
    assert "s0 tumour normal 2 of 2" in text


def test_methods_say_how_to_repeat_the_sweep(study):
    results, data, path = study
    methods = Page(path).text.partition("Methods")[2]
    facts = ["seed was 77", f"numpy {np.__version__}", data.citation, *data.notes]
    facts += [data.checksums["x.tsv"], results.details["data_sha256"], "ShrinkageDA(diagonal=True)"]
    assert [fact for fact in facts if fact not in methods] == []
    assert "in advance" not in methods


def test_verdict_names_the_best_its_rivals_and_the_failed(study):
    found = study[0].verdict()
    assert found.headline == "The classes can be told apart."
    assert "p = 0.05, allowing for the 3 models tried" in found.explanation
    assert "corrected for that choice" in found.explanation
    assert found.rivals in (["bayes"], ["sdda"])
    assert re.search("broken failed in 6 of 6 splits.*'C' parameter", found.explanation)


def test_stored_results_give_the_same_page_whatever_the_style(study, tmp_path):
    _, data, path = study
    with pytest.warns(FitFailedWarning):
        loaded = load_results(path.parent / "store")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        again = loaded.report(tmp_path / "again.html", data=data)
        assert matplotlib.rcParams["text.usetex"]
    assert again.read_bytes() == path.read_bytes()


@pytest.mark.slow
def test_writing_needs_neither_pyplot_nor_jax(study, tmp_path):
    script = (
        "import sys, vbgp_jax; vbgp_jax.load_results(sys.argv[1]).report(sys.argv[2]);"
        "assert not {'jax', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    places = study[2].parent / "store", tmp_path / "report.html"
    subprocess.run([sys.executable, "-c", script, *places], check=True, capture_output=True)


class Fussy(GaussianNB):
    def fit(self, X, y):
        if list(y) != sorted(y):
            raise ValueError("shuffled")
        return super().fit(X, y)


def test_failed_permutations_are_no_evidence_of_noise(tmp_path):
    with pytest.warns(FitFailedWarning):
        results = sweep(Fussy(), *make_data(3), permutations=19)
    text = Page(results.report(tmp_path / "report.html")).text
    assert "By an approximate test, the score is unlikely to be luck" in text
    assert "Too few permutations finished" in text
    assert "57 fits to shuffled labels" in text


def test_no_verdict_if_no_model_finished(tmp_path):
    X, y = make_data(3)
    rows = np.arange(30)
    cv = [(rows[::2], rows[1::2]), (rows[:15], rows[15:])]
    with pytest.warns(FitFailedWarning):
        results = sweep(LogisticRegression(), X, y, cv)
    text = Page(results.report(tmp_path / "report.html")).text
    assert "No verdict" in text
    assert "failed in 1 of 2 splits" in text


def test_page_says_why_a_plot_is_missing(tmp_path):
    results = sweep(DefaultSVM(), *make_data(3, (6, 6), (False, True)), LeaveOneOut())
    page = Page(results.report(tmp_path / "report.html"))
    assert len(page.pictures) == 3
    for reason in "no ROC curve", "no calibration plot", "No model ranks", "No permutation test":
        assert reason in page.text
    assert not re.search(r"\b(nan|None)\b", page.text.partition("Methods")[0])


@pytest.mark.filterwarnings("error::UserWarning")
def test_users_text_stays_text(tmp_path):
    names = ["<script>", "$x_1$", "$", "_low", "肿瘤", "=1+1"]
    X, y = make_data(3, [6] * 6, names)
    X = X.iloc[:, :4].set_axis(["<script>", "$x_1$", "a\x01b", "W" * 300], axis=1)
    models = {name: ShrinkageDA(diagonal=True) for name in ["_low", "$x_1$", "<script>", "肿" * 99]}
    data = Dataset(X, y, name="<script>", notes=("<script>",), checksums={"<script>": "<script>"})
    results = sweep(models, X, y, groups=np.arange(36) // 2)
    page = Page(results.report(tmp_path / "report.html", data=data))
    assert "script" not in page.tags
    assert all(name in page.text for name in [*names, *models, "in 18 groups"])
    errors, _, _, calibration, confusion, abstention, components, heat_map = page.pictures
    assert {"_low", "$x_1$", "<script>"} <= set(errors) & set(calibration) & set(abstention)
    assert set(names) <= set(confusion) & set(components)
    assert {"<script>", "$x_1$", "a b"} & set(heat_map)


def test_another_data_set_is_refused(study, tmp_path):
    results, data, _ = study
    with pytest.raises(ValueError, match="another set"):
        results.report(tmp_path / "report.html", data=Dataset(data.X.rename(str.upper), data.y))


def test_a_missing_folder_is_named(study, tmp_path):
    with pytest.raises(OSError, match="absent"):
        study[0].report(tmp_path / "absent" / "report.html")


@pytest.fixture(scope="module")
def annotated():
    """Two batches of unequal mix, one shifted. Only g0 to g3 differ by class, g1 downward."""
    X, y = make_data(2, sizes=(20, 20))
    X["g1"] *= -1
    batches = np.repeat(["early", "late", "early", "late"], [14, 6, 6, 14])
    X += 3.0 * (batches == "late")[:, None]
    features = pd.DataFrame(
        {"block": "", "role": "measurement", "feature": X.columns, "Gene Symbol": X.columns + "X"},
        index=X.columns,
    )
    sheet = pd.DataFrame({"run": batches}, X.index)
    data = Dataset(X, y, samples=sheet, features=features, batch="run")
    model = make_pipeline(Preparation(floor=-9, top=16), ShrinkageDA())
    return sweep({"slda-all": model}, data, None, positive="tumour"), data


def test_effect_sizes_are_those_of_a_linear_model_with_the_batch(annotated):
    results, data = annotated
    table = feature_table(results, data)
    design = np.column_stack([np.ones(40), data.y == "tumour", data.batches == "late"])
    coefficients, squares, *_ = np.linalg.lstsq(design, data.X)
    expected = coefficients[1] / np.sqrt(squares / 37) * (1 - 3 / (4 * 37 - 1))
    np.testing.assert_allclose(table.loc[data.X.columns, "effect_size"], expected)
    assert table.loc["g0", ["symbol", "direction"]].tolist() == ["g0X", "higher in tumour"]
    assert table.at["g1", "direction"] == "lower in tumour"
    pd.testing.assert_series_equal(table["slda-all"], results.stability()["slda-all"])


def test_of_several_classes_the_direction_names_the_one_that_stands_out():
    X, y = make_data(0, sizes=(10, 10, 10), classes=["a", "b", "c"])
    X.loc[y == "b", "g5"] -= 9
    table = feature_table(sweep(ShrinkageDA(), X.to_numpy(), y), Dataset(X, y))
    assert table.at[5, "direction"] == "lower in b"


def test_the_page_has_what_a_referee_asks_for(annotated, tmp_path):
    results, data = annotated
    page = Page(results.report(tmp_path / "report.html", data=data))
    for part in [
        "The batch alone, with no measurements",
        "Scores by batch",
        "early 14 / 6",
        "coloured by batch",
        "g1 g1X lower in tumour",
        "Values below -9 were raised to it.",
        "At most 16 features",
    ]:
        assert part in page.text
    assert re.search(
        r"tumour as the positive class, \S+ has a sensitivity of \d+% \(\d+% to", page.text
    )
    assert {"early", "late"} <= set(page.pictures[-2])
    assert "g0X" in page.pictures[-1]


def test_the_data_may_hold_more_samples_in_another_order(annotated):
    _, data = annotated
    results = sweep(ShrinkageDA(), data.X[:3:-1], data.y[:3:-1])
    expected = feature_table(results, Dataset(data.X[:3:-1], data.y[:3:-1]))["effect_size"]
    pd.testing.assert_series_equal(feature_table(results, data)["effect_size"], expected)
    with pytest.raises(ValueError, match="audit is not of the samples"):
        results.verdict(data=data, audit=audit(data))


def test_the_report_reads_only_the_public_side_of_its_results(annotated, tmp_path):
    results, data = annotated
    public = {name: getattr(results, name) for name in dir(results) if not name.startswith("_")}
    path = write_page(judge(SimpleNamespace(**public), data, None), tmp_path / "stand-in.html")
    assert path.read_bytes() == results.report(tmp_path / "report.html", data=data).read_bytes()
    sources = Path(report.__file__).parent.glob("*.py")
    assert [path.name for path in sources if "vbgp_jax.evaluation" in path.read_text("utf-8")] == []
