"""The one model that a verdict is about."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from vbgp_jax.evaluation._plan import Plan
from vbgp_jax.internal.protocol import COVARIATES, Parts
from vbgp_jax.scoring.internal import SIGNS, Scorer, predictive_values, without_optimism


class Headline(NamedTuple):
    """The model that the verdict is about, and the scores to quote for it.

    Attributes
    ----------
    model : str
        The primary model, or else the best by the score that the verdict tests.
    chosen_from : list of str
        The models that could have taken its place, the best first. A primary model stands alone.
    scores : Series
        Its row of `Results.summary`. If it was chosen from several, the scores and intervals are
        corrected for that choice.
    measurements_only : str or None
        Its part that was fitted without the covariates, if the sweep has one.
    """

    model: str
    chosen_from: list[str]
    scores: pd.Series
    measurements_only: str | None


def choose_headline(
    plan: Plan, summary: pd.DataFrame, scorers: Mapping[str, Scorer], statistic: str
) -> Headline:
    """From the `scorers` of the models that finished."""
    signs = {statistic: SIGNS[statistic], "balanced_error": 1, "auc": -1}
    losses = summary.loc[plan.contenders(list(scorers)), list(signs)] * pd.Series(signs)
    names = losses.sort_values(list(signs), kind="stable").index.tolist()
    scores = summary.loc[names[0]].copy()
    if len(names) > 1:
        contest = [scorers[name] for name in names]
        fair = without_optimism(contest, plan.observed.labels[0], plan.strata, statistic)
        fair |= predictive_values(fair, scores["prevalence"])
        scores[list(fair)] = list(fair.values())
    families: Parts = plan.details.get("parts", {})
    # Another model's part still shows whether the measurements hold anything.
    inputs = families.get(names[0]) or next(iter(families.values()), {})
    part = inputs.get(COVARIATES, {}).get("without")
    return Headline(names[0], names, scores, part if part in scorers else None)
