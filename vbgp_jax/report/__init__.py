"""The verdict, the gene table and the plots of `Results.report`. Each plot returns its Axes."""

from vbgp_jax.judging.internal import Evidence, feature_table, panel_table
from vbgp_jax.report._curves import (
    plot_abstention,
    plot_calibration,
    plot_confusion,
    plot_decision_curve,
    plot_precision_recall,
    plot_roc,
)
from vbgp_jax.report._forecast_plots import (
    plot_intervals,
    plot_predictions,
    plot_risk_groups,
    plot_survival_calibration,
    plot_survival_curves,
)
from vbgp_jax.report._plots import (
    plot_added_value,
    plot_errors,
    plot_history,
    plot_learning_curve,
    plot_panel_sizes,
    plot_permutations,
    plot_scores,
    plot_stability,
)
from vbgp_jax.report._study_plots import plot_batches, plot_components, plot_heat_map, plot_shift
from vbgp_jax.report._verdict import Verdict

__all__ = [
    "Evidence",
    "Verdict",
    "feature_table",
    "panel_table",
    "plot_abstention",
    "plot_added_value",
    "plot_batches",
    "plot_calibration",
    "plot_components",
    "plot_confusion",
    "plot_decision_curve",
    "plot_errors",
    "plot_heat_map",
    "plot_history",
    "plot_intervals",
    "plot_learning_curve",
    "plot_panel_sizes",
    "plot_permutations",
    "plot_precision_recall",
    "plot_predictions",
    "plot_risk_groups",
    "plot_roc",
    "plot_scores",
    "plot_shift",
    "plot_stability",
    "plot_survival_calibration",
    "plot_survival_curves",
]
