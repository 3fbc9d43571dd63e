"""Where a test calls a sample positive, and its probabilities at another prevalence."""

import math
import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats
from scipy.special import logit

from vbgp_jax.internal.checks import check_share
from vbgp_jax.internal.messages import listing, quoted
from vbgp_jax.internal.rounding import rounded
from vbgp_jax.scoring._inference import LEVEL

_TINY = np.finfo(float).tiny
# A threshold with fewer samples beyond it than this is little more than the most extreme one.
_FEW_BEYOND = 2
# The share of studies in which the true rate is to be at least the one that was asked for.
_ASSURANCE = 2 / 3
# The held-out scores come from other fits than the last. In benchmarks/locked.py, that makes each
# sample worth about this much.
_WORTH = 0.5
_MARGIN = 1e-6  # keeps rounding from deciding ties


class Aim(NamedTuple):
    """What a user asks of a test. One of the two rates at most is set."""

    specificity: float | None = None
    sensitivity: float | None = None
    prevalence: float | None = None

    @classmethod
    def of(
        cls, classes: np.ndarray, positive: int | None, *shares: Any, is_weighted: bool = False
    ) -> Self | None:
        """From the stated `positive` class, and the three fields as given. None if none was."""
        for name, share in zip(cls._fields, shares, strict=True):
            if share is not None:
                check_share(name, share)
        aim = cls(*(None if share is None else float(share) for share in shares))
        if aim == cls():
            return None
        if aim.specificity and aim.sensitivity:
            raise ValueError(
                "One threshold cannot fix both the specificity and the sensitivity. Give the one "
                "that matters more."
            )
        require_positive(classes, positive)
        if aim.prevalence and is_weighted:
            raise ValueError(
                "Weights and a prevalence both change the odds of the classes, so together they "
                "would count twice. Give only one of them."
            )
        return aim

    @property
    def rate(self) -> str | None:
        """The one that the threshold is chosen for."""
        return "specificity" if self.specificity else "sensitivity" if self.sensitivity else None

    def deciding(self, is_positive: np.ndarray) -> np.ndarray:
        """The samples whose scores set the threshold."""
        return ~is_positive if self.specificity else is_positive

    def check_size(self, n_deciding: int, positive: Any, place: str) -> None:
        """Refuse a rate that so few independent samples cannot show, and warn if they barely do."""
        kind = f"{'other than' if self.specificity else 'of'} {quoted(positive)}"
        goal, have = f"A {self.rate} of {100 * self._target:g}%", f"{place} has {n_deciding}"
        if n_deciding < (needed := max(math.ceil(round(self._target / (1 - self._target), 9)), 2)):
            most = math.floor(100 * n_deciding / (n_deciding + 1)) / 100
            remedy = f"Ask for {most:g} or less, or add" if n_deciding > 1 else "Add"
            raise ValueError(
                f"{goal} cannot be estimated: it takes at least {needed} independent samples "
                f"{kind}, and {have}. {remedy} samples."
            )
        if n_deciding + 1 - self._rank(n_deciding) <= _FEW_BEYOND:
            warnings.warn(
                f"{goal} rests on few samples {kind}: {have}. In new samples it could be as low "
                f"as {rounded(self.interval(n_deciding)[0], 0, '%')}.",
                stacklevel=4,
            )

    def threshold(self, keys: np.ndarray, is_positive: np.ndarray) -> float:
        """From held-out `keys` of about unit spread. A new one is positive if it is higher."""
        ordered = np.sort(keys[self.deciding(is_positive)])
        rank = self._rank(len(ordered))
        return float(ordered[rank - 1] + _MARGIN if self.specificity else ordered[-rank] - _MARGIN)

    def interval(self, n_deciding: int) -> tuple[float, float]:
        """Where the true rate of such a threshold lies in 95% of studies."""
        rank = self._rank(n_deciding)
        low, high = stats.beta.interval(1 - LEVEL, _WORTH * rank, _WORTH * (n_deciding + 1 - rank))
        return float(low), float(high)

    @property
    def _target(self) -> float:
        return self.specificity or self.sensitivity or 0

    def _rank(self, n_deciding: int) -> int:
        """The rate at the k-th of n samples has the distribution Beta(k, n + 1 - k)."""
        return min(int(stats.binom.ppf(_ASSURANCE, n_deciding, self._target)) + 1, n_deciding)


def require_positive(classes: np.ndarray, positive: int | None) -> None:
    if positive is None:
        raise ValueError(
            "A threshold or a prevalence is for one class against the rest. Name the class that "
            f"the test should find, one of {listing(classes, 20)}, as --positive (positive= in "
            "Python)."
        )


def positive_keys(scores: np.ndarray, positive: int, *, are_probabilities: bool) -> np.ndarray:
    """The log odds of the positive class against the rest, or else its decision values."""
    own = scores[..., positive]
    if not are_probabilities:
        return own
    others = np.delete(scores, positive, axis=-1).sum(axis=-1)
    return np.log(np.maximum(own, _TINY)) - np.log(np.maximum(others, _TINY))


def with_shifted_odds(probabilities: np.ndarray, positive: int, shift: Any) -> np.ndarray:
    """With `shift`, a number or one for each row, added to the positive class's log odds."""
    weighted = probabilities.copy()
    weighted[..., positive] *= np.exp(shift)
    return weighted / weighted.sum(axis=-1, keepdims=True)


def confidences(
    probabilities: np.ndarray, called: np.ndarray, positive: int | None = None, threshold: Any = 0.5
) -> np.ndarray:
    """Each call's probability, with the odds rescaled so that the `threshold` is at one half."""
    if positive is not None:
        shift = -logit(np.clip(threshold, _TINY, 1 - np.finfo(float).eps))
        probabilities = with_shifted_odds(probabilities, positive, shift)
    return probabilities[np.arange(len(called)), called]


def calls(scores: np.ndarray, positive: int, is_above: np.ndarray) -> np.ndarray:
    """The positive class where `is_above` the threshold, and otherwise the best of the others."""
    others = np.where(np.arange(scores.shape[-1]) == positive, -np.inf, scores)
    return np.where(is_above, positive, others.argmax(axis=-1))
