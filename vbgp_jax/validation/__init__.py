"""Scoring one fixed model on a labelled cohort."""

from vbgp_jax.validation._validate import validate
from vbgp_jax.validation._validation import Validation

__all__ = ["Validation", "validate"]
