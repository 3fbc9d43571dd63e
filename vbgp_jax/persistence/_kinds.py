"""What a model file can hold, and how the files of earlier releases become today's.

A file must open in every later release. When an estimator's settings or fitted state change, in
name or in meaning: update `KINDS`, add a function to `UPGRADES`, which raises the format version,
and run tests/fixtures/models/make.py. The files of earlier versions stay there, and are tested.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from vbgp_jax.preparation.internal import TREATMENTS

Arrays = dict[str, np.ndarray]


def _add_assay_settings(step: dict, arrays: Arrays) -> None:
    if step["class"] == "Preparation":
        step["settings"] |= {"floor": None, "ceiling": None, "detected": None, "impute": "median"}


def _add_kinds_and_covariate_scales(step: dict, arrays: Arrays) -> None:
    if step["class"] == "Preparation":
        step["settings"]["kind"] = None
    if step["class"] == "BlockPreparation":
        key = f"scales_of_{(fills := step['state']['covariate_fills_']['array'])}"
        arrays[key] = np.ones_like(arrays[fills])
        step["state"]["covariate_scales_"] = {"array": key}


# The first edits one step of a version 1 file, and the file's arrays, into version 2; and so on.
UPGRADES: tuple[Callable[[dict, Arrays], None], ...] = (
    _add_assay_settings,
    _add_kinds_and_covariate_scales,
)
FORMAT_VERSION = 1 + len(UPGRADES)


class _Kind(NamedTuple):
    module: str
    state: str  # The attributes that every fit sets, besides `n_features_in_`.
    optional_state: str = ""
    per_feature: str = "feature_importances_"  # An array as long as `n_features_in_` claims.
    is_sound: Callable[[dict[str, Any]], bool] = lambda state: True

    def required(self) -> list[str]:
        return ["n_features_in_", *self.state.split()]

    def allowed(self) -> list[str]:
        return [
            *self.required(),
            "feature_names_in_",
            "_largest",
            "_record",
            *self.optional_state.split(),
        ]


def _is_sound_preparation(state: dict[str, Any]) -> bool:
    return "_choice" not in state or state["_choice"].kind in TREATMENTS


def _are_sound_blocks(state: dict[str, Any]) -> bool:
    scales = state["covariate_scales_"]
    return bool(scales.shape == state["covariate_fills_"].shape and (scales > 0).all())


def _is_sound_logistic(state: dict[str, Any]) -> bool:
    n_classes, coef, intercept = len(state["classes_"]), state["coef_"], state["intercept_"]
    n_rows = 1 if n_classes == 2 else n_classes
    has_shape = (coef.shape, intercept.shape) == ((n_rows, state["n_features_in_"]), (n_rows,))
    return bool(has_shape and np.isfinite(coef).all() and np.isfinite(intercept).all())


def _is_sound_panel(state: dict[str, Any]) -> bool:
    references, n_features = state["references_"], state["n_features_in_"]
    return bool(
        _is_sound_logistic(state)
        and state["_posterior"].weights.shape == (1, *state["coef_"].shape)
        and np.array_equal(references, state["_posterior"].references)
        and np.isin(references, range(-1, n_features)).all()
    )


def _is_sound_forest(state: dict[str, Any]) -> bool:
    varying, mean, scale = state["varying_"], state["mean_"], state["scale_"]
    return bool(
        (varying.dtype, varying.shape) == (bool, (state["n_features_in_"],))
        and mean.shape == scale.shape == (varying.sum(),)
        and np.isfinite([mean, scale]).all()
        and (scale > 0).all()
        and state["trees_"].are_sound(len(mean), len(state["classes_"]))
    )


_LINEAR = "classes_ coef_ intercept_ feature_importances_"
_LOGISTIC = _Kind(
    "baselines", f"{_LINEAR} penalty_ cv_penalties_ cv_losses_", is_sound=_is_sound_logistic
)
_ITERATED = "classes_ feature_importances_ n_iter_ history_ _centre _scale _posterior"

# These two tables hold every class that a file can name.
KINDS = {
    "Preparation": _Kind(
        "preparation",
        "offset_ medians_ support_ _scale",
        "detected_ half_minima_ reference_ factors_ _centring _choice",
        per_feature="support_",
        is_sound=_is_sound_preparation,
    ),
    "BlockPreparation": _Kind(
        "preparation",
        "covariate_fills_ covariate_scales_ support_ _owners",
        per_feature="support_",
        is_sound=_are_sound_blocks,
    ),
    "VBGPClassifier": _Kind(
        "estimators", f"{_ITERATED} _fitted_kernel", "length_scale_ mixing_weights_"
    ),
    "SpikeSlabClassifier": _Kind(
        "estimators",
        f"{_ITERATED} coef_ intercept_ clip_range_ inclusion_probabilities_ member_weights_ gain_ "
        "converged_",
    ),
    "StackedGPClassifier": _Kind(
        "estimators",
        "classes_ coef_ feature_importances_ block_shares_ member_weights_ gain_ held_out_proba_ "
        "converged_ n_iter_ _roles _n_blocks _centre _scale _limits _posterior",
    ),
    "PanelClassifier": _Kind(
        "estimators",
        "classes_ support_ coef_ intercept_ clip_range_ references_ feature_importances_ "
        "converged_ n_iter_ _roles _centre _scale _floors _posterior",
        is_sound=_is_sound_panel,
    ),
    "ShrinkageDA": _Kind(
        "baselines",
        f"{_LINEAR} priors_ correlation_shrinkage_ variance_shrinkage_ prior_shrinkage_ "
        "cat_scores_ scores_ local_fdr_ support_",
    ),
    "PAM": _Kind("baselines", f"{_LINEAR} threshold_ support_ cv_thresholds_ cv_errors_"),
    "PLSLDA": _Kind("baselines", f"{_LINEAR} n_components_ cv_errors_"),
    "PseudoInverseLDA": _Kind("baselines", f"{_LINEAR} rank_"),
    "DefaultSVM": _Kind(
        "baselines",
        "classes_ varying_ mean_ scale_ gamma_ support_vectors_ dual_coef_ intercept_",
        per_feature="varying_",
    ),
    "LogisticElasticNet": _LOGISTIC,
    "LogisticRidge": _LOGISTIC,
    "RandomForest": _Kind(
        "baselines",
        "classes_ varying_ mean_ scale_ trees_ feature_importances_ max_features_ "
        "cv_max_features_ cv_losses_",
        is_sound=_is_sound_forest,
    ),
}
RECORD_MODULES = {
    "Choice": "preparation.internal",
    "Scale": "preparation.internal",
    "TrainingSet": "core",
    "Posterior": "core",
    "SpikeSlabPosterior": "core",
    "StackedPosterior": "core.internal",
    "Doubt": "core.internal",
    "Formulas": "core.internal",
    "Trees": "baselines.internal",
    "TrainingRecord": "internal.record",
    "Typicality": "internal.typicality",
}


def find_class(module: str, name: str) -> Any:
    """Imported only now, so that a model that needs no JAX loads without it."""
    return getattr(import_module(f"vbgp_jax.{module}"), name)
