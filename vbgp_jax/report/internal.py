"""What other packages may use of `report`, beyond its public names. Users may not."""

from vbgp_jax.report._added_value import added_value_table
from vbgp_jax.report._design import Tested, design, ranking
from vbgp_jax.report._doubts import look_alike_table
from vbgp_jax.report._measures import scores_by_origin
from vbgp_jax.report._page import judge, write_page
from vbgp_jax.report._validation import judge_validation, write_validation
from vbgp_jax.report._wording import PREVALENCE_ALONE, SELECTION_BIAS

__all__ = [
    "PREVALENCE_ALONE",
    "SELECTION_BIAS",
    "Tested",
    "added_value_table",
    "design",
    "judge",
    "judge_validation",
    "look_alike_table",
    "ranking",
    "scores_by_origin",
    "write_page",
    "write_validation",
]
