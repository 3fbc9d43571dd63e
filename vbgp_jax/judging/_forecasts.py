"""What a verdict says that only numbers and survival times have, and the numbers of their plots."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.internal.outcomes import COVERAGE, risk_group
from vbgp_jax.scoring.internal import event_free
from vbgp_jax.studies.internal import Ordered, Tested, Times

# A dot of a calibration plot has at least so many events, and there are 2 to 10 dots.
_EVENTS_A_DOT, _DOTS = 15, (2, 10)
_FEWEST_AT_A_SITE = 5
_VERY_SKEWED = 3


class RiskGroup(NamedTuple):
    """The share that is free of the event at the horizon, with its 95% interval."""

    name: str
    n_samples: int
    n_events: int
    event_free: float
    low: float
    high: float


class Forecasts(NamedTuple):
    """`name` is the outcome's column, and `summary` a few words on its values.

    `sites` has the `part_score` at each left-out site of five samples or more, and `unaligned` the
    same without aligning.
    `miscalibration` says what is clearly "low" or "high": the "predictions" or the "coverage".
    """

    name: str
    summary: str
    part_score: str
    horizon: float | None = None
    is_skewed: bool = False
    risk_groups: Sequence[RiskGroup] = ()
    sites: Mapping[str, float] = {}
    unaligned: Mapping[str, float] = {}
    miscalibration: Mapping[str, str] = {}


def weigh_forecasts(
    results: Tested, model: str | None = None, scores: Any = None
) -> Forecasts | None:
    """None for classes. Without a model, it only describes the outcome."""
    if not isinstance(outcome := results.outcome, Ordered):
        return None
    score = outcome.part_score
    found = Forecasts(outcome.name, outcome.in_words, score, outcome.details.get("horizon"))
    if model is None:
        return found
    if results.design.sites is not None:
        table = results.scores_by(results.design.sites).query("model == @model").set_index("value")
        table = table[table["samples"] >= _FEWEST_AT_A_SITE]
        unaligned = table.get(f"unaligned_{score}", pd.Series())
        found = found._replace(sites=table[score].to_dict(), unaligned=unaligned.to_dict())
    if not isinstance(outcome, Times):
        values = pd.Series(outcome.values)
        found = found._replace(is_skewed=bool(values.min() > 0 and values.skew() > _VERY_SKEWED))
        sides = {
            "predictions": side_of(scores, "bias", 0),
            "coverage": side_of(scores, "coverage", COVERAGE),
        }
    else:
        observed = side_of(scores, "event_free", scores["predicted_event_free"])
        sides = {"predictions": {"low": "high", "high": "low"}.get(observed, "")}
        groups = [
            RiskGroup(
                name, len(y), int(y["event"].sum()), *event_free(y, outcome.horizon, own).flat
            )
            for name, (y, own) in risk_groups(results, model).items()
        ]
        found = found._replace(risk_groups=groups)
    return found._replace(miscalibration={name: side for name, side in sides.items() if side})


def side_of(scores: Any, name: str, ideal: float) -> str:
    """It is "low" or "high" if the score's whole interval is, and otherwise empty."""
    return "low" if scores[f"{name}_high"] < ideal else "high" * bool(scores[f"{name}_low"] > ideal)


def by_sample(results: Tested, model: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outcomes, units and scores of the tested samples. Scores are means over the repeats."""
    answers = results.held_out(model)
    scores = pd.DataFrame(answers.scores).groupby(answers.row).mean()
    rows = scores.index.to_numpy()
    return results.outcome.values[rows], results.design.units[rows], scores.to_numpy()


def risk_groups(results: Tested, model: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The outcomes and units of each that has any samples. Training samples set the cut."""
    y, units, scores = by_sample(results, model)
    members = {name: risk_group(scores[:, 0]) == name for name in ("low", "high")}
    return {name: (y[own], units[own]) for name, own in members.items() if own.any()}


def survival_reliability(results: Tested, model: str) -> pd.DataFrame:
    """For equally full bins: the mean `stated` chance of no event, and the Kaplan-Meier share."""
    y, units, scores = by_sample(results, model)
    stated, n_bins = scores[:, 1], np.clip(y["event"].sum() // _EVENTS_A_DOT, *_DOTS)
    bins = np.digitize(stated, np.quantile(stated, np.arange(1, n_bins) / n_bins))
    rows = [
        [
            stated[own].mean(),
            *event_free(y[own], results.outcome.details["horizon"], units[own]).flat,
        ]
        for own in np.unique(bins)[:, None] == bins
    ]
    return pd.DataFrame(rows, columns=["stated", "observed", "low", "high"]).dropna()
