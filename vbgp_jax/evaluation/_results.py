"""The tables that a sweep's outcomes are read through."""

import itertools
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from vbgp_jax.data import Dataset
from vbgp_jax.evaluation._metrics import Tested, fold_aucs, means, means_of_known, measure
from vbgp_jax.evaluation._outcomes import N_RANKED, Outcomes
from vbgp_jax.evaluation._plan import Plan
from vbgp_jax.evaluation._statistics import holm, paired_test, permutation_p_value, rate_interval

_FOLD_SCORES = ["error", "balanced_error", "auc", "log_loss", "brier"]
# The scores that get intervals and permutation tests, with the sign that makes each a loss.
_TESTED = {"error": 1, "balanced_error": 1, "auc": -1}


class Results:
    """What `cross_validate` and `load_results` return.

    Attributes
    ----------
    models : list of str
    classes : ndarray
    positive : label, or None for more than two classes unless one was named
    details : dict
        The models' settings, the splitter, the seed, the data's digest and package versions.
    """

    def __init__(self, plan: Plan, outcomes: dict[str, Outcomes]) -> None:
        self._plan, self._outcomes = plan, outcomes
        self._observed = plan.folds[plan.folds.permutation == 0]
        self.models = list(outcomes)
        self.classes = plan.classes
        self.positive = None if plan.positive is None else plan.classes.tolist()[plan.positive]
        self.details = plan.details

    def __repr__(self) -> str:
        return (
            f"<Results of {', '.join(self.models)}: {len(self._observed)} splits, "
            f"{self._plan.folds.permutation[-1]} permutations, {len(self.failures)} failed fits>"
        )

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each test sample of each split and model, with the observed labels.

        Its columns are model, split, repeat, fold, sample, true, predicted and p_<class>. The last
        are NaN for a model without probabilities.
        """
        parts = [self._tested(name) for name in self.models]
        tested = Tested(*map(np.concatenate, zip(*parts, strict=True)))
        models = np.repeat(np.array(self.models, object), [len(part.fold) for part in parts])
        columns = zip(self.classes, tested.probabilities.T, strict=True)
        return self._places(models, tested.fold).assign(
            sample=self._plan.samples.to_numpy()[tested.row],
            true=self.classes[tested.true],
            predicted=self.classes[tested.predicted],
            **{f"p_{label}": probabilities for label, probabilities in columns},
        )

    @cached_property
    def fold_scores(self) -> pd.DataFrame:
        """A row for each split and model: error, balanced_error, auc, log_loss and brier."""
        n_splits = len(self._observed)
        done = np.array([outcomes.done[:n_splits] for outcomes in self._outcomes.values()])
        model, fold = np.nonzero(done)
        scores = {
            score: np.array([self._split_scores[name][score] for name in self.models])[done]
            for score in _FOLD_SCORES
        }
        return self._places(np.array(self.models, object)[model], fold).assign(**scores)

    @cached_property
    def permutation_scores(self) -> pd.DataFrame:
        """A row for each model and permutation, from 1, scored as `summary` scores the labels."""
        permutations = np.arange(1, self._plan.folds.permutation[-1] + 1)
        places = {
            "model": np.repeat(np.array(self.models, object), len(permutations)),
            "permutation": np.tile(permutations, len(self.models)),
        }
        scores = {
            score: np.concatenate([self._run_scores[name][score][1:] for name in self.models])
            for score in _FOLD_SCORES
        }
        return pd.DataFrame(places | scores)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row for each fit without a result: model, permutation (0 is observed), split, cause."""
        causes = np.array([outcomes.causes for outcomes in self._outcomes.values()])
        model, fold = np.nonzero(causes != "")
        return pd.DataFrame(
            {
                "model": np.array(self.models, object)[model],
                "permutation": self._plan.folds.permutation[fold],
                "split": self._plan.folds.split[fold],
                "cause": causes[model, fold],
            }
        )

    def summary(self) -> pd.DataFrame:
        """A row for each model; docs/statistics.md defines the columns.

        AUC is the mean over the folds that hold two classes or more, so it is NaN under
        leave-one-out. The other scores pool all predictions. A model that failed in any observed
        fold has NaN scores, since a mean over the rest could flatter it.
        """
        rows = [self._summarise(name) for name in self.models]
        table = pd.DataFrame(rows, index=pd.Index(self.models, name="model"))
        if len(self.permutation_scores):
            for score, sign in _TESTED.items():
                losses = sign * table[score]
                null = sign * self.permutation_scores.pivot(
                    index="permutation", columns="model", values=score
                )
                # Against the best model of each permutation, which allows for having tried several.
                best = null[losses.dropna().index].min(axis=1, skipna=False).to_numpy()
                table[f"{score}_p_value"] = [
                    permutation_p_value(losses[name], null[name].to_numpy()) for name in self.models
                ]
                table[f"{score}_p_adjusted"] = [permutation_p_value(x, best) for x in losses]
        return table

    def compare(self, *, metric: str = "error") -> pd.DataFrame:
        """Paired differences, model_a minus model_b, for every pair of models.

        Each has a 95% interval (low, high) and a p_value from the Nadeau-Bengio corrected t test
        over splits, and p_holm, adjusted for the number of pairs. With many repeats that test can
        be liberal: p_conservative is p_holm with the repeats counted as one.

        Parameters
        ----------
        metric : {"error", "balanced_error", "auc", "log_loss", "brier"}
        """
        if metric not in _FOLD_SCORES:
            raise ValueError(f"metric must be one of {_FOLD_SCORES}, not {metric!r}.")
        values = {name: self._by_fold(name, metric) for name in self.models}
        test = partial(paired_test, test_to_train=self._test_to_train, n_units=self._n_units)
        records = [
            (a, b, *test(values[a] - values[b]), test(values[a] - values[b], one_pass=True)[-1])
            for a, b in itertools.combinations(self.models, 2)
        ]
        columns = ["model_a", "model_b", "difference", "low", "high", "p_value", "one_pass"]
        table = pd.DataFrame(records, columns=columns)
        return table.drop(columns="one_pass").assign(
            p_holm=holm(table["p_value"].to_numpy(float)),
            p_conservative=holm(table["one_pass"].to_numpy(float)),
        )

    def stability(self, *, top: int = 20) -> pd.DataFrame:
        """The share of splits in which each feature is among a model's `top`, at most 200.

        There is a row for each feature, the most stable first, and a column for each model that
        ranks features, by `feature_importances_` or else by the size of `coef_`.
        """
        check_scalar(top, "top", Integral, min_val=1, max_val=N_RANKED)
        features = self._plan.features.to_flat_index().rename("feature")
        shares = {}
        for name, outcomes in self._outcomes.items():
            if len(outcomes.ranking):
                _, feature, rank = outcomes.ranking.T
                counts = np.bincount(feature[rank <= top], minlength=len(features))
                shares[name] = counts / len(self._observed)
        table = pd.DataFrame(shares, index=features)
        return table.iloc[np.argsort(-table.sum(axis=1).to_numpy(), kind="stable")]

    def report(self, path: str | Path, *, data: Dataset | None = None) -> Path:
        """Write one self-contained HTML page: the verdict, plots, stable features and methods.

        Parameters
        ----------
        path : file name
        data : Dataset or None
            The set that was cross-validated, to add its name, notes, citation and checksums.
        """
        # The report is built on this class, and needs matplotlib: import it only when asked.
        from vbgp_jax.report._page import write_report

        return write_report(self, Path(path).expanduser(), data)

    def _places(self, models: np.ndarray, numbers: np.ndarray) -> pd.DataFrame:
        columns = {
            name: getattr(self._observed, name)[numbers] for name in ("split", "repeat", "fold")
        }
        return pd.DataFrame({"model": models, **columns})

    def _tested(self, name: str, *, with_permutations: bool = False) -> Tested:
        """The answers in the model's finished folds."""
        folds, outcomes = (
            self._plan.folds if with_permutations else self._observed,
            self._outcomes[name],
        )
        fold, place = np.nonzero((folds.test >= 0) & outcomes.done[: len(folds), None])
        row = folds.test[fold, place]
        answers = outcomes.predicted[fold, place], outcomes.scores[fold, place]
        return Tested(
            fold, row, folds.labels[fold, row], *answers, outcomes.has_probabilities[fold]
        )

    def _aucs(self, tested: Tested, n_folds: int) -> np.ndarray:
        sizes = np.bincount(tested.fold, minlength=n_folds)
        return fold_aucs(tested.true, tested.sort_keys, sizes, self._plan.positive)

    @cached_property
    def _split_scores(self) -> dict[str, dict[str, np.ndarray]]:
        """Each model's scores in each observed fold."""
        n_splits, scores = len(self._observed), {}
        for name in self.models:
            tested = self._tested(name)
            aucs = self._aucs(tested, n_splits)
            scores[name] = measure(tested, tested.fold, n_splits) | {"auc": aucs}
        return scores

    @cached_property
    def _run_scores(self) -> dict[str, dict[str, np.ndarray]]:
        """Each model's scores under each labelling. They are NaN if any of its folds failed."""
        runs, scores = self._plan.folds.permutation, {}
        n_runs = runs[-1] + 1
        for name, outcomes in self._outcomes.items():
            tested = self._tested(name, with_permutations=True)
            tested = tested.take(~np.isin(runs, runs[~outcomes.done])[tested.fold])
            aucs = means_of_known(self._aucs(tested, len(runs)), runs, n_runs)
            scores[name] = measure(tested, runs[tested.fold], n_runs) | {"auc": aucs}
        return scores

    def _is_whole(self, name: str) -> bool:
        return bool(self._outcomes[name].done[: len(self._observed)].all())

    def _by_fold(self, name: str, score: str) -> np.ndarray:
        n_splits = len(self._observed)
        if not self._is_whole(name):
            return np.full(n_splits, np.nan)
        if score == "balanced_error":
            fold, _, true, predicted, *_ = self._tested(name)
            counts = np.bincount(true)
            n_classes = np.count_nonzero(counts)
            if len(np.unique(fold * len(counts) + true)) < n_splits * n_classes:
                # A fold that lacks a class cannot be balanced alone: take its share of the total.
                return np.bincount(fold, (true != predicted) / counts[true]) * n_splits / n_classes
        return self._split_scores[name][score]

    @cached_property
    def _test_to_train(self) -> float:
        return float(np.sum(self._observed.test >= 0) / np.sum(self._observed.train >= 0))

    @cached_property
    def _tested_units(self) -> pd.Series:
        """The sample, or else the group, of each test row, indexed by its class."""
        rows = self._observed.test[self._observed.test >= 0]
        units = rows if self._plan.groups is None else self._plan.groups[rows]
        return pd.Series(units, self._observed.labels[0, rows])

    @cached_property
    def _n_units(self) -> int:
        return self._tested_units.nunique()

    @cached_property
    def _n_balanced(self) -> float:
        """How many independent samples in equal classes the tested ones are worth."""
        sizes = self._tested_units.groupby(level=0).nunique()
        return min(self._n_units, len(sizes) ** 2 / (1 / sizes).sum())

    def _summarise(self, name: str) -> dict[str, Any]:
        true = self._tested_units.index.to_numpy()
        row: dict[str, Any] = {score: self._run_scores[name][score][0] for score in _FOLD_SCORES}
        row |= {"sensitivity": np.nan, "specificity": np.nan, "positive": self.positive}
        if self._is_whole(name) and self._plan.positive is not None:
            is_positive = true == self._plan.positive
            called = self._tested(name).predicted == self._plan.positive
            row["specificity"], row["sensitivity"] = means(called == is_positive, is_positive, 2)
        row["majority_error"] = 1 - np.bincount(true).max() / len(true)

        for score in _TESTED:
            size = self._n_units if score == "error" else self._n_balanced
            interval = rate_interval(
                row[score], self._by_fold(name, score), self._test_to_train, size
            )
            row[f"{score}_low"], row[f"{score}_high"] = interval
        row["auc_splits"] = np.count_nonzero(~np.isnan(self._by_fold(name, "auc")))
        row["splits"] = len(self._observed)
        row["failed_fits"] = np.count_nonzero(~self._outcomes[name].done)
        return row
