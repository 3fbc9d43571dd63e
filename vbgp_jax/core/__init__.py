"""Pure JAX functions, for use under your own `jit` and `vmap`.

They follow the dtype of their input, check nothing, and return diagnostics as values. Read the
fields of what they return by name: later releases may add more.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vbgp_jax.core._ep_average import (
        SpikeSlabPosterior,
        fit_spike_slab,
        fit_spike_slab_folds,
        predict_spike_slab,
    )
    from vbgp_jax.core._ep_members import SpikeSlabHistory, SpikeSlabSettings
    from vbgp_jax.core._kernels import RBF, Linear, LinearPlusRBF, TrainingSet
    from vbgp_jax.core._likelihoods import MultinomialProbit, Probit
    from vbgp_jax.core._relevance import Fixed, Gradient
    from vbgp_jax.core._sampler import Sampling
    from vbgp_jax.core._vb import History, Posterior, Prediction, Settings, fit, fit_folds, predict

__all__ = [
    "RBF",
    "Fixed",
    "Gradient",
    "History",
    "Linear",
    "LinearPlusRBF",
    "MultinomialProbit",
    "Posterior",
    "Prediction",
    "Probit",
    "Sampling",
    "Settings",
    "SpikeSlabHistory",
    "SpikeSlabPosterior",
    "SpikeSlabSettings",
    "TrainingSet",
    "fit",
    "fit_folds",
    "fit_spike_slab",
    "fit_spike_slab_folds",
    "predict",
    "predict_spike_slab",
]

# They are imported on first use, since `preparing` also serves programs that need no JAX.
_HOMES = "_vb", "_kernels", "_likelihoods", "_relevance", "_sampler", "_ep_average"


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"{__name__}.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
