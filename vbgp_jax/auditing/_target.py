"""The outcome as the checks see it: directions to test, sets of samples to contrast, and words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from vbgp_jax.internal.messages import quoted
from vbgp_jax.internal.outcomes import bands, standings
from vbgp_jax.studies.internal import Outcome


@dataclass(frozen=True, eq=False)
class Target:
    """Classes are tested as they are. A number or a time is tested by its `standings`."""

    outcome: Outcome

    @property
    def are_classes(self) -> bool:
        return self.outcome.kind == "classes"

    @property
    def name(self) -> str:
        return "the classes" if self.are_classes else "the outcome"

    @cached_property
    def sets(self) -> np.ndarray:
        """Each sample's class, or else its half of the samples. No test is made of the halves."""
        return self.outcome.codes if self.are_classes else bands(self.outcome.values)

    @cached_property
    def standings(self) -> np.ndarray:
        """Of each of the outcome's levels."""
        own = np.zeros(len(self.outcome.levels))
        own[self.outcome.codes] = standings(self.outcome.values)
        return own

    @cached_property
    def contrasts(self) -> np.ndarray:
        """An orthonormal basis, samples x directions, of the differences in the outcome."""
        codes = self.outcome.codes
        if self.are_classes:
            traits = ((codes[:, None] == np.unique(codes)) * np.bincount(codes) ** -0.5)[:, 1:]
        else:
            traits = self.standings[codes, None]
        return np.linalg.qr(traits - traits.mean(axis=0))[0]

    def by_set(self, values: np.ndarray, summary: str) -> pd.Series:
        """A summary of each set's known values, by the set's name, the largest first."""
        names = {
            "numbers": ["the half with lower outcomes", "the half with higher outcomes"],
            "survival": ["the half with earlier events", "the half with later events or none"],
        }.get(self.outcome.kind) or list(map(quoted, self.outcome.levels))
        known = pd.Series(values).groupby(self.sets).agg(summary).dropna()
        return known.rename(names.__getitem__).sort_values(ascending=False, kind="stable")
