"""What a validated model's threshold was expected to give, and what it gave."""

from typing import NamedTuple

import numpy as np

from vbgp_jax.report._design import Validated
from vbgp_jax.report._wording import percent
from vbgp_jax.scoring.internal import CLASS_RATES

# A rate in training is an estimate too, so a cohort must be clearly below it by this much.
_LEEWAY = 0.05


class Expectation(NamedTuple):
    """Of one rate. It is the user's target, or else what held-out training samples gave."""

    name: str
    expected: float
    is_target: bool
    found: float
    high: float

    @property
    def is_missed(self) -> bool:
        return self.high < self.expected - (0 if self.is_target else _LEEWAY)

    @property
    def is_short(self) -> bool:
        return self.is_target and self.found < self.expected

    @property
    def wanted(self) -> str:
        return f"{100 * self.expected:g}%" if self.is_target else percent(self.expected, 0)

    def in_words(self) -> str:
        outcome = "meets that"
        if self.is_missed:
            outcome = "falls clearly short"
        elif self.is_short:
            outcome = "falls short, though by no more than chance could explain"
        return (
            f"The threshold was chosen for a {self.name} of {self.wanted}. This cohort's "
            f"{percent(self.found)} {outcome}."
        )


def expectations(results: Validated) -> list[Expectation]:
    """They are for the threshold's own class, whichever the validation calls positive."""
    if results.details["threshold"] is None:
        return []
    basis, label = results.details["operating_point"], results.details["threshold"][0]
    row = results.by_class().iloc[results.classes.tolist().index(label)]
    return [
        Expectation(
            name,
            basis[rate] or basis[f"held_out_{rate}"],
            bool(basis[rate]),
            row[rate],
            row[f"{rate}_high"],
        )
        for rate, name in zip(CLASS_RATES, _rate_names(results, label), strict=True)
        if not np.isnan(row[rate])
    ]


def _rate_names(results: Validated, label: object) -> list[str]:
    """For the samples of the threshold's class, and for the others."""
    others = [name for name in results.classes.tolist() if name != label]
    if results.details["positive_was_named"]:
        if label == results.positive:
            return CLASS_RATES
        if len(others) == 1:
            return CLASS_RATES[::-1]
    rest = others[0] if len(others) == 1 else f"classes other than {label}"
    return [f"success rate in {label}", f"success rate in {rest}"]
