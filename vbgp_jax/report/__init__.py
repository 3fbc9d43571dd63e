"""The plots of `Results.report`, for figures of your own. Each returns its Axes."""

from vbgp_jax.report._plots import (
    plot_calibration,
    plot_confusion,
    plot_errors,
    plot_history,
    plot_permutations,
    plot_roc,
    plot_stability,
)

__all__ = [
    "plot_calibration",
    "plot_confusion",
    "plot_errors",
    "plot_history",
    "plot_permutations",
    "plot_roc",
    "plot_stability",
]
