"""What a survival model says of each sample, at a horizon and over time."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vbgp_jax.internal.checks import check_positive
from vbgp_jax.internal.estimator import SurvivalModel
from vbgp_jax.internal.outcomes import as_numbers, risk_group
from vbgp_jax.locking._model import LockedModel, locked_classifier
from vbgp_jax.locking._samples import prepare, sample_index
from vbgp_jax.studies.internal import KIND_WORDS

_MOST_STEPS, _FINE_STEPS = 50, 500


def survival_curves(
    model: Any, X: ArrayLike, times: ArrayLike | None = None, *, fill_missing: bool = False
) -> pd.DataFrame:
    """Each new sample's survival curve, as ``vbgp predict`` writes it.

    Parameters
    ----------
    model, X, fill_missing
        As for `predict_samples`. The model must be one of survival.
    times : array of numbers or None
        In the unit of the training times. None may be past the model's ``last_time_``, where the
        training follow-up ends. The default is up to 50 round times from 0 to there.

    Returns
    -------
    DataFrame, samples x times
        The probability of being free of the event. `~vbgp_jax.report.plot_survival_curves` draws
        it.
    """
    locked = locked_classifier(model, X)
    if locked.kind != "survival":
        raise ValueError(f"This model predicts {KIND_WORDS[locked.kind]}, not survival curves.")
    end = follow_up(locked)
    times = round_times(end, _MOST_STEPS) if times is None else as_numbers(np.ravel(times), "times")
    if not len(times) or times.min() < 0:
        raise ValueError("times must have at least one time, and none that is negative.")
    _check_followed(locked, times.max(), "time")
    curves = locked._last.predict_survival(prepare(locked, X, fill_missing=fill_missing), times)
    samples = sample_index(X).to_flat_index().rename("sample")
    table = pd.DataFrame(curves, samples, pd.Index(times, name="time"))
    table.attrs["horizon"] = locked.horizon
    return table


def risks(locked: LockedModel, prepared: Any, horizon: float) -> dict[str, Any]:
    """The columns of `predict_samples`."""
    risk = locked._last.predict(prepared)
    return {
        "risk": risk,
        "risk_group": risk_group(risk),
        "horizon": horizon,
        "event_free": locked._last.predict_survival(prepared, [horizon])[:, 0],
        "median_time": _median_times(locked, prepared),
    }


def checked_horizon(locked: LockedModel, horizon: float | None) -> float:
    """The one that was asked for, or else the model's own."""
    if (horizon := locked.horizon if horizon is None else horizon) is None:
        raise ValueError(
            "This model has no horizon of its own. Give one (--horizon, or horizon= in Python), or "
            "make the model with lock_model."
        )
    check_positive("horizon", horizon)
    _check_followed(locked, horizon, "horizon")
    return float(horizon)


def require_own(estimator: Any) -> None:
    """Another library's risks have no cut, and its curves no known end."""
    if not isinstance(estimator, SurvivalModel):
        raise ValueError(
            f"For survival, the model must be one of this package's, such as StackedGPSurvival, "
            f"not a {type(estimator).__name__}. Of a search, use its best_estimator_."
        )


def follow_up(locked: LockedModel) -> float:
    require_own(locked.classifier)
    return float(locked.classifier.last_time_)


def round_times(end: float, most_steps: int) -> np.ndarray:
    """From 0, in steps of 1, 2 or 5 times a power of ten, and then the end itself."""
    if end <= 0:
        return np.zeros(1)
    steps = 10 ** np.floor(np.log10(end / most_steps)) * np.array([1, 2, 5, 10])
    times = np.arange(0, end, steps[np.argmax(steps * most_steps >= end)])
    times = np.array([float(f"{time:.6g}") for time in times])
    return np.append(times[times < end], end)


def _check_followed(locked: LockedModel, time: float, name: str) -> None:
    if time > (end := follow_up(locked)):
        raise ValueError(
            f"The {name} {time:g} is past {end:g}, where the follow-up of the training samples "
            f"ends. Choose a {name} up to that, in the unit of the training times."
        )


def _median_times(locked: LockedModel, prepared: Any) -> np.ndarray:
    """Where each curve falls to one half. It is NaN if that is not within the follow-up."""
    # Times are often skewed, so the early steps are the shortest.
    times = follow_up(locked) * np.linspace(0, 1, _FINE_STEPS) ** 2
    curves = locked._last.predict_survival(prepared, times)
    return np.array([np.interp(-0.5, -curve, times, right=np.nan) for curve in curves])
