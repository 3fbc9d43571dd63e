"""Every fold of a sweep, settled before the first fit."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from vbgp_jax.internal.checks import check_count
from vbgp_jax.internal.limits import MOST_REPEATS, check_sweep_size
from vbgp_jax.internal.protocol import Shape, to_members
from vbgp_jax.scoring import ChanceTest, HeldOut
from vbgp_jax.scoring.internal import Pool, Scorer, shuffle_labels, variance_inflation
from vbgp_jax.studies.internal import ColumnRoles, Design, Outcome, Study
from vbgp_jax.sweeps import _rows
from vbgp_jax.sweeps._specification import Provenance, Specification
from vbgp_jax.sweeps._splits import Splits, draw_splits

# Keep the sweep seed's uses apart.
_SHUFFLE_STREAM, _FIT_STREAM, INNER_STREAM, SMALLER_STREAM, LOOK_ALIKE_STREAM = 1, 2, 3, 4, 5
ASIDE = -1
# What starts the names of the asides that repeat an aligned sweep without aligning.
UNALIGNED = "unaligned"


class PinnedLabelsError(ValueError):
    """The splits leave too few labels to shuffle."""


@dataclass(frozen=True, eq=False)
class Folds:
    """A row for each split of each labelling. Permutation 0 is the observed labels.

    The folds of an aside have those labels too, but the permutation `ASIDE`, and keep no ranking.
    """

    permutation: np.ndarray
    split: np.ndarray
    repeat: np.ndarray
    fold: np.ndarray
    seed: np.ndarray  # for the parts of a model that have none
    train: np.ndarray  # row numbers, padded with -1
    test: np.ndarray
    labels: np.ndarray  # the outcome's codes, of all samples
    sites: np.ndarray  # a number for each sample if the sites are aligned, and otherwise no column

    def __len__(self) -> int:
        return len(self.seed)

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, name)[chosen] for name in self.__dataclass_fields__))

    @property
    def are_aligned(self) -> bool:
        return bool(self.sites.size)

    def unaligned(self) -> Self:
        return replace(self, sites=self.sites[:, :0])

    @property
    def train_labels(self) -> np.ndarray:
        return np.where(self.train < 0, -1, np.take_along_axis(self.labels, self.train, axis=1))

    @property
    def repeats_a_row(self) -> bool:
        """Whether a fold trains on a sample twice, as in a bootstrap. No mask can say that."""
        ordered = np.sort(self.train, axis=1)
        return bool(np.any((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)))

    @cached_property
    def digests(self) -> np.ndarray:
        """What a store knows each fold by."""
        sizes = _rows.lengths_of(self.train), _rows.lengths_of(self.test)
        heads = np.column_stack([self.permutation, self.seed, *sizes]).tolist()
        numbers = np.hstack([self.train, self.test, self.labels, self.sites], dtype="<i4")
        contents = (
            b"%d %d %d %d " % tuple(head) + own[own >= 0].tobytes()
            for head, own in zip(heads, numbers, strict=True)
        )
        return np.array([hashlib.sha256(content).hexdigest()[:32] for content in contents])


class LookAlikes(NamedTuple):
    """Samples that may be replicates, and the test of the result that keeps them together.

    Attributes
    ----------
    sets : (samples,) int
        Look-alikes share a number, as do the samples of one group.
    test : ChanceTest or None
        It is None if no fit succeeded.
    is_exact : bool
        Whether that is a permutation test, and not the approximate one.
    """

    sets: np.ndarray
    test: ChanceTest | None
    is_exact: bool


@dataclass(frozen=True, eq=False)
class Plan:
    """All that the results of a sweep are read against. It holds no measurements.

    `folds` starts with those of the observed labels.
    `short_test` and `look_alikes` come from further fits, which were made to settle the verdict.
    The `asides` are further folds within the observed splits' training rows, by what they are for.
    """

    folds: Folds
    samples: pd.Index
    features: pd.Index
    outcome: Outcome
    design: Design
    roles: ColumnRoles
    spec: Specification
    provenance: Provenance
    identical_rows: list[int] = field(default_factory=list)
    short_test: ChanceTest | None = None
    look_alikes: LookAlikes | None = None
    asides: dict[str, Folds] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study, folds: Folds, spec: Specification, provenance: Provenance) -> Self:
        known = study.samples, study.features, study.outcome, study.design, study.roles
        return cls(folds, *known, spec, provenance)

    @cached_property
    def observed(self) -> Folds:
        return self.folds[self.folds.permutation == 0]

    @property
    def details(self) -> dict[str, Any]:
        """All that is no array, as a store holds it. What does not apply is left out."""
        optional = self.provenance._asdict() | {
            "primary": self.spec.primary,
            "parts": self.spec.families,
            "learning_curve": self.spec.learning_curve,
            "align": self.spec.align,
            "covariates": self.roles.covariates,
        }
        given = {name: value for name, value in optional.items() if value}
        return given | {"random_state": self.spec.seed} | self.outcome.details

    @cached_property
    def test_to_train(self) -> float:
        return np.count_nonzero(self.observed.test >= 0) / np.count_nonzero(
            self.observed.train >= 0
        )

    def scorer(self, answers: HeldOut, n_folds: int | None = None) -> Scorer:
        """Of answers in the observed splits, or in so many of them."""
        n_folds = n_folds or len(self.observed)
        return self.outcome.scorer(answers, self.design, n_folds, self.test_to_train)

    def approximate_test(
        self, answers: Mapping[str, HeldOut], within: np.ndarray | None = None
    ) -> ChanceTest:
        """Of answers for the same rows, with labels shuffled `within` these further strata."""
        tested = self.observed.test[self.observed.test >= 0]
        is_cross_validated = np.isin(tested, self.observed.train).any()
        inflation = variance_inflation(self.test_to_train) if is_cross_validated else 1
        return self.outcome.shuffle_test(answers, self.design, within, inflation)

    def regrouped(self, groups: np.ndarray) -> Self:
        return replace(self, design=self.design.regrouped(groups))

    def aside(self, name: str) -> Self:
        return replace(self, folds=self.asides[name], asides={})

    @property
    def shape(self) -> Shape:
        (n_folds, n_train), n_test = self.folds.train.shape, self.folds.test.shape[1]
        fewest = int(_rows.lengths_of(self.folds.train).min())
        sizes = n_folds, n_train, n_test, len(self.features), self.outcome.width
        return Shape(*sizes, fewest_train=fewest)

    @property
    def whole_shape(self) -> Shape:
        """One that holds the folds of the asides too."""
        shapes = [self.shape, *(self.aside(name).shape for name in self.asides)]
        return self.shape._replace(
            n_test=max(own.n_test for own in shapes),
            fewest_train=min(own.fewest_train for own in shapes),
        )


def plan_folds(study: Study, spec: Specification, *, one_repeat: bool = False) -> Folds:
    """A fold depends on its own numbers alone, so a longer sweep begins with a shorter one's."""
    cv, n_permutations, seed = spec.cv, spec.permutations, spec.seed

    def draw(labels: np.ndarray) -> Splits:
        splits = draw_splits(cv, study, labels)
        return Splits(*(column[splits.repeat == 0] for column in splits)) if one_repeat else splits

    if hasattr(cv, "n_repeats"):  # Even the observed labels' splits could be too many to draw.
        check_count("n_repeats", cv.n_repeats, 1, MOST_REPEATS)
    labellings, drawn = [study.outcome.codes], [draw(study.outcome.codes)]
    check_sweep_size(len(drawn[0].repeat), n_permutations)
    if n_permutations:
        fixed = drawn[0] if isinstance(cv, list) else None
        pools = _pools(study, fixed)
        for permutation in range(1, n_permutations + 1):
            rng = np.random.default_rng([seed, _SHUFFLE_STREAM, permutation])
            labellings.append(shuffle_labels(study.outcome.codes, pools, rng))
            drawn.append(fixed or draw(labellings[-1]))

    repeats, folds, trains, tests = zip(*drawn, strict=True)
    counts = [len(repeat) for repeat in repeats]
    seeds = [
        np.random.SeedSequence([seed, _FIT_STREAM, permutation]).generate_state(count)
        for permutation, count in enumerate(counts)
    ]
    return Folds(
        permutation=np.arange(len(counts)).repeat(counts),
        split=np.concatenate([np.arange(count) for count in counts]),
        repeat=np.concatenate(repeats),
        fold=np.concatenate(folds),
        # Some libraries take only seeds that fit a signed 32-bit integer.
        seed=np.concatenate(seeds, dtype=np.int64) >> 1,
        train=_rows.concatenate(trains),
        test=_rows.concatenate(tests),
        labels=np.array(labellings, np.int32).repeat(counts, axis=0),
        sites=site_numbers(study.design.sites if spec.align else None, sum(counts)),
    )


def site_numbers(sites: np.ndarray | None, n_folds: int) -> np.ndarray:
    """The `sites` of so many `Folds`, from the samples' sites if those are to be aligned."""
    numbers = np.unique([] if sites is None else sites, return_inverse=True)[1].astype(np.int32)
    return np.broadcast_to(numbers, (n_folds, len(numbers)))


def _pools(study: Study, fixed: Splits | None) -> list[Pool]:
    outcome, design = study.outcome, study.design
    if fixed is None:
        return outcome.pools(design)
    sides = to_members(_rows.concatenate([fixed.train, fixed.test]), design.n_samples).T
    free = outcome.pools(design.without_origins(), sides)
    n_free = len({row for pool in free for row in pool.rows.tolist()})
    # Sites of one class pin their labels too, but that is the design, which the verdict weighs.
    if design.sites is None and n_free < sides.any(axis=1).sum() / 2:
        raise PinnedLabelsError(
            f"These explicit splits ({len(fixed.repeat)}, in {fixed.repeat[-1] + 1} repeats) leave "
            f"only {n_free} of {len(sides)} labels free to be shuffled while every fold keeps its "
            "class counts. Pass a splitter as cv, so that each permutation can draw its own splits."
        )
    return outcome.pools(design, sides)
