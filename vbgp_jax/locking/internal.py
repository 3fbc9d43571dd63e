"""What other packages may use of `locking`, beyond its public names. Users may not."""

from vbgp_jax.locking._model import locked_classifier, wrapped
from vbgp_jax.locking._privacy import check_enough_patients, refuse_lone_patients, sharing_in_words
from vbgp_jax.locking._samples import prepare, prepare_in_stages, share_in_words
from vbgp_jax.locking._survival import checked_horizon
from vbgp_jax.locking._tempered import with_confidence
from vbgp_jax.locking._thresholded import at_operating_point
from vbgp_jax.locking._wrapper import unwrapped
