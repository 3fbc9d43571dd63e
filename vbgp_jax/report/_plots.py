"""The plots. Each draws on the Axes it is given, or on a new pyplot figure."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator, PercentFormatter

from vbgp_jax.internal.checks import check_choice
from vbgp_jax.report import _drawing as draw
from vbgp_jax.report import _measures as measures
from vbgp_jax.report._design import (
    Scored,
    Tested,
    chance,
    design,
    has_stated_positive,
    other_class,
    ranking,
)
from vbgp_jax.report._drawing import LITERAL, NothingToPlotError
from vbgp_jax.report._wording import breadth, decimal, label, model_labels, percent

N_FEATURES_SHOWN = 15


def plot_errors(results: Scored, ax: Axes | None = None, *, balanced: bool = False) -> Axes:
    """Each model's error and 95% interval, against always naming the largest class.

    Parameters
    ----------
    results : Results
    ax : Axes or None
    balanced : bool
        Plot the balanced error, against chance, instead.
    """
    table = finished(results)
    score = "balanced_error" if balanced else "error"
    guess = chance(results) if balanced else table["majority_error"].iloc[0]
    labels = model_labels(list(table.index), width=26, lines=3)
    ax = draw.prepare(ax, draw.rows_size(labels))
    rows = np.arange(len(table))
    ax.hlines(rows, table[f"{score}_low"], table[f"{score}_high"], color=draw.PALE, linewidth=3)
    ax.plot(table[score], rows, "o", color=draw.BLUE, markersize=6.5, clip_on=False, zorder=3)
    line = ax.axvline(guess, **draw.REFERENCE)
    draw.name_rows(ax, labels)
    # One scale for both kinds of error, which may stand side by side.
    highest = table[["error_high", "balanced_error_high"]].to_numpy().max()
    ax.set_xlim(0, min(1.01, 1.08 * max(chance(results), highest)))
    ax.set_xlabel("Balanced error" if balanced else "Error")
    lines: list[Any] = [line]
    names = [f"{'Chance' if balanced else 'Majority rate'}, {guess:.0%}"]
    level = table.iloc[0].get("batch_alone_balanced_error", np.nan)
    if balanced and level < guess:
        lines.append(ax.axvline(level, color=draw.SERIES[1][0], linewidth=1.5, zorder=1))
        names.append(f"Batch alone, {level:.0%}")
    draw.legend_above(ax, lines, names)
    return ax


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
    table = with_score(results, models, "auc", lack)
    ax = draw.prepare(ax, (4.6, 4.2))
    titles = "1 − specificity", "Sensitivity"
    if results.positive is not None and not has_stated_positive(results):
        own, other = label(results.positive, 16), label(other_class(results), 16)
        titles = f"Share of {other} called {own}", f"Share of {own} called {own}"
    draw.unit_square(ax, *titles)
    lines: list[Any] = []
    for name, (colour, dashes) in zip(table.index, cycle(draw.SERIES)):
        lines += ax.plot(*measures.mean_roc(results, name), color=colour, linestyle=dashes)
    names = model_labels(list(table.index), width=32, lines=2)
    areas = [
        f"{name} (AUC {decimal(auc, 2)})" for name, auc in zip(names, table["auc"], strict=True)
    ]
    draw.legend_above(ax, lines, areas)
    return ax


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
    table = with_score(results, models, "log_loss", lack)
    ax = draw.prepare(ax, (4.6, 4.2))
    event = label(results.positive, 24) if len(results.classes) == 2 else "the likeliest class"
    draw.unit_square(ax, f"Stated probability of {event}", "How often it was true")
    lines: list[Any] = []
    for name, (colour, dashes) in zip(table.index, cycle(draw.SERIES)):
        x, y = measures.reliability(results, name).to_numpy().T
        lines += ax.plot(x, y, color=colour, linestyle=dashes, marker="o", markersize=4)
    draw.legend_above(ax, lines, model_labels(list(table.index), width=40, lines=2))
    return ax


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
    counts = measures.confusion(results, finished(results, model).index[0])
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


def plot_stability(
    results: Scored, ax: Axes | None = None, *, model: str | None = None, top: int | None = None
) -> Axes:
    """The 15 features that are most often among a model's `top`.

    Parameters
    ----------
    results : Results
    ax : Axes or None
    model : name or None
        None is the verdict's model or, if that ranks no features, the best that does.
    top : int or None
        As in `Results.stability`. None is 20, or a quarter of the features if that is fewer.
    """
    top = measures.default_top(results) if top is None else top
    table = measures.stable_features(results, finished(results, model).index, top)
    if table.empty:
        subject = "No model ranks" if model is None else f"Model {model!r} does not rank"
        raise NothingToPlotError(f"{subject} features, so none can be called stable.")
    shares = table.iloc[:N_FEATURES_SHOWN, 0]
    labels = [label(name, width=24) for name in shares.index]
    ax = draw.prepare(ax, draw.rows_size(labels))
    ax.barh(range(len(shares)), shares, height=0.62, color=draw.BLUE)
    draw.name_rows(ax, labels)
    ax.set(xlim=(0, 1), xlabel=f"Share of splits in the top {top}")
    return ax


def plot_permutations(results: Scored, ax: Axes | None = None) -> Axes:
    """The balanced error that the verdict tests, against that of each run on shuffled labels.

    If the verdict rests on an AUC, as it does with batches, so does this plot.

    Parameters
    ----------
    results : Results
    ax : Axes or None
    """
    finished(results)
    test = results.permutation_test()
    if test is None:
        raise NothingToPlotError(
            "No permutation test was made. To make one, pass permutations=99 to cross_validate, "
            "or --permutations 99 to vbgp compare."
        )
    null = test.null[~np.isnan(test.null)]
    if not null.size:
        raise NothingToPlotError("No run on shuffled labels has a score, so there is none to show.")
    ax = draw.prepare(ax, (4.6, 2.7))
    model = label(test.models[0], 24) if len(test.models) == 1 else "the best model"
    if test.statistic == "balanced_error":
        span = 0.0, min(1.0, max(test.observed, null.max(), chance(results)) + 0.05)
        title, observed = f"Balanced error of {model}", percent(test.observed)
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    else:
        span = max(0.0, min(test.observed, null.min(), 0.5) - 0.05), 1.0
        stratum = design(results).stratum
        title = f"AUC within a {stratum}, of {model}" if stratum else f"Pooled AUC of {model}"
        observed = decimal(test.observed, 2)
    bars = ax.hist(null, bins=36, range=span, color=draw.PALE, edgecolor="white", linewidth=0.5)[2]
    line = ax.axvline(test.observed, color=draw.BLUE, linewidth=2)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set_xlabel(title, **LITERAL)
    ax.set_ylabel("Runs")
    handles: list[Any] = [line, bars]
    draw.legend_above(ax, handles, [f"True labels, {observed}", "Shuffled labels"])
    return ax


def plot_history(fit: Any, ax: Axes | None = None, *, column: str | None = None) -> Axes:
    """One column of a fit's `history_`; on a log scale if it spans a factor of 100.

    Parameters
    ----------
    fit : a fitted classifier, or its `history_`
    ax : Axes or None
    column : name or None
        None is the first.
    """
    history = getattr(fit, "history_", fit)
    if not isinstance(history, pd.DataFrame):
        raise ValueError(
            f"This {type(fit).__name__} has no history_. Pass a fitted VBGPClassifier or "
            "SpikeSlabClassifier; for a pipeline, pass its last step."
        )
    column = history.columns[0] if column is None else column
    check_choice("column", column, list(history.columns))
    ax = draw.prepare(ax, (4.6, 2.7))
    values = history[column]
    ax.plot(values, "o-", color=draw.BLUE, markersize=3)
    if 0 < 100 * values.min() < values.max():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.grid(axis="y", color=draw.RULE)
    ax.set_xlabel("Iteration")
    ax.set_ylabel(str(column).replace("_", " ").capitalize(), **LITERAL)
    return ax


def finished(results: Tested, models: str | Sequence[str] | None = None) -> pd.DataFrame:
    """The summary's rows for `models`; by default for all that have scores, in `ranking`."""
    table = ranking(results)
    if table.empty:
        raise NothingToPlotError("No model finished every split. See results.failures.")
    if models is None:
        return table
    names = [models] if isinstance(models, str) else list(models)
    if not names or not set(names) <= set(table.index):
        raise ValueError(
            f"Choose from the models that finished every split, {list(table.index)}, not {names}."
        )
    return table.loc[names]


def with_score(
    results: Tested, models: Sequence[str] | None, score: str, lack: str
) -> pd.DataFrame:
    table = finished(results, models)
    lacking = table.index[table[score].isna()]
    if len(lacking) == len(table):
        raise NothingToPlotError(lack)
    if models is None:
        return table.drop(lacking).head(len(draw.SERIES))
    if len(lacking):
        raise NothingToPlotError(f"Leave out model {lacking[0]!r}. {lack}")
    return table
