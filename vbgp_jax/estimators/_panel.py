"""A panel of a few features as scikit-learn estimators, one for each kind of outcome."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted

from vbgp_jax.core import SpikeSlabSettings
from vbgp_jax.core.internal import EPHealth, Panels, Scaling, Stacked
from vbgp_jax.estimators._blockwise import BlockwiseEstimator
from vbgp_jax.estimators._bundler import JaxBundler
from vbgp_jax.estimators._inputs import UNUSED, Inputs
from vbgp_jax.estimators._kinds import JaxClassifier, JaxRegressor, JaxSurvival
from vbgp_jax.internal.checks import check_count, require
from vbgp_jax.internal.columns import (
    column_names,
    fitted_names,
    is_list,
    positions,
    with_text_names,
)
from vbgp_jax.internal.estimator import Panel
from vbgp_jax.internal.messages import count, listing
from vbgp_jax.internal.protocol import LARGEST_PANEL, SweepTraits

# In log2. A reference may be this far below its lowest in training, unless that leaves few counts.
_SHALLOWER = 3


class _PanelBundler(JaxBundler):
    """Panels that differ only in size share the full model's fit, and the search."""

    _models: Sequence["_Panel"]

    def _method(self, n_classes: int) -> Panels:
        return self._models[0]._panels(n_classes, [model.n_features for model in self._models])


_TRAITS = SweepTraits(revision=1, bundler=_PanelBundler, inputs=lambda model: [], size="n_features")


