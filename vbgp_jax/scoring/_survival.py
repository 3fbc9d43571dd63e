"""What a horizon makes of censored times: who is free of the event then, and how many are."""

import numpy as np
from numpy.typing import ArrayLike

from vbgp_jax.internal.groups import typical_size
from vbgp_jax.internal.outcomes import KaplanMeier
from vbgp_jax.scoring._inference import NORMAL_QUANTILE, wilson


def status_at(y: np.ndarray, horizon: float) -> tuple[np.ndarray, np.ndarray]:
    """Who is known to be free of the event, and each sample's weight (Graf et al. 1999).

    One that was censored earlier hands its weight on to those who were followed for longer. The
    weights are NaN if nobody was followed to the horizon, unless all had the event by then.
    """
    event, time = y["event"], y["time"]
    curve, known_until = KaplanMeier.of(event, time), np.minimum(time, horizon)
    is_free = (time > horizon) | (time == horizon) & ~event
    n_followed = curve.at_risk[np.searchsorted(curve.times, known_until)]
    weights = (is_free | event) * len(y) * curve.before(known_until) / n_followed
    return is_free, weights if is_free.any() or not curve.at(horizon) else weights * np.nan


def event_free(y: np.ndarray, times: ArrayLike, units: np.ndarray | None = None) -> np.ndarray:
    """Rows of the Kaplan-Meier share at the `times`, and of the two ends of its 95% interval.

    That is Greenwood's on the log-log scale, and Wilson's at 0 and 1. The samples of one of the
    `units` count as one. All is NaN past the last time, unless the curve has reached 0.
    """
    curve, times = KaplanMeier.of(y["event"], y["time"]), np.atleast_1d(times)
    shares, replicates = curve.at(times), typical_size(units)
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = curve.n_events / (curve.at_risk * (curve.at_risk - curve.n_events))
        variances = np.append(0, steps.cumsum())[np.searchsorted(curve.times, times, "right")]
        stretch = np.exp(NORMAL_QUANTILE * np.sqrt(replicates * variances) / -np.log(shares))
        table = np.array([shares, shares**stretch, shares ** (1 / stretch)])
    for place in np.flatnonzero(shares % 1 == 0):
        n_known = np.sum(y["event"] | (y["time"] >= times[place]))
        table[1:, place] = wilson(shares[place], max(n_known / replicates, 1))
    return np.where((times > curve.times[-1]) & (shares > 0), np.nan, table)
