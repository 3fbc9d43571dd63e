"""The best model's scores, as sentences."""

from itertools import combinations

import numpy as np
import pandas as pd

from vbgp_jax.internal.messages import count
from vbgp_jax.report._design import STATISTIC, Outline, Scored, Tested, chance, design, ranking
from vbgp_jax.report._measures import scores_by_origin
from vbgp_jax.report._wording import decimal, listing, percent, span
from vbgp_jax.scoring import ChanceTest, HeldOut
from vbgp_jax.scoring.internal import interval_over_sites, within_stratum_aucs

# With fewer groups than this, an interval that counts each as one sample needs explaining.
_FEW_GROUPS = 10


def best_score(results: Scored, *, is_real: bool) -> str:
    table, guess = ranking(results), chance(results)
    name, best = table.index[0], table.iloc[0]
    subject = f"Model {name}" if len(table) == 1 else f"The best of {len(table)} models, {name},"
    origin = design(results).origin
    tested = "the sites that it had not seen" if origin == "site" else "held-out samples"
    text = (
        f"{subject} has a balanced error of {percent(best[STATISTIC])} on {tested} "
        f"(95% interval {span(best, STATISTIC)}), where guessing gives {percent(guess, 0)}."
    )
    if best[f"{STATISTIC}_low"] > guess:
        return (
            f"{text} Without signal, cross-validation can do worse than guessing, since holding a "
            "sample out tilts the rest against its class."
        )
    if not is_real:
        return text + " Being the best of several makes that optimistic." * (len(table) > 1)
    if best[f"{STATISTIC}_high"] >= guess:
        text += f" {_why_so_wide(results)}"
    # Beating chance on average can hide a class that is never found.
    answers = results.held_out(name)
    missed = pd.Series(answers.predicted != answers.true).groupby(answers.true).mean()
    if len(weak := results.classes[missed.index[missed >= 0.5]]):
        noun = "class" if len(weak) == 1 else "classes"
        text += f" It still misses half or more of {noun} {listing(weak)}."
    return text


def class_rates(results: Tested) -> list[str]:
    """Sensitivity, specificity and AUC, as far as the best model has them."""
    best, parts = ranking(results).iloc[0], []
    for name in "sensitivity", "specificity":
        if not np.isnan(best[name]):
            parts.append(f"a {name} of {percent(best[name], 0)} ({span(best, name)})")
    if not np.isnan(best["auc"]):
        low, high = decimal(best["auc_low"], 2), decimal(best["auc_high"], 2)
        parts.append(f"an AUC of {decimal(best['auc'], 2)} ({low} to {high})")
    if not parts:
        return []
    if results.positive is None:
        return [f"For each class against the rest, {best.name} has {listing(parts)} on average."]
    return [f"With {results.positive} as the positive class, {best.name} has {listing(parts)}."]


def ranking_score(results: Scored, test: ChanceTest) -> list[str]:
    """If the verdict rests on an AUC: that, and what the batch alone achieves."""
    best, stratum, sentences = ranking(results).iloc[0], design(results).stratum, []
    if stratum == "batch":
        level = best[f"batch_alone_{STATISTIC}"]
        sentences.append("The batch alone, with no measurements, does no better than guessing.")
        if level < chance(results):
            sentences = [
                f"The batch alone, with no measurements, has a balanced error of {percent(level)}.",
                "That is the level to beat." if best[STATISTIC] < level else "No model beats that.",
            ]
    if test.statistic != STATISTIC and test.n_effective:
        where = f"Among samples of the same {stratum}"
        if stratum is None and "operating_point" in results.details:
            where = "An operating point moves the calls, but not the ranking. Over all the folds"
        elif stratum is None:
            where = (
                "Such unequal classes push a model's calls toward the larger. Over all the folds"
            )
        sentences.append(
            f"{where}, {test.models[0]} ranks the classes "
            f"{'best, ' * (len(test.models) > 1)}with an AUC of {decimal(test.observed, 2)}, where "
            "chance gives 0.5. The verdict rests on that score."
        )
    return [" ".join(sentences)] if sentences else []


def closest_pair(results: Scored) -> list[str]:
    """Of more than two classes, one that stands out is enough to beat guessing."""
    if len(results.classes) == 2:
        return []
    name, layout = ranking(results).index[0], design(results)
    answers = results.held_out(name)
    pairs = combinations(np.unique(answers.true).tolist(), 2)
    areas = pd.Series({pair: _pair_auc(answers, pair, layout) for pair in pairs}).dropna()
    if areas.empty:
        return []
    names = listing(results.classes[list(areas.idxmin())])
    within = f" within a {layout.stratum}" * bool(layout.stratum)
    return [
        f"Not every two classes need differ. For {name} the hardest pair is {names}, with an "
        f"AUC of {decimal(areas.min(), 2)}{within}."
    ]


def next_site(results: Scored) -> list[str]:
    if design(results).origin != "site":
        return []
    name = ranking(results).index[0]
    errors = scores_by_origin(results, name)["error"]
    low, high = interval_over_sites(errors.to_numpy(), len(results.samples))
    spread = f"The error is {percent(errors.min(), 0)} at each."
    if errors.max() > errors.min():
        spread = (
            f"The error ranges from {percent(errors.min(), 0)} at site {errors.idxmin()} to "
            f"{percent(errors.max(), 0)} at site {errors.idxmax()}."
        )
    return [
        f"Those figures are for these sites. How well {name} works at another must be judged from "
        f"only {count(len(errors), 'site')}, however many samples they sent. {spread} At other "
        f"sites, the mean error could be {percent(low, 0)} to {percent(high, 0)} (95% interval)."
    ]


def _pair_auc(answers: HeldOut, pair: tuple[int, int], layout: Outline) -> float:
    answers = answers.take(np.isin(answers.true, pair))
    keys = answers.scores
    if answers.has_probabilities.all():
        keys = np.log(np.maximum(keys, np.finfo(float).tiny))
    lead = keys[:, pair[1]] - keys[:, pair[0]]
    two = answers._replace(
        predicted=(answers.predicted == pair[1]).astype(int),
        scores=np.column_stack([-lead, lead]),
        has_probabilities=np.zeros(len(lead), bool),
    )
    labels = (layout.labels == pair[1]).astype(int)
    return within_stratum_aucs([two], labels[None], layout.strata).item()


def _why_so_wide(results: Scored) -> str:
    layout = design(results)
    if layout.statistic != STATISTIC:
        return (
            "So its calls are not clearly better than guessing, and the verdict is about ranking."
        )
    if layout.groups is not None and (n_groups := len(np.unique(layout.groups))) < _FEW_GROUPS:
        return (
            f"That interval is wide because it is for a new group, and there are only {n_groups}."
        )
    return "That interval is more cautious than the test below, and does not rule out guessing."
