"""Whether the classes can be told apart, in words that claim no more than the sweep shows."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from vbgp_jax.evaluation import Results
from vbgp_jax.report._sweep import (
    STATISTIC,
    best_of_each_permutation,
    design,
    n_unshuffled,
    pooled,
    ranking,
)
from vbgp_jax.report._wording import count, listing, p_value, percent

LEVEL = 0.05
_ENOUGH_PERMUTATIONS = round(1 / LEVEL) - 1
_MOST_NAMED = 3
# Overlapping training sets about double a score's variance (Nadeau and Bengio 2003).
_OVERLAP = 2

Answer = Literal["yes", "probably", "no", "unknown"]

_HEADLINES: dict[Answer, str] = {
    "yes": "The classes can be told apart.",
    "probably": "The classes can probably be told apart.",
    "no": "The classes cannot be told apart in these data.",
    "unknown": "No verdict: no model finished every split.",
}


class Verdict(NamedTuple):
    """Plain text throughout. `rivals` are the models that cannot be told from the best."""

    answer: Answer
    paragraphs: list[str]
    rivals: list[str]

    @property
    def headline(self) -> str:
        return _HEADLINES[self.answer]

    @property
    def explanation(self) -> str:
        return " ".join(self.paragraphs)


def verdict(results: Results) -> Verdict:
    """Judge the model with the lowest balanced error, allowing for how many were tried."""
    table = ranking(results)
    if table.empty:
        return Verdict("unknown", _failures(results), [])
    answer, evidence = _weigh(results, table)
    rivals = _rivals(results, table)
    paragraphs = [_score(results, table, answer), evidence]
    if answer == "no":
        paragraphs.append(
            "That does not show the classes to be alike: a difference may be too small to find "
            f"with {count(len(design(results).samples), 'sample')}."
        )
        paragraphs += _lead(results, table)
    elif len(table) > 1:
        paragraphs.append(_choice(table, rivals))
    return Verdict(answer, paragraphs + _failures(results), rivals)


def _score(results: Results, table: pd.DataFrame, answer: Answer) -> str:
    name, best = table.index[0], table.iloc[0]
    subject = f"Model {name}" if len(table) == 1 else f"The best of {len(table)} models, {name},"
    text = (
        f"{subject} has a balanced error of {percent(best[STATISTIC])} on held-out samples "
        f"(95% interval {percent(best[f'{STATISTIC}_low'], 0)} to "
        f"{percent(best[f'{STATISTIC}_high'], 0)}), where guessing gives "
        f"{percent(design(results).chance, 0)}."
    )
    if best[f"{STATISTIC}_low"] > design(results).chance:
        return (
            f"{text} Without signal, cross-validation can do worse than guessing, since holding a "
            "sample out tilts the rest against its class."
        )
    if answer == "no":
        return text + " Being the best of several makes that optimistic." * (len(table) > 1)
    # Beating chance on average can hide a class that is never found.
    tested = pooled(results, name)
    missed = pd.Series(tested.predicted != tested.true).groupby(tested.true).mean()
    if len(weak := results.classes[missed.index[missed >= 0.5]]):
        noun = "class" if len(weak) == 1 else "classes"
        text += f" It still misses half or more of {noun} {listing(weak)}."
    return text


def _weigh(results: Results, table: pd.DataFrame) -> tuple[Answer, str]:
    """The permutation test decides if it could have reached the level; otherwise a rough one."""
    best, layout = table.iloc[0], design(results)
    chance = layout.chance
    null = best_of_each_permutation(results, table.index)
    n_lost = int(np.isnan(null).sum())
    p = best.get(f"{STATISTIC}_p_adjusted", 1.0)
    n_as_good = round(p * (1 + len(null))) - 1 - n_lost
    allowing = f", allowing for the {len(table)} models tried" * (len(table) > 1)
    outcome = (
        f"{n_as_good or 'none'} of {count(len(null) - n_lost, 'run')} on shuffled labels did as "
        f"well (p = {p_value(p)}{allowing})."
    )
    if n_lost:
        outcome += f" The p-value counts {count(n_lost, 'unfinished run')} against the result."

    if (1 + n_lost) / (1 + len(null)) <= LEVEL:
        if p > LEVEL:
            if (1 + (n_same := n_unshuffled(results))) / (1 + len(null)) > LEVEL:
                outcome += (
                    f" There are too few samples for this test: {count(n_same, 'shuffle')} gave "
                    "the true classes again, so even a perfect score may fail it."
                )
            return "no", f"Chance alone could give that: in a permutation test, {outcome}"
        if best[STATISTIC] >= chance:
            return "no", f"That is no better than guessing, although {outcome}"
        return "yes", f"The score is unlikely to be luck: in a permutation test, {outcome}"

    variance = chance * (1 - chance) / layout.n_balanced
    is_clear = _beats_chance(chance - best[STATISTIC], variance, len(table))
    finding = "is unlikely to be luck" if is_clear else "could be luck"
    if not len(null):
        test = "No permutation test was made."
    elif n_lost:
        test = f"Too few permutations finished to reach p = {LEVEL}: {outcome}"
    else:
        test = (
            f"There were too few permutations to reach p = {LEVEL}, which takes at least "
            f"{_ENOUGH_PERMUTATIONS}: {outcome}"
        )
    answer: Answer = "probably" if is_clear and n_as_good == 0 else "no"
    advice = "For a firmer answer, run 99 permutations or more."
    if answer == "probably" and best[f"{STATISTIC}_high"] >= chance:
        advice = f"The interval is more cautious, and does not rule out guessing. {advice}"
    return answer, f"{test} By a rough approximation{allowing}, the score {finding}. {advice}"


def _beats_chance(margin: float, variance: float, n_models: int) -> bool:
    """A one-sided normal test at Bonferroni's level, given the variance for independent guesses.

    The summary's interval would not do: from a few folds it is too wide to show anything.
    """
    return bool(n_models * stats.norm.sf(margin / np.sqrt(_OVERLAP * variance)) <= LEVEL)


def _lead(results: Results, table: pd.DataFrame) -> list[str]:
    """With unequal classes, a model can rank samples well and still always name the larger."""
    areas = table["auc"].dropna()
    variance = 1 / (3 * design(results).n_balanced)  # Mann and Whitney's
    if areas.empty or not _beats_chance(areas.max() - 0.5, variance, len(table)):
        return []
    return [
        f"One lead: {areas.idxmax()} ranks the samples well (AUC {areas.max():.2f}), so its "
        "decision threshold may be at fault, as often happens with unequal classes."
    ]


def _rivals(results: Results, table: pd.DataFrame) -> list[str]:
    best, *others = table.index
    pairs = results.compare(metric=STATISTIC)
    differing = (
        pairs.loc[pairs["p_conservative"] <= LEVEL, ["model_a", "model_b"]].to_numpy().tolist()
    )
    return [
        name for name in others if [best, name] not in differing and [name, best] not in differing
    ]


def _choice(table: pd.DataFrame, rivals: list[str]) -> str:
    best = table.index[0]
    text = "The best score of several is optimistic, since the same samples chose the model."
    if not rivals:
        return f"{text} Even so, {best} did clearly better than every other model."
    if len(rivals) <= _MOST_NAMED:
        return f"{text} These data cannot separate {best} from {listing(rivals)}."
    if len(rivals) == len(table) - 1:
        return f"{text} These data cannot separate it from any of the other {len(rivals)} models."
    return (
        f"{text} These data cannot separate it from {len(rivals)} of the other "
        f"{len(table) - 1} models, of which {rivals[0]} comes closest."
    )


def _failures(results: Results) -> list[str]:
    """A sentence for each kind of failure, naming the models that met it."""
    n_splits = design(results).n_splits
    kinds: dict[tuple[str, str], list[str]] = {}
    for name, failed in results.failures.groupby("model", sort=False):
        if n_observed := np.count_nonzero(failed["permutation"] == 0):
            extent = f"{n_observed:,} of {count(n_splits, 'split')}, leaving no score"
        else:
            extent = f"{count(len(failed), 'fit')} to shuffled labels"
        cause = failed["cause"].iloc[0].strip().splitlines()[0].rstrip(".")
        kinds.setdefault((extent, cause), []).append(name)
    return [
        f"Model{'s' * (len(names) > 1)} {listing(names)} failed in {extent}. The cause: {cause}."
        for (extent, cause), names in kinds.items()
    ]
