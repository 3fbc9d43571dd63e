"""The best model's scores, as sentences."""

import numpy as np
import pandas as pd

from vbgp_jax._messages import count
from vbgp_jax.report._design import STATISTIC, Scored, chance, design, ranking
from vbgp_jax.report._measures import scores_by_origin
from vbgp_jax.report._wording import decimal, listing, percent
from vbgp_jax.scoring import ChanceTest
from vbgp_jax.scoring._inference import interval_over_sites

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
        f"(95% interval {_span(best, STATISTIC)}), where guessing gives {percent(guess, 0)}."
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
    best, stratum, sentences = ranking(results).iloc[0], design(results).stratum, []
    if stratum == "batch":
        level = best[f"batch_alone_{STATISTIC}"]
        sentences.append("The batch alone, with no measurements, does no better than guessing.")
        if level < chance(results):
            sentences = [
                f"The batch alone, with no measurements, has a balanced error of {percent(level)}.",
                "That is the level to beat." if best[STATISTIC] < level else "No model beats that.",
            ]
    if stratum is not None and test.n_effective:
        sentences.append(
            f"Among samples of the same {stratum}, {test.models[0]} ranks the classes "
            f"{'best, ' * (len(test.models) > 1)}with an AUC of {decimal(test.observed, 2)}, where "
            "chance gives 0.5. The verdict rests on that score."
        )
    return [" ".join(sentences)] if sentences else []


def next_site(results: Scored) -> list[str]:
    if design(results).origin != "site":
        return []
    errors = scores_by_origin(results, ranking(results).index[0])["error"]
    low, high = interval_over_sites(errors.to_numpy(), len(results.samples))
    spread = f"The error is {percent(errors.min(), 0)} at each."
    if errors.max() > errors.min():
        spread = (
            f"The error ranges from {percent(errors.min(), 0)} at site {errors.idxmin()} to "
            f"{percent(errors.max(), 0)} at site {errors.idxmax()}."
        )
    return [
        f"Those figures are for these sites. How well it will work at the next rests on "
        f"{count(len(errors), 'site')}, not {count(len(results.samples), 'sample')}. {spread} With "
        f"the sites as the units, the 95% interval of its mean is {percent(low, 0)} to "
        f"{percent(high, 0)}."
    ]


def _why_so_wide(results: Scored) -> str:
    layout = design(results)
    if layout.origin is not None:
        return (
            "So its calls are not clearly better than guessing, and the verdict is about ranking."
        )
    if layout.groups is not None and (n_groups := len(np.unique(layout.groups))) < _FEW_GROUPS:
        return (
            f"That interval is wide because it is for a new group, and there are only {n_groups}."
        )
    return "That interval is more cautious than the test below, and does not rule out guessing."


def _span(row: pd.Series, name: str) -> str:
    return f"{percent(row[f'{name}_low'], 0)} to {percent(row[f'{name}_high'], 0)}"
