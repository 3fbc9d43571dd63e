"""Penalised logistic regression, with the penalty chosen by cross-validation."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from vbgp_jax.baselines._base import LinearBaseline
from vbgp_jax.baselines._paths import Fits, Point, newton_path, shares_of
from vbgp_jax.baselines._penalised import ElasticNet, Penalised, Ridge
from vbgp_jax.baselines._tuning import Split, held_out
from vbgp_jax.internal.protocol import SweepTraits

# One sample that is wrong with certainty must not decide the penalty.
_LARGEST_LOSS = -np.log(1e-5)


class _LogLoss(NamedTuple):
    """The mean log loss of each training set. Two classes have one score: the second's log-odds."""

    indicators: np.ndarray  # scores x 1 x samples
    shares: np.ndarray  # training sets x samples

    def base_intercept(self) -> np.ndarray:
        rates = np.sum(self.indicators * self.shares, axis=2, keepdims=True)
        return np.log(rates / (1 - rates) if len(rates) == 1 else rates)

    def at(self, scores: np.ndarray) -> Point:
        log_total = _log_total(scores)
        probabilities = np.exp(scores - log_total)
        losses = np.vecdot(log_total - (self.indicators * scores).sum(axis=0), self.shares)
        weighted = probabilities * self.shares
        variances = weighted * (1 - probabilities)

        def times_hessian(change: np.ndarray) -> np.ndarray:
            if len(change) == 1:
                return change * variances
            return weighted * (change - (probabilities * change).sum(axis=0))

        residuals = (self.indicators - probabilities) * self.shares
        return Point(losses, residuals, variances, times_hessian)


def _indicators(codes: np.ndarray) -> np.ndarray:
    indicators = np.eye(codes.max() + 1)[:, None, codes]
    return indicators[1:] if len(indicators) == 2 else indicators


def _log_total(scores: np.ndarray) -> np.ndarray:
    if len(scores) == 1:
        return np.maximum(scores[0], 0) + np.log1p(np.exp(-np.abs(scores[0])))
    highest = scores.max(axis=0)  # SciPy's `logsumexp` takes several times as long on so few.
    return highest + np.log(np.exp(scores - highest).sum(axis=0))


class _Logistic(LinearBaseline, Penalised):
    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Tune and fit on `X`, of shape (n_samples, n_features), and its class labels `y`.

        Samples that share a value of `groups` stay in one inner fold.
        """
        self._check_parameters()
        training = self._check_training(X, y, groups)
        coef, intercept, _ = self._fit_penalised(training, training.codes)
        self._set_discriminants(training, coef, intercept)
        return self

    def _first_residuals(self, y: np.ndarray) -> np.ndarray:
        return np.eye(y.max() + 1)[y].T  # The features are centred, so these need not be.

    def _path(
        self, X: np.ndarray, y: np.ndarray, trains: list[np.ndarray], penalties: np.ndarray
    ) -> Iterator[Fits]:
        loss = _LogLoss(_indicators(y), shares_of(trains, len(y)))
        return newton_path(X, loss, penalties, float(self.l1_ratio))

    def _held_out_loss(self, y: np.ndarray, scores: np.ndarray, splits: list[Split]) -> float:
        losses = _log_total(scores) - (_indicators(y) * scores).sum(axis=0)
        return np.minimum(losses[held_out(splits)], _LARGEST_LOSS).mean()


class LogisticElasticNet(_Logistic, ElasticNet):
    """Logistic regression with the elastic net (Zou and Hastie 2005), as in R's cv.glmnet.

    On standardised features, it minimises the mean log loss plus
    ``penalty * (l1_ratio * sum(|w|) + (1 - l1_ratio) * sum(w ** 2) / 2)``. With more than two
    classes the model is multinomial. The commands call it ``elastic-net``.

    Parameters
    ----------
    penalty : float or None
        glmnet's lambda. `None` takes the one with the lowest cross-validated log loss, as glmnet's
        ``lambda.min`` does. The search starts at the penalty that removes every feature, and tries
        ten penalties for each factor of ten. It goes down to a hundredth of the first, or to a
        ten-thousandth if there are no more features than samples. It stops six penalties past the
        best one. Where there is no signal, the model may keep no feature.
    l1_ratio : float
        glmnet's alpha, above 0 and at most 1, which is the lasso.
    cv : int, splitter, (train, test) pairs or None
        The inner splits. A number means stratified folds that keep the groups whole, and `None`
        means five.
    random_state : int or None
        Seeds the stratified folds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        In the units of `X`.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
    penalty_ : float
    feature_importances_ : ndarray of shape (n_features,)
        The most that one standard deviation of each feature moves the log-odds of two classes.
    cv_penalties_, cv_losses_ : ndarray, or None if nothing was tuned
        The penalties tried and their log losses.
    """

    __sweep__ = SweepTraits(revision=3)


class LogisticRidge(_Logistic, Ridge):
    """Ridge logistic regression, as in scikit-learn, but tuned and quick on wide data.

    On standardised features, it minimises the mean log loss plus ``penalty * sum(w ** 2) / 2``.
    With more than two classes the model is multinomial. The commands call it ``ridge``.

    Parameters
    ----------
    penalty : float or None
        Its strength. `None` takes the one with the lowest cross-validated log loss. The search
        tries up to eleven penalties over five factors of ten, and stops two past the best one.
    cv, random_state
        As for `LogisticElasticNet`.

    Attributes
    ----------
    classes_, coef_, intercept_, penalty_, feature_importances_, cv_penalties_, cv_losses_
        As for `LogisticElasticNet`.
    """

    __sweep__ = SweepTraits(revision=3)
    _patience = 2
    _precisions = np.logspace(1, -4, 11)
