"""The plots that show the samples themselves, or where they came from."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike

from vbgp_jax.auditing import Audit
from vbgp_jax.cohorts.internal import CohortScores
from vbgp_jax.judging.internal import chance, scores_by_origin
from vbgp_jax.report import _drawing as draw
from vbgp_jax.report._drawing import LITERAL, N_FEATURES_SHOWN, NothingToPlotError
from vbgp_jax.report._plots import finished
from vbgp_jax.report._wording import label, score_title
from vbgp_jax.studies.internal import Tested

_MOST_ORIGINS = 25
_LARGEST_SHADE = 2.5  # standard deviations


def plot_components(audit: Audit, colours: ArrayLike, ax: Axes | None = None) -> Axes:
    """The samples on their first two principal components.

    Parameters
    ----------
    audit : Audit
    colours : a value for each sample
        Such as its class or batch. Of more than twelve values, the rarest are drawn as one.
    ax : Axes or None
    """
    points, values = audit.components.to_numpy(), pd.Series(np.asarray(colours, object))
    if len(values) != len(points):
        raise ValueError(f"colours has {len(values)} values, for {len(points)} samples.")
    if points.shape[1] < 2:
        raise NothingToPlotError("There is no PCA, since the data vary in only one direction.")
    values = values.map(lambda value: "(missing)" if pd.isna(value) else str(value))
    sizes = values.value_counts(sort=False).sort_index().sort_values(ascending=False, kind="stable")
    names = sorted(sizes.index[: len(draw.POINTS) - (len(sizes) > len(draw.POINTS))])
    members = [(values == name).to_numpy() for name in names]
    if n_rest := len(sizes) - len(names):
        members.append(~values.isin(names).to_numpy())
        names.append(f"{n_rest} others")

    ax = draw.prepare(ax, (4.6, 4.2))
    style = draw.scatter_style(len(points))
    dots = [
        ax.scatter(*points[chosen, :2].T, color=colour, marker=marker, **style)
        for chosen, (colour, marker) in zip(members, draw.POINTS, strict=False)
    ]
    first, second = (
        f"PC{n} ({share:.0%} of the variance)" for n, share in enumerate(audit.explained[:2], 1)
    )
    ax.set(xlabel=first, ylabel=second, xticks=[], yticks=[])
    return draw.legend_above(ax, dots, [label(name, width=22) for name in names])


def plot_batches(results: Tested, ax: Axes | None = None, *, model: str | None = None) -> Axes:
    """A model's error and 95% interval at each left-out site, or else in each batch.

    For numbers that is the mean absolute error, and for survival the concordance is shown instead.
    Only the 25 largest sites or batches are drawn. If the sites were aligned, a ring shows each
    one's error without that.

    Parameters
    ----------
    results : Results
    ax : Axes or None
    model : name or None
        None is the verdict's model.
    """
    if results.design.origin is None:
        raise NothingToPlotError("There are no batches. Pass batches or leave_out to the sweep.")
    table = scores_by_origin(results, finished(results, model).index[0])
    table = table[table.index.isin(table["samples"].nlargest(_MOST_ORIGINS).index)]
    ax = draw.rows(ax, [f"{label(name, 20)} ({size})" for name, size in table["samples"].items()])
    score, places = results.outcome.part_score, range(len(table))
    dots = draw.dots(ax, table[score], table[f"{score}_low"], table[f"{score}_high"])
    is_aligned = f"unaligned_{score}" in table
    handles = {"Aligned" if is_aligned else "Model": dots[0]}
    if is_aligned:
        ring: dict[str, Any] = {
            "markerfacecolor": "none",
            "color": draw.SERIES[1][0],
            "clip_on": False,
        }
        rings = ax.plot(table[f"unaligned_{score}"], places, "o", markersize=9, **ring)
        handles["Not aligned"] = rings[0]
    if score == "error":
        bars = ax.plot(table["majority_error"], places, "k|", markersize=11, clip_on=False)
        handles["Majority rate" + " there" * (not is_aligned)] = bars[0]
        highest = table.filter(["error_high", "majority_error", "unaligned_error"]).max(axis=None)
        ax.set_xlim(-0.02 * highest, min(1.01, 1.08 * highest))
    elif score == "concordance":
        handles["Chance"] = ax.axvline(chance(results), **draw.REFERENCE)
    else:
        ax.set_xlim(0, None)
    draw.scale_for(ax.xaxis, score)
    ax.set_xlabel(score_title(score))
    return draw.legend_above(ax, list(handles.values()), list(handles))


def plot_shift(results: CohortScores, ax: Axes | None = None) -> Axes:
    """The shift of the model's 15 weightiest features, against what chance gives.

    Parameters
    ----------
    results : Validation
    ax : Axes or None
    """
    if results.shift is None or results.shift.empty:
        raise NothingToPlotError(
            "The shift cannot be measured, since the model has no record of its training samples. "
            "Make it with vbgp fit, or with lock_model in Python."
        )
    table = results.shift.head(N_FEATURES_SHOWN)
    ax = draw.rows(ax, [label(name, width=24) for name in table["feature"]])
    handles = draw.dots(ax, table["shift"], -2 * table["chance"], 2 * table["chance"])
    ax.axvline(0, **draw.REFERENCE)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel("Shift, in standard deviations")
    return draw.legend_above(ax, handles, ["This cohort", "Chance"])


def plot_heat_map(values: pd.DataFrame, labels: ArrayLike, ax: Axes | None = None) -> Axes:
    """A few features' standardised values, with the samples sorted by class.

    Parameters
    ----------
    values : DataFrame, samples x features
        Such as some columns of an audit's `values`.
    labels : a class for each sample
    ax : Axes or None
    """
    if len(np.asarray(labels)) != len(values):
        raise ValueError(f"labels must have one value for each of the {len(values)} samples.")
    classes, numbers = np.unique(np.asarray(labels), return_inverse=True)
    standard = ((values - values.mean()) / values.std().replace(0, 1)).to_numpy(float)
    names = [label(name, width=36) for name in values.columns]
    ax = draw.prepare(ax, (9.2, 1 + 0.2 * len(names)))
    shades = LinearSegmentedColormap.from_list("shades", [draw.BLUE, "#f7f7f7", "#b8480b"])
    image = ax.imshow(
        standard[np.argsort(numbers, kind="stable")].T,
        cmap=shades,
        vmin=-_LARGEST_SHADE,
        vmax=_LARGEST_SHADE,
        aspect="auto",
        interpolation="none",
    )
    sizes = np.bincount(numbers)
    for edge in np.cumsum(sizes)[:-1]:
        ax.axvline(edge - 0.5, color="black", linewidth=1.2)
    widths = np.maximum(70 * sizes // len(numbers), 6).tolist()
    titles = [label(name, width, lines=2) for name, width in zip(classes, widths, strict=True)]
    ax.set_xticks(np.cumsum(sizes) - sizes / 2 - 0.5, titles, **LITERAL)
    ax.set_yticks(range(len(names)), names, **LITERAL)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(image, ax=ax, pad=0.015, aspect=max(4, 1.5 * len(names)))
    bar.set_label("SD from the mean" if len(names) > 4 else "SD")
    bar.outline.set_visible(False)  # type: ignore[operator]
    return ax
