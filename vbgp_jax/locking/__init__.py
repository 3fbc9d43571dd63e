"""One fitted model as a test: locking it, describing it, and applying it to new samples."""

from vbgp_jax.locking._align import align_model
from vbgp_jax.locking._card import Card, describe_model
from vbgp_jax.locking._explanation import Breakdown, Explanation, explain
from vbgp_jax.locking._lock import lock_model
from vbgp_jax.locking._model import LockedModel
from vbgp_jax.locking._predictions import predict_samples
from vbgp_jax.locking._survival import survival_curves
from vbgp_jax.locking._tempered import TemperedClassifier
from vbgp_jax.locking._thresholded import ThresholdedClassifier

__all__ = [
    "Breakdown",
    "Card",
    "Explanation",
    "LockedModel",
    "TemperedClassifier",
    "ThresholdedClassifier",
    "align_model",
    "describe_model",
    "explain",
    "lock_model",
    "predict_samples",
    "survival_curves",
]
