"""The plots of a sweep. Each draws on the Axes it is given, or on a new pyplot figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from vbgp_jax.internal.checks import check_choice
from vbgp_jax.internal.outcomes import Kind
from vbgp_jax.judging import internal as judging
from vbgp_jax.judging.internal import chance, ranking
from vbgp_jax.report import _drawing as draw
from vbgp_jax.report._drawing import LITERAL, N_FEATURES_SHOWN, NothingToPlotError
from vbgp_jax.report._wording import (
    decimal,
    gain_in_words,
    label,
    model_labels,
    percent,
    score_title,
)
from vbgp_jax.studies.internal import KIND_WORDS, Tested
from vbgp_jax.sweeps.internal import SweepScores


def plot_scores(results: SweepScores, ax: Axes | None = None) -> Axes:
    """Each model's balanced error, R² or concordance, and its 95% interval, against chance.

    Parameters
    ----------
    results : Results
    ax : Axes or None
    """
    if results.outcome.kind == "classes":
        return plot_errors(results, ax, balanced=True)
    table, score = finished(results), results.outcome.main_score
    ax = draw.rows(ax, model_labels(table.index, width=30, lines=3))
    draw.dots(ax, table[score], table[f"{score}_low"], table[f"{score}_high"])
    draw.scale_for(ax.xaxis, score)
    line = ax.axvline(chance(results), **draw.REFERENCE)
    (low, high), lowest = ax.get_xlim(), table[score].min()
    ax.set_xlim(max(low, lowest - 1), min(high, 1.03))  # An R² has no floor.
    ax.set_xlabel(score_title(score))
    return draw.legend_above(ax, [line], ["Chance"])


def plot_errors(results: SweepScores, ax: Axes | None = None, *, balanced: bool = False) -> Axes:
    """Each model's error and 95% interval, against always naming the largest class.

    Parameters
    ----------
    results : Results
    ax : Axes or None
    balanced : bool
        Plot the balanced error, against chance, instead.
    """
    require_kind(results, "classes")
    table = finished(results)
    score = "balanced_error" if balanced else "error"
    guess = chance(results) if balanced else table["majority_error"].iloc[0]
    ax = draw.rows(ax, model_labels(table.index, width=30, lines=3))
    draw.dots(ax, table[score], table[f"{score}_low"], table[f"{score}_high"])
    # One scale for both kinds of error, which may stand side by side.
    highest = table[["error_high", "balanced_error_high"]].to_numpy().max()
    ax.set_xlim(0, min(1.01, 1.08 * max(chance(results), highest)))
    ax.set_xlabel("Balanced error" if balanced else "Error")
    lines = [ax.axvline(guess, **draw.REFERENCE)]
    names = [f"{'Chance' if balanced else 'Majority rate'}, {guess:.0%}"]
    level = table.iloc[0].get("batch_alone_balanced_error", np.nan)
    if balanced and level < guess:
        lines.append(ax.axvline(level, **draw.RIVAL))
        names.append(f"Batch alone, {level:.0%}")
    return draw.legend_above(ax, lines, names)


def plot_stability(
    results: SweepScores,
    ax: Axes | None = None,
    *,
    model: str | None = None,
    top: int | None = None,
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
    top = judging.default_top(results) if top is None else top
    table = judging.stable_features(results, finished(results, model).index, top)
    if table.empty:
        subject = "No model ranks" if model is None else f"Model {model!r} does not rank"
        raise NothingToPlotError(f"{subject} features, so none can be called stable.")
    shares = table.iloc[:N_FEATURES_SHOWN, 0]
    ax = draw.rows(ax, [label(name, width=24) for name in shares.index])
    ax.barh(range(len(shares)), shares, height=0.62, color=draw.BLUE)
    ax.set(xlim=(0, 1), xlabel=f"Share of splits in the top {top}")
    return ax


def plot_permutations(results: SweepScores, ax: Axes | None = None) -> Axes:
    """The balanced error that the verdict tests, against that of each run on shuffled labels.

    If the verdict rests on an AUC or on a rank correlation, so does this plot.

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
    elif results.outcome.kind != "classes":
        span = min(test.observed, null.min()) - 0.05, max(test.observed, null.max()) + 0.05
        title, observed = f"Rank correlation of {model}", decimal(test.observed, 2)
    else:
        span = max(0.0, min(test.observed, null.min(), 0.5) - 0.05), 1.0
        stratum = " and ".join(reversed(results.design.origins))
        title = f"AUC within a {stratum}, of {model}" if stratum else f"Pooled AUC of {model}"
        observed = decimal(test.observed, 2)
    bars = ax.hist(null, bins=36, range=span, color=draw.PALE, edgecolor="white", linewidth=0.5)[2]
    line = ax.axvline(test.observed, color=draw.BLUE, linewidth=2)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set_xlabel(title, **LITERAL)
    ax.set_ylabel("Runs")
    noun = "labels" if results.outcome.kind == "classes" else "outcomes"
    return draw.legend_above(ax, [line, bars], [f"True {noun}, {observed}", f"Shuffled {noun}"])


