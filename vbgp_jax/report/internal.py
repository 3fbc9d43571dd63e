"""What other packages may use of `report`, beyond its public names. Users may not."""

from vbgp_jax.report._cohort_words import word_cohort
from vbgp_jax.report._page import write_page
from vbgp_jax.report._sweep_words import word_sweep
from vbgp_jax.report._wording import PREVALENCE_ALONE, SELECTION_BIAS, shown
