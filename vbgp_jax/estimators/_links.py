"""From a fold's numbers or survival times to the latent scale, and from a forecast back."""

from typing import Annotated, Any, NamedTuple, Protocol, Self

import numpy as np
from scipy.special import ndtr, ndtri

from vbgp_jax.core.internal import Bounds
from vbgp_jax.internal.outcomes import KaplanMeier, time_knots

# A curve never falls below this much of one sample, since a new one may outlive them all.
_LEAST_LEFT = 0.25
_SMALLEST_TAIL = 1e-5  # keeps the quantiles finite


class Link(Protocol):
    """A forecast, (..., 3), is the latent mean, its SD, and the training samples' median."""

    @classmethod
    def learn(cls, y: np.ndarray, weights: np.ndarray) -> tuple[Self, Bounds]: ...

    def line(self, median: Any) -> tuple[Any, Any]:
        """The intercept and the slope that take a latent mean to what `predict` gives."""

    def answer(self, forecast: np.ndarray, horizon: float | None) -> np.ndarray:
        """What a sweep keeps, (..., 2)."""


class StandardScores(NamedTuple):
    """Numbers, less their mean and over their standard deviation."""

    centre: Annotated[float, ""]
    spread: Annotated[float, ""]

    @classmethod
    def learn(cls, y: np.ndarray, weights: np.ndarray) -> tuple[Self, Bounds]:
        size = np.abs(y - y[0]).max() or 1  # Squares could overflow.
        shifted = (y - y[0]) / size
        mean = np.average(shifted, weights=weights)
        spread = np.sqrt(np.average((shifted - mean) ** 2, weights=weights))
        fields: tuple[Any, ...] = (shifted - mean) / (spread or 1), np.ones(len(y), bool)
        return cls(float(y[0] + size * mean), float(size * spread)), Bounds(*fields)

    def line(self, median: Any) -> tuple[Any, Any]:
        return self.centre, self.spread

    def answer(self, forecast: np.ndarray, horizon: float | None = None) -> np.ndarray:
        return np.array([self.centre, 0]) + self.spread * forecast[..., :2]


class NormalScores(NamedTuple):
    """Times, as normal quantiles of their Kaplan-Meier curve. That is kept at a few `times`."""

    times: Annotated[np.ndarray, "t"]
    survival: Annotated[np.ndarray, "t"]

    @classmethod
    def learn(cls, y: np.ndarray, weights: np.ndarray) -> tuple[Self, Bounds]:
        """An event lies in the middle of its step, and a censored time at the step's end."""
        event, time = y["event"], y["time"]
        curve = KaplanMeier.of(event, time, weights)
        after, least = curve.at(time), _LEAST_LEFT / len(y)
        outlived_by = np.where(event, (curve.before(time) + after) / 2, after)
        values = -ndtri(outlived_by.clip(_SMALLEST_TAIL, 1 - _SMALLEST_TAIL))
        fields: tuple[Any, ...] = values, event
        times = time_knots(y)
        return cls(times, np.maximum(curve.at(times), least)), Bounds(*fields)

    def line(self, median: Any) -> tuple[Any, Any]:
        return median, -1.0

    def at(self, times: Any) -> np.ndarray:
        """The latent value that each time stands for. Past the last knot, it stays level."""
        return -ndtri(np.interp(times, self.times, self.survival, left=1))

    def survive(self, forecast: np.ndarray, times: Any) -> np.ndarray:
        """(..., times)."""
        return ndtr((forecast[..., :1] - self.at(times)) / forecast[..., 1:2])

    def answer(self, forecast: np.ndarray, horizon: float | None) -> np.ndarray:
        assert horizon is not None
        risk = forecast[..., 2:] - forecast[..., :1]
        return np.concatenate([risk, self.survive(forecast, [horizon])], axis=-1)

    def _is_sound(self) -> bool:
        falls = np.diff(self.survival, prepend=1, append=0) <= 0
        return bool(len(self.times) and (np.diff(self.times) > 0).all() and falls.all())
