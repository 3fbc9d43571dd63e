"""All that a model file can hold, and what makes it sound.

A field is written as name:shape. Each character of the shape is an axis, so "coef_:KP" is (K, P),
and "gain_:" is one number. P counts the features, C the classes, and K is 1 for two classes and
otherwise C. Any other capital stands for one length throughout an estimator, and a small letter for
one throughout a record. The numbers must be finite, except that "!" allows infinity, and "?" also
NaN. A field without a shape is a record, or is not needed to predict.
"""

from collections.abc import Callable
from importlib import import_module
from math import comb
from typing import Any, NamedTuple

import numpy as np

from vbgp_jax.preparation.internal import TREATMENTS

State = dict[str, Any]


class Kind(NamedTuple):
    module: str
    fields: str
    optional_fields: str = ""
    is_sound: Callable[[State], Any] = lambda state: True

    def required(self) -> dict[str, str | None]:
        return _shapes(self.fields)

    def allowed(self) -> dict[str, str | None]:
        return _shapes(f"{self.fields} {self.optional_fields}")


def _shapes(fields: str) -> dict[str, str | None]:
    parts = (field.partition(":") for field in fields.split())
    return {name: shape if has_shape else None for name, has_shape, shape in parts}


def _estimator(module: str, fields: str, optional_fields: str = "", **more: Any) -> Kind:
    optional_fields = f"feature_names_in_:P _largest _record {optional_fields}"
    return Kind(module, f"n_features_in_ {fields}", optional_fields, **more)


def _is_sound_preparation(state: State) -> bool:
    return "_choice" not in state or state["_choice"].kind in TREATMENTS


def _are_sound_blocks(state: State) -> Any:
    scales = state["covariate_scales_"]
    return len(scales) == np.sum(state["_owners"] == -1) and (scales > 0).all()


def _is_sound_panel(state: State) -> Any:
    references = state["references_"]
    is_column = np.isin(references, range(-1, state["n_features_in_"]))
    return is_column.all() and np.array_equal(references, state["_posterior"].references)


def _is_sound_vbgp(state: State) -> bool:
    kernel = {"linear": "Linear", "rbf": "RBF", "linear+rbf": "LinearPlusRBF"}
    n_parameters = find_class("core", kernel[state["_fitted_kernel"]]).n_parameters
    return bool(len(state["_posterior"].phi) == state["n_features_in_"] + 1 + n_parameters)


def _is_standardised(state: State) -> Any:
    varying, scale = state["varying_"], state["scale_"]
    return varying.dtype == bool and varying.sum() == len(scale) and (scale > 0).all()


def _is_sound_svm(state: State) -> Any:
    return _is_standardised(state) and len(state["intercept_"]) == comb(len(state["classes_"]), 2)


def _is_sound_forest(state: State) -> Any:
    sizes = len(state["mean_"]), len(state["classes_"])
    return _is_standardised(state) and state["trees_"].are_sound(*sizes)


_RANKING = "classes_:C feature_importances_:P"
_LINEAR = f"{_RANKING} coef_:KP intercept_:K"
_LOGISTIC = _estimator("baselines", f"{_LINEAR} penalty_ cv_penalties_ cv_losses_")
_STANDARDISED = "varying_:P mean_:V scale_:V"

