"""Bayesian Gaussian-process classification for omics data, in JAX."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vbgp_jax._persistence import load_model, save_model
    from vbgp_jax.auditing import audit
    from vbgp_jax.data import Dataset, fetch_dataset, make_simulation, read_dataset
    from vbgp_jax.estimators import SpikeSlabClassifier, StackedGPClassifier, VBGPClassifier
    from vbgp_jax.evaluation import Results, cross_validate, grid, load_results
    from vbgp_jax.preparation import BlockPreparation, Preparation

__version__ = version("vbgp_jax")

__all__ = [
    "BlockPreparation",
    "Dataset",
    "Preparation",
    "Results",
    "SpikeSlabClassifier",
    "StackedGPClassifier",
    "VBGPClassifier",
    "audit",
    "cross_validate",
    "fetch_dataset",
    "grid",
    "load_model",
    "load_results",
    "make_simulation",
    "read_dataset",
    "save_model",
]

# Names are imported on first use, so that `vbgp --help` and worker processes start without JAX.
_HOMES = {
    "_persistence": ("load_model", "save_model"),
    "auditing": ("audit",),
    "data": ("Dataset", "fetch_dataset", "make_simulation", "read_dataset"),
    "estimators": ("SpikeSlabClassifier", "StackedGPClassifier", "VBGPClassifier"),
    "evaluation": ("Results", "cross_validate", "grid", "load_results"),
    "preparation": ("BlockPreparation", "Preparation"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
