"""The class that a fitted model is meant to find."""

from vbgp_jax.locking._fitted import Fitted
from vbgp_jax.scoring.internal import stated_positive


def stated_at_fit(fitted: Fitted) -> int | None:
    """A threshold's own class proves nothing, since release 0.2.0 guessed it. The record does."""
    named = fitted.positive if fitted.record is None else fitted.record.positive
    return stated_positive(None, fitted.classes) if named is None else named
