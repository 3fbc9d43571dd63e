"""What other packages may use of `locking`, beyond its public names. Users may not."""

from vbgp_jax.locking._fitted import Fitted, sample_index
from vbgp_jax.locking._positive import stated_at_fit
from vbgp_jax.locking._privacy import (
    check_enough_patients,
    held_samples,
    refuse_lone_patients,
    sharing_in_words,
)
from vbgp_jax.locking._thresholded import at_operating_point

__all__ = [
    "Fitted",
    "at_operating_point",
    "check_enough_patients",
    "held_samples",
    "refuse_lone_patients",
    "sample_index",
    "sharing_in_words",
    "stated_at_fit",
]
