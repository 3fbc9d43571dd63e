"""The plots of a classifier's calls and probabilities."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from vbgp_jax.judging import internal as judging
from vbgp_jax.report import _drawing as draw
from vbgp_jax.report._drawing import LITERAL, NothingToPlotError
from vbgp_jax.report._plots import finished, require_kind, with_score
from vbgp_jax.report._wording import breadth, decimal, label, model_labels, percent
from vbgp_jax.studies.internal import Tested

_FEWEST_CALLED = 10


def plot_roc(
    results: Tested, ax: Axes | None = None, *, models: Sequence[str] | None = None
) -> Axes:
    """ROC curves averaged over folds, so that each one's area is the AUC of `summary`.

    With more than two classes, a fold's curve is the mean of each class against the rest.

    Parameters
    ----------
    results : Results
    ax : Axes or None
    models : list of names or None
        None is the verdict's model and the three best others, among those that have an AUC.
    """
    lack = (
        "There is no ROC curve. It needs a model that scores its predictions, and test folds "
        "that hold two classes. Leave-one-out has none, and nor has a cohort of one class."
    )
    areas = with_score(results, models, "auc", lack)["auc"]
    titles = "1 − specificity", "Sensitivity"
    if results.positive is not None and judging.asked_for(results).positive is None:
        other, own = (label(name, 16) for name in results.classes)
        titles = f"Share of {other} called {own}", f"Share of {own} called {own}"
    ax = draw.unit_square(ax, *titles)
    ax.plot([0, 1], [0, 1], **draw.REFERENCE)
    lines = draw.series(ax, [judging.mean_roc(results, name) for name in areas.index])
    names = zip(model_labels(areas.index, width=32, lines=2), areas, strict=True)
    return draw.legend_above(ax, lines, [f"{name} (AUC {decimal(auc, 2)})" for name, auc in names])


def plot_calibration(
    results: Tested, ax: Axes | None = None, *, models: Sequence[str] | None = None
) -> Axes:
    """How often the stated probabilities came true.

    The predictions go into 5 equally full bins, or 10 from 200 samples. With two classes the
    probability is the positive class's, and otherwise the likeliest class's.

    Parameters
    ----------
    results : Results
    ax : Axes or None
    models : list of names or None
        None is the verdict's model and the three best others, among those that give probabilities.
    """
    lack = "There is no calibration plot. It needs a model that gives probabilities."
    names = with_score(results, models, "log_loss", lack).index
    event = label(results.positive, 24) if len(results.classes) == 2 else "the likeliest class"
    ax = draw.unit_square(ax, f"Stated probability of {event}", "How often it was true")
    ax.plot([0, 1], [0, 1], **draw.REFERENCE)
    points = [judging.reliability(results, name).to_numpy().T for name in names]
    lines = draw.series(ax, points, marker="o", markersize=4)
    return draw.legend_above(ax, lines, model_labels(names, width=40, lines=2))


def plot_confusion(results: Tested, ax: Axes | None = None, *, model: str | None = None) -> Axes:
    """How many samples of each true class a model assigned to each class, and what share.

    With repeats, a count is their mean.

    Parameters
    ----------
    results : Results
    ax : Axes or None
    model : name or None
        None is the verdict's model.
    """
    require_kind(results, "classes")
    counts = judging.confusion(results, finished(results, model).index[0])
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, np.nan)
    digits = 0 if np.allclose(counts, counts.round()) else 1
    n = len(shares)
    names = [label(name, width=14, lines=2 if n <= 6 else 1) for name in results.classes]
    is_crowded = n * max(breadth(line) for name in names for line in name.split("\n")) > 42
    ax = draw.prepare(ax, (4.6, min(4.8, 1.5 + 0.5 * n + 0.8 * is_crowded)))
    blues = LinearSegmentedColormap.from_list("blues", ["#f3f6fa", draw.BLUE])
    edges = np.arange(n + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap=blues, vmin=0, vmax=1, edgecolors="white")
    size = "medium" if n <= 5 else 54 / n
    for (true, called), share in np.ndenumerate(shares):
        ink = "white" if share > 0.7 else "black"
        text = f"{counts[true, called]:.{digits}f}\n({percent(share, 0)})"
        ax.text(called, true, text, ha="center", va="center", color=ink, size=size)
    ax.set_xticks(range(n), names, rotation=90 * is_crowded, **LITERAL)
    ax.set_yticks(range(n), names, **LITERAL)
    ax.set(xlabel="Predicted class", ylabel="True class", ylim=(n - 0.5, -0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def plot_precision_recall(
    results: Tested, ax: Axes | None = None, *, models: Sequence[str] | None = None
) -> Axes:
    """PPV against sensitivity for the pooled predictions, at the prevalence of the summary.

    Parameters
    ----------
    results : Results or Validation
    ax : Axes or None
    models : list of names or None
        None is the verdict's model and the three best others, among those that give probabilities.
    """
    names, prevalence = _for_positive_class(results, models, "precision-recall curve")
    titles, subject = ("Sensitivity (recall)", "PPV (precision)"), label(results.positive, 20)
    if judging.asked_for(results).positive is None:
        titles = f"Share of {subject} that is found", f"Share of calls of {subject} that are right"
    ax = draw.unit_square(ax, *titles)
    curves = [judging.precision_recall(results, name) for name in names]
    lines = draw.series(ax, curves, drawstyle="steps-post")
    lines.append(ax.axhline(prevalence, **draw.REFERENCE))
    labels = [*model_labels(names, width=32, lines=2), f"Guessing, {100 * prevalence:.3g}%"]
    return draw.legend_above(ax, lines, labels)


def plot_decision_curve(
    results: Tested, ax: Axes | None = None, *, models: Sequence[str] | None = None
) -> Axes:
    """The net benefit of acting above each probability.

    The parameters are those of `plot_precision_recall`.
    """
    names, prevalence = _for_positive_class(results, models, "decision curve")
    risks = np.linspace(0, min(0.9, 10 * prevalence), 91)[1:]
    title = f"Act above this probability of {label(results.positive, 20)}"
    ax = draw.unit_square(ax, title, "Net benefit, per 100 people")
    ax.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.3g}")
    ax.xaxis.set_major_formatter(lambda value, _: f"{100 * value:.3g}%")
    lines = draw.series(ax, [(risks, judging.net_benefit(results, name, risks)) for name in names])
    on_all = judging.net_benefit(results, names[0], risks, on_all=True)
    lines += [*ax.plot(risks, on_all, **draw.REFERENCE), ax.axhline(0, color="black", linewidth=1)]
    ax.set(xlim=(0, risks[-1]), ylim=(-0.2 * prevalence, 1.05 * prevalence))
    labels = [*model_labels(names, width=32, lines=2), "Act on all", "Act on none"]
    return draw.legend_above(ax, lines, labels)


def plot_abstention(
    results: Tested, ax: Axes | None = None, *, models: Sequence[str] | None = None
) -> Axes:
    """The error among the surest calls, against the share of the samples that they are.

    The parameters are those of `plot_precision_recall`.
    """
    lack = "There is no plot of abstaining. It needs a model that gives probabilities."
    names = with_score(results, models, "log_loss", lack).index
    ax = draw.percent_axes(ax, "Share of samples called", "Error among them")
    fewest = min(_FEWEST_CALLED / len(results.samples), 0.5)
    tables = [judging.abstaining(results, name) for name in names]
    curves = [own.loc[own["called"] >= fewest, ["called", "error"]].to_numpy().T for own in tables]
    lines = draw.series(ax, curves, marker="o", markevery=[0], clip_on=False)
    ax.set(xlim=(0, 1.02), ylim=(0, max(ax.get_ylim()[1], 0.05)))
    return draw.legend_above(ax, lines, model_labels(names, width=40, lines=2))


def _for_positive_class(
    results: Tested, models: Sequence[str] | None, plot: str
) -> tuple[pd.Index, float]:
    require_kind(results, "classes")
    if results.positive is None:
        raise NothingToPlotError(
            f"There is no {plot}, since that is for one class against the rest. Name one as "
            "--positive (positive= in Python)."
        )
    lack = f"There is no {plot}. It needs probabilities, and both positive and other samples."
    table = with_score(results, models, "log_loss", lack)
    if table[["sensitivity", "specificity"]].isna().any(axis=None):
        raise NothingToPlotError(lack)
    return table.index, float(table["prevalence"].iloc[0])