def plot_added_value(results: SweepScores, ax: Axes | None = None) -> Axes:
    """What each input adds to the others, as in `Results.added_value`, with its 95% interval.

    Parameters
    ----------
    results : Results
        Of a sweep with `parts`.
    ax : Axes or None
    """
    table = results.added_value().dropna(subset="gain")
    if table.empty:
        raise NothingToPlotError(
            "There is no plot of added value. It needs a model with blocks or covariates, whose "
            "parts all finished: see parts=True in cross_validate."
        )
    names = (
        table["model"] + ": " + table["input"] if table["model"].nunique() > 1 else table["input"]
    )
    ax = draw.rows(ax, [label(name, 26, 2) for name in names])
    draw.dots(ax, table["gain"], table["low"], table["high"])
    ax.xaxis.set_major_formatter("{x:g}")
    change = gain_in_words(results.outcome.gain_scores[0])
    ax.set_xlabel(f"{change[0].upper()}{change[1:]} when it is added")
    return draw.legend_above(ax, [ax.axvline(0, **draw.REFERENCE)], ["Adds nothing"])


def plot_panel_sizes(results: SweepScores, ax: Axes | None = None) -> Axes:
    """Each panel's main score and 95% interval, against the full model's.

    With a prevalence but no threshold, the score is the AUC.

    Parameters
    ----------
    results : Results
        Of a sweep that has a `PanelClassifier` among its models.
    ax : Axes or None
    """
    if not (panels := sorted(judging.weigh_panels(results), key=lambda own: own.size)):
        raise NothingToPlotError("There is no plot of panel sizes: no panel finished.")
    first, sizes = panels[0], [own.size for own in panels]
    ax = _score_axes(results, ax, "Features in the panel", first.metric)
    table = results.summary().loc[[own.model for own in panels]]
    lines, names = [draw.with_intervals(ax, sizes, table, first.metric)], ["Panel"]
    if first.full_model is not None:
        lines.append(ax.axhline(first.full_score, **draw.RIVAL))
        names.append(f"All features, {label(first.full_model, 18)}")
    lines.append(ax.axhline(chance(results, first.metric), **draw.REFERENCE))
    ax.set_xscale("log")
    ax.set_xticks(sizes, list(map(str, sizes)))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set(xlim=(sizes[0] / 1.3, sizes[-1] * 1.3), ylim=(_floor(results), None))
    return draw.legend_above(ax, lines, [*names, "Chance"])


def plot_learning_curve(
    results: SweepScores, ax: Axes | None = None, *, models: Sequence[str] | None = None
) -> Axes:
    """The main score against the number of training samples, with the first model's intervals.

    Parameters
    ----------
    results : Results
        Of a sweep with a `learning_curve`.
    ax : Axes or None
    models : list of names or None
        None is the verdict's model and the three best others.
    """
    table, score = results.learning_curve(), results.outcome.main_score
    names = with_score(results, models, score, "").index
    first, *others = (table[table["model"] == name] for name in names)
    ax = _score_axes(results, ax, "Training samples", score)
    lines = [draw.with_intervals(ax, first["n_train"], first, score)]
    lines += draw.series(ax, [(own["n_train"], own[score]) for own in others], draw.SERIES[1:])
    lines.append(ax.axhline(chance(results), **draw.REFERENCE))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=6))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlim=(0, None), ylim=(_floor(results), None))
    return draw.legend_above(ax, lines, [*model_labels(names, width=40, lines=2), "Chance"])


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


def _score_axes(results: Tested, ax: Axes | None, xlabel: str, score: str) -> Axes:
    ax = draw.percent_axes(ax, xlabel, score_title(score))
    if results.outcome.kind != "classes":
        draw.scale_for(ax.yaxis, score)
    return ax


def _floor(results: Tested) -> float | None:
    return 0 if results.outcome.kind == "classes" else None


def require_kind(results: Tested, kind: Kind) -> None:
    if results.outcome.kind != kind:
        raise NothingToPlotError(
            f"This plot is for {KIND_WORDS[kind]}, but the outcome is "
            f"{KIND_WORDS[results.outcome.kind]}."
        )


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
    if score not in (table := finished(results, models)):
        require_kind(results, "classes")
    lacking = table.index[table[score].isna()]
    if len(lacking) == len(table):
        raise NothingToPlotError(lack)
    if models is None:
        return table.drop(lacking).head(len(draw.SERIES))
    if len(lacking):
        raise NothingToPlotError(f"Leave out model {lacking[0]!r}. {lack}")
    return table
