"""What the JAX models share: validation, a lone fit, and prediction in chunks."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from vbgp_jax.core import SpikeSlabSettings
from vbgp_jax.core.internal import Blend, EPHealth, Fit, FitDesign, Method, Scaling, Training
from vbgp_jax.estimators._devices import (
    computing_on,
    describe,
    find_devices,
    host_device,
    lanes_device,
)
from vbgp_jax.estimators._layout import compiled, lay_out, pad
from vbgp_jax.internal.checks import check_count, check_positive, require
from vbgp_jax.internal.columns import fitted_names
from vbgp_jax.internal.estimator import Estimator
from vbgp_jax.internal.messages import TRY_A_TRANSFORM, quoted
from vbgp_jax.internal.protocol import Bundle, Shape
from vbgp_jax.internal.record import TrainingRecord
from vbgp_jax.preparation.internal import SweepTable

# New rows are padded to one of these sizes, so that prediction compiles a few times at most.
_CHUNK_SIZES = (16, 64, 256)
# XLA rounds subnormal numbers to 0, and differences of smaller values can be subnormal.
_SMALLEST_SCALE = 1e-290

# From what the method gives a bundle's folds to what a sweep keeps.
Decoder = Callable[[np.ndarray], np.ndarray]


def _fit_alone(method: Method, training: Training) -> Fit:
    return method.fit(training)


@partial(jax.jit, static_argnums=0)
def _predict_rows(method: Method, scaling: Scaling, posterior: Any, rows: jax.Array) -> Any:
    return method.predict(scaling, posterior, rows)


class JaxEstimator(Estimator, ABC):
    """A `Method` of the core, which a sweep runs on many folds at once.

    An estimator joins a base for its model to one from `_kinds` for its outcome.
    """

    __saved__ = "feature_importances_:P n_iter_ _posterior"
    dtype: str
    device: str | None
    _posterior: Any
    _blend: ClassVar[Blend | None] = None

    @property
    @abstractmethod
    def _n_classes(self) -> int:
        """As in `Shape`."""

    @abstractmethod
    def _read(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """As arrays, with y checked."""

    @abstractmethod
    def _learn_levels(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct outcomes, and the labels, which are each sample's place among them."""

    @abstractmethod
    def _check_groups(self, labels: Any, groups: np.ndarray) -> None: ...

    def _encode(self, levels: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Any:
        """The labels as the method takes them."""
        return labels

    def _encode_bundle(self, bundle: Bundle, design: Any) -> tuple[Any, Decoder]:
        return bundle.labels, np.asarray

    def _line(self) -> tuple[float, float]:
        """The intercept and the slope that take the method's mean to the estimator's score."""
        return 0.0, 1.0

    def _recorded(self, targets: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The outcome as a `TrainingRecord` takes it."""
        return labels

    @abstractmethod
    def _check_settings(self) -> None:
        """Raise ValueError for an invalid setting, other than `dtype` and `device`."""

    @abstractmethod
    def _method(self, n_classes: int) -> Method: ...

    @abstractmethod
    def _finish(self, scaling: Scaling, history: Any, health: Any) -> None:
        """Set the fitted attributes, `n_iter_` among them, now that there is a `_posterior`."""

    @abstractmethod
    def _warn_about(self, health: Any) -> None:
        """Of one fit, or of a bundle of them."""

    @abstractmethod
    def _predictor(self) -> tuple[Method, Scaling | None]:
        """As fitted, whatever has been set since."""

    def _seed(self) -> int:
        return 0

    def _follows_filters(self) -> bool:
        """Whether its settings mean the same, whichever of the columns a filter keeps."""
        return True

    def _design_bundle(
        self, table: SweepTable, bundle: Bundle, kept: np.ndarray | None, n_kept: np.ndarray
    ) -> FitDesign | None:
        """For each fold, unpadded, if the method takes one.

        A fold is given its first `n_kept` of the table's columns, or of those that are `kept`.
        """
        return None

    def _fit(
        self,
        device: jax.Device,
        values: np.ndarray,
        labels: Any,
        design: FitDesign | None = None,
    ) -> None:
        (n_rows, n_features), n_classes = values.shape, self._n_classes
        method = self._method(n_classes)
        layout = lay_out(method, describe(device), Shape(1, n_rows, 0, n_features, n_classes))
        layout.check_memory(1)
        if design is not None and design.groups is not None:
            self._check_groups(labels, np.asarray(design.groups))
        fields: tuple[Any, ...] = (
            pad(values, (layout.n_train, layout.n_kept)),
            layout.pad_labels(labels),
            np.arange(layout.n_train) < n_rows,
            np.int32(n_features),
            np.uint32(self._seed()),
            layout.pad_design(design),
        )
        fit_alone = compiled(_fit_alone, device.platform, "method")
        with computing_on(device):
            # Not the layout's method: a model that is kept is worth more than split products save.
            fit = jax.device_get(fit_alone(method, Training(*fields)))
        if np.isnan(fit.scaling.scale).any():
            raise ValueError("The range of X overflows float64. Take logarithms, or rescale it.")

        scaling = jax.tree.map(lambda a: a[..., :n_features] if a.ndim else a, fit.scaling)
        posterior = method.crop(fit.posterior, n_rows, n_features)
        scaling, self._posterior = jax.tree.map(np.array, (scaling, posterior))
        self._finish(scaling, fit.history, fit.health)
        self._warn_about(fit.health)

    def _remember(
        self, values: np.ndarray, labels: np.ndarray, ids: list[str], groups: np.ndarray | None
    ) -> None:
        self._record = TrainingRecord.of(self._scored(values)[1], labels, ids, groups)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def _device(self) -> jax.Device:
        return lanes_device(self._checked_devices())

    def _checked_devices(self) -> list[jax.Device]:
        is_float = self.dtype in ("float32", "float64", np.float32, np.float64)
        require("dtype", self.dtype, is_float, "'float32' or 'float64'")
        self._check_settings()
        return find_devices(self.device)

    def _validate_training(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        self.__dict__.pop("n_iter_", None)  # A refit that fails must not leave half of each model.
        values, targets = self._read(X, y)
        values = self._check_values(X, values, reset=True)
        self._check_sizes(values, reset=True)
        if 0 < self._largest < _SMALLEST_SCALE:
            raise ValueError("The range of X underflows float64. Take logarithms, or rescale it.")
        return values, targets

    def _check_values(self, X: ArrayLike, values: np.ndarray, *, reset: bool) -> np.ndarray:
        """The `values` of X as the method is to see them."""
        self._check_finite(values)
        return values

    def _check_finite(self, X: np.ndarray) -> None:
        finite = np.isfinite(X)
        if not finite.all():
            row, column = np.argwhere(~finite)[0]
            name = column if (names := fitted_names(self)) is None else quoted(names[column])
            found, remedy = (
                ("NaN", "Impute missing values first, as with SimpleImputer in a pipeline.")
                if np.isnan(X[row, column])
                else ("infinity", "If it is the logarithm of 0, take log2(1 + x) instead.")
            )
            raise ValueError(f"X contains {found}, first in row {row}, column {name}. {remedy}")

    def _predict(self, X: ArrayLike) -> Any:
        """In float64 on the CPU: it is cheap, and a sample's result then ignores its batch."""
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=False)
        values = self._check_values(X, values, reset=False)
        self._check_sizes(values, reset=False)
        return self._predict_values(values)

    def _predict_values(self, values: np.ndarray) -> Any:
        return self._over_rows(partial(_predict_rows, self._predictor()[0]), values)

    def _over_rows(self, function: Callable[..., Any], values: np.ndarray) -> Any:
        """A jitted function of the scaling, the posterior and some rows, applied to all rows."""
        size = next((size for size in _CHUNK_SIZES if size >= len(values)), _CHUNK_SIZES[-1])
        _, scaling = self._predictor()
        with computing_on(host_device()):
            apply = partial(function, *jax.device_put((scaling, self._posterior)))
            chunks = [
                jax.device_get(apply(pad(values[start : start + size], (size, values.shape[1]))))
                for start in range(0, len(values), size)
            ]
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(values)], *chunks)


