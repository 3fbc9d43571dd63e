"""What other packages may use of `data`, beyond its public names. Users may not."""

from vbgp_jax.data._as_study import as_study, outcome_reader
from vbgp_jax.data._leaks import find_leaks
from vbgp_jax.data._reading._features import MissingFeaturesError
from vbgp_jax.data._reading._options import how_to_name
from vbgp_jax.data._reading._outcome import point_to_response
from vbgp_jax.data._reading._vocabulary import in_words
from vbgp_jax.data._schema import HasSchema, Schema
