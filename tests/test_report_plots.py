"""Each plot draws the numbers that it claims to."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import KNeighborsClassifier

from vbgp_jax import cross_validate, grid, report
from vbgp_jax.baselines import DefaultSVM, ShrinkageDA
from vbgp_jax.report._wording import label, model_labels


def sweep(sizes, **options):
    y = np.repeat(range(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 40))
    X[:, :3] += y[:, None]
    models = {"logistic": LogisticRegression(), "svm": DefaultSVM(), "ties": KNeighborsClassifier()}
    return cross_validate(models, X, y, cv=3, n_jobs=1, progress=False, **options)


@pytest.fixture(scope="module")
def results():
    return sweep([16, 27], positive=0, permutations=3)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def texts(artists):
    return [artist.get_text() for artist in artists]


@pytest.mark.parametrize(
    ("balanced", "score", "guess"), [(False, "error", 16 / 43), (True, "balanced_error", 0.5)]
)
def test_errors(results, ax, balanced, score, guess):
    assert report.plot_errors(results, ax, balanced=balanced) is ax
    dots, reference = ax.lines
    expected = results.summary().loc[texts(ax.get_yticklabels()), score]
    np.testing.assert_allclose(dots.get_xdata(), expected)
    assert reference.get_xdata()[0] == pytest.approx(guess)


@pytest.mark.parametrize("sizes", [[16, 27], [7, 11, 13]])
def test_area_under_each_roc_curve_is_the_auc(sizes, ax):
    results = sweep(sizes)
    report.plot_roc(results, ax, models=results.models)
    areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in ax.lines[1:]]
    np.testing.assert_allclose(areas, results.summary()["auc"], atol=1e-12)


def test_calibration_is_of_the_positive_class(results, ax):
    report.plot_calibration(results, ax, models=["logistic"])
    rows = results.predictions.query("model == 'logistic'")
    observed, stated = calibration_curve(
        rows["true"] == 0, rows["p_0"], n_bins=5, strategy="quantile"
    )
    np.testing.assert_allclose(ax.lines[1].get_xydata().T, [stated, observed])


def test_confusion(results, ax):
    report.plot_confusion(results, ax, model="ties")
    rows = results.predictions.query("model == 'ties'")
    expected = confusion_matrix(rows["true"], rows["predicted"], normalize="true")
    np.testing.assert_allclose(ax.collections[0].get_array(), expected)


def test_stability(results, ax):
    report.plot_stability(results, ax, top=5)
    shares = results.stability(top=5)["logistic"]
    shown = [int(name) for name in texts(ax.get_yticklabels())]
    assert set(shown) == set(shares.index[shares > 0])
    assert [bar.get_width() for bar in ax.patches] == shares[shown].tolist()


def test_permutations_show_the_best_of_each_run(results, ax):
    report.plot_permutations(results, ax)
    best = results.permutation_scores.groupby("permutation")["balanced_error"].min()
    centres = [bar.get_center()[0] for bar in ax.patches for _ in range(int(bar.get_height()))]
    np.testing.assert_allclose(centres, sorted(best), atol=ax.patches[0].get_width())
    assert ax.lines[0].get_xdata()[0] == results.summary()["balanced_error"].min()


def test_history_takes_a_fit_or_any_table(ax):
    fit = LogisticRegression()
    with pytest.raises(ValueError, match="no history_"):
        report.plot_history(fit, ax)
    fit.history_ = pd.DataFrame({"lower_bound": [-3.0, -2], "change": [1, 1e-4]}, index=[1, 2])
    report.plot_history(fit, ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, -3], [2, -2]]
    other = report.plot_history(fit.history_, Figure().add_subplot(), column="change")
    assert (ax.get_yscale(), other.get_yscale()) == ("linear", "log")
    with pytest.raises(ValueError, match="lower_bound"):
        report.plot_history(fit, ax, column="bound")


def test_a_new_figure_only_without_axes(results, ax):
    before = pyplot.get_fignums(), ax.figure.get_size_inches().tolist()
    report.plot_errors(results, ax)
    assert (pyplot.get_fignums(), ax.figure.get_size_inches().tolist()) == before
    figure = report.plot_errors(results).figure
    assert figure is pyplot.gcf()
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("plot", "choice", "message"),
    [
        (report.plot_confusion, {"model": "typo"}, "Choose from.*logistic.*typo"),
        (report.plot_calibration, {"models": ["logistic", "svm"]}, "'svm'.*probabilities"),
        (report.plot_stability, {"model": "ties"}, "'ties' does not rank"),
    ],
)
def test_an_impossible_plot_says_why(results, ax, plot, choice, message):
    with pytest.raises(ValueError, match=message):
        plot(results, ax, **choice)


@pytest.mark.parametrize("others", [[], ["pam"]])
def test_labels_of_a_grid_stay_distinct(others):
    names = [*grid(ShrinkageDA(), diagonal=[True, False], selection=range(1, 11)), *others]
    assert len(set(model_labels(names, width=26, lines=3))) == len(names)


@given(st.text(max_size=300), st.integers(14, 40), st.integers(1, 3))
def test_any_name_fits_its_label(name, width, lines):
    rows = label(name, width, lines).split("\n")
    assert len(rows) <= lines
    assert all(len(row) <= width and row.isprintable() for row in rows)
