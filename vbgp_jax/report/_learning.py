"""Whether more samples would help, from a sweep's learning curve."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from vbgp_jax.report import _drawing as draw
from vbgp_jax.report._design import STATISTIC, Scored, chance, ranking
from vbgp_jax.report._plots import with_score
from vbgp_jax.report._wording import model_labels, percent
from vbgp_jax.scoring.internal import LEVEL

# A smaller fall in the balanced error, from half the samples to all, counts as none.
_LEVELLED = 0.015


def learning_in_words(results: Scored, *, is_real: bool) -> list[str]:
    """For the verdict's model. The Brier score can decide too, as it is steadier than the calls.

    Only a gain is asked about, so the tests are one-sided.
    """
    if "learning_curve" not in results.details:
        return []
    name, curves = ranking(results).index[0], []
    for metric in STATISTIC, "brier":
        table = results.learning_curve(metric=metric)
        curves.append(table[table["model"] == name].dropna(subset=STATISTIC))
    if len(curves[0]) < 2:
        return [f"There is no learning curve for {name}, since it failed at every smaller size."]
    place = np.abs(curves[0]["share"].to_numpy()[:-1] - 0.5).argmin()
    halves = [curve.iloc[place] for curve in curves]
    half, whole = halves[0], curves[0].iloc[-1]
    change = (
        f"From {half['n_train']:.0f} to {whole['n_train']:.0f} training samples, the balanced "
        f"error of {name} went from {percent(half[STATISTIC])} to {percent(whole[STATISTIC])}"
        f"{', when it simply calls the likeliest class' * ('operating_point' in results.details)}."
    )
    fall = half[STATISTIC] - whole[STATISTIC]
    if not is_real:
        claim = "With no signal shown at any size, nothing tells whether more samples would help."
    elif whole[STATISTIC] < _LEVELLED:
        claim = "More samples would help little, since almost no error is left."
    elif fall < _LEVELLED:
        claim = "More samples would probably help little: the error has levelled off."
    elif any(own["gain"] > 0 and own["p_value"] <= 2 * LEVEL for own in halves):
        claim = "More samples would probably help: the model is still improving."
    else:
        claim = "More samples may help, but the improvement so far could be chance."
    return [f"{claim} {change}"]


def plot_learning_curve(
    results: Scored, ax: Axes | None = None, *, models: Sequence[str] | None = None
) -> Axes:
    """The balanced error against the number of training samples, with the first model's intervals.

    Parameters
    ----------
    results : Results
        Of a sweep with a `learning_curve`.
    ax : Axes or None
    models : list of names or None
        None is the verdict's model and the three best others.
    """
    curves = results.learning_curve()
    first, *others = with_score(results, models, STATISTIC, "").index
    ax = draw.prepare(ax, (4.6, 3.4))
    draw.percent_axes(ax, "Training samples", "Balanced error")
    own = curves[curves["model"] == first]
    lines: list[Any] = [draw.with_intervals(ax, own["n_train"], own, STATISTIC)]
    for name, (colour, dashes) in zip(others, cycle(draw.SERIES[1:])):
        own = curves[curves["model"] == name]
        lines += ax.plot(own["n_train"], own[STATISTIC], color=colour, linestyle=dashes)
    lines.append(ax.axhline(chance(results), **draw.REFERENCE))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], nbins=6))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlim=(0, None), ylim=(0, None))
    draw.legend_above(ax, lines, [*model_labels([first, *others], width=40, lines=2), "Chance"])
    return ax
