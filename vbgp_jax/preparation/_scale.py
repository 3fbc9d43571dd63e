"""Telling whether values are on the scale that a model needs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, NamedTuple, Self

import numpy as np

from vbgp_jax.core.preparing import LOG_METHODS
from vbgp_jax.internal.messages import quoted
from vbgp_jax.preparation._recognition import TREATMENTS, recognise

# The least change in spread that is reported. Another base of logarithm makes it 1.44 or more.
_SPREAD_RATIO = 1.25
# Catching warnings to reword them would not be safe in a sweep's threads.
_block = ContextVar[str | None]("block", default=None)


class ScaleWarning(UserWarning):
    """Values do not suit the transform, or new samples are on another scale than the model's."""


class Scale(NamedTuple):
    """How the training samples lie. Each array is for a sample's (mean, log standard deviation)."""

    centre: Annotated[np.ndarray, "2?"]
    deviation: Annotated[np.ndarray, "2?"]
    negligible: Annotated[np.ndarray, "2?"]

    @classmethod
    def of(cls, profiles: np.ndarray, variance: np.ndarray) -> Self:
        """From the samples' profiles, (..., samples, 2), and the features' mean variance."""
        # Normalised samples agree exactly in both, which must not make every other one an outlier.
        negligible = np.broadcast_arrays(np.sqrt(variance) / 2, np.log(_SPREAD_RATIO))
        centre, deviation = np.nanmedian(profiles, axis=-2), np.nanstd(profiles, axis=-2)
        return cls(centre, deviation, np.stack(negligible, axis=-1))

    def warn_if_different(self, profiles: np.ndarray) -> None:
        """For new samples. With a leading axis of folds, NaN pads their profiles."""
        centre = np.nanmedian(profiles, axis=-2)
        # A cohort of one class may lie two deviations off, and a lone sample four more.
        usual = self.deviation * (2 + 4 / np.sqrt(np.sum(~np.isnan(profiles), axis=-2)))
        differs = (np.abs(centre - self.centre) > np.maximum(usual, self.negligible)).any(axis=-1)
        if differs.any():
            firsts = centre[differs][0], self.centre[differs][0]
            new, trained = (f"{mean:.3g} (sd {np.exp(log_sd):.3g})" for mean, log_sd in firsts)
            _warn(
                "The new samples are on another scale than the training samples: once transformed, "
                f"their values are typically {new}, against {trained}. Predictions may be wrong. "
                "Give the values in the same units, and with the same normalisation, as for "
                "fitting. If they are from another site or platform, align the model to it."
            )


def warn_if_unsuited(values: np.ndarray, method: str) -> None:
    """The messages hold no figures, so that a sweep's folds all give the same one."""
    kind = recognise(values)
    if method == "none" and TREATMENTS[kind].method != "none":
        _warn(
            "The values look like raw intensities or counts, and most models do better on "
            "their logarithms. Use --transform auto (method='auto' in Python, where kind='other' "
            "keeps them as they are)."
        )
    elif method in LOG_METHODS and kind == "logged":
        _warn(
            "The values look like logarithms already. If they are, use --transform none "
            f"(method='none' in Python) in place of {method}."
        )


@contextmanager
def naming_block(name: str | None) -> Iterator[None]:
    """Start every ValueError and ScaleWarning with the block that it is about, if any."""
    token = _block.set(name)
    try:
        yield
    except ValueError as error:
        raise ValueError(_in_block(str(error))) from error
    finally:
        _block.reset(token)


def _in_block(message: str) -> str:
    if (name := _block.get()) is None:
        return message
    for_one = " For one block, write the setting after its file, as in NAME=FILE:log2,floor=20."
    return f"Block {quoted(name)}: {message}{for_one if ' --' in message else ''}"


def _warn(message: str) -> None:
    warnings.warn(_in_block(message), ScaleWarning, stacklevel=3)
