"""The verdict, the gene table and the plots of `Results.report`. Each plot returns its Axes."""

from vbgp_jax.report._added_value import plot_added_value
from vbgp_jax.report._features import feature_table
from vbgp_jax.report._plots import (
    plot_calibration,
    plot_confusion,
    plot_errors,
    plot_history,
    plot_permutations,
    plot_roc,
    plot_stability,
)
from vbgp_jax.report._study_plots import plot_batches, plot_components, plot_heat_map
from vbgp_jax.report._verdict import Verdict

__all__ = [
    "Verdict",
    "feature_table",
    "plot_added_value",
    "plot_batches",
    "plot_calibration",
    "plot_components",
    "plot_confusion",
    "plot_errors",
    "plot_heat_map",
    "plot_history",
    "plot_permutations",
    "plot_roc",
    "plot_stability",
]
