"""Thin scikit-learn wrappers around `vbgp_jax.core`."""

from vbgp_jax.estimators._panel import PanelClassifier, PanelRegressor, PanelSurvival
from vbgp_jax.estimators._spike_slab import SpikeSlabClassifier
from vbgp_jax.estimators._stacked import StackedGPClassifier, StackedGPRegressor, StackedGPSurvival
from vbgp_jax.estimators._vbgp import VBGPClassifier

__all__ = [
    "PanelClassifier",
    "PanelRegressor",
    "PanelSurvival",
    "SpikeSlabClassifier",
    "StackedGPClassifier",
    "StackedGPRegressor",
    "StackedGPSurvival",
    "VBGPClassifier",
]
