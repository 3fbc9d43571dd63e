"""The look that the plots share."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from vbgp_jax.report._wording import breadth, is_percentage

BLUE, PALE, GREY, RULE = "#1d5fa7", "#93b1d1", "#68727d", "#e3e7eb"
# Apart in hue for colour-blind readers, and in dashes for those who print in grey.
SERIES = [(BLUE, "-"), ("#d9730d", "--"), ("#1a9678", "-."), ("#b0569b", ":")]
_HUES = [BLUE, "#d9730d", "#1a9678", "#b0569b", "#c9a400", "#3b3f45"]
POINTS = list(zip(_HUES * 2, "o^sDvPXpv*o^", strict=True))
REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": (0, (4, 3)), "zorder": 1}
RIVAL: dict[str, Any] = {"color": SERIES[1][0], "linewidth": 1.5, "zorder": 1}
_DOT: dict[str, Any] = {"color": BLUE, "markersize": 6.5, "clip_on": False, "zorder": 3}
# Users' names must not be read as mathematics or TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

N_FEATURES_SHOWN = 15


class NothingToPlotError(ValueError):
    """The results lack what a plot shows. The page leaves that plot out."""


class PageFigure(Figure):
    """A figure of the page's own. Unlike a user's, it takes the size that its plot asks for."""


def prepare(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is None:
        # Imported here, since the page brings its own Axes and must leave pyplot alone.
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    elif isinstance(ax.figure, PageFigure):
        ax.figure.set_size_inches(size)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    ax.set_axisbelow(True)
    return ax


def rows(ax: Axes | None, labels: list[str]) -> Axes:
    """A row for each label, from the top down, against a scale in percent."""
    lines = 1 + max(text.count("\n") for text in labels)
    ax = prepare(ax, (4.6, 1.1 + len(labels) * (0.04 + 0.19 * lines)))
    ax.set_yticks(range(len(labels)), labels, **LITERAL)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.locator_params(axis="x", nbins="auto", steps=[1, 2, 5, 10])
    ax.grid(axis="x", color=RULE)
    return ax


def unit_square(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    ax = percent_axes(ax, xlabel, ylabel, height=4.2)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return ax


def percent_axes(ax: Axes | None, xlabel: str, ylabel: str, height: float = 3.4) -> Axes:
    ax = prepare(ax, (4.6, height))
    ax.set_xlabel(xlabel, **LITERAL)
    ax.set_ylabel(ylabel, **LITERAL)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
    ax.grid(color=RULE)
    return ax


def scale_for(axis: Axis, score: str) -> None:
    """In place of the percentages that `rows` and `percent_axes` start with, unless it is one."""
    if not is_percentage(score):
        axis.set_major_formatter("{x:g}")


def scatter_style(n_points: int) -> dict[str, Any]:
    return {"s": 26 if n_points < 150 else 13, "linewidths": 0, "alpha": 0.85}


def dots(ax: Axes, values: Any, lows: Any, highs: Any) -> tuple[Artist, Artist]:
    """A value and a range in each of the `rows`."""
    ranges = ax.hlines(range(len(values)), lows, highs, color=PALE, linewidth=3, zorder=1)
    return ax.plot(values, range(len(values)), "o", **_DOT)[0], ranges


def series(ax: Axes, curves: Sequence[Any], styles: Any = SERIES, **style: Any) -> list[Artist]:
    """A line for each model's pair of x and y."""
    return [
        ax.plot(*curve, color=colour, linestyle=dashes, **style)[0]
        for curve, (colour, dashes) in zip(curves, cycle(styles))
    ]


def with_intervals(ax: Axes, places: Any, table: Any, score: str) -> Artist:
    """A line through a score, with its interval at each place."""
    ax.vlines(places, table[f"{score}_low"], table[f"{score}_high"], color=PALE, linewidth=3)
    return ax.plot(places, table[score], "o-", **_DOT)[0]


def legend_above(ax: Axes, handles: Sequence[Any], labels: list[str]) -> Axes:
    """Labels are passed outright, since matplotlib's own search skips those that begin with _."""
    widest = max(map(breadth, labels))
    columns = 4 if widest <= 8 else 2 if widest <= 23 else 1
    has_rows = not ax.spines["left"].get_visible()  # Then their labels leave room on the left.
    legend = ax.legend(
        handles,
        labels,
        loc="lower right" if has_rows else "lower left",
        bbox_to_anchor=(int(has_rows), 1),
        ncols=columns,
        frameon=False,
        borderaxespad=0.4,
        borderpad=0,
        columnspacing=1.2,
    )
    for text in legend.get_texts():
        text.set(**LITERAL)
    return ax
