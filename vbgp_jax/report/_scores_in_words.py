"""The best model's scores, as sentences."""

import numpy as np
import pandas as pd

from vbgp_jax._messages import count
from vbgp_jax.report._design import STATISTIC, Scored, chance, design, ranking
from vbgp_jax.report._wording import decimal, listing, percent
from vbgp_jax.scoring import ChanceTest, score

# With fewer groups than this, an interval that counts each as one sample needs explaining.
_FEW_GROUPS = 10


def best_score(results: Scored, *, is_real: bool) -> str:
    table, guess = ranking(results), chance(results)
    name, best = table.index[0], table.iloc[0]
    subject = f"Model {name}" if len(table) == 1 else f"The best of {len(table)} models, {name},"
    tested, figures = "held-out samples", best
    if design(results).origin == "site":
        tested, figures = "the sites that it had not seen", _by_samples(results, name)
    text = (
        f"{subject} has a balanced error of {percent(best[STATISTIC])} on {tested} "
        f"(95% interval {_span(figures, STATISTIC)}), where guessing gives {percent(guess, 0)}."
    )
    if figures[f"{STATISTIC}_low"] > guess:
        return (
            f"{text} Without signal, cross-validation can do worse than guessing, since holding a "
            "sample out tilts the rest against its class."
        )
    if not is_real:
        return text + " Being the best of several makes that optimistic." * (len(table) > 1)
    if figures[f"{STATISTIC}_high"] >= guess:
        text += f" {_why_so_wide(results)}"
    # Beating chance on average can hide a class that is never found.
    answers = results.held_out(name)
    missed = pd.Series(answers.predicted != answers.true).groupby(answers.true).mean()
    if len(weak := results.classes[missed.index[missed >= 0.5]]):
        noun = "class" if len(weak) == 1 else "classes"
        text += f" It still misses half or more of {noun} {listing(weak)}."
    return text


def class_rates(results: Scored) -> list[str]:
    """Sensitivity, specificity and AUC, as far as the best model has them."""
    best, parts = ranking(results).iloc[0], []
    for name in "sensitivity", "specificity":
        if not np.isnan(best[name]):
            parts.append(f"a {name} of {percent(best[name], 0)} ({_span(best, name)})")
    if not np.isnan(best["auc"]):
        low, high = decimal(best["auc_low"], 2), decimal(best["auc_high"], 2)
        parts.append(f"an AUC of {decimal(best['auc'], 2)} ({low} to {high})")
    if not parts:
        return []
    if results.positive is None:
        return [f"For each class against the rest, {best.name} has {listing(parts)} on average."]
    return [f"With {results.positive} as the positive class, {best.name} has {listing(parts)}."]


def against_the_batch(results: Scored, test: ChanceTest) -> list[str]:
    best, origin, sentences = ranking(results).iloc[0], design(results).origin, []
    if origin == "batch":
        level = best[f"batch_alone_{STATISTIC}"]
        text = f"The batch alone, with no measurements, has a balanced error of {percent(level)}."
        is_beaten = best[STATISTIC] < level
        sentences.append(
            f"{text} {'That is the level to beat.' if is_beaten else 'No model beats that.'}"
        )
    if origin is not None and not np.isnan(test.observed):
        sentences.append(
            f"Among samples of the same {origin}, {test.models[0]} ranks the classes "
            f"{'best, ' * (len(test.models) > 1)}with an AUC of {decimal(test.observed, 2)}, where "
            f"the {origin} alone gives 0.5. The verdict rests on that score."
        )
    return [" ".join(sentences)] if sentences else []


def next_site(results: Scored) -> list[str]:
    if design(results).origin != "site":
        return []
    table = ranking(results)
    sites = results.scores_by(results.samples["site"])
    errors = sites[sites["model"] == table.index[0]].set_index("value")["error"]
    return [
        f"That answers for these sites. Whether it will work at the next one rests on "
        f"{count(len(errors), 'site')}, not {count(len(results.samples), 'sample')}. The error "
        f"ranges from {percent(errors.min(), 0)} at site {errors.idxmin()} to "
        f"{percent(errors.max(), 0)} at site {errors.idxmax()}. With the sites as the units, the "
        f"balanced error's interval is {_span(table.iloc[0], STATISTIC)}. The intervals below are "
        "of that kind too."
    ]


def _by_samples(results: Scored, model: str) -> pd.Series:
    answers, groups = results.held_out(model), design(results).groups
    units = None if groups is None else groups[answers.row]
    return score(answers.true, answers.predicted, groups=units)


def _why_so_wide(results: Scored) -> str:
    groups = design(results).groups
    if groups is not None and (n_groups := len(np.unique(groups))) < _FEW_GROUPS:
        return (
            f"That interval is wide because it is for a new group, and there are only {n_groups}. "
            "If the groups are sites, use --leave-out (leave_out= in Python) instead."
        )
    return "That interval is more cautious than the test below, and does not rule out guessing."


def _span(row: pd.Series, name: str) -> str:
    return f"{percent(row[f'{name}_low'], 0)} to {percent(row[f'{name}_high'], 0)}"
