"""The plots of predicted numbers and survival times."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from vbgp_jax.internal.outcomes import COVERAGE, KaplanMeier
from vbgp_jax.judging import internal as judging
from vbgp_jax.report import _drawing as draw
from vbgp_jax.report._drawing import LITERAL, NothingToPlotError
from vbgp_jax.report._plots import finished, require_kind, with_score
from vbgp_jax.report._wording import label, model_labels
from vbgp_jax.scoring.internal import event_free, prediction_interval
from vbgp_jax.studies.internal import Tested

_MOST_CURVES_NAMED = 6
_RISK_STYLES = {"low": draw.SERIES[0], "high": draw.SERIES[1]}


def plot_predictions(results: Tested, ax: Axes | None = None, *, model: str | None = None) -> Axes:
    """Each sample's observed number against its prediction, which is the mean over any repeats.

    Parameters
    ----------
    results : Results or Validation
    ax : Axes or None
    model : name or None
        None is the verdict's model.
    """
    require_kind(results, "numbers")
    true, _, scores = judging.by_sample(results, finished(results, model).index[0])
    ax, name = draw.prepare(ax, (4.6, 4.2)), _name(results, "value")
    ax.scatter(scores[:, 0], true, color=draw.BLUE, **draw.scatter_style(len(true)))
    ends = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    (diagonal,) = ax.plot(ends, ends, **draw.REFERENCE)
    ax.set(xlim=ends, ylim=ends)
    ax.set_xlabel(f"Predicted {name}", **LITERAL)
    ax.set_ylabel(f"Observed {name}", **LITERAL)
    ax.grid(color=draw.RULE)
    return draw.legend_above(ax, [diagonal], ["Exactly right"])


def plot_intervals(results: Tested, ax: Axes | None = None, *, model: str | None = None) -> Axes:
    """Each sample's 90% prediction interval and observed number, in the order of the predictions.

    The parameters are those of `plot_predictions`.
    """
    require_kind(results, "numbers")
    true, _, scores = judging.by_sample(results, finished(results, model).index[0])
    if np.isnan(scores).any():
        raise NothingToPlotError("There are no intervals. They need a model that gives an SD.")
    order, places = np.argsort(scores[:, 0]), np.arange(1, len(true) + 1)
    (_, low, high), true = prediction_interval(scores[order]).T, true[order]
    ax, is_held = draw.prepare(ax, (4.6, 4.2)), (low <= true) & (true <= high)
    width = min(3, 150 / len(true))
    handles: list[Artist] = [ax.vlines(places, low, high, color=draw.PALE, linewidth=width)]
    for chosen, (colour, marker) in zip((is_held, ~is_held), draw.POINTS, strict=False):
        style: dict[str, Any] = {"color": colour, "marker": marker, "zorder": 3}
        style |= draw.scatter_style(len(true))
        handles.append(ax.scatter(places[chosen], true[chosen], **style))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.set_xlabel("Samples, by their prediction")
    ax.set_ylabel(f"Observed {_name(results, 'value')}", **LITERAL)
    return draw.legend_above(ax, handles, [f"{COVERAGE:.0%} band", "Inside", "Outside"])


def plot_risk_groups(results: Tested, ax: Axes | None = None, *, model: str | None = None) -> Axes:
    """Kaplan-Meier curves of the two risk groups, with 95% bands and the numbers at risk.

    A sample is at high risk if its risk is above the median of the model's training samples, on
    average over any repeats. The parameters are those of `plot_predictions`.
    """
    require_kind(results, "survival")
    groups = judging.risk_groups(results, finished(results, model).index[0])
    last = results.outcome.values["time"].max()
    ax = _survival_axes(ax, _name(results, "time"), last, results.outcome.details["horizon"])
    ticks, lines = ax.get_xticks(), []
    _below(ax, 0, 0, "Number at risk", ha="left", color=draw.GREY)
    for row, (name, (y, units)) in enumerate(groups.items(), 1):
        colour, dashes = _RISK_STYLES[name]
        times, censored = np.append(0, np.unique(y["time"])), y["time"][~y["event"]]
        shares, low, high = event_free(y, times, units)
        lines += ax.step(times, shares, where="post", color=colour, linestyle=dashes)
        ax.fill_between(times, low, high, step="post", color=colour, alpha=0.13, linewidth=0)
        heights = KaplanMeier.of(y["event"], y["time"]).at(censored)
        ax.plot(censored, heights, "|", color=colour, markersize=5)
        _below(ax, 0, row, name.capitalize(), -18, ha="right", color=colour)
        for tick in ticks:
            _below(ax, tick, row, f"{np.sum(y['time'] >= tick):,}", ha="center", color=colour)
    return draw.legend_above(ax, lines, [f"{name.capitalize()} risk" for name in groups])


def plot_survival_calibration(
    results: Tested, ax: Axes | None = None, *, models: Sequence[str] | None = None
) -> Axes:
    """The stated chance of no event by the horizon, against the Kaplan-Meier share that had none.

    The samples go into 2 to 10 equally full bins, with about 15 events or more in each.

    Parameters
    ----------
    results : Results or Validation
    ax : Axes or None
    models : list of names or None
        None is the verdict's model and the three best others. The first gets 95% intervals.
    """
    require_kind(results, "survival")
    lack = "There is no calibration plot. It needs probabilities, and follow-up to the horizon."
    names = with_score(results, models, "brier", lack).index
    title = f"Stated chance of no event by time {results.outcome.details['horizon']:g}"
    ax = draw.unit_square(ax, title, "Share that had none")
    ax.plot([0, 1], [0, 1], **draw.REFERENCE)
    tables = [judging.survival_reliability(results, name) for name in names]
    ax.vlines(*tables[0][["stated", "low", "high"]].to_numpy().T, color=draw.PALE, linewidth=3)
    points = [(own["stated"], own["observed"]) for own in tables]
    lines = draw.series(ax, points, marker="o", markersize=4)
    return draw.legend_above(ax, lines, model_labels(names, width=40, lines=2))


def plot_survival_curves(curves: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each sample's predicted survival curve. Up to six are named.

    Parameters
    ----------
    curves : DataFrame, samples x times
        From `survival_curves`, or some of its rows.
    ax : Axes or None
    """
    times, shares = curves.columns.to_numpy(float), curves.to_numpy()
    ax = _survival_axes(ax, "time", times.max(), curves.attrs.get("horizon"))
    if len(curves) > _MOST_CURVES_NAMED:
        faint = np.clip(15 / len(curves), 0.08, 0.6)
        first, *_ = ax.plot(times, shares.T, color=draw.BLUE, linewidth=1, alpha=faint)
        return draw.legend_above(ax, [first], [f"Each of {len(curves):,} samples"])
    styles = [(colour, draw.SERIES[n % 4][1]) for n, (colour, _) in enumerate(draw.POINTS)]
    lines = draw.series(ax, [(times, own) for own in shares], styles)
    return draw.legend_above(ax, lines, [label(name, 22) for name in curves.index])


def _name(results: Tested, otherwise: str) -> str:
    return label(results.outcome.details["outcome"] or otherwise, 30)


def _survival_axes(ax: Axes | None, unit: str, last: float, horizon: float | None) -> Axes:
    ax = draw.percent_axes(ax, "Time" + f" ({unit})" * (unit != "time"), "Free of the event", 4.2)
    ticks = np.array(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(0, last))
    ax.set(xlim=(0, 1.02 * last), ylim=(0, 1.03), xticks=ticks[(ticks >= 0) & (ticks <= last)])
    ax.xaxis.set_major_formatter("{x:g}")
    if horizon is not None and horizon <= last:
        ax.axvline(horizon, **draw.REFERENCE)
    return ax


def _below(ax: Axes, time: float, row: int, text: str, shift: float = 0, **style: Any) -> None:
    """In a table under the axis's title."""
    place: dict[str, Any] = {"xycoords": ax.get_xaxis_transform(), "textcoords": "offset points"}
    ax.annotate(text, (time, 0), (shift, -46 - 14 * row), annotation_clip=False, **place, **style)
