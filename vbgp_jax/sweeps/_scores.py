"""The tables that a sweep's fits are read through."""

import itertools
from collections.abc import Callable, Hashable, Mapping
from copy import deepcopy
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vbgp_jax.internal.checks import check_choice, check_count
from vbgp_jax.scoring import ChanceTest, HeldOut
from vbgp_jax.scoring.internal import Scorer, combine, holm, paired_test
from vbgp_jax.studies.internal import Tested
from vbgp_jax.sweeps._fits import N_RANKED, Record
from vbgp_jax.sweeps._headline import Headline, choose_headline
from vbgp_jax.sweeps._inspection import among_measurements
from vbgp_jax.sweeps._learning import learning_curve
from vbgp_jax.sweeps._operating import OperatingPoints
from vbgp_jax.sweeps._parts import added_value
from vbgp_jax.sweeps._permutations import Permutations
from vbgp_jax.sweeps._plan import LookAlikes
from vbgp_jax.sweeps._unaligned import unaligned_record


class SweepScores(Tested):
    """The tables of `Results`, which is documented for users. They judge nothing."""

    def __init__(self, record: Record) -> None:
        plan = self._plan = record.plan
        super().__init__(list(record.fits), plan.features, plan.outcome, plan.design)
        self.spec, self.provenance, self.roles = plan.spec, plan.provenance, plan.roles
        self._record, self._observed = record, plan.observed
        self._permutations = Permutations(plan, record.fits)  # They have no operating point.
        points = self._points = OperatingPoints.of(record)
        self._fits = {name: points.applied(name) for name in self.models} if points else record.fits
        self._tests: dict[Hashable, ChanceTest] = {}

    def __repr__(self) -> str:
        return (
            f"<Results of {', '.join(self.models)}: {len(self._observed)} splits, "
            f"{self.spec.permutations} permutations, {len(self.failures)} failed fits>"
        )

    @cached_property
    def samples(self) -> pd.DataFrame:
        """A row for each sample, with its ``label`` and any ``group``, ``batch`` and ``site``.

        In place of the label, it may have a ``response``, or a ``time`` and an ``event``.
        ``has_copy`` marks the samples that are identical to one outside their group.
        """
        plan, groups = self._plan, self.design.groups
        has_copy = np.isin(np.arange(len(plan.samples)), plan.identical_rows)
        columns = self.outcome.columns(self.outcome.codes)
        columns |= {} if groups is None else {"group": groups}
        return pd.DataFrame(columns | self.design.origins | {"has_copy": has_copy}, plan.samples)

    @cached_property
    def headline(self) -> Headline | None:
        """The model that the verdict is about, with its scores. None if no model finished."""
        if not self.finished:
            return None
        scorers = {name: self._scorers[name] for name in self.finished}
        return choose_headline(self._plan, self._summary, scorers)

    @cached_property
    def unaligned(self) -> "SweepScores | None":
        """If the sites were aligned, the tables of the same models and splits without that."""
        return SweepScores(unaligned_record(self._record)) if self.spec.align else None

    @property
    def look_alikes(self) -> LookAlikes | None:
        """Possible replicates, and the second test. Only a positive result has them sought."""
        return self._plan.look_alikes

    @cached_property
    def splits(self) -> pd.DataFrame:
        """A row for each split of the observed labels, with its split, repeat and fold."""
        columns = "split", "repeat", "fold"
        return pd.DataFrame({name: getattr(self._observed, name) for name in columns})

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each model, split and test sample.

        - ``model``, ``split``, ``repeat``, ``fold``, ``sample``: which prediction this is.
        - ``true``, ``predicted``: the sample's class, and the class that the model called.
        - ``p_<class>``: the probability of each class, or NaN if the model gives none.
        - ``batch``, ``site``: the sample's, if the sweep had batches or left sites out.

        For numbers, ``true`` and ``predicted`` are followed by ``low`` and ``high``, the 90%
        prediction interval. For survival, ``time`` and ``event`` are followed by these:

        - ``risk``: higher means earlier, and 0 is the median of that split's training samples.
        - ``risk_group``: "high" if the risk is above 0, and otherwise "low".
        - ``event_free``: the probability of having no event by the horizon.
        """
        parts = [self.held_out(name) for name in self.models]
        answers = HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
        models = np.repeat(np.array(self.models, object), [len(part.fold) for part in parts])
        return self._places(models, answers.fold).assign(
            sample=self._plan.samples.to_numpy()[answers.row],
            **self.outcome.tabulate(self._points.adjusted(answers) if self._points else answers),
            **{name: column[answers.row] for name, column in self.design.origins.items()},
        )

    @cached_property
    def fold_scores(self) -> pd.DataFrame:
        """The main scores of each model in each split. They are the metrics of `compare`."""
        n_splits = len(self._observed)
        done = np.array([fits.done[:n_splits] for fits in self._fits.values()])
        model, fold = np.nonzero(done)
        scores = {
            score: np.array([scorer.by_fold[score] for scorer in self._scorers.values()])[done]
            for score in self.outcome.scores
        }
        return self._places(np.array(self.models, object)[model], fold).assign(**scores)

    @cached_property
    def permutation_scores(self) -> pd.DataFrame:
        """A row for each model and permutation, from 1, scored as `summary` scores the labels."""
        return self._permutations.shuffled()

    @cached_property
    def thresholds(self) -> pd.DataFrame:
        """A row for each ``model`` and ``split``, if a specificity or sensitivity was asked for.

        A sample is called the ``positive`` class above the ``threshold``. That is a probability as
        in `predictions`, or a decision value for a model that gives no probabilities.
        """
        rows = self._points.thresholds() if self._points else []
        return pd.DataFrame(rows, columns=["model", "split", "positive", "threshold"])

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The model, permutation (0 is observed), split and cause of each fit that failed."""
        causes = np.array([fits.causes for fits in self._fits.values()])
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
        """A row for each model, with its scores on the samples that it was not trained on.

        - ``error``: the share of wrong predictions.
        - ``majority_error``: the error of always calling the largest class.
        - ``balanced_error``: the mean of the classes' error rates.
        - ``auc``: the area under the ROC curve, as a mean over the folds that hold two classes or
          more. With more than two, it is the mean for each class against the rest. It is NaN under
          leave-one-out. A model without probabilities gets it from its ``decision_function``.
        - ``log_loss``: the mean of -ln(p), where p is the probability given to the true class, or
          2.2e-16 if that is more. Like ``brier``, it is NaN for a model without probabilities.
        - ``brier``: the mean squared error of the probabilities. Of two classes it uses one, and of
          more it sums over them.
        - ``positive``: the class that you named, or else the later of two in sorted order.
        - ``sensitivity``: the share of the positive class that is called positive.
        - ``specificity``: the share of the other samples that is not called positive.
        - ``ppv``, ``npv``: the shares of the positive calls, and of the other calls, that are right
          where the positive class has the share ``prevalence``.
        - ``<score>_low``, ``<score>_high``: a 95% interval.
        - ``splits``, ``auc_splits``: the number of splits, and of those that have an AUC.
        - ``failed_fits``: the number of fits without a result, permutations included.

        Only some sweeps have these columns:

        - ``within_batch_auc``: with batches or sites, the AUC among samples of the same one.
        - ``batch_alone_<score>``: with batches, the score of guessing from the batch alone.
        - ``pooled_auc``: the AUC of all test predictions together. It appears if there are no
          batches or sites, and the classes are very small or unequal, or the sweep has a
          specificity, sensitivity or prevalence.
        - ``<score>_p_value``: with permutations, the p-value of each kind of error and AUC.
        - ``<score>_p_adjusted``: the same, allowing for the number of models, which the primary
          model need not. Quote this one.

        For numbers, the scores are these instead:

        - ``r2``: the share of the variance that the predictions explain. The mean gives 0.
        - ``mae``, ``rmse``: the mean absolute error, and the root of the mean squared error.
        - ``guess_mae``: the mean absolute error of always guessing the mean.
        - ``bias``: the mean of the predictions minus the truth.
        - ``coverage``: the share of the true values that lie in their 90% prediction intervals.

        For survival, they are these:

        - ``concordance``: Harrell's C, over the pairs within a fold. Guessing gives 0.5.
        - ``brier``: the mean squared error of the probabilities at the ``horizon``, weighted for
          censoring.
        - ``brier_skill``: the share that this is below the Brier score of the Kaplan-Meier curve.
        - ``event_free``, ``predicted_event_free``: the Kaplan-Meier share with no event by the
          horizon, and the mean of the predictions of that.

        Both have ``rank_correlation``, which the verdict tests. It is between the predictions and
        the outcome, within any batches or sites, and it allows for censoring.

        A model that failed in any split of the true labels has NaN scores, since the other splits
        could flatter it. So could choosing the best row: quote that model's scores from `headline`.
        """
        return self._summary.copy()

    def compare(self, *, metric: str | None = None, against: str | None = None) -> pd.DataFrame:
        """A row for each pair of models, from the differences of their scores split by split.

        - ``model_a``, ``model_b``: the pair.
        - ``difference``: the mean of a's score minus b's. With folds of unequal size, it departs a
          little from the difference in `summary`.
        - ``low``, ``high``: its 95% interval, not adjusted for the number of pairs.
        - ``p_value``: from Nadeau and Bengio's corrected t test, two-sided.
        - ``p_holm``: that p-value, adjusted for the number of pairs by Holm's method.
        - ``p_conservative``: the same, with all repeats counted as one. Rest a claim on this one,
          because with repeats the other two find too many differences.

        Parameters
        ----------
        metric : name or None
            One of the scores in `fold_scores`. None is "error", "r2" or "concordance".
        against : name or None
            Compare only this model, as ``model_a``, with each other that is no part of a model.
            Fewer pairs need less adjustment.
        """
        test = self._paired_test(metric or self.outcome.scores[0], self._scorers)
        pairs = list(itertools.combinations(self.models, 2))
        if against is not None:
            skipped = {self._known(against), *self.spec.parts}
            pairs = [(against, name) for name in self.models if name not in skipped]
        records = [(a, b, *test(a, b), test(a, b, one_pass=True)[-1]) for a, b in pairs]
        columns = ["model_a", "model_b", "difference", "low", "high", "p_value", "one_pass"]
        table = pd.DataFrame(records, columns=columns)
        return table.drop(columns="one_pass").assign(
            p_holm=holm(table["p_value"].to_numpy(float)),
            p_conservative=holm(table["one_pass"].to_numpy(float)),
        )

    def added_value(
        self, *, metric: str | None = None, within: ArrayLike | None = None
    ) -> pd.DataFrame:
        """What each block and the covariates add to the rest, if the sweep had ``parts=True``.

        - ``model``, ``input``: the whole model, and a block, the covariates or all blocks together.
        - ``alone``, ``without``: the names of the models of only that input, and of all the others.
        - ``gain``: how much better the whole model scores than the one without the input. Positive
          is better for every metric.
        - ``low``, ``high``, ``p_value``: as in `compare`, but with all repeats counted as one.
        - ``score_whole``, ``score_alone``, ``score_without``: the three models' own scores.

        With batches, every model is first told each sample's batch. An input then gains nothing by
        betraying it.

        Parameters
        ----------
        metric : name or None
            One of the scores in `fold_scores`. None is "log_loss", "r2" or "concordance".
        within : a value for each sample, or None
            Allow for this too, as for the batch.
        """
        parts, scorers = self.spec.families, dict(self._scorers)
        metric = metric or self.outcome.gain_scores[0]
        given = None if within is None else self._per_sample(within, "within")
        if (batches := combine(self._plan.design.batches, given)) is not None:
            for name in {*parts, *self.spec.parts}.intersection(self.finished):
                scorers[name] = self.outcome.within(scorers[name], batches)

        def score(name: str) -> float:
            return scorers[name].overall[metric] if name in self.finished else np.nan

        test = partial(self._paired_test(metric, scorers), one_pass=True)
        gain = (
            test if self.outcome.signs[metric] < 0 else lambda whole, without: test(without, whole)
        )
        return added_value(parts, gain, score)

    def stability(self, *, top: int = 20) -> pd.DataFrame:
        """The share of splits in which each feature is among a model's ``top``, at most 200.

        There is a row for each feature, the most stable first, and a column for each model. The
        ``parts`` of a model have no column. Nor has a model that ranks no features, or that ranks
        only mixtures such as principal components. A failed fit ranks nothing. Covariates are not
        ranked, and nor is a panel's reference.

        Features are ranked by ``feature_importances_``, or else by the size of ``coef_``, which
        depends on their scale. A weight of zero has no rank, and tied features all get the worst of
        their ranks. Features are followed by name through a pipeline. A step that gives no names is
        assumed to keep its columns in order. Only the top 200 ranks of a fit are kept.
        """
        check_count("top", top, 1, N_RANKED)
        features = self._plan.features.to_flat_index().rename("feature")
        shares = {}
        for name, fits in self._fits.items():
            if len(fits.ranking) and name not in self.spec.parts:
                ranked = self._ranked(name).query("role == 'marker' and rank <= @top")
                counts = np.bincount(ranked["feature"], minlength=len(features))
                shares[name] = counts / len(self._observed)
        table = pd.DataFrame(shares, index=features)[~self._is_covariate]
        return table.iloc[np.argsort(-table.sum(axis=1).to_numpy(), kind="stable")]

    def selections(self, model: str) -> pd.DataFrame:
        """A row for each split and each feature that a model ranked in it, except covariates.

        For a panel, those are the features that it chose. The columns are ``split``, ``feature``,
        ``rank`` and ``role``, which is "marker", or "reference" for a panel's steady reference.
        """
        table = self._ranked(self._known(model))
        table["feature"] = self.features.to_flat_index()[table["feature"]]
        return table.sort_values(["split", "rank"], ignore_index=True)

    @cached_property
    def _is_covariate(self) -> np.ndarray:
        return self.roles.is_covariate(self.features)

    def _ranked(self, model: str) -> pd.DataFrame:
        return among_measurements(self._fits[model].ranking, self._is_covariate)

    def learning_curve(self, *, metric: str | None = None) -> pd.DataFrame:
        """A row for each model and training size, if the sweep had a ``learning_curve``.

        - ``model``, ``share``: the model, and the share of each training set that it was given.
        - ``n_train``: the mean number of training samples.
        - ``error`` and the other scores and intervals: as in `summary`, but always for calling the
          likeliest class, without any threshold or prevalence.
        - ``gain``: how much better the model scores with the whole training sets.
        - ``gain_low``, ``gain_high``, ``p_value``: its 95% interval and test, as in `compare`.

        Parameters
        ----------
        metric : name or None
            The score in which the gain is measured. None is "balanced_error", "r2" or
            "concordance".
        """
        metric = metric or self.outcome.main_score
        check_choice("metric", metric, self.outcome.scores)
        return learning_curve(*self._record, metric)

    def held_out(self, model: str) -> HeldOut:
        """A model's answers in its finished splits, as arrays and with its decision values.

        The scores are for the training samples' mix of classes, whatever the `prevalence`.
        """
        return self._fits[self._known(model)].held_out(self._observed)

    def _contributions(self, model: str) -> np.ndarray:
        return self.outcome.contributions(self._scorers[model])

    def permutation_test(self) -> ChanceTest | None:
        """The verdict's test on the sweep's ``permutations``, or else the short test, or None."""
        if self.spec.permutations and self.finished:
            return self._permutations.test()
        return self._plan.short_test

    def approximate_test(
        self,
        *,
        model: str | None = None,
        within: ArrayLike | None = None,
        without: ArrayLike | None = None,
    ) -> ChanceTest | None:
        """A test that shuffles the labels against the predictions, and so needs no further fits.

        It is None if no model finished every split, or if no sample is left.

        Parameters
        ----------
        model : name or None
            None is the primary model, or else the best of all that are no part of another.
        within : a value for each sample, or None
            Compare only samples that share it, as well as their batch and site.
        without : a flag for each sample, or None
            Leave these samples' predictions out.
        """
        names = self.spec.contenders(self.finished) if model is None else [self._known(model)]
        is_kept = np.ones(len(self._blank.row), bool)
        if without is not None:
            is_kept = ~self._per_sample(without, "without").astype(bool)[self._blank.row]
        names = [name for name in names if name in self.finished]
        strata = None if within is None else self._per_sample(within, "within")
        if not (names and is_kept.any()):
            return None
        # A verdict and its page ask the same few questions many times.
        question = tuple(names), is_kept.tobytes(), None if strata is None else tuple(strata)
        if question not in self._tests:
            answers = {name: self.held_out(name).take(is_kept) for name in names}
            self._tests[question] = self._plan.approximate_test(answers, strata)
        return deepcopy(self._tests[question])

    @cached_property
    def finished(self) -> list[str]:
        n_splits = len(self._observed)
        return [name for name, own in self._fits.items() if own.done[:n_splits].all()]

    @cached_property
    def _blank(self) -> HeldOut:
        """The rows of a model that finished every split, without its answers."""
        fold, place = np.nonzero(self._observed.test >= 0)
        row = self._observed.test[fold, place]
        scores = np.full((len(row), self.outcome.width), np.nan)
        true = self.outcome.codes[row]
        return HeldOut(fold, row, true, np.full_like(true, -1), scores, np.zeros(len(row), bool))

    def _paired_test(
        self, metric: str, scorers: Mapping[str, Scorer]
    ) -> Callable[..., tuple[float, float, float, float]]:
        """A function of two models' names, for the first's score minus the second's."""
        check_choice("metric", metric, self.outcome.scores)
        values = {name: np.full(len(self._observed), np.nan) for name in self.models}
        values |= {name: scorers[name].fold_values(metric) for name in self.finished}
        design = self._plan.test_to_train, self._plan.scorer(self._blank).n_units()
        return lambda a, b, **options: paired_test(values[a] - values[b], *design, **options)

    @cached_property
    def _scorers(self) -> dict[str, Scorer]:
        return {name: self._plan.scorer(self.held_out(name)) for name in self.models}

    @cached_property
    def _summary(self) -> pd.DataFrame:
        rows = {name: self.outcome.summarise(scorer) for name, scorer in self._scorers.items()}
        table = pd.DataFrame.from_dict(rows, "index").rename_axis("model")
        # The splits that a model finished could flatter it. Counts of them stay whole numbers.
        is_unfinished = ~table.index.isin(self.finished)
        for name, column in table.items():
            table[name] = column.mask(is_unfinished, 0 if column.dtype.kind == "i" else np.nan)
        blank = self._plan.scorer(self._blank)
        return table.join(self._permutations.columns()).assign(
            **self.outcome.guesses(blank, self._observed.train, self.design),
            splits=len(self._observed),
            failed_fits=[np.count_nonzero(~own.done) for own in self._fits.values()],
        )

    def scores_by(self, column: ArrayLike) -> pd.DataFrame:
        """A row for each ``model`` and each ``value`` of a column, such as the samples' sex.

        It has the number of ``samples``, and the scores and intervals of `summary`. A value with
        one class has no AUC, and its balanced error is that class's error. If the sites were
        aligned, each ``unaligned_<score>`` is the same model's without that. The commands write
        this for the sites as sites.csv, where ``value`` is named ``site``.
        """
        table = super().scores_by(column)
        if self.unaligned is None or not (self.finished and self.unaligned.finished):
            return table
        plain = self.unaligned.scores_by(column).set_index(keys := ["model", "value"])
        return table.join(plain[list(self.outcome.scores)].add_prefix("unaligned_"), keys)

    def _score_part(self, answers: HeldOut) -> dict[str, float]:
        folds, numbers = np.unique(answers.fold, return_inverse=True)
        scorer = self._plan.scorer(answers._replace(fold=numbers), len(folds))
        return scorer.overall | scorer.intervals | scorer.calibration

    def _places(self, models: np.ndarray, numbers: np.ndarray) -> pd.DataFrame:
        columns = {name: column.to_numpy()[numbers] for name, column in self.splits.items()}
        return pd.DataFrame({"model": models, **columns})
