"""Penalised Cox regression, with Breslow's rule for ties."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_consistent_length, validate_data

from vbgp_jax.baselines._paths import Fits, Point, newton_path, shares_of
from vbgp_jax.baselines._penalised import ElasticNet, Penalised, Ridge
from vbgp_jax.baselines._tuning import Split
from vbgp_jax.internal.estimator import SurvivalModel
from vbgp_jax.internal.outcomes import as_numbers, as_survival, time_knots
from vbgp_jax.internal.protocol import SweepTraits

_WIDEST = 600  # log hazard ratio, so that sums of hazards neither overflow nor vanish


class _PartialLikelihood(NamedTuple):
    """Minus its logarithm, per sample of each training set."""

    event: np.ndarray
    shares: np.ndarray  # training sets x samples
    by_time: np.ndarray
    n_at_risk: np.ndarray  # at each sample's time
    n_so_far: np.ndarray  # up to and at that time

    @classmethod
    def of(cls, y: np.ndarray, trains: list[np.ndarray]) -> Self:
        by_time = np.argsort(y["time"])
        before, so_far = (y["time"].searchsorted(y["time"], s, by_time) for s in ("left", "right"))
        return cls(y["event"], shares_of(trains, len(y)), by_time, len(y) - before, so_far)

    def base_intercept(self) -> np.ndarray:
        return np.zeros((1, len(self.shares), 1))  # It changes nothing, and so feels no pull.

    def sum_at_risk(self, values: np.ndarray) -> np.ndarray:
        return values.take(self.by_time[::-1], -1).cumsum(-1).take(self.n_at_risk - 1, -1)

    def sum_so_far(self, values: np.ndarray) -> np.ndarray:
        return values.take(self.by_time, -1).cumsum(-1).take(self.n_so_far - 1, -1)

    def at(self, scores: np.ndarray) -> Point:
        highest = scores.max(axis=-1, keepdims=True, where=self.shares > 0, initial=-np.inf)
        scores = scores - highest
        hazards, events = self.shares * np.exp(scores.clip(-_WIDEST, 0)), self.shares * self.event
        totals = np.where(events > 0, self.sum_at_risk(hazards), 1)
        steps = events / totals
        expected = hazards * self.sum_so_far(steps)

        def times_hessian(change: np.ndarray) -> np.ndarray:
            means = self.sum_at_risk(hazards * change) / totals
            return expected * change - hazards * self.sum_so_far(steps * means)

        losses = np.vecdot(events, np.log(totals) - scores)[0]
        return Point(losses, events - expected, expected, times_hessian)


class _Cox(SurvivalModel, Penalised):
    __saved__ = "feature_importances_:P coef_:1P intercept_:1 times_:H hazards_:H last_time_:"

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Tune and fit on `X`, of shape (n_samples, n_features), and `y` from `survival_outcome`.

        Samples that share a value of `groups` stay in one inner fold.
        """
        self._check_parameters()
        training = self._check_training(X, y, groups)
        y = as_survival(y)
        coef, *_ = self._fit_penalised(training, y)
        risks = training.X @ coef[0]
        self._learn_baseline(y, risks - np.median(risks))
        self.coef_, self.intercept_ = training.expand(coef), -np.median(risks, keepdims=True)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The log of each sample's hazard ratio to the median training sample."""
        return self._check_new(X) @ self.coef_[0] + self.intercept_[0]

    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> np.ndarray:
        """Each sample's probability of being free of the event at each time, samples x times.

        Past `last_time_` the data say nothing, and the curves stay level.
        """
        ratios = np.exp(np.minimum(self.predict(X), _WIDEST))
        times = as_numbers(np.atleast_1d(times), "times")
        return np.exp(-np.outer(ratios, np.interp(times, self.times_, self.hazards_, left=0)))

    def _learn_baseline(self, y: np.ndarray, risks: np.ndarray) -> None:
        """The cumulative hazard, at a few times, so that it tells no patient's.

        Tied events leave one by one, as in Efron's rule. Breslow's would overstate survival.
        """
        loss, event = _PartialLikelihood.of(y, [np.arange(len(y))]), y["event"]
        hazards = np.exp(risks.clip(-_WIDEST, _WIDEST))
        tied = pd.Series(hazards[event]).groupby(y["time"][event])
        steps, gone = np.zeros(len(y)), tied.cumcount() * tied.transform("mean")
        steps[event] = 1 / (loss.sum_at_risk(hazards)[event] - gone)
        self.times_ = time_knots(y)
        self.last_time_ = float(self.times_[-1])
        self.hazards_ = np.maximum.accumulate((y["time"] <= self.times_[:, None]) @ steps)

    def _check_outcome(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        values, y = validate_data(self, X, dtype=np.float64, order="C"), as_survival(y)
        check_consistent_length(values, y)
        return values, 1 - y["event"]

    def _is_sound(self) -> bool:
        steps = np.diff([self.times_, self.hazards_], prepend=0)
        return bool(steps.size and (steps >= 0).all())

    def _first_residuals(self, y: np.ndarray) -> np.ndarray:
        loss = _PartialLikelihood.of(y, [np.arange(len(y))])
        return len(y) * loss.at(np.zeros((1, 1, len(y)))).residuals[0]

    def _path(
        self, X: np.ndarray, y: np.ndarray, trains: list[np.ndarray], penalties: np.ndarray
    ) -> Iterator[Fits]:
        return newton_path(X, _PartialLikelihood.of(y, trains), penalties, float(self.l1_ratio))

    def _held_out_loss(self, y: np.ndarray, scores: np.ndarray, splits: list[Split]) -> float:
        """What the test samples add to the training samples' (Verweij and van Houwelingen 1993)."""

        def total(sets: list[np.ndarray]) -> float:
            sizes, loss = np.array(list(map(len, sets))), _PartialLikelihood.of(y, sets)
            # The shares make each sum of hazards a mean, and this undoes that.
            return sizes @ (loss.at(scores).losses + np.log(sizes) * (loss.shares @ loss.event))

        added = total(list(map(np.concatenate, splits))) - total([train for train, _ in splits])
        return added / sum(len(test) for _, test in splits)


class CoxElasticNet(_Cox, ElasticNet):
    """Cox regression with the elastic net, as in R's cv.glmnet.

    On standardised features, it minimises minus the log partial likelihood per sample, plus the
    penalty of `LogisticElasticNet`. Tied times follow Breslow's rule. For survival, the commands
    call it ``elastic-net``.

    Parameters
    ----------
    penalty : float or None
        glmnet's lambda. `None` takes the one with the highest cross-validated partial likelihood,
        by the search of `LogisticElasticNet`. Where the signal is weak, the model may keep no
        feature, and then gives every sample the same risk.
    l1_ratio, cv, random_state
        As for `LogisticElasticNet`. The folds are stratified by the event.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        Log hazard ratios, in the units of `X`.
    intercept_ : ndarray of shape (1,)
        It makes the median risk of the training samples 0.
    times_, hazards_ : ndarray
        The cumulative hazard for a risk of 0, at up to 14 times. Between them it is
        interpolated.
    last_time_ : float
        The end of follow-up, rounded down.
    penalty_ : float
    feature_importances_ : ndarray of shape (n_features,)
        How far one standard deviation of each feature moves the risk.
    cv_penalties_, cv_losses_ : ndarray, or None if nothing was tuned
        The penalties tried, and minus their held-out log partial likelihoods per sample.
    """

    __sweep__ = SweepTraits(revision=1)


class CoxRidge(_Cox, Ridge):
    """Ridge Cox regression, as in R's cv.glmnet, but quick on wide data.

    On standardised features, it minimises minus the log partial likelihood per sample, plus
    ``penalty * sum(w ** 2) / 2``. For survival, the commands call it ``ridge``.

    Parameters
    ----------
    penalty : float or None
        glmnet's lambda. `None` takes the one with the highest cross-validated partial likelihood,
        by the search of `LinearRidge`.
    cv, random_state
        As for `CoxElasticNet`.

    Attributes
    ----------
    coef_, intercept_, times_, hazards_, last_time_
        As for `CoxElasticNet`.
    penalty_, feature_importances_, cv_penalties_, cv_losses_
        As for `CoxElasticNet`.
    """

    __sweep__ = SweepTraits(revision=1)
