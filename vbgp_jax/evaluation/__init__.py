"""Cross-validation sweeps and their statistics."""

from vbgp_jax.evaluation._headline import Headline
from vbgp_jax.evaluation._models import grid
from vbgp_jax.evaluation._plan import LookAlikes
from vbgp_jax.evaluation._results import Results
from vbgp_jax.evaluation._splits import RepeatedStratifiedGroupKFold
from vbgp_jax.evaluation._sweep import cross_validate, load_results

__all__ = [
    "Headline",
    "LookAlikes",
    "RepeatedStratifiedGroupKFold",
    "Results",
    "cross_validate",
    "grid",
    "load_results",
]
