"""Whether the best score could be luck, and the sentences that say how that was tested."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from vbgp_jax.internal.messages import count
from vbgp_jax.report._design import STATISTIC, Scored, chance, design, ranking
from vbgp_jax.report._wording import listing, p_value
from vbgp_jax.scoring import ChanceTest
from vbgp_jax.scoring.internal import LEVEL

_ENOUGH_PERMUTATIONS = round(1 / LEVEL) - 1
# Overlapping training sets about double a score's variance (Nadeau and Bengio 2003).
_OVERLAP = 2


class Luck(NamedTuple):
    is_ruled_out: bool
    is_exact: bool
    words: str


def weigh_luck(results: Scored, approximate: ChanceTest) -> Luck:
    """A permutation test decides if it is fit to; otherwise the approximate test does."""
    exact, is_clear = results.permutation_test(), approximate.p_value <= LEVEL
    if exact is None:
        aside = ""
        if is_clear or approximate.is_in_doubt:
            aim = "For an exact p-value" if is_clear else "An exact test finds more. To settle it"
            aside = f"{aim}, run --permutations 99 (permutations=99 in Python)."
    elif (1 + _n_lost(exact)) / (1 + len(exact.null)) > LEVEL:
        is_clear = is_clear and _n_as_good(exact) == 0
        lack = (
            "Too few permutations finished" if _n_lost(exact) else "There were too few permutations"
        )
        aside = (
            f"{lack} to reach p = {LEVEL}, which takes at least {_ENOUGH_PERMUTATIONS}: "
            f"{_outcome(results, exact)}"
        )
    elif is_clear and exact.p_value > LEVEL and approximate.models[0] not in exact.models:
        aside = (
            f"A short permutation test did not confirm it, but left out {approximate.models[0]}."
        )
    else:
        finding = (
            "The score is unlikely to be luck"
            if exact.p_value <= LEVEL
            else "Chance could give that"
        )
        words = f"{finding}: in a permutation test, {_outcome(results, exact)}"
        if left_out := set(approximate.models) - set(exact.models):
            words += f" To be quick, it left out {listing(sorted(left_out))}."
        return Luck(exact.p_value <= LEVEL, True, words)

    finding = "is unlikely to be luck" if is_clear else "could be luck"
    p = "p < 0.001" if approximate.p_value < 0.001 else f"p = {p_value(approximate.p_value)}"
    words = f"By an approximate test, the score {finding} ({p}{_allowing(approximate)}). {aside}"
    return Luck(is_clear, False, words.rstrip())


def lead(results: Scored, test: ChanceTest) -> list[str]:
    """With unequal classes, a model can rank samples well and still always name the larger."""
    table = ranking(results)
    areas = table.loc[table[STATISTIC] > chance(results) / 2, "auc"].dropna()
    if areas.empty or test.statistic != "balanced_error" or not test.n_effective:
        return []
    variance = _OVERLAP / (3 * test.n_effective)  # Mann and Whitney's
    if len(table) * stats.norm.sf((areas.max() - 0.5) / np.sqrt(variance)) > LEVEL:
        return []
    return [
        f"One lead: {areas.idxmax()} ranks the samples well, so its "
        "decision threshold may be at fault, as often happens with unequal classes."
    ]


def _outcome(results: Scored, test: ChanceTest) -> str:
    n_lost, stratum = _n_lost(test), design(results).stratum
    labels = "shuffled labels" if stratum is None else f"labels shuffled within each {stratum}"
    text = (
        f"{_n_as_good(test) or 'none'} of {count(len(test.null) - n_lost, 'run')} on {labels} did "
        f"as well (p = {p_value(test.p_value)}{_allowing(test)})."
    )
    if n_lost:
        text += f" The p-value counts {count(n_lost, 'unfinished run')} against the result."
    if (1 + test.n_unshuffled) / (1 + len(test.null)) > LEVEL and test.n_unshuffled:
        text += (
            f" No score could have passed, since {count(test.n_unshuffled, 'shuffle')} gave the "
            "true classes again."
        )
    return text


def _allowing(test: ChanceTest) -> str:
    return f", allowing for the {len(test.models)} models tried" * (len(test.models) > 1)


def _n_lost(test: ChanceTest) -> int:
    return int(np.isnan(test.null).sum())


def _n_as_good(test: ChanceTest) -> int:
    return max(round(test.p_value * (1 + len(test.null))) - 1 - _n_lost(test), 0)
