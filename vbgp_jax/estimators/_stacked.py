"""The stacked model as scikit-learn estimators, one for each kind of outcome."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from vbgp_jax.core import SpikeSlabSettings
from vbgp_jax.core.internal import (
    STACKED_MEMBERS,
    Curves,
    EPHealth,
    Scaling,
    Stacked,
    StackedSummary,
    explain_stacked,
    widen,
)
from vbgp_jax.estimators._blockwise import BlockwiseEstimator
from vbgp_jax.estimators._bundler import JaxBundler
from vbgp_jax.estimators._inputs import UNUSED, Inputs
from vbgp_jax.estimators._kinds import JaxClassifier, JaxRegressor, JaxSurvival
from vbgp_jax.internal.columns import column_names
from vbgp_jax.internal.protocol import SweepTraits

_explain = jax.jit(lambda scaling, posterior, rows: explain_stacked(posterior, rows))


_TRAITS = SweepTraits(revision=1, bundler=JaxBundler, inputs=lambda model: Inputs.of(model).used)


@dataclass(eq=False, repr=False)
class _StackedGP(BlockwiseEstimator):
    __saved__ = "block_shares_ member_weights_ gain_: _n_blocks"

    blocks: Mapping[str, Any] | Collection[str] | None = None
    covariates: Any = None
    _: KW_ONLY
    without: Collection[str] = ()
    max_iter: int = 200
    tol: float = 1e-3
    dtype: str = "float32"
    device: str | None = None

    @property
    def intercept_(self) -> np.ndarray:
        origin, unit = self._line()
        return origin + unit * widen(self._posterior.offset)

    @property
    def knots_(self) -> np.ndarray:
        return np.asarray(self._curves().knots)

    @property
    def curves_(self) -> np.ndarray:
        return self._line()[1] * np.asarray(self._curves().heights, float)

    def _curves(self) -> Curves:
        if not isinstance(self._posterior.curves, Curves):
            raise AttributeError("A model from release 0.2.0 is no sum of curves. Fit it again.")
        return self._posterior.curves

    def _held_samples(self) -> str | None:
        return None if isinstance(self._posterior.curves, Curves) else "all the training samples"

    def _method(self, n_classes: int) -> Stacked:
        return self._stacked(n_classes)

    def _check_values(self, X: ArrayLike, values: np.ndarray, *, reset: bool) -> np.ndarray:
        if reset:
            inputs = Inputs.of(self)
            self._roles = inputs.roles(column_names(X), values.shape[1])
            self._n_blocks = len(inputs.block_names)
        roles = Inputs.of(self).in_use(self._roles) if reset else self._posterior.roles
        if np.isfinite(values).all():
            return np.where(roles == UNUSED, 0, values)

        is_absent = np.zeros(values.shape, bool)
        for role in range(self._n_blocks):
            own = self._roles == role
            is_absent[:, own] = np.isnan(values[:, own]).all(axis=1, keepdims=True)
        if len(empty := np.flatnonzero(is_absent[:, self._roles != UNUSED].all(axis=1))):
            raise ValueError(
                f"X contains only NaN in row {empty[0]}. Leave that sample out, or give it a block."
            )
        self._check_finite(np.where(is_absent | (roles == UNUSED), 0, values))
        return np.where(roles == UNUSED, 0, np.where(is_absent, np.nan, values))

    def _finish(self, scaling: Scaling, summary: StackedSummary, health: EPHealth) -> None:
        summary, n_features = widen(summary), len(scaling.scale)
        self.coef_ = self._line()[1] * summary.slopes[:, :n_features] / scaling.scale
        importances = summary.importances[:n_features]
        self.feature_importances_ = importances / (importances.sum() or 1)
        self.gain_ = float(summary.member_weights.sum())
        names = STACKED_MEMBERS if self._blend is None else self._blend.names
        self.member_weights_ = dict(
            zip(names, (summary.member_weights / self.gain_).tolist(), strict=True)
        )
        inputs = Inputs.of(self)
        # A block's covariance with the sum of all blocks. One that works against the rest has none.
        claims = np.maximum(widen(self._posterior.doubt.covariance).sum(axis=1), 0)
        shares = (claims / (claims.sum() or 1)).tolist()
        self.block_shares_ = {name: shares[inputs.names.index(name)] for name in inputs.used}
        self._note_health(health)

    def _predictor(self) -> tuple[Stacked, None]:
        return Stacked(SpikeSlabSettings()), None

    def _scored(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = np.flatnonzero(self._posterior.roles != UNUSED)
        return columns, values[:, columns]

    def _terms(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, (origin, unit) = np.where(self._posterior.roles == UNUSED, 0, values), self._line()
        baseline, terms = self._over_rows(_explain, values)
        return origin + unit * baseline, unit * terms


@dataclass(eq=False, repr=False)
class StackedGPClassifier(JaxClassifier, _StackedGP):
    """Gaussian processes of four kinds, joined and calibrated by their held-out predictions.

    It is deterministic, needs no tuning, and takes any number of classes, several blocks of
    features and clinical covariates. Two members select features, and two use all of them.

    The fitted log odds are an intercept plus one curve for each feature. The model keeps those
    curves, and no training sample.

    Parameters
    ----------
    blocks : dict of name to columns, list of names, or None
        Which columns belong to which assay. Each block is scaled on its own, and a column in no
        block is not used. A sample that lacks a block has NaN in all of that block's columns.

        - A dict such as ``{"rna": columns}`` gives each block's columns as names, positions or a
          slice. If the columns of X are named by numbers, a list of numbers means names.
        - A list such as ``["rna", "protein"]`` takes the columns whose names start with "rna:" and
          "protein:", as `read_dataset` names them. Use this form after a step that drops features.
        - None makes one block, called "measurements", of all columns but the covariates.

    covariates : columns or None
        Clinical columns such as age, which every member uses and none discards. They must be
        numbers without gaps. `BlockPreparation` fills the gaps.
    without : list of names
        The blocks to leave out. The name "covariates" leaves out the covariates.
    class_weight : None, "balanced" or dict by class
        Multiplies the odds of each class, so ``{"case": 3}`` triples the odds of "case".
        "balanced" treats the classes as equally common.
    max_iter, tol, dtype, device
        As for `SpikeSlabClassifier`.

    Attributes
    ----------
    classes_ : (classes,)
    intercept_, knots_, curves_ : (K,), (10, features), (K, 10, features)
        Feature j adds ``np.interp(X[:, j], knots_[:, j], curves_[k, :, j])`` to log odds k. With
        two classes K is 1, and positive log odds favour `classes_[1]`. Otherwise there is a row for
        each class, and a softmax gives the probabilities.
    coef_ : (K, features)
        The slope of each curve's best straight line, on the scale of X. Its sign is the feature's
        direction, given the other features. These slopes do not give the predictions.
    feature_importances_ : (features,)
        How much each feature moves the log odds, scaled to sum to 1. Use it to rank features. It is
        the size of the slope times the feature's spread.
    block_shares_ : dict of name to float
        Each block's share, and the covariates', of the variance of the held-out log odds. The
        shares sum to 1 even on pure noise, so they do not show that a block is useful.
    member_weights_ : dict of name to float
        Each of the four members' share of the blend. They sum to 1.
    gain_ : float
        The factor that calibration put on the log odds. If it is well below 1, there is little
        signal.
    held_out_proba_ : (training samples, classes)
        Each sample's probabilities, predicted from the samples outside its group. They are NaN if
        its weight is 0. The members' weights were learned from these, so they flatter a little.
        They are about single patients, so a model file leaves them out.
    converged_, n_iter_ : bool, int
        As for `SpikeSlabClassifier`.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, y = rng.normal(size=(60, 200)), np.arange(60) % 2
    >>> X[:, :10] += y[:, None]
    >>> model = StackedGPClassifier(blocks={"protein": range(20), "rna": range(20, 200)}).fit(X, y)
    >>> model.block_shares_["protein"] > 0.9
    True
    """

    __sweep__ = _TRAITS._replace(revision=4)
    __saved__ = "[held_out_proba_]"

    _: KW_ONLY
    class_weight: Mapping[Any, float] | str | None = None

    @property
    def intercept_(self) -> np.ndarray:
        return np.add(self._posterior.offset, self._posterior.class_shift, dtype=float)

    def _finish(self, scaling: Scaling, summary: StackedSummary, health: EPHealth) -> None:
        held_out = widen(summary.held_out)
        self.held_out_proba_ = held_out / held_out.sum(axis=1, keepdims=True)
        super()._finish(scaling, summary, health)

    def _restore_rows(self, places: np.ndarray) -> None:
        self.held_out_proba_ = np.where(places[:, None] < 0, np.nan, self.held_out_proba_[places])


class StackedGPRegressor(JaxRegressor, _StackedGP):
    """`StackedGPClassifier`'s kind of model for a number, with prediction intervals.

    It is deterministic and needs no tuning. The prediction is an intercept plus one curve for each
    feature. The model keeps those curves, and no training sample.

    Parameters
    ----------
    blocks, covariates, without, max_iter, tol, dtype, device
        As for `StackedGPClassifier`.

    Attributes
    ----------
    intercept_, knots_, curves_ : (1,), (12, features), (1, 12, features)
        Feature j adds ``np.interp(X[:, j], knots_[:, j], curves_[0, :, j])`` to the prediction.
    noise_sd_ : float
        The standard deviation of a new observation about its prediction, which is learned from
        held-out samples. A sample that lacks a block has a larger one.
    coef_, feature_importances_, block_shares_, member_weights_, gain_
        As for `StackedGPClassifier`, with the prediction in place of the log odds.
    converged_, n_iter_, n_features_in_, feature_names_in_
        As for `StackedGPClassifier`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(120, 200))
    >>> y = 50 + 10 * X[:, 0] + 3 * rng.normal(size=120)
    >>> StackedGPRegressor().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.8
    True
    """

    __sweep__ = _TRAITS


class StackedGPSurvival(JaxSurvival, _StackedGP):
    """`StackedGPClassifier`'s kind of model for censored survival times.

    It is deterministic and needs no tuning. The risk is an intercept plus one curve for each
    feature. It is no log hazard ratio: a risk of 1 moves a sample one standard deviation earlier,
    on a scale that makes the training times normal. The model keeps no training sample, and no
    sample's time.

    Parameters
    ----------
    blocks, covariates, without, max_iter, tol, dtype, device
        As for `StackedGPClassifier`.

    Attributes
    ----------
    intercept_, knots_, curves_ : (1,), (10, features), (1, 10, features)
        Feature j adds ``np.interp(X[:, j], knots_[:, j], curves_[0, :, j])`` to the risk.
    last_time_ : float
        The end of follow-up, rounded down.
    coef_, feature_importances_, block_shares_, member_weights_, gain_
        As for `StackedGPClassifier`, with the risk in place of the log odds.
    converged_, n_iter_, n_features_in_, feature_names_in_
        As for `StackedGPClassifier`.

    Examples
    --------
    >>> from vbgp_jax.data import survival_outcome
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(60, 200))
    >>> time = np.exp(3 - X[:, 7] + 0.5 * rng.normal(size=60))
    >>> model = StackedGPSurvival().fit(X, survival_outcome(time < 40, time.clip(0, 40)))
    >>> int(model.feature_importances_.argmax()), model.predict_survival(X, [12, 24]).shape
    (7, (60, 2))
    """

    __sweep__ = _TRAITS
