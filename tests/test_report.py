"""The page and its verdict."""

import base64
import hashlib
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut, RepeatedStratifiedKFold
from sklearn.naive_bayes import BernoulliNB, GaussianNB

from vbgp_jax import Dataset, cross_validate, load_results
from vbgp_jax.baselines import DefaultSVM, ShrinkageDA
from vbgp_jax.report._verdict import verdict

CAN, PROBABLY, CANNOT = "can be told apart", "can probably be told apart", "cannot be told apart"


def make_data(shift, sizes=(15, 15), classes=("normal", "tumour"), seed=0):
    numbers = np.repeat(range(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(numbers), 16))
    X[:, :4] += shift * numbers[:, None]
    return pd.DataFrame(X).add_prefix("g").add_prefix("s", axis=0), np.array(classes)[numbers]


def sweep(models, X, y, cv=3, **options):
    return cross_validate(models, X, y, cv=cv, n_jobs=1, progress=False, **options)


class Page(HTMLParser):
    """A page's tags, its text, and the text inside each of its pictures."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.pictures, self._pieces = set(), [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self._pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in {"src", "href"}]
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(dict(attrs)["src"].partition(",")[2]))
            self.pictures.append([text.text for text in svg.iterfind(".//{*}text")])

    def handle_data(self, data):
        self._pieces.append(data)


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
    with pytest.warns(FitFailedWarning):
        results = sweep(models, X, y, cv, permutations=19, store=folder / "store", random_state=77)
    checksums = {"x.tsv": hashlib.sha256(b"x").hexdigest()}
    data = Dataset(X, y, name="gut", citation="A study.", notes=("A note.",), checksums=checksums)
    return results, data, results.report(str(folder / "report.html"), data=data)


def test_page_is_self_contained_and_in_order(study):
    results, _, path = study
    page = Page(path)
    assert len(page.pictures) == len(page.links) == 7
    assert all(link.startswith("data:") for link in page.links)
    assert not page.tags & {"script", "link"}
    assert not re.search(r"url\(|@import", page.text)
    parts = [verdict(results).headline, "Errors by model", "ROC and calibration", "Confusion"]
    parts += ["Stable features", "nearly always wrong", "Permutation test", "Methods"]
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


def test_verdict_names_the_best_its_rivals_and_the_failed(study):
    found = verdict(study[0])
    assert CAN in found.headline
    assert "p = 0.05, allowing for the 3 models tried" in found.explanation
    assert "optimistic" in found.explanation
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


def test_writing_needs_neither_pyplot_nor_jax(study, tmp_path):
    script = (
        "import sys, vbgp_jax; vbgp_jax.load_results(sys.argv[1]).report(sys.argv[2]);"
        "assert not {'jax', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    places = study[2].parent / "store", tmp_path / "report.html"
    subprocess.run([sys.executable, "-c", script, *places], check=True, capture_output=True)


def test_noise_cannot_be_told_apart():
    found = verdict(sweep(GaussianNB(), *make_data(0), permutations=19))
    assert CANNOT in found.headline
    assert "Chance alone" in found.explanation


def test_noise_rarely_passes_without_permutations():
    models = {"bayes": GaussianNB(), "sdda": ShrinkageDA(diagonal=True)}
    answers = [verdict(sweep(models, *make_data(0, seed=seed), 5)).answer for seed in range(20)]
    assert answers.count("no") >= 19


@pytest.mark.parametrize(
    ("permutations", "words"), [(0, "No permutation test was made"), (18, "too few permutations")]
)
def test_verdict_is_careful_without_a_usable_test(permutations, words):
    found = verdict(sweep(GaussianNB(), *make_data(3), permutations=permutations))
    assert PROBABLY in found.headline
    assert words in found.explanation


def test_more_models_need_a_better_score_without_permutations():
    X, y = make_data(0)
    X["g0"] = y == "tumour"
    X.loc[["s0", "s1", "s2", "s3", "s15", "s16", "s17"], "g0"] ^= True
    one = {"stump": BernoulliNB()}
    many = one | {f"guess {number}": DummyClassifier() for number in range(9)}
    alone = verdict(sweep(one, X[["g0"]], y))
    assert alone.answer == "probably"
    assert "does not rule out guessing" in alone.explanation
    assert verdict(sweep(many, X[["g0"]], y)).answer == "no"


class Timid(GaussianNB):
    def predict(self, X):
        return np.full(len(X), "normal")


def test_naming_the_larger_class_is_not_success():
    results = sweep(Timid(), *make_data(3, sizes=(54, 6)))
    found = verdict(results)
    assert results.summary()["error"].item() == pytest.approx(0.1)
    assert CANNOT in found.headline
    assert "ranks the samples well" in found.explanation


class Fussy(GaussianNB):
    def fit(self, X, y):
        if list(y) != sorted(y):
            raise ValueError("shuffled")
        return super().fit(X, y)


def test_failed_permutations_are_no_evidence_of_noise(tmp_path):
    with pytest.warns(FitFailedWarning):
        results = sweep(Fussy(), *make_data(3), permutations=19)
    text = Page(results.report(tmp_path / "report.html")).text
    assert PROBABLY in text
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
    errors, _, _, calibration, confusion, stability = page.pictures
    assert {"_low", "$x_1$", "<script>"} <= set(errors) & set(calibration)
    assert set(names) <= set(confusion)
    assert {"<script>", "$x_1$", "a b"} & set(stability)


def test_another_data_set_is_refused(study, tmp_path):
    results, data, _ = study
    with pytest.raises(ValueError, match="another set"):
        results.report(tmp_path / "report.html", data=Dataset(data.X.rename(str.upper), data.y))


def test_a_study_too_small_for_a_permutation_test_is_told_so():
    found = verdict(sweep(GaussianNB(), *make_data(50, sizes=(3, 3)), permutations=39))
    assert found.answer == "no"
    assert "too few samples for this test" in found.explanation


def test_a_missing_folder_is_named(study, tmp_path):
    with pytest.raises(OSError, match="absent"):
        study[0].report(tmp_path / "absent" / "report.html")
