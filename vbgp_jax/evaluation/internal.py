"""What other packages may use of `evaluation`, beyond its public names. Users may not."""

from vbgp_jax.evaluation._inspection import evaluate
from vbgp_jax.evaluation._models import (
    fit_arguments,
    group_inner_splits,
    panel_size,
    seeded_copy,
    weighs_classes,
)
from vbgp_jax.evaluation._problem import Problem, as_column, as_table
from vbgp_jax.evaluation._thresholds import threshold_of_all
from vbgp_jax.evaluation._warnings import each_warning_once, naming_model

__all__ = [
    "Problem",
    "as_column",
    "as_table",
    "each_warning_once",
    "evaluate",
    "fit_arguments",
    "group_inner_splits",
    "naming_model",
    "panel_size",
    "seeded_copy",
    "threshold_of_all",
    "weighs_classes",
]
