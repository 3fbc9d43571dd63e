"""What other packages may use of `comparison`, beyond its public names. Users may not."""

from vbgp_jax.comparison._pipelines import make_pipelines
from vbgp_jax.comparison._sheet import sample_weights, sheet_column
