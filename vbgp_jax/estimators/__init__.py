"""Thin scikit-learn wrappers around `vbgp_jax.core`."""

from vbgp_jax.estimators._panel import PanelClassifier
from vbgp_jax.estimators._spike_slab import SpikeSlabClassifier
from vbgp_jax.estimators._stacked import StackedGPClassifier
from vbgp_jax.estimators._vbgp import VBGPClassifier

__all__ = ["PanelClassifier", "SpikeSlabClassifier", "StackedGPClassifier", "VBGPClassifier"]
