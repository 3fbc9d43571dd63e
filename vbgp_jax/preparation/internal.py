"""What other packages may use of `preparation`, beyond its public names. Users may not."""

from vbgp_jax.preparation._blocks import has_values
from vbgp_jax.preparation._checks import RELATIVE_METHODS
from vbgp_jax.preparation._imputation import fill, medians
from vbgp_jax.preparation._scale import Scale, glance
from vbgp_jax.preparation._words import in_words

__all__ = ["RELATIVE_METHODS", "Scale", "fill", "glance", "has_values", "in_words", "medians"]
