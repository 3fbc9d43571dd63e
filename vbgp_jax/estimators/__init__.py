"""Thin scikit-learn wrappers around `vbgp_jax.core`."""

from vbgp_jax.estimators._vbgp import VBGPClassifier

__all__ = ["VBGPClassifier"]
