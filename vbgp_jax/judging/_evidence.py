"""All that a verdict rests on, for a sweep and for a validation alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from vbgp_jax.internal.outcomes import Kind
from vbgp_jax.judging._added_value import Gain
from vbgp_jax.judging._classes import Calls, Sites
from vbgp_jax.judging._doubts import Doubt
from vbgp_jax.judging._forecasts import Forecasts
from vbgp_jax.judging._learning import Learning
from vbgp_jax.judging._luck import Luck
from vbgp_jax.judging._panels import Panel
from vbgp_jax.judging._rivals import Standing
from vbgp_jax.judging._shift import Shift
from vbgp_jax.judging._targets import Target
from vbgp_jax.studies.internal import Tested

Answer = Literal["yes", "no", "too few", "confounded", "unknown", "partly", "missed"]
_ANSWERS: dict[str, Answer] = {
    "signal": "yes",
    "luck": "no",
    "small": "too few",
    "one class": "too few",
    "no order": "too few",
    "design": "confounded",
    "findings": "confounded",
    "overlap": "confounded",
    "no model": "unknown",
    "guessing": "partly",
    "short rate": "partly",
    "missed classes": "partly",
    "miscalibrated": "partly",
    "short follow-up": "partly",
    "missed rate": "missed",
}


class Settings(NamedTuple):
    """Samples were compared within their `origins`: any "site" that was left out, and "batch"."""

    models: list[str]
    statistic: str
    origins: list[str]
    n_samples: int
    n_groups: int | None
    n_features: int
    n_splits: int
    n_repeats: int
    versions: dict[str, str]
    outcome: Kind = "classes"
    main_score: str = "balanced_error"
    gain_score: str = "log_loss"
    primary: str | None = None
    covariates: Sequence[str] = ()
    permutations: int = 0
    seed: int | None = None
    data_sha256: str | None = None

    @classmethod
    def of(cls, results: Tested, statistic: str, versions: dict[str, str], **others: Any) -> Self:
        design, splits = results.design, results.splits
        n_groups = None if design.groups is None else len(np.unique(design.groups))
        sizes = design.n_samples, n_groups, len(results.features), len(splits)
        origins, n_repeats = list(design.origins)[::-1], splits["repeat"].nunique()
        own = results.outcome.kind, results.outcome.main_score, results.outcome.gain_scores[0]
        return cls(results.models, statistic, origins, *sizes, n_repeats, versions, *own, **others)

    @property
    def origin(self) -> str | None:
        return next(iter(self.origins), None)

    @property
    def stratum(self) -> str:
        return " and ".join(self.origins)


class Failure(NamedTuple):
    """A model failed in `n_splits` of the true labels, and in `n_fits` with the shuffles'."""

    model: str
    n_splits: int
    n_fits: int
    cause: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """The numbers, names and flags behind a `Verdict`. What does not apply is None or empty.

    The manual's page on the verdict describes the parts, which are named tuples.

    Attributes
    ----------
    answer : str
        As in `Verdict`.
    reason : str
        The rule that gave the answer.
    p_value : float or None
        Of the test that decided.
    model : str or None
        The one that the verdict is about.
    scores : dict
        Its row of the summary, corrected if it was the best of several.
    findings : list
        The doubts behind the cautions, each with its ``kind``, ``subject`` and ``could_explain``.
    settings
        The models, the tested ``statistic``, the study's sizes, the seed and the versions.
    """

    answer: Answer = field(init=False)
    reason: str
    p_value: float | None = field(init=False)
    model: str | None = None
    scores: Mapping[str, Any] = field(default_factory=dict)
    findings: Sequence[Doubt] = ()
    settings: Settings
    luck: Luck | None = None
    chance: float = math.nan
    may_be_guessing: bool = False
    is_worse_than_guessing: bool = False
    chosen_from: Sequence[str] = ()
    uncorrected: float = math.nan
    n_tested: int = 0
    may_need_covariates: bool = False
    calls: Calls = field(default_factory=Calls)
    forecasts: Forecasts | None = None
    standing: Standing = field(default_factory=lambda: Standing([], [], []))
    sites: Sites | None = None
    gains: Sequence[Gain] = ()
    panels: Sequence[Panel] = ()
    learning: Learning | None = None
    failures: Sequence[Failure] = ()
    targets: Sequence[Target] = ()
    shift: Shift | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "answer", _ANSWERS[self.reason])
        object.__setattr__(self, "p_value", self.luck and self.luck.test.p_value)


def plain(value: Any) -> Any:
    """Evidence or any part of it, in the types of strict JSON."""
    if isinstance(value, Evidence):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(name): plain(own) for name, own in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | None) else str(value)
