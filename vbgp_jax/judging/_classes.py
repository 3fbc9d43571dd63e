"""What a verdict says that only classes have: whose calls are wrong, and where."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from vbgp_jax.judging._doubts import Doubt
from vbgp_jax.judging._luck import chance
from vbgp_jax.judging._rivals import ranking
from vbgp_jax.scoring import ChanceTest, HeldOut
from vbgp_jax.scoring.internal import LEVEL, OVERLAP, Aim, interval_over_sites, within_stratum_aucs
from vbgp_jax.studies.internal import Classes, Tested

NEARLY_ALWAYS = 0.8


class Calls(NamedTuple):
    """`positive` is None unless it was named. The last three are a validation's."""

    classes: Sequence[Any] = ()
    sizes: Sequence[int] = ()
    positive: Any = None
    aim: Aim = Aim()
    missed: Sequence[Any] = ()
    hardest_pair: Sequence[Any] = ()
    hardest_auc: float = np.nan
    beats_batch: bool | None = None
    ranks_well: str | None = None
    is_reversed: bool = False
    miscalibration: Mapping[str, str] = {}
    by_class: Sequence[Mapping[str, Any]] = ()


class Sites(NamedTuple):
    """The error at each left-out site, and the 95% interval of its mean at others.

    If the sites were aligned, `unaligned` has each one's error without that.
    """

    errors: dict[str, float]
    low: float
    high: float
    unaligned: dict[str, float] | None = None


def classes_of(results: Tested) -> Classes:
    assert isinstance(results.outcome, Classes)
    return results.outcome


def asked_for(results: Tested) -> Calls:
    if not isinstance(outcome := results.outcome, Classes):
        return Calls()
    positive = None if outcome.stated is None else results.positive
    return Calls(outcome.levels.tolist(), outcome.sizes.tolist(), positive, outcome.aim or Aim())


def weigh_calls(results: Tested, scores: pd.Series, test: ChanceTest, *, is_real: bool) -> Calls:
    """Beating chance on average can hide a class that is never found, or two that are alike."""
    calls, answers = asked_for(results), results.held_out(scores.name)
    if (level := scores.get("batch_alone_balanced_error", np.nan)) < chance(results):
        calls = calls._replace(beats_batch=bool(scores["balanced_error"] < level))
    if not is_real:
        return calls._replace(ranks_well=_ranks_well(results, test))
    errors = pd.Series(answers.is_wrong).groupby(answers.true).mean()
    calls = calls._replace(missed=results.classes[errors.index[errors >= 0.5]].tolist())
    pairs = combinations(errors.index, 2) if len(results.classes) > 2 else ()
    areas = pd.Series({pair: _pair_auc(results, answers, pair) for pair in pairs}).dropna()
    if areas.empty:
        return calls
    pair = results.classes[list(areas.idxmin())].tolist()
    return calls._replace(hardest_pair=pair, hardest_auc=areas.min())


def design_doubts(results: Tested, test: ChanceTest) -> list[Doubt]:
    """Classes that share no batch with another, and groups that look like sites."""
    design, codes, doubts = results.design, results.outcome.codes, []
    if design.strata is not None:
        is_present = pd.crosstab(design.strata, codes) > 0
        lone = results.classes[~is_present[is_present.sum(axis=1) > 1].any().to_numpy()]
        if 0 < len(lone) < len(results.classes):
            doubts.append(Doubt("lone classes", "classes never compared", names=lone.tolist()))
    if test.is_small and design.groups is not None:
        cells = pd.crosstab(design.groups, codes)
        if ((cells > 0).sum(axis=1).gt(1) & cells.max(axis=1).gt(1)).any():
            doubts.append(Doubt("large groups", "the groups"))
    return doubts


def weigh_sites(results: Tested, model: str) -> Sites | None:
    if results.design.sites is None:
        return None
    table = scores_by_origin(results, model)
    low, high = interval_over_sites(table["error"].to_numpy(), len(results.samples))
    unaligned = table["unaligned_error"].to_dict() if "unaligned_error" in table else None
    return Sites(table["error"].to_dict(), low, high, unaligned)


def scores_by_origin(results: Tested, model: str) -> pd.DataFrame:
    """A row for each site or batch: the model's scores, and any `class_sizes` there."""
    samples = results.samples
    origins = samples[results.design.origin].to_numpy()
    table = results.scores_by(origins)
    table = table[table["model"] == model].set_index("value")
    if not isinstance(results.outcome, Classes):
        return table
    sizes = pd.crosstab(origins, samples["label"].to_numpy())
    sizes = sizes.reindex(table.index, columns=results.classes, fill_value=0)
    # With one class it would only repeat the error.
    balanced = table.filter(regex="balanced_error$").where((sizes > 0).sum(axis=1) > 1, axis=0)
    return table.assign(
        class_sizes=sizes.to_numpy().tolist(),
        majority_error=1 - sizes.max(axis=1) / sizes.sum(axis=1),
        **balanced,
    )


def hard_samples(results: Tested) -> pd.DataFrame:
    """The samples that the verdict's model nearly always gets wrong, the surest first."""
    answers = [results.held_out(name) for name in ranking(results).index]
    wrong, best = [own.is_wrong for own in answers], answers[0]
    tests = {"wrong": wrong[0], "called": best.predicted, "all_models": np.mean(wrong, axis=0)}
    by_sample = pd.DataFrame(tests).groupby(best.row)
    table = by_sample.agg(
        n_wrong=("wrong", "sum"),
        n_tests=("wrong", "size"),
        called=("called", lambda called: np.bincount(called).argmax()),
        all_models=("all_models", "mean"),
    )
    table = table[table["n_wrong"] / table["n_tests"] >= NEARLY_ALWAYS]
    return table.assign(
        sample=results.samples.index.to_numpy()[table.index],
        true=results.outcome.values[table.index],
        called=results.classes[table["called"]],
    ).sort_values(["all_models", "n_wrong"], ascending=False, kind="stable")


def _ranks_well(results: Tested, test: ChanceTest) -> str | None:
    """With unequal classes, a model can rank samples well and still always name the larger."""
    table = ranking(results)
    areas = table.loc[table["balanced_error"] > chance(results) / 2, "auc"].dropna()
    if areas.empty or test.statistic != "balanced_error" or not test.n_effective:
        return None
    variance = OVERLAP / (3 * test.n_effective)  # Mann and Whitney's
    p_value = len(table) * stats.norm.sf((areas.max() - 0.5) / np.sqrt(variance))
    return areas.idxmax() if p_value <= LEVEL else None


def _pair_auc(results: Tested, answers: HeldOut, pair: tuple[int, int]) -> float:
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
    labels = (results.outcome.codes == pair[1]).astype(int)
    return within_stratum_aucs([two], labels[None], results.design.strata).item()
