"""What other packages may use of `judging`. Users may not."""

from vbgp_jax.judging._added_value import added_value_table
from vbgp_jax.judging._classes import NEARLY_ALWAYS, asked_for, hard_samples, scores_by_origin
from vbgp_jax.judging._cohort import judge_cohort
from vbgp_jax.judging._curves import (
    abstaining,
    confusion,
    mean_roc,
    net_benefit,
    precision_recall,
    reliability,
)
from vbgp_jax.judging._doubts import Doubt, look_alike_table
from vbgp_jax.judging._evidence import Answer, Evidence, plain
from vbgp_jax.judging._features import (
    choices,
    default_top,
    describe_choices,
    describe_features,
    feature_table,
    panel_table,
    stable_features,
)
from vbgp_jax.judging._forecasts import Forecasts, by_sample, risk_groups, survival_reliability
from vbgp_jax.judging._luck import Luck, Shuffles, chance
from vbgp_jax.judging._panels import weigh_panels
from vbgp_jax.judging._rivals import ranking
from vbgp_jax.judging._shift import find_shift
from vbgp_jax.judging._sweep import JudgedSweep
from vbgp_jax.judging._targets import Target
