"""The outcome of a classification."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets

from vbgp_jax.internal.messages import count, listing, near_match, quoted
from vbgp_jax.internal.protocol import to_members
from vbgp_jax.scoring import ChanceTest, HeldOut
from vbgp_jax.scoring import internal as scoring
from vbgp_jax.scoring.internal import Aim, ClassScorer, Pool
from vbgp_jax.studies._design import Design
from vbgp_jax.studies._outcome import Outcome


@dataclass(frozen=True, eq=False)
class Classes(Outcome):
    """The levels are the classes. Any `aim` is for the `stated` one, which is to be detected."""

    stated: int | None = None
    aim: Aim | None = None
    guessed: int | None = None  # the positive class of a store that does not say it was stated

    kind: ClassVar = "classes"
    scores: ClassVar = scoring.SCORES
    tested: ClassVar = "error", "balanced_error", "auc"
    tie_breakers: ClassVar = "balanced_error", "auc"
    gain_scores: ClassVar = "log_loss", "balanced_error", "auc"
    part_score: ClassVar = "error"
    signs: ClassVar = dict.fromkeys(scores, 1) | {"auc": -1} | scoring.SIGNS

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        if y.dtype == object:
            y = pd.Series(y).infer_objects().to_numpy()
        if y.dtype == object and not all(isinstance(label, str) for label in y):
            raise ValueError("The labels in y must be all text or all numbers. Use y.astype(str).")
        check_classification_targets(y)
        classes = cls(*np.unique(y, return_inverse=True))
        if classes.width < 2:
            raise ValueError(f"y has only one class, {y.tolist()[0]!r}. At least two are needed.")
        return classes

    @classmethod
    def among(cls, levels: np.ndarray, y: np.ndarray) -> Self:
        """Of a model's classes. A file's labels are text, while the model may know numbers."""
        known = {str(label): n for n, label in enumerate(levels.tolist())}
        known |= {label: n for n, label in enumerate(levels.tolist())}
        if levels.dtype.kind == "f":
            known |= {f"{label:g}": n for n, label in enumerate(levels.tolist())}
        codes = np.array([known.get(label, known.get(str(label), -1)) for label in y.tolist()])
        if unknown := list(dict.fromkeys(map(str, y[codes < 0]))):
            advice = near_match(unknown, map(str, levels)) or (
                "Relabel those samples, or leave them out, as --classes does."
            )
            raise ValueError(
                f"The model does not know the class of {count(int(np.sum(codes < 0)), 'sample')}: "
                f"{listing(unknown)}. It was trained on {listing(levels, 20)}. {advice}"
            )
        return cls(levels, codes)

    def aimed(self, positive: Any, aim: Aim, *, is_weighted: bool) -> Self:
        """With the class that a user named, and what they ask of a test for it."""
        stated = scoring.stated_positive(positive, self.levels)
        checked = Aim.of(self.levels, stated, *aim, is_weighted=is_weighted)
        return replace(self, stated=stated, aim=checked)

    @property
    def positive(self) -> int | None:
        """The class that scores point toward: the stated one, or else the second of two."""
        choices = self.stated, self.guessed, 1 if self.width == 2 else None
        return next((own for own in choices if own is not None), None)

    @property
    def positive_label(self) -> Any:
        return None if self.positive is None else self.levels.tolist()[self.positive]

    @property
    def sizes(self) -> pd.Series:
        return pd.Series(np.bincount(self.codes, minlength=self.width), self.levels)

    def n_units(self, design: Design) -> pd.Series:
        """Of each class."""
        return pd.Series(design.units).groupby(self.values).nunique()

    @property
    def details(self) -> dict[str, Any]:
        point = {} if self.aim is None else {"operating_point": self.aim._asdict()}
        return {"positive_was_named": self.stated is not None} | point

    @property
    def in_words(self) -> str:
        return ", ".join(f"{label}: {size:,}" for label, size in self.sizes.items())

    @property
    def captions(self) -> np.ndarray:
        return self.values

    def columns(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        return {"label": self.levels[codes]}

    @property
    def strata(self) -> np.ndarray:
        return self.codes

    def check_folds(self, n_folds: int, design: Design) -> None:
        sizes, unit = self.n_units(design), "sample" if design.groups is None else "group"
        if (smallest := sizes.min()) >= n_folds:
            return
        remedy = f"Use at most {smallest} folds, or leave that class out."
        if design.groups is not None and sizes.max() == 1:
            remedy = "The groups are the classes. Group by patient or pair instead, or not at all."
        elif smallest == 1:
            remedy = "No stratified split is possible: leave that class out."
        raise ValueError(
            f"Class {self.levels.tolist()[sizes.argmin()]!r} has {count(smallest, unit)}, fewer "
            f"than the {n_folds} folds. {remedy}"
        )

    def check_without(self, site: str, design: Design) -> None:
        if not len(absent := np.delete(self.levels, self.codes[design.sites != site])):
            return
        cause = f"Only site {quoted(site)} has samples of {listing(absent)}"
        if self.width - len(absent) < 2:
            raise ValueError(
                f"{cause}, so without it there is nothing to learn. Give that column as the batch "
                "(--batch, or batches= in Python) instead of leaving it out."
            )
        warnings.warn(f"{cause}. When it is left out, those samples are all missed.", stacklevel=6)

    def can_teach(self, codes: np.ndarray) -> np.ndarray:
        return to_members(codes, self.width).all(axis=1)

    def pools(self, design: Design, sides: np.ndarray | None = None) -> list[Pool]:
        return scoring.exchangeable_pools(self.codes, design.groups, design.strata, sides)

    @property
    def width(self) -> int:
        return len(self.levels)

    def ask(self, model: Any, X: Any, trained: Any = None) -> tuple[np.ndarray, np.ndarray, bool]:
        return ask_classifier(model, X, self.levels)

    def tabulate(self, answers: HeldOut) -> dict[str, np.ndarray]:
        calls = {"true": self.levels[answers.true], "predicted": self.levels[answers.predicted]}
        columns = zip(self.levels, answers.probabilities.T, strict=True)
        return calls | {f"p_{label}": probabilities for label, probabilities in columns}

    def scorer(
        self, answers: HeldOut, design: Design, n_folds: int, test_to_train: float
    ) -> ClassScorer:
        folds = n_folds, test_to_train, design.sites is not None
        return ClassScorer(answers, self.positive, design.groups, *folds)

    def summarise(self, scorer: ClassScorer) -> dict[str, float]:
        prevalence = None if self.aim is None else self.aim.prevalence
        n_areas = {"auc_splits": int(np.count_nonzero(~np.isnan(scorer.by_fold["auc"])))}
        return scorer.overall | scorer.intervals | scorer.predictive(prevalence) | n_areas

    def guesses(self, like: ClassScorer, train: np.ndarray, design: Design) -> dict[str, Any]:
        true = like.answers.true
        columns = {
            "positive": self.positive_label,
            "majority_error": 1 - np.bincount(true).max() / len(true),
        }
        if design.batches is None or not train.size:
            return columns
        guess = scoring.batch_alone(like.answers, train, self.codes, design.batches)
        scores = replace(like, answers=guess).overall
        return columns | {f"batch_alone_{name}": scores[name] for name in self.tested}

    def chance(self, score: str, answers: HeldOut) -> float:
        return 1 - 1 / len(np.unique(answers.true)) if score == self.main_score else 0.5

    def contributions(self, scorer: ClassScorer) -> np.ndarray:
        true = scorer.answers.true
        return scorer.answers.is_wrong / np.bincount(true)[true] / len(np.unique(true))

    def within(self, scorer: ClassScorer, batches: np.ndarray) -> ClassScorer:
        return replace(scorer, answers=scoring.within_batches(scorer.answers, batches))

    def statistic(self, design: Design) -> str:
        return scoring.choose_statistic(self.codes, design.strata, by_ranking=self.aim is not None)

    def score_runs(
        self, answers: HeldOut, runs: np.ndarray, labellings: np.ndarray, design: Design
    ) -> dict[str, np.ndarray]:
        n_runs, sizes = len(labellings), np.bincount(answers.fold, minlength=len(runs))
        aucs = scoring.fold_aucs(answers.true, answers.sort_keys, sizes, self.positive)
        scores = scoring.measure(answers, runs[answers.fold], n_runs)
        scores["auc"] = scoring.means_of_known(aucs, runs, n_runs)
        if (statistic := self.statistic(design)) not in scores:
            bounds = np.searchsorted(runs[answers.fold], np.arange(n_runs + 1))
            scores[statistic] = areas = np.full(n_runs, np.nan)
            for run in np.flatnonzero(np.diff(bounds)):
                own = [answers.take(slice(bounds[run], bounds[run + 1]))]
                area = scoring.within_stratum_aucs(own, labellings[[run]], design.strata)
                areas[run] = area.item()
        return scores

    def shuffle_test(
        self, answers: Mapping[str, HeldOut], design: Design, within: Any, inflation: float
    ) -> ChanceTest:
        strata, is_moved = scoring.combine(design.strata, within), self.aim is not None
        return scoring.approximate_test(
            answers, self.codes, design.groups, strata, inflation=inflation, by_ranking=is_moved
        )

    def n_unshuffled(self, labellings: np.ndarray) -> int:
        return scoring.count_unshuffled(labellings)

    def worth(self, design: Design) -> float:
        return scoring.effective_size(self.codes, self.pools(design))

    def after_choosing(self, scorers: Sequence[ClassScorer], design: Design) -> dict[str, float]:
        name, strata, labels = self.statistic(design), design.strata, self.codes
        merits = [scoring.class_merits(own.answers, strata, name, len(labels)) for own in scorers]

        def statistic(scorer: ClassScorer) -> dict[str, float]:
            if name in self.scores:
                return {}
            return {
                name: scoring.within_stratum_aucs([scorer.answers], labels[None], strata).item()
            }

        signs = self.signs | dict.fromkeys(scoring.CLASS_RATES, -1)
        scores = scoring.without_optimism(scorers, np.array(merits), labels, statistic, signs)
        fair = scores.clip(0, np.where(scores.index == "log_loss", np.inf, 1)).to_dict()
        fair |= scorers[0].intervals_around(fair)
        return fair | scoring.predictive_values(fair, self.summarise(scorers[0])["prevalence"])


def ask_classifier(model: Any, X: Any, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """The predicted classes and the scores of the rows X, and whether those are probabilities."""
    has_probabilities = hasattr(model, "predict_proba")
    scores = np.full((len(X), len(classes)), np.nan)
    if has_probabilities:
        scores[:] = 0  # for a class that the training rows lack
        scores[:, _class_numbers(model.classes_, classes)] = model.predict_proba(X)
        if not np.isfinite(scores).all():
            raise ValueError("predict_proba returned NaN or infinity")
    elif hasattr(model, "decision_function"):
        values = np.asarray(model.decision_function(X))
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
        is_pairwise = len(classes) > 2 and "ovo" in map(str, model.get_params().values())
        if values.shape == scores.shape and not is_pairwise:
            scores[:] = values
    predicted = _class_numbers(model.predict(X), classes)
    if len(predicted) != len(X):
        raise ValueError(f"predict returned {len(predicted)} labels for {len(X)} samples")
    return predicted, scores, has_probabilities


def _class_numbers(labels: Any, classes: np.ndarray) -> np.ndarray:
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    try:
        return np.array([numbers[label] for label in np.ravel(labels).tolist()])
    except KeyError as error:
        raise ValueError(f"the model predicts {error}, which is not a class of y") from None
