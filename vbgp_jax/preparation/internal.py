"""What other packages may use of `preparation`, beyond its public names. Users may not."""

from vbgp_jax.core.preparing import RELATIVE_METHODS
from vbgp_jax.preparation._base import PreparingStep, settled
from vbgp_jax.preparation._blocks import has_values
from vbgp_jax.preparation._column_blocks import as_flags, column_blocks
from vbgp_jax.preparation._new_site import align_steps
from vbgp_jax.preparation._recognition import FEWEST_IN_LIBRARY, TREATMENTS, Choice, recognise
from vbgp_jax.preparation._scale import Scale
from vbgp_jax.preparation._sweep_table import SweepTable
from vbgp_jax.preparation._training_sites import (
    after_preparation,
    fit_across_sites,
    memberships,
    number_sites,
)
from vbgp_jax.preparation._words import choice_in_words, in_words
