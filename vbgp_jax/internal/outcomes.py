"""Numbers and survival times as plain arrays, for estimators and scores alike."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from vbgp_jax.internal.rounding import rounded_down

Kind = Literal["classes", "numbers", "survival"]

SURVIVAL = np.dtype([("event", bool), ("time", float)])
# The share of true values that a prediction interval is to hold.
COVERAGE = 0.9
_N_KNOTS = 12
# So that no knot is one patient's time, each is the mean of this many.
_RUN_LENGTH = 3


def survival_outcome(event: Any, time: Any) -> np.ndarray:
    """The `y` of a survival model: a structured array with the fields ``event`` and ``time``.

    Parameters
    ----------
    event : array of bool, or of 0 and 1
        True or 1 if the event was seen. False or 0 if the sample was censored, which means that it
        was still free of the event at its time.
    time : array of numbers
        When the event or the last follow-up was. None may be negative.

    The result has no sample IDs, so both must be in the order of the rows of `X`.

    Examples
    --------
    >>> survival_outcome([1, 0], [14.0, 60.0])["event"].tolist()
    [True, False]
    """
    flags, times = np.asarray(event), as_numbers(time, "time")
    if flags.shape != times.shape:
        raise ValueError(f"There are {len(times)} times, but event has shape {flags.shape}.")
    if all(isinstance(own, pd.Series) for own in (event, time)) and not event.index.equals(
        time.index
    ):
        raise ValueError(
            "event and time list other samples, or in another order. Use .loc[X.index]."
        )
    if wrong := [flag for flag in flags.tolist() if str(flag) not in _FLAGS]:
        raise ValueError(
            f"event must be True or 1 for an event, and False or 0 for a censored time, not "
            f"{wrong[0]!r}. Say which value is the event, as in event = status == 'dead'."
        )
    if (times < 0).any():
        row = int(np.argmax(times < 0))
        raise ValueError(
            f"time is {times[row]:g} in row {row}, but cannot be negative. Correct it, or leave "
            "that sample out."
        )
    y = np.empty(len(times), SURVIVAL)
    y["event"], y["time"] = flags.astype(float), times
    return y


_FLAGS = "True", "False", "1", "0", "1.0", "0.0"


def is_survival(y: Any) -> bool:
    return getattr(getattr(y, "dtype", None), "names", None) is not None


def as_survival(y: Any, *, needs_events: bool = True) -> np.ndarray:
    """Checked. As in scikit-survival, the fields may have any names."""
    if not is_survival(y) or len(names := y.dtype.names) != 2 or y.dtype[0].kind != "b":
        raise ValueError(
            "y must be a structured array of two fields: the event, as True or False, and then the "
            "time. Make it with vbgp_jax.data.survival_outcome(event, time)."
        )
    y = survival_outcome(y[names[0]], y[names[1]])
    if needs_events and not y["event"].any():
        raise ValueError(
            f"All {len(y)} times are censored, so there is no event to predict. Check that True or "
            "1 stands for the event."
        )
    return y


def as_numbers(y: ArrayLike, name: str = "y") -> np.ndarray:
    """Checked, as a float64 column."""
    column = np.asarray(y)
    try:
        if column.dtype.kind in "mMV":
            raise TypeError(f"they have the type {column.dtype}")
        numbers = column.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The values of {name} must be plain numbers ({error}).") from None
    if numbers.ndim != 1:
        raise ValueError(f"{name} must have one number a sample, but has shape {numbers.shape}.")
    if len(wrong := np.flatnonzero(~np.isfinite(numbers))):
        raise ValueError(
            f"{name} is {numbers[wrong[0]]} in row {wrong[0]}. Fill it in, or leave it out."
        )
    return numbers


class KaplanMeier(NamedTuple):
    """At each distinct time: how many are at risk, and the share that outlives it."""

    times: np.ndarray
    at_risk: np.ndarray
    n_events: np.ndarray
    survival: np.ndarray

    @classmethod
    def of(cls, event: np.ndarray, time: np.ndarray, weights: np.ndarray | None = None) -> Self:
        times, places = np.unique(time, return_inverse=True)
        weights = np.ones(len(time)) if weights is None else weights
        at_risk = np.bincount(places, weights)[::-1].cumsum()[::-1]
        n_events = np.bincount(places, weights * event)
        hazards = n_events / np.where(at_risk > 0, at_risk, 1)
        return cls(times, at_risk, n_events, np.cumprod(np.maximum(1 - hazards, 0)))

    def at(self, times: ArrayLike) -> np.ndarray:
        return np.append(1.0, self.survival)[np.searchsorted(self.times, times, "right")]

    def before(self, times: ArrayLike) -> np.ndarray:
        return np.append(1.0, self.survival)[np.searchsorted(self.times, times, "left")]


def as_times(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The events and the times. A number is like a time whose event was seen."""
    return (y["event"], y["time"]) if is_survival(y) else (np.ones(len(y), bool), y)


def standings(y: np.ndarray) -> np.ndarray:
    """The share of the samples that each one outlives, or exceeds. Their mean is 1/2.

    A censored one stands halfway up those that it could still be (Peto and Peto 1972).
    """
    event, time = as_times(y)
    curve = KaplanMeier.of(event, time)
    return 1 - (curve.at(time) + event * curve.before(time)) / 2


def bands(y: np.ndarray, n_bands: int = 2) -> np.ndarray:
    """Numbers from 0, all of which occur, for about equal shares of the samples by `standings`."""
    own = standings(y)
    ranks = (np.searchsorted(np.sort(own), own) + np.searchsorted(np.sort(own), own, "right")) / 2
    return np.unique((n_bands * ranks / len(own)).astype(int), return_inverse=True)[1]


def risk_group(risks: np.ndarray) -> np.ndarray:
    """A risk of 0 is the training samples' median."""
    return np.where(risks > 0, "high", "low")


def default_horizon(y: np.ndarray) -> float:
    """The median time of the events. Rounding makes it easy to quote, and no patient's own."""
    times = y["time"][y["event"]]
    return float(f"{np.median(times[times > 0] if times.any() else y['time']):.2g}")


def time_knots(y: np.ndarray) -> np.ndarray:
    """From 0 to the last time, rounded down, with about as many events between each two."""
    events, last_time = np.sort(y["time"][y["event"]]), rounded_down(y["time"].max())
    if len(events) < _RUN_LENGTH:
        return np.unique([0, last_time])
    runs = sliding_window_view(events, _RUN_LENGTH)
    # Runs that overlapped could be solved for a patient's time.
    starts = np.linspace(len(runs) - 1, 0, min(_N_KNOTS, len(events) // _RUN_LENGTH))
    runs = runs[starts.astype(int)]
    means = runs.mean(axis=1).clip(runs[:, 0], runs[:, -1])  # which is exact for ties
    return np.unique([0, *means[means < last_time], last_time])
