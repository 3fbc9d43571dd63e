"""The tables that a sweep's outcomes are read through."""

import itertools
from collections.abc import Iterator
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from vbgp_jax.data import Dataset
from vbgp_jax.evaluation._metrics import fold_aucs, mean_of_known, measure, pool, sort_keys
from vbgp_jax.evaluation._outcomes import N_RANKED, Failure, Outcome
from vbgp_jax.evaluation._plan import Fold, Plan
from vbgp_jax.evaluation._statistics import holm, paired_test, permutation_p_value, rate_interval

_FOLD_SCORES = ["error", "balanced_error", "auc", "log_loss", "brier"]
# The scores that get intervals and permutation tests, with the sign that makes each a loss.
_TESTED = {"error": 1, "balanced_error": 1, "auc": -1}
_PLACE = ["model", "split", "repeat", "fold"]

Fits = list[tuple[Fold, Outcome]]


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

    def __init__(self, plan: Plan, outcomes: dict[str, list[Outcome | Failure]]) -> None:
        self._plan, self._outcomes = plan, outcomes
        self._observed = [fold for fold in plan.folds if fold.permutation == 0]
        self.models = list(outcomes)
        self.classes = plan.classes
        self.positive = None if plan.positive is None else plan.classes.tolist()[plan.positive]
        self.details = plan.details

    def __repr__(self) -> str:
        return (
            f"<Results of {', '.join(self.models)}: {len(self._observed)} splits, "
            f"{self._plan.folds[-1].permutation} permutations, {len(self.failures)} failed fits>"
        )

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each test sample of each split and model, with the observed labels.

        Its columns are model, split, repeat, fold, sample, true, predicted and p_<class>. The last
        are NaN for a model without probabilities.
        """
        fits = [(name, *fit) for name in self.models for fit in self._fits(name)]
        places = pd.DataFrame([(n, f.split, f.repeat, f.fold) for n, f, _ in fits], columns=_PLACE)
        table = places.loc[places.index.repeat([len(fold.test) for _, fold, _ in fits])]
        rows = _join([fold.test for _, fold, _ in fits])
        probabilities = np.vstack(
            [np.empty((0, len(self.classes)))]
            + [o.scores if o.has_probabilities else o.scores * np.nan for _, _, o in fits]
        )
        return table.reset_index(drop=True).assign(
            sample=self._plan.samples.to_numpy()[rows],
            true=self.classes[self._observed[0].labels[rows]],
            predicted=self.classes[_join([outcome.predicted for _, _, outcome in fits])],
            **{f"p_{label}": p for label, p in zip(self.classes, probabilities.T, strict=True)},
        )

    @cached_property
    def fold_scores(self) -> pd.DataFrame:
        """A row for each split and model: error, balanced_error, auc, log_loss and brier."""
        records = []
        for name in self.models:
            fits = self._fits(name)
            for (fold, outcome), auc in zip(fits, self._aucs(fits), strict=True):
                place = dict(zip(_PLACE, (name, fold.split, fold.repeat, fold.fold), strict=True))
                records.append(place | measure(fold.labels[fold.test], outcome) | {"auc": auc})
        return pd.DataFrame(records, columns=_PLACE + _FOLD_SCORES)

    @cached_property
    def permutation_scores(self) -> pd.DataFrame:
        """A row for each model and permutation, from 1, scored as `summary` scores the labels."""
        records = [
            {"model": name, "permutation": permutation, **self._score(fits)}
            for name in self.models
            for permutation, fits in self._runs(name)
            if permutation > 0
        ]
        return pd.DataFrame(records, columns=["model", "permutation", *_FOLD_SCORES])

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row for each fit without a result: model, permutation (0 is observed), split, cause."""
        records = [
            (name, fold.permutation, fold.split, outcome.cause)
            for name, outcomes in self._outcomes.items()
            for fold, outcome in zip(self._plan.folds, outcomes, strict=True)
            if isinstance(outcome, Failure)
        ]
        return pd.DataFrame(records, columns=["model", "permutation", "split", "cause"])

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
        for name in self.models:
            rankings = [outcome.ranking for _, outcome in self._fits(name)]
            if any(len(ranking) for ranking in rankings):
                feature, rank = np.concatenate(rankings).T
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

    def _fits(self, name: str) -> Fits:
        """The model's finished folds of the observed labels."""
        pairs = zip(self._observed, self._outcomes[name], strict=False)
        return [(fold, outcome) for fold, outcome in pairs if isinstance(outcome, Outcome)]

    def _runs(self, name: str) -> Iterator[tuple[int, Fits]]:
        """Each labelling's number and folds. If any of those failed, it has none."""
        pairs = zip(self._plan.folds, self._outcomes[name], strict=True)
        for permutation, group in itertools.groupby(pairs, lambda pair: pair[0].permutation):
            run = list(group)
            fits = [(fold, outcome) for fold, outcome in run if isinstance(outcome, Outcome)]
            yield permutation, fits if len(fits) == len(run) else []

    def _score(self, fits: Fits) -> dict[str, float]:
        if not fits:
            return dict.fromkeys(_FOLD_SCORES, np.nan)
        pooled = pool([outcome for _, outcome in fits])
        scores = measure(_truths(fits), pooled) | {"auc": mean_of_known(self._aucs(fits))}
        return {name: scores[name] for name in _FOLD_SCORES}

    def _aucs(self, fits: Fits) -> np.ndarray:
        if not fits:
            return np.empty(0)
        keys = sort_keys(pool([outcome for _, outcome in fits]))
        sizes = [len(fold.test) for fold, _ in fits]
        return fold_aucs(_truths(fits), keys, sizes, self._plan.positive)

    def _by_fold(self, name: str, score: str) -> np.ndarray:
        fits = self._fits(name)
        if len(fits) < len(self._observed):
            return np.full(len(self._observed), np.nan)
        if score == "balanced_error":
            truths = [fold.labels[fold.test] for fold, _ in fits]
            counts = np.bincount(np.concatenate(truths))
            n_classes = np.count_nonzero(counts)
            if any(len(set(true)) < n_classes for true in truths):
                # A fold that lacks a class cannot be balanced alone: take its share of the total.
                wrong = [
                    true[true != o.predicted] for true, (_, o) in zip(truths, fits, strict=True)
                ]
                return np.array([np.sum(1 / counts[w]) for w in wrong]) * len(fits) / n_classes
        return self.fold_scores[score].to_numpy(float)[self.fold_scores["model"].to_numpy() == name]

    @cached_property
    def _test_to_train(self) -> float:
        return sum(len(f.test) for f in self._observed) / sum(len(f.train) for f in self._observed)

    @cached_property
    def _tested_units(self) -> pd.Series:
        """The sample, or else the group, of each test row, indexed by its class."""
        rows = _join([fold.test for fold in self._observed])
        units = rows if self._plan.groups is None else self._plan.groups[rows]
        return pd.Series(units, self._observed[0].labels[rows])

    @cached_property
    def _n_units(self) -> int:
        return self._tested_units.nunique()

    @cached_property
    def _n_balanced(self) -> float:
        """How many independent samples in equal classes the tested ones are worth."""
        sizes = self._tested_units.groupby(level=0).nunique()
        return min(self._n_units, len(sizes) ** 2 / (1 / sizes).sum())

    def _summarise(self, name: str) -> dict[str, Any]:
        _, fits = next(self._runs(name))
        true = self._tested_units.index.to_numpy()
        row: dict[str, Any] = self._score(fits)
        row |= {"sensitivity": np.nan, "specificity": np.nan, "positive": self.positive}
        if fits and self._plan.positive is not None:
            is_positive = true == self._plan.positive
            called = _join([outcome.predicted for _, outcome in fits]) == self._plan.positive
            row["sensitivity"] = mean_of_known(called[is_positive])
            row["specificity"] = mean_of_known(~called[~is_positive])
        row["majority_error"] = 1 - np.bincount(true).max() / len(true)

        for score in _TESTED:
            size = self._n_units if score == "error" else self._n_balanced
            interval = rate_interval(
                row[score], self._by_fold(name, score), self._test_to_train, size
            )
            row[f"{score}_low"], row[f"{score}_high"] = interval
        row["auc_splits"] = np.count_nonzero(~np.isnan(self._by_fold(name, "auc")))
        row["splits"] = len(self._observed)
        row["failed_fits"] = np.count_nonzero(self.failures["model"] == name)
        return row


def _truths(fits: Fits) -> np.ndarray:
    return np.concatenate([fold.labels[fold.test] for fold, _ in fits])


def _join(arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.int32), *arrays])