@dataclass(eq=False, repr=False)
class _Panel(BlockwiseEstimator, Panel):
    __saved__ = """intercept_:K support_:P clip_range_:2P! references_:P _centre:P _scale:P!
        _floors:P!"""
    without = ()

    n_features: int = 10
    _: KW_ONLY
    blocks: Mapping[str, Any] | Collection[str] | None = None
    covariates: Any = None
    relative: bool | Collection[str] = False
    pairs: bool | Collection[str] | None = None
    max_iter: int = 200
    tol: float = 1e-3
    dtype: str = "float32"
    device: str | None = None

    def get_support(self, indices: bool = False) -> np.ndarray:
        """`support_`, or its places, as scikit-learn's selectors give them."""
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names of the columns that it needs."""
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)[self.get_support()]

    def _check_settings(self) -> None:
        super()._check_settings()
        check_count("n_features", self.n_features)
        if self.n_features > LARGEST_PANEL:
            raise ValueError(
                f"A panel has at most {LARGEST_PANEL} features, not {self.n_features}. For more, "
                "use the full model."
            )
        if isinstance(self.covariates, slice):
            raise ValueError("A panel's covariates must be a list of columns, not a slice.")
        if self.n_features <= (n_references := sum(self._flagged("relative"))):
            raise ValueError(
                f"A panel of {self.n_features} is too small for counts, since it spends "
                f"{count(n_references, 'feature')} as a reference. Choose a larger one."
            )
        if any(paired := self._flagged("pairs")):
            is_both = np.logical_and(paired, self._flagged("relative")).any()
            require("pairs", self.pairs, not is_both, "for blocks that are not relative")
            if self.n_features < n_references + 2:
                raise ValueError(
                    f"A panel of {self.n_features} is too small for ranks, since it compares "
                    "features in pairs. Choose a larger one."
                )

    def _flagged(self, setting: str) -> tuple[bool, ...]:
        """For each block, whether this setting names it."""
        names, named = Inputs.of(self).block_names, getattr(self, setting)
        if isinstance(named, bool | np.bool_ | None):
            return (bool(named),) * len(names)
        are_blocks = is_list(named) and set(named) <= set(names)
        what = f"True, False or a list of the blocks ({listing(names)})"
        require(setting, named, are_blocks, what)
        return tuple(name in named for name in names)

    @property
    def _are_paired(self) -> np.ndarray:
        return np.isin(self._roles, np.flatnonzero(self._flagged("pairs")))

    def _method(self, n_classes: int) -> Panels:
        return self._panels(n_classes, [self.n_features])

    def _panels(self, n_classes: int, sizes: list[int]) -> Panels:
        listed = [] if self.covariates is None else list(self.covariates)
        are_flags = all(isinstance(item, bool | np.bool_) for item in listed)
        n_covariates = int(sum(listed)) if are_flags else len(listed)
        full, blocks = self._stacked(n_classes), map(self._flagged, ("relative", "pairs"))
        return Panels(full, tuple(map(int, sizes)), n_covariates, *blocks)

    def _validate_training(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return super()._validate_training(with_text_names(X), y)

    def _check_values(self, X: ArrayLike, values: np.ndarray, *, reset: bool) -> np.ndarray:
        if reset:
            self._roles = Inputs.of(self).roles(column_names(X), values.shape[1])
        values = np.where(self._roles != UNUSED if reset else self.support_, values, 0)
        self._check_finite(values)
        return values

    def _finish(self, scaling: Scaling, importances: np.ndarray, health: EPHealth) -> None:
        references, (weights,), (intercepts,), *_ = self._posterior
        importances = np.abs(importances[0, : len(references)])
        self.support_ = (importances > 0) | (self._roles == len(Inputs.of(self).block_names))
        # Nothing is kept of the features that were not chosen.
        is_weighed = weights.any(axis=0)
        assert scaling.limits is not None
        self._centre = np.where(is_weighed, scaling.centre, 0)
        self._scale = np.where(is_weighed, scaling.scale, np.inf)
        self.clip_range_ = np.where(is_weighed, scaling.limits, [[-np.inf], [np.inf]])
        self.references_ = np.where(is_weighed, references, -1)
        self._posterior = self._posterior._replace(references=self.references_)
        origin, unit = self._line()
        self.coef_ = unit * weights / self._scale
        self.intercept_ = origin + unit * intercepts - self.coef_ @ self._centre
        self.feature_importances_ = importances / (importances.sum() or 1)
        self._note_health(health)

    def _is_sound(self) -> bool:
        are_columns = np.isin(self.references_, range(-1, self.n_features_in_)).all()
        return bool(are_columns) and np.array_equal(self.references_, self._posterior.references)

    def _predictor(self) -> tuple[Panels, Scaling]:
        scaling: tuple[Any, ...] = self._centre, self._scale, self.clip_range_
        return Panels(Stacked(SpikeSlabSettings())), Scaling(*scaling)

    def _predict(self, X: ArrayLike) -> Any:
        mean, variance, probabilities = prediction = super()._predict(self._widened(X))
        return type(prediction)(mean[:, 0], variance, probabilities[:, 0])

    def _widened(self, X: Any) -> Any:
        """A DataFrame that has the panel's features, with 0 for all the others of training."""
        check_is_fitted(self)
        names = column_names(X)
        if names is None or fitted_names(self) is None:
            return X
        needed = self.get_feature_names_out()
        own = X.iloc[:, positions(needed, names)].set_axis(needed, axis=1)
        return own.reindex(columns=pd.Index(self.feature_names_in_), fill_value=0.0)

    def _scored(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = np.flatnonzero(self.coef_.any(axis=0))
        references = self.references_[columns]
        own = values[:, columns] - np.where(references < 0, 0, values[:, references])
        return columns, np.where(self._are_paired[columns], own.clip(-1, 1), own)

    def _remember(
        self, values: np.ndarray, labels: np.ndarray, ids: list[str], groups: np.ndarray | None
    ) -> None:
        super()._remember(values, labels, ids, groups)
        self._learn_depth(values)

    def _learn_depth(self, values: np.ndarray) -> None:
        lowest, is_reference = values.min(axis=0), np.isin(range(values.shape[1]), self._steady)
        floors = np.maximum(lowest - _SHALLOWER, np.where(lowest > 0, lowest / 2, -np.inf))
        self._floors = np.where(is_reference, floors, -np.inf)

    def _is_too_shallow(self, values: np.ndarray) -> np.ndarray:
        return np.any(values < self._floors, axis=1)

    def _terms(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns, own = self._scored(values)
        terms = np.zeros((len(values), *self.coef_.shape))
        centred = own.clip(*self.clip_range_[:, columns]) - self._centre[columns]
        terms[..., columns] = centred[:, None] * self.coef_[:, columns]
        origin, unit = self._line()
        return np.tile(origin + unit * self._posterior.intercepts, (len(values), 1)), terms

    def _fill(self, values: np.ndarray, is_absent: np.ndarray) -> np.ndarray:
        values = np.where(is_absent, 0, values)
        levels = np.where(self.references_ < 0, 0, values[:, self.references_])
        is_lost = is_absent | np.append(is_absent, False)[self.references_]
        return np.where(is_lost, self._centre + levels, values)

    def _narrowed(self) -> Self:
        kept, narrow = self.support_, copy(self)
        by_column = "support_ coef_ clip_range_ feature_importances_ _centre _scale _roles _floors"
        narrow.__dict__.update({name: getattr(self, name)[..., kept] for name in by_column.split()})
        references = self.references_[kept]
        narrow.references_ = np.where(references < 0, -1, np.cumsum(kept)[references] - 1)
        narrow._posterior = self._posterior._replace(
            references=narrow.references_, weights=self._posterior.weights[..., kept]
        )
        narrow.n_features_in_ = int(kept.sum())
        if fitted_names(self) is not None:
            narrow.feature_names_in_ = self.get_feature_names_out()
        return narrow


@dataclass(eq=False, repr=False)
class PanelClassifier(JaxClassifier, _Panel):
    """A logistic formula in a few features, chosen to imitate `StackedGPClassifier`.

    It keeps no training samples, and a DataFrame of new ones needs only its own features.

    Parameters
    ----------
    n_features : int
        The panel's size, which is at most 100. Covariates are always in the formula, and do not
        count toward it.
    blocks, covariates
        As for `StackedGPClassifier`. Every sample must have every block.
    relative : bool, or list of blocks' names
        Use this for logarithms of counts, whose level depends on the sequencing depth. One steady
        feature of each block becomes its reference, and is subtracted from the block's other
        features. The reference counts toward `n_features`.
    pairs : bool, list of blocks' names, or None
        Use this for ranks. The formula then asks only which of two features is the higher, so it
        needs no others. With None, `lock_model` and `cross_validate` set it for the blocks that the
        pipeline ranks.
    class_weight, max_iter, tol, dtype, device
        As for `StackedGPClassifier`.

    Attributes
    ----------
    classes_ : (classes,)
    support_ : (features,) bool
        The columns that it needs. `get_feature_names_out` names them.
    coef_, intercept_, clip_range_ : (K, features), (K,), (2, features)
        The log odds are ``X.clip(*clip_range_) @ coef_.T + intercept_``. With two classes K is 1,
        and positive log odds favour `classes_[1]`. Otherwise there is a row for each class, and a
        softmax gives the probabilities.
    references_ : (features,) int
        For each column, the reference column to subtract before that formula, or -1 for none.
    feature_importances_ : (features,)
        Each weight's size times its feature's spread, scaled to sum to 1.
    converged_, n_iter_
        Those of the full model that the panel imitates.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, y = pd.DataFrame(rng.normal(size=(60, 200))).add_prefix("g"), np.arange(60) % 2
    >>> X[["g3", "g7"]] += 2 * y[:, None]
    >>> PanelClassifier(2).fit(X, y).get_feature_names_out().tolist()
    ['g3', 'g7']
    """

    __sweep__ = _TRAITS._replace(revision=4)

    _: KW_ONLY
    class_weight: Mapping[Any, float] | str | None = None


class PanelRegressor(JaxRegressor, _Panel):
    """A linear formula in a few features, chosen to imitate `StackedGPRegressor`.

    Parameters
    ----------
    n_features, blocks, covariates, relative, pairs, max_iter, tol, dtype, device
        As for `PanelClassifier`.

    Attributes
    ----------
    coef_, intercept_, clip_range_ : (1, features), (1,), (2, features)
        The prediction is ``X.clip(*clip_range_) @ coef_[0] + intercept_[0]``.
    noise_sd_ : float
        The standard deviation of a new observation about its prediction. It is the full model's,
        widened by what the panel misses of that model.
    support_, references_, feature_importances_, converged_, n_iter_
        As for `PanelClassifier`.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    __sweep__ = _TRAITS


class PanelSurvival(JaxSurvival, _Panel):
    """A linear risk score in a few features, chosen to imitate `StackedGPSurvival`.

    Its survival curves allow for what the panel misses of that model.

    Parameters
    ----------
    n_features, blocks, covariates, relative, pairs, max_iter, tol, dtype, device
        As for `PanelClassifier`.

    Attributes
    ----------
    coef_, intercept_, clip_range_ : (1, features), (1,), (2, features)
        The risk is ``X.clip(*clip_range_) @ coef_[0] + intercept_[0]``.
    last_time_ : float
        The end of follow-up, rounded down.
    support_, references_, feature_importances_, converged_, n_iter_
        As for `PanelClassifier`.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    __sweep__ = _TRAITS
