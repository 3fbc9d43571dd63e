"""How far a cohort lies from the training samples, in words and a plot."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from vbgp_jax.internal.groups import typical_size
from vbgp_jax.internal.messages import count
from vbgp_jax.report import _drawing as draw
from vbgp_jax.report._design import Validated
from vbgp_jax.report._plots import N_FEATURES_SHOWN
from vbgp_jax.report._wording import label

# In training standard deviations, and in multiples of what chance gives.
_NOTABLE, _BEYOND_CHANCE = 0.4, 2
_ORDINARY_RATE, _SURPRISING = 0.05, 0.01


class Shift(NamedTuple):
    words: str
    is_large: bool


def shift_in_words(results: Validated) -> Shift | None:
    """The features count by their shares of the model."""
    table, samples = results.shift, results.samples
    if table is None or not table["share"].any():
        return None
    size, usual = np.sqrt(np.average(table[["shift", "chance"]] ** 2, 0, table["share"]))
    is_large = bool(size > max(_NOTABLE, _BEYOND_CHANCE * usual))
    words = (
        f"The model's features lie {size:.2f} standard deviations from their training means, where "
        f"chance gives about {usual:.2f}."
    )
    if "unlike_training" in samples:
        n_unlike = int(samples["unlike_training"].sum())
        # A patient's replicates tend to be marked together.
        marked, tried = np.round(
            np.array([n_unlike, len(samples)]) / typical_size(samples.get("group"))
        )
        is_large |= bool(stats.binom.sf(marked - 1, tried, _ORDINARY_RATE) < _SURPRISING)
        words += (
            f" Of the {count(len(samples), 'sample')}, {f'{n_unlike:,}' if n_unlike else 'none'} "
            f"{'is' if n_unlike <= 1 else 'are'} unlike the training samples, where about "
            "3% would be."
        )
    return Shift(words, is_large)


def plot_shift(results: Validated, ax: Axes | None = None) -> Axes:
    """The shift of the model's 15 weightiest features, against what chance gives.

    Parameters
    ----------
    results : Validation
    ax : Axes or None
    """
    if results.shift is None or results.shift.empty:
        raise draw.NothingToPlotError(
            "The shift cannot be measured, since the model has no record of its training samples. "
            "Make it with vbgp fit, or with lock_model in Python."
        )
    table = results.shift.head(N_FEATURES_SHOWN)
    labels = [label(name, width=24) for name in table["feature"]]
    ax = draw.prepare(ax, draw.rows_size(labels))
    rows, reach = np.arange(len(table)), 2 * table["chance"]
    handles: list[Any] = ax.plot(table["shift"], rows, "o", color=draw.BLUE, markersize=6.5)
    handles.append(ax.hlines(rows, -reach, reach, color=draw.PALE, linewidth=3, zorder=1))
    ax.axvline(0, **draw.REFERENCE)
    draw.name_rows(ax, labels)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel("Shift, in standard deviations")
    draw.legend_above(ax, handles, ["This cohort", "Chance"])
    return ax
