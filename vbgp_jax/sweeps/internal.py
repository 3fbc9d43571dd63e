"""What other packages may use of `sweeps`. Users may not."""

from vbgp_jax.sweeps._fits import Record
from vbgp_jax.sweeps._headline import Headline
from vbgp_jax.sweeps._models import (
    aimed,
    grid,
    name_models,
    own_copy,
    panel_size,
    ready_to_fit,
    seeded_copy,
)
from vbgp_jax.sweeps._parts import with_parts
from vbgp_jax.sweeps._plan import LookAlikes
from vbgp_jax.sweeps._scheduling._runner import Resources
from vbgp_jax.sweeps._scheduling._warnings import each_warning_once, naming_model
from vbgp_jax.sweeps._scores import SweepScores
from vbgp_jax.sweeps._sites import check_sites
from vbgp_jax.sweeps._specification import Specification
from vbgp_jax.sweeps._splits import RepeatedStratifiedGroupKFold
from vbgp_jax.sweeps._sweep import read_sweep, run_sweep
from vbgp_jax.sweeps._thresholds import threshold_of_all
