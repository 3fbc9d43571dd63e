"""Whether more samples would help, from a sweep's learning curve."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from vbgp_jax.scoring.internal import LEVEL
from vbgp_jax.sweeps.internal import SweepScores

# A smaller gain in the main score, from half the samples to all, counts as none.
_LEVELLED = 0.015


class Learning(NamedTuple):
    """The training sizes and main scores are for about half the samples, and for all."""

    claim: Literal["no curve", "no signal", "no error left", "levelled", "improving", "unclear"]
    sizes: Sequence[float] = ()
    scores: Sequence[float] = ()


def weigh_learning(results: SweepScores, model: str, *, is_real: bool) -> Learning | None:
    """The Brier score can decide too, as it is steadier than the calls.

    Only a gain is asked about, so the tests are one-sided.
    """
    if not results.spec.learning_curve:
        return None
    outcome, score = results.outcome, results.outcome.main_score
    metrics = score, *(name for name in outcome.scores if name == "brier")
    tables = [results.learning_curve(metric=metric) for metric in metrics]
    curves = [table[table["model"] == model].dropna(subset=score) for table in tables]
    if len(curves[0]) < 2:
        return Learning("no curve")
    place = np.abs(curves[0]["share"].to_numpy()[:-1] - 0.5).argmin()
    ends = curves[0].iloc[[place, -1]]
    half, whole = ends[score]
    curve = ends["n_train"].tolist(), [half, whole]
    if not is_real:
        return Learning("no signal", *curve)
    if outcome.signs[score] < 0:  # Its best is 1.
        half, whole = 1 - half, 1 - whole
    if min(whole, half - whole) < _LEVELLED:
        return Learning("no error left" if whole < _LEVELLED else "levelled", *curve)
    halves = [own.iloc[place] for own in curves]
    is_clear = any(own["gain"] > 0 and own["p_value"] <= 2 * LEVEL for own in halves)
    return Learning("improving" if is_clear else "unclear", *curve)
