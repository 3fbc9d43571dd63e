"""The scores of a sweep's runs: one on the observed labels, and one on each permutation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from vbgp_jax.evaluation._outcomes import Outcomes
from vbgp_jax.evaluation._plan import Plan
from vbgp_jax.scoring import ChanceTest
from vbgp_jax.scoring.internal import (
    SCORES,
    SIGNS,
    choose_statistic,
    count_unshuffled,
    effective_size,
    exchangeable_pools,
    fold_aucs,
    keep_units_whole,
    means_of_known,
    measure,
    permutation_p_value,
    within_stratum_aucs,
)

# The scores that get permutation tests, with the sign that makes each a loss.
TESTED = {"error": 1, "balanced_error": 1, "auc": -1}


@dataclass(frozen=True, eq=False)
class Runs:
    plan: Plan
    outcomes: Mapping[str, Outcomes]

    @cached_property
    def statistic(self) -> str:
        """What the verdict rests on."""
        is_moved = self.plan.aim is not None
        return choose_statistic(self._labellings[0], self.plan.strata, by_ranking=is_moved)

    def observed(self, score: str) -> pd.Series:
        return self._scores[score].iloc[0]

    def shuffled(self) -> pd.DataFrame:
        permutations = np.arange(1, len(self._labellings))
        places = {
            "model": np.repeat(np.array(list(self.outcomes), object), len(permutations)),
            "permutation": np.tile(permutations, len(self.outcomes)),
        }
        scores = {name: table.to_numpy()[1:].T.ravel() for name, table in self._scores.items()}
        return pd.DataFrame(places | scores)

    def p_values(self, signs: Mapping[str, int]) -> pd.DataFrame:
        """A row for each model, and no columns if there are no permutations."""
        table, primary = pd.DataFrame(index=list(self.outcomes)), self.plan.details.get("primary")
        for score, sign in signs.items() if len(self._labellings) > 1 else ():
            losses, null = sign * self.observed(score), sign * self._scores[score].iloc[1:]
            # Against the best model of each permutation, which allows for having tried several.
            best = null[losses.dropna().index].min(axis=1, skipna=False).to_numpy()
            table[f"{score}_p_value"] = [
                permutation_p_value(loss, null[name].to_numpy()) for name, loss in losses.items()
            ]
            table[f"{score}_p_adjusted"] = [
                permutation_p_value(loss, null[name].to_numpy() if name == primary else best)
                for name, loss in losses.items()
            ]
        return table

    def test(self) -> ChanceTest | None:
        """Of the contenders that finished every observed split, if any did."""
        plan, statistic, n_splits = self.plan, self.statistic, len(self.plan.observed)
        models = plan.contenders(
            [name for name, own in self.outcomes.items() if own.done[:n_splits].all()]
        )
        # A store may hold shuffles that parted a group's replicates, and so flatter the result.
        units = exchangeable_pools(self._labellings[0], plan.groups, plan.strata)
        if not models or not keep_units_whole(self._labellings, units):
            return None
        losses = SIGNS[statistic] * self._scores[statistic][models]
        best = SIGNS[statistic] * losses.min(axis=1, skipna=False).to_numpy()
        test = plan.observed.test
        rows = np.unique(test[test >= 0])
        labels = self._labellings[0, rows]
        design = (None if column is None else column[rows] for column in (plan.groups, plan.strata))
        return ChanceTest(
            statistic,
            losses.iloc[0].sort_values(kind="stable").index.tolist(),
            float(best[0]),
            best[1:],
            count_unshuffled(self._labellings),
            effective_size(labels, exchangeable_pools(labels, *design)),
        )

    @cached_property
    def _labellings(self) -> np.ndarray:
        return self.plan.folds.labels[self.plan.folds.split == 0]

    @cached_property
    def _scores(self) -> dict[str, pd.DataFrame]:
        """For each score, runs x models. It is NaN where any of a run's folds failed."""
        by_model = {name: self._score_runs(name) for name in self.outcomes}
        return {
            score: pd.DataFrame({name: own[score] for name, own in by_model.items()})
            for score in dict.fromkeys([*SCORES, self.statistic])
        }

    def _score_runs(self, model: str) -> dict[str, np.ndarray]:
        plan, runs, n_runs = self.plan, self.plan.folds.permutation, len(self._labellings)
        answers = self.outcomes[model].held_out(plan.folds)
        answers = answers.take(~np.isin(runs, runs[~self.outcomes[model].done])[answers.fold])
        sizes = np.bincount(answers.fold, minlength=len(runs))
        aucs = fold_aucs(answers.true, answers.sort_keys, sizes, plan.positive)
        scores = measure(answers, runs[answers.fold], n_runs)
        scores["auc"] = means_of_known(aucs, runs, n_runs)
        if self.statistic not in scores:
            bounds = np.searchsorted(runs[answers.fold], np.arange(n_runs + 1))
            scores[self.statistic] = within = np.full(n_runs, np.nan)
            for run in np.flatnonzero(np.diff(bounds)):
                own = answers.take(slice(bounds[run], bounds[run + 1]))
                within[run] = within_stratum_aucs(
                    [own], self._labellings[[run]], plan.strata
                ).item()
        return scores
