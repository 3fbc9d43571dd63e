"""The headline model's scores, as sentences."""

from itertools import combinations

import numpy as np
import pandas as pd

from vbgp_jax.internal.messages import count
from vbgp_jax.report._design import (
    STATISTIC,
    Outline,
    Scored,
    Tested,
    chance,
    design,
    has_stated_positive,
    headline_scores,
    other_class,
)
from vbgp_jax.report._measures import scores_by_origin
from vbgp_jax.report._wording import decimal, listing, percent, span
from vbgp_jax.scoring import ChanceTest, HeldOut
from vbgp_jax.scoring.internal import CLASS_RATES, interval_over_sites, within_stratum_aucs

# With fewer groups than this, an interval that counts each as one sample needs explaining.
_FEW_GROUPS = 10


def best_score(results: Scored, *, is_real: bool) -> str:
    best, guess = headline_scores(results), chance(results)
    name, n_tried = results.headline.model, len(results.headline.chosen_from)
    subject = f"Model {name}" if n_tried == 1 else f"The best of {n_tried} models, {name},"
    origin = design(results).origin
    tested = "the sites that it had not seen" if origin == "site" else "held-out samples"
    text = (
        f"{subject} has a balanced error of {percent(best[STATISTIC])} on {tested} "
        f"(95% interval {span(best, STATISTIC)}), where guessing gives {percent(guess, 0)}."
    )
    if n_tried > 1:
        text += " Its scores here are corrected for that choice."
        if (raw := percent(results.summary().loc[name, STATISTIC])) != percent(best[STATISTIC]):
            text += f" Uncorrected, as in the tables, that error is {raw}."
    if best[f"{STATISTIC}_low"] > guess:
        return (
            f"{text} Without signal, cross-validation can do worse than guessing, since holding a "
            "sample out tilts the rest against its class."
        )
    if not is_real:
        return text
    if best[f"{STATISTIC}_high"] >= guess:
        text += f" {_why_so_wide(results)}"
    # Beating chance on average can hide a class that is never found.
    answers = results.held_out(name)
    missed = pd.Series(answers.predicted != answers.true).groupby(answers.true).mean()
    if len(weak := results.classes[missed.index[missed >= 0.5]]):
        noun = "class" if len(weak) == 1 else "classes"
        text += f" It still misses half or more of {noun} {listing(weak)}."
    return text


def class_rates(results: Tested, *, with_auc: bool = True) -> list[str]:
    """How often the headline model is right about each class, and its AUC if it has one."""
    best, positive = headline_scores(results), results.positive
    rates = {
        name: f"{percent(best[name], 0)} ({span(best, name)})"
        for name in CLASS_RATES
        if not np.isnan(best[name])
    }
    area = []
    if with_auc and not np.isnan(best["auc"]):
        low, high = decimal(best["auc_low"], 2), decimal(best["auc_high"], 2)
        area = [f"an AUC of {decimal(best['auc'], 2)} ({low} to {high})"]
    if not (rates or area):
        return []
    if positive is None:
        return [f"For each class against the rest, {best.name} has {area[0]} on average."]
    if has_stated_positive(results):
        parts = [f"a {name} of {rate}" for name, rate in rates.items()] + area
        return [f"With {positive} as the positive class, {best.name} has {listing(parts)}."]
    owners = dict(zip(CLASS_RATES, [positive, other_class(results)], strict=True))
    parts = [f"{rate} of the {owners[name]} samples" for name, rate in rates.items()]
    return [
        f"Model {best.name} is right for {listing(parts)}{''.join(f', with {a}' for a in area)}."
    ]


def ranking_score(results: Scored, test: ChanceTest) -> list[str]:
    """If the verdict rests on the ranking: why, and what the batch alone achieves."""
    best, stratum, sentences = headline_scores(results), design(results).stratum, []
    if stratum == "batch":
        level = best[f"batch_alone_{STATISTIC}"]
        sentences.append("The batch alone, with no measurements, does no better than guessing.")
        if level < chance(results):
            sentences = [
                f"The batch alone, with no measurements, has a balanced error of {percent(level)}.",
                "That is the level to beat."
                if best[STATISTIC] < level
                else "The model does not beat that.",
            ]
    if test.statistic != STATISTIC and test.n_effective:
        if stratum is not None:
            sentences.append(
                f"Among samples of the same {stratum}, {best.name} ranks the classes with an AUC "
                f"of {decimal(best[test.statistic], 2)}, where chance gives 0.5. The verdict rests "
                "on that score."
            )
        else:
            cause = "Very small or unequal classes tilt a model's calls"
            if "operating_point" in results.details:
                cause = "An operating point moves the calls"
            sentences.append(f"{cause}, so the verdict rests on how well the samples are ranked.")
    return [" ".join(sentences)] if sentences else []


def closest_pair(results: Scored) -> list[str]:
    """Of more than two classes, one that stands out is enough to beat guessing."""
    if len(results.classes) == 2:
        return []
    name, layout = results.headline.model, design(results)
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
    name = results.headline.model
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
