"""From measurements as they were read to the values that a classifier is given."""

from vbgp_jax.preparation._alignment import Alignment
from vbgp_jax.preparation._blocks import BlockPreparation
from vbgp_jax.preparation._scale import ScaleWarning
from vbgp_jax.preparation._transformer import Preparation

__all__ = ["Alignment", "BlockPreparation", "Preparation", "ScaleWarning"]
