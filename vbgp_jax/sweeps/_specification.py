"""What a sweep is asked to do, and the record of what it did that with."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from sklearn.base import BaseEstimator

from vbgp_jax.internal.checks import LARGEST_SEED, check_count, require
from vbgp_jax.internal.limits import MOST_PERMUTATIONS
from vbgp_jax.internal.messages import listing
from vbgp_jax.internal.protocol import steps_of
from vbgp_jax.internal.versions import versions
from vbgp_jax.preparation.internal import choice_in_words, in_words, settled
from vbgp_jax.studies.internal import Study

# For each model and each of its inputs, the names of the models `alone` and `without` that input.
Families = dict[str, dict[str, dict[str, str]]]


@dataclass(frozen=True, kw_only=True)
class Specification:
    """Each field is the argument of `cross_validate`, but for `seed` and `families`.

    A stored sweep's has no `cv`, since its folds are kept, and its `learning_curve` is the shares.
    """

    seed: int
    cv: Any = None
    align: bool = False
    permutations: int = 0
    primary: str | None = None
    families: Families = field(default_factory=dict)
    learning_curve: Any = False
    settle: bool | Collection[str] = False

    def check(self, models: Collection[str]) -> None:
        is_known = self.primary is None or self.primary in models
        require("primary", self.primary, is_known, f"one of the models ({listing(models)})")
        require("align", self.align, isinstance(self.align, bool), "True or False")
        check_count("random_state", self.seed, 0, LARGEST_SEED)
        check_count("permutations", self.permutations, 0, MOST_PERMUTATIONS)
        are_models = isinstance(self.settle, bool) or (
            isinstance(self.settle, Collection) and set(self.settle) <= set(models)
        )
        choices = f"True, False or a list of the models ({listing(models)})"
        require("settle", self.settle, are_models, choices)

    @property
    def parts(self) -> set[str]:
        """The models that are another one with fewer inputs."""
        pairs = (pair for inputs in self.families.values() for pair in inputs.values())
        return {name for pair in pairs for name in pair.values()}

    def may_settle(self, model: str) -> bool:
        return self.settle if isinstance(self.settle, bool) else model in self.settle

    def contenders(self, finished: list[str]) -> list[str]:
        """Those of the models that the verdict may rest on. A part is no model that one can fit."""
        if self.primary in finished:
            return [self.primary]
        return [name for name in finished if name not in self.parts] or finished


class Provenance(NamedTuple):
    """What a report's Methods need. All the dicts but `versions` are by model.

    The `classifiers` are the `models`' last steps. The `choice` of a preparation heads the report,
    and `panels` holds the sizes of those that are.
    """

    models: dict[str, str]
    cv: str
    data_sha256: str
    versions: dict[str, str]
    classifiers: Mapping[str, str] = {}
    choice: Mapping[str, str] = {}
    preparation: Mapping[str, str] = {}
    panels: Mapping[str, int] = {}
    weighted: Collection[str] = ()

    @classmethod
    def of(cls, models: Mapping[str, Any], study: Study, cv: Any) -> Self:
        choices, preparations = {}, {}
        for name, model in models.items():
            first, *rest = steps_of(model)
            with suppress(ValueError, KeyError):  # The fits will say what is wrong.
                first = settled(first, study.X)
            choices[name] = choice_in_words(first)
            preparations[name] = " ".join(filter(None, map(in_words, [first, *rest])))
        splits = f"{len(cv)} explicit splits" if isinstance(cv, list) else _one_line(cv)
        return cls(
            {name: _one_line(model) for name, model in models.items()},
            splits if study.design.sites is None else "each site left out in turn",
            study.digest(),
            versions(),
            {name: _one_line(steps_of(model)[-1]) for name, model in models.items()},
            choices,
            preparations,
        )


def _one_line(value: Any) -> str:
    """scikit-learn would cut out the middle of a long one."""
    is_cut = type(value).__repr__ is BaseEstimator.__repr__
    return " ".join((value.__repr__(N_CHAR_MAX=10_000) if is_cut else repr(value)).split())
