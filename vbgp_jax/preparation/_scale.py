"""Telling whether values are on the scale that a model needs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Self

import numpy as np

from vbgp_jax.internal.messages import quoted

# No instrument's log2 reaches this.
_LARGEST_LOGARITHM = 50
# Whole numbers below this could be genotypes or grades.
_SMALLEST_TOP_COUNT = 10
GLANCE_SIZE = 200_000
# The least change in spread that is reported. Another base of logarithm makes it 1.44 or more.
_SPREAD_RATIO = 1.25
# Catching warnings to reword them would not be safe in a sweep's threads.
_prefix = ContextVar("prefix", default="")


class ScaleWarning(UserWarning):
    """Values do not suit the transform, or new samples are on another scale than the model's."""


class Scale(NamedTuple):
    """How the training samples lie. Each array is for a sample's (mean, log standard deviation)."""

    centre: np.ndarray
    deviation: np.ndarray
    negligible: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, variances: np.ndarray) -> Self:
        profiles = _profiles(values)
        return cls._from(np.median(profiles, axis=0), profiles.std(axis=0), variances.mean())

    @classmethod
    def _from(cls, centre: np.ndarray, deviation: np.ndarray, variance: np.ndarray) -> Self:
        # Normalised samples agree exactly in both, which must not make every other one an outlier.
        negligible = np.broadcast_arrays(np.sqrt(variance) / 2, np.log(_SPREAD_RATIO))
        return cls(centre, deviation, np.stack(negligible, axis=-1))

    def warn_if_different(self, values: np.ndarray) -> None:
        centre = np.median(_profiles(values), axis=0)
        if self._differs(centre, len(values)):
            _warn_of_difference(centre, self.centre)

    @classmethod
    def warn_if_folds_differ(cls, profiles: np.ndarray, n_new: np.ndarray) -> None:
        """The same check for a sweep's folds, from the profiles that its program returns."""
        centre, deviation, variance, new_centre = profiles.swapaxes(0, 1)
        differs = cls._from(centre, deviation, variance[:, 0])._differs(new_centre, n_new[:, None])
        if differs.any():
            _warn_of_difference(new_centre[differs][0], centre[differs][0])

    def _differs(self, centre: np.ndarray, n_new: int | np.ndarray) -> np.ndarray:
        # A cohort of one class may lie two deviations off, and a lone sample four more.
        usual = self.deviation * (2 + 4 / np.sqrt(n_new))
        return (np.abs(centre - self.centre) > np.maximum(usual, self.negligible)).any(axis=-1)


def glance(values: np.ndarray) -> np.ndarray:
    """The positive values of evenly spaced features: enough to judge their size by."""
    some = values[:, :: 1 + values.size // GLANCE_SIZE]
    return some[some > 0]


def look_logged(positive: np.ndarray) -> bool:
    """Of a `glance`."""
    if not positive.size or positive.max() >= _LARGEST_LOGARITHM or _are_whole(positive):
        return False
    return bool(np.median(positive) > 1)


def warn_if_unsuited(values: np.ndarray, method: str) -> None:
    """The messages hold no figures, so that a sweep's folds all give the same one."""
    positive = glance(values)
    if method == "none" and _look_raw(positive):
        _warn(
            "The values look like raw intensities or counts, and most classifiers do better "
            "on their logarithms. "
            + (
                "Raise the negative ones with the floor option, such as a floor of 20, and use "
                "the log2 transform."
                if (values < 0).any()
                else "Use the log2 transform for intensities, log-cpm or tmm for counts, or clr "
                "for microbiome tables."
            )
        )
    elif method != "none" and look_logged(positive) and not _are_percentages(values):
        _warn(
            f"The values look like logarithms already. If they are, leave out the {method} "
            "transform."
        )


@contextmanager
def naming_block(name: str) -> Iterator[None]:
    """Start every ValueError and ScaleWarning with the block that it is about."""
    token = _prefix.set(f"Block {quoted(name)}: ")
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{_prefix.get()}{error}") from error
    finally:
        _prefix.reset(token)


def _look_raw(positive: np.ndarray) -> bool:
    if not positive.size:
        return False
    high = np.quantile(positive, 0.99)
    return high > _LARGEST_LOGARITHM or (_are_whole(positive) and high >= _SMALLEST_TOP_COUNT)


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.floor(values)).all())


def _are_percentages(values: np.ndarray) -> bool:
    return np.allclose(np.nansum(values, axis=1), 100, atol=1)


def _profiles(values: np.ndarray) -> np.ndarray:
    means = values.mean(axis=1)
    # A row at a time needs no copy of the table.
    spreads = np.array([row.std() for row in values])
    return np.column_stack([means, np.log(np.maximum(spreads, np.finfo(float).tiny))])


def _warn_of_difference(new: np.ndarray, trained: np.ndarray) -> None:
    _warn(
        "The new samples are on another scale than the training samples: once transformed, their "
        f"values are typically {_describe(new)}, against {_describe(trained)}. Predictions may be "
        "wrong. Give the values in the same units, and with the same normalisation, as for fitting."
    )


def _describe(profile: np.ndarray) -> str:
    return f"{profile[0]:.3g} (sd {np.exp(profile[1]):.3g})"


def _warn(message: str) -> None:
    warnings.warn(_prefix.get() + message, ScaleWarning, stacklevel=3)