class EPEstimator(JaxEstimator):
    """One that is fitted by expectation propagation, which holds out whole groups."""

    __metadata_request__fit: ClassVar = {"groups": True}
    __saved__ = "coef_:KP converged_"
    max_iter: int
    tol: float

    def _check_settings(self) -> None:
        check_count("max_iter", self.max_iter)
        check_positive("tol", self.tol)

    def _ep_settings(self, n_classes: int, **more: Any) -> SpikeSlabSettings:
        limits: dict[str, Any] = {"max_iter": int(self.max_iter), "tol": float(self.tol)}
        return SpikeSlabSettings(n_classes=n_classes, **limits, **more)

    def _note_health(self, health: EPHealth) -> None:
        self.converged_, self.n_iter_ = self._has_converged(health), int(health.n_iter)

    def _has_converged(self, health: EPHealth) -> bool:
        return self.max_iter > 1 and bool(np.all(health.last_change < self.tol))

    def _warn_about(self, health: EPHealth) -> None:
        if not self._has_converged(health):
            warnings.warn(
                "The fit did not converge, so its predictions are approximate: a score still "
                f"moved by {health.last_change.max():.2g} after {self.max_iter} iterations. "
                f"{TRY_A_TRANSFORM} Otherwise keep fewer features with --top, or in Python raise "
                "max_iter.",
                ConvergenceWarning,
                stacklevel=4,
            )