# These two tables hold every class that a file can name.
KINDS = {
    "Preparation": _estimator(
        "preparation",
        "offset_: medians_:P? support_:P _scale",
        "detected_:P half_minima_:P? reference_:P factors_ _centring: _choice "
        "_reference_is_a_sample",
        is_sound=_is_sound_preparation,
    ),
    "BlockPreparation": _estimator(
        "preparation",
        "covariate_fills_:V? covariate_scales_:V support_:P _owners:P",
        "_largest:V",
        is_sound=_are_sound_blocks,
    ),
    "VBGPClassifier": _estimator(
        "estimators",
        f"{_RANKING} n_iter_ history_ _centre:P _scale: _posterior _fitted_kernel",
        "length_scale_ mixing_weights_",
        is_sound=_is_sound_vbgp,
    ),
    "SpikeSlabClassifier": _estimator(
        "estimators",
        f"{_LINEAR} n_iter_ history_ _centre:P _scale:P! _posterior clip_range_:2P! "
        "inclusion_probabilities_:P member_weights_:M gain_: converged_",
    ),
    "StackedGPClassifier": _estimator(
        "estimators",
        f"{_RANKING} coef_:KP block_shares_ member_weights_ gain_: converged_ n_iter_ _roles:P "
        "_n_blocks _posterior",
        "held_out_proba_",
    ),
    "PanelClassifier": _estimator(
        "estimators",
        f"{_LINEAR} support_:P clip_range_:2P! references_:P converged_ n_iter_ _roles:P _centre:P "
        "_scale:P! _floors:P! _posterior",
        is_sound=_is_sound_panel,
    ),
    "ShrinkageDA": _estimator(
        "baselines",
        f"{_LINEAR} priors_:C correlation_shrinkage_ variance_shrinkage_ prior_shrinkage_ "
        "cat_scores_:CP? scores_:P? local_fdr_ support_:P",
    ),
    "PAM": _estimator("baselines", f"{_LINEAR} threshold_ support_:P cv_thresholds_ cv_errors_"),
    "PLSLDA": _estimator("baselines", f"{_LINEAR} n_components_ cv_errors_"),
    "PseudoInverseLDA": _estimator("baselines", f"{_LINEAR} rank_"),
    "DefaultSVM": _estimator(
        "baselines",
        f"classes_:C {_STANDARDISED} gamma_: support_vectors_:NV dual_coef_:MN intercept_:M",
        is_sound=_is_sound_svm,
    ),
    "LogisticElasticNet": _LOGISTIC,
    "LogisticRidge": _LOGISTIC,
    "RandomForest": _estimator(
        "baselines",
        f"{_RANKING} {_STANDARDISED} trees_ max_features_ cv_max_features_ cv_losses_",
        is_sound=_is_sound_forest,
    ),
}
RECORDS = {
    "Choice": Kind("preparation.internal", "kind floor"),
    "Scale": Kind("preparation.internal", "centre:2? deviation:2? negligible:2?"),
    "Scaling": Kind("core.internal", "centre:P scale:P! limits:2P"),
    "TrainingSet": Kind("core", "features:NP labels:N mask:N constant:"),
    "Posterior": Kind("core", "data phi:f latent:NK factor:NN dual:NK"),
    "SpikeSlabPosterior": Kind(
        "core",
        "weights:KP intercept:K inclusion:KP member_weights:M gain: features:NP mask:N "
        "site_variance:KMP inverse_factor:KMNN",
    ),
    "StackedPosterior": Kind("core.internal", "roles:P curves offset:K class_shift:K doubt"),
    "Curves": Kind(
        "core.internal",
        "knots:QP heights:KQP",
        is_sound=lambda curves: (np.diff(curves["knots"], axis=0) >= 0).all(),
    ),
    "RankedSamples": Kind(
        "core.internal",
        "scaling roles:P value_weights:KP rank_weights:KP radial_dual:KBN keys:NP? ranks:NP "
        "rank_scale:P shares:P",
    ),
    "Doubt": Kind("core.internal", "mean:KB covariance:BB"),
    "Formulas": Kind("core.internal", "references:P weights:1KP intercepts:1K"),
    "Trees": Kind("baselines.internal", "roots children features thresholds shares"),
    "TrainingRecord": Kind(
        "internal.record",
        "class_sizes:C class_patients:C class_means:CR spread:R typicality traces versions sources "
        "positive replicates: has_rare_block",
    ),
    "Traces": Kind("internal.overlap", "digests:d sieve:s"),
    "Typicality": Kind(
        "internal.typicality",
        "centre:T scale:T! axes:aT variances:v limits:2! order",
        is_sound=lambda own: len(own["variances"]) == len(own["axes"]) + 1,
    ),
}
# A number for each training sample. Files of release 0.2.0 have these, but none is written now.
BY_SAMPLE = "factors_", "held_out_proba_"


def check_state(kind: Kind, state: State) -> None:
    """Raise ValueError unless these attributes make a working estimator."""
    lengths = {"P": state["n_features_in_"], "1": 1, "2": 2}
    if "classes_" in state:
        n_classes = max(len(state["classes_"]), 2)
        lengths |= {"C": n_classes, "K": 1 if n_classes == 2 else n_classes}
    _check(kind, state, lengths)


def _check(kind: Kind, state: State, lengths: dict[str, int]) -> None:
    shapes, own_lengths = kind.allowed(), dict[str, int]()
    if not set(kind.required()) <= set(state) <= set(shapes):
        raise ValueError("its fields are not those of a model")
    for name, value in state.items():
        if (shape := shapes[name]) is None:
            if isinstance(value, tuple):
                _check(RECORDS[type(value).__name__], value._asdict(), lengths)  # type: ignore[attr-defined]
            continue
        array, axes = np.asarray(value), shape.rstrip("!?")
        expected = [
            (own_lengths if axis.islower() else lengths).setdefault(axis, length)
            for axis, length in zip(axes, array.shape, strict=False)
        ]
        if array.ndim != len(axes) or list(array.shape) != expected:
            raise UnsoundError(f"the array {name.strip('_')} has the wrong size")
        if array.dtype.kind == "f" and "?" not in shape and _lacks_numbers(array, "!" in shape):
            raise UnsoundError(f"{name.strip('_')} holds NaN or infinity")
    if not kind.is_sound(state):
        raise UnsoundError("its arrays do not agree")


def _lacks_numbers(array: np.ndarray, may_be_infinite: bool) -> bool:
    return bool(np.isnan(array).any() if may_be_infinite else not np.isfinite(array).all())


class UnsoundError(ValueError):
    """It says in words what is wrong with a model's arrays."""


def find_class(module: str, name: str) -> Any:
    """Imported only now, so that a model that needs no JAX loads without it."""
    return getattr(import_module(f"vbgp_jax.{module}"), name)
