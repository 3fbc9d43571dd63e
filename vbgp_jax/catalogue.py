"""The models that are known by name. It is not public, and imports a model only on use."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # It would import NumPy, which --help does without.
    from vbgp_jax.internal.outcomes import Kind

FOLDS, REPEATS = 5, 10
STACKED = "stacked-gp"  # the primary model, and the one that knows of blocks and weights
DEFAULT_MODELS = (STACKED, "spike-slab", "elastic-net", "ridge", "slda")
MODEL_NAMES = (
    "vbgp",
    "spike-slab",
    STACKED,
    "slda",
    "slda-all",
    "sdda",
    "pam",
    "pls-lda",
    "lda",
    "svm",
    "elastic-net",
    "ridge",
    "forest",
)
# Once compiled, any other fits 62 samples x 2,000 features in about 0.1 s or less.
_SLOW_MODELS = "vbgp", "elastic-net", "ridge", "forest"
# The stacked model, the elastic net, ridge and a panel, for the outcomes that are no classes.
FORECASTERS = STACKED, "elastic-net", "ridge"
_FORECASTERS = {
    "numbers": ("StackedGPRegressor", "LinearElasticNet", "LinearRidge", "PanelRegressor"),
    "survival": ("StackedGPSurvival", "CoxElasticNet", "CoxRidge", "PanelSurvival"),
}
_JAX_MODELS = {
    "vbgp": "VBGPClassifier",
    "spike-slab": "SpikeSlabClassifier",
    STACKED: "StackedGPClassifier",
}


def choose_models(
    names: str | Sequence[str] | None, panels: Collection[int], kind: "Kind" = "classes"
) -> tuple[list[str], str | None]:
    """The models to run, and the primary one unless the best is to be chosen."""
    listed = [names] if isinstance(names, str) else [] if names is None else names
    if not isinstance(listed, Sequence) or not all(isinstance(name, str) for name in listed):
        raise ValueError("List the models' names. For estimators of your own, use cross_validate.")
    if not isinstance(panels, Collection):
        raise ValueError(f"panels must be a list of sizes, such as [5, 10], not {panels!r}.")
    if not listed or "all" in listed:
        primary: str | None = STACKED
        usual = FORECASTERS if kind != "classes" else MODEL_NAMES if listed else DEFAULT_MODELS
        listed = [*usual, *(n for n in listed if n != "all")]
    else:
        primary = listed[0] if len(set(listed)) == 1 else None
    return list(dict.fromkeys([*listed, *(f"panel-{size}" for size in sorted(panels))])), primary


def is_quick(name: str, kind: "Kind") -> bool:
    return kind != "classes" or name not in _SLOW_MODELS


def takes_weights(name: str) -> bool:
    return name == STACKED or name.startswith("panel-")


def make_model(name: str, *, kind: "Kind" = "classes", device: str | None = None) -> Any:
    """The unfitted estimator of that name. Only panels and the first three need JAX."""
    if name.startswith(f"{STACKED}:"):
        raise ValueError(
            f"{name!r} is a part of {STACKED}. Choose {STACKED}, and give only the blocks and "
            "covariates that this part uses."
        )
    if panel := re.fullmatch(r"panel-([0-9]+)", name):
        own = "PanelClassifier" if kind == "classes" else _FORECASTERS[kind][-1]
        return _estimator(own)(int(panel[1]), device=device)
    if name not in MODEL_NAMES:
        raise ValueError(
            f"There is no model {name!r}. Choose from {', '.join(MODEL_NAMES)}, or a panel such "
            "as panel-10."
        )
    if kind != "classes":
        return _forecaster(name, kind, device)
    if name in _JAX_MODELS:
        return _estimator(_JAX_MODELS[name])(device=device)

    from vbgp_jax import baselines

    return {
        "slda": baselines.ShrinkageDA(selection="hc"),
        "slda-all": baselines.ShrinkageDA(),
        "sdda": baselines.ShrinkageDA(diagonal=True, selection="hc"),
        "pam": baselines.PAM(),
        "pls-lda": baselines.PLSLDA(),
        "lda": baselines.PseudoInverseLDA(),
        "svm": baselines.DefaultSVM(),
        "elastic-net": baselines.LogisticElasticNet(),
        "ridge": baselines.LogisticRidge(),
        "forest": baselines.RandomForest(),
    }[name]


def _forecaster(name: str, kind: "Kind", device: str | None) -> Any:
    if name not in FORECASTERS:
        raise ValueError(
            f"Model {name!r} predicts only classes. Choose from {', '.join(FORECASTERS)}, or a "
            "panel such as panel-10."
        )
    own = _FORECASTERS[kind][FORECASTERS.index(name)]
    if name == STACKED:
        return _estimator(own)(device=device)
    from vbgp_jax import baselines

    return getattr(baselines, own)()


def _estimator(name: str) -> Any:
    from vbgp_jax import estimators

    return getattr(estimators, name)


def check_device(device: str | None, *, is_needed: bool = False) -> None:
    """Raise ValueError if this machine has no such device. None is checked if it `is_needed`."""
    if device is not None or is_needed:
        from vbgp_jax.estimators.internal import find_devices

        find_devices(device)
