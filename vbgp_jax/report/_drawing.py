"""The look that the plots share."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from vbgp_jax.report._wording import breadth

BLUE, PALE, GREY, RULE = "#1d5fa7", "#93b1d1", "#68727d", "#e3e7eb"
# Apart in hue for colour-blind readers, and in dashes for those who print in grey.
SERIES = [(BLUE, "-"), ("#d9730d", "--"), ("#1a9678", "-."), ("#b0569b", ":")]
_HUES = [BLUE, "#d9730d", "#1a9678", "#b0569b", "#c9a400", "#3b3f45"]
POINTS = list(zip(_HUES * 2, "o^sDvPXpv*o^", strict=True))
REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": (0, (4, 3)), "zorder": 1}
# Users' names must not be read as mathematics or TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

Size = tuple[float, float]


class NothingToPlotError(ValueError):
    """The results lack what a plot shows. The page prints the reason in the plot's place."""


class PageFigure(Figure):
    """A figure of the page's own. Unlike a user's, it takes the size that its plot asks for."""


def prepare(ax: Axes | None, size: Size) -> Axes:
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


def rows_size(labels: list[str]) -> Size:
    """The figure for a plot with a row for each label."""
    lines = 1 + max(text.count("\n") for text in labels)
    return 4.6, 1.1 + len(labels) * (0.04 + 0.19 * lines)


def name_rows(ax: Axes, labels: list[str]) -> None:
    """Rows from the top down, against a scale in percent."""
    ax.set_yticks(range(len(labels)), labels, **LITERAL)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.locator_params(axis="x", nbins="auto", steps=[1, 2, 5, 10])
    ax.grid(axis="x", color=RULE)


def unit_square(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.plot([0, 1], [0, 1], **REFERENCE)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    percent_axes(ax, xlabel, ylabel)


def percent_axes(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set_xlabel(xlabel, **LITERAL)
    ax.set_ylabel(ylabel, **LITERAL)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
    ax.grid(color=RULE)


def with_intervals(ax: Axes, places: Any, table: Any, score: str) -> Artist:
    """A line through a score, with its interval at each place."""
    ax.vlines(places, table[f"{score}_low"], table[f"{score}_high"], color=PALE, linewidth=3)
    return ax.plot(places, table[score], "o-", color=BLUE, markersize=6.5, clip_on=False)[0]


def legend_above(ax: Axes, handles: list[Artist], labels: list[str]) -> None:
    """Labels are passed outright, since matplotlib's own search skips those that begin with _."""
    widest = max(map(breadth, labels))
    columns = 4 if widest <= 8 else 2 if widest <= 23 else 1
    legend = ax.legend(
        handles,
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        borderaxespad=0.4,
        borderpad=0,
        columnspacing=1.2,
    )
    for text in legend.get_texts():
        text.set(**LITERAL)
