"""What other packages may use of `core` to prepare values. Users may not. It needs no JAX."""

from vbgp_jax.core._alignment import Estimate, align, align_level, log_scores, tempered
from vbgp_jax.core._either import column_medians
from vbgp_jax.core._matching import Map, Target, harmonise
from vbgp_jax.core._preparation import (
    LOG_METHODS,
    RELATIVE_METHODS,
    Assay,
    Rescaling,
    Steps,
    fewest_detections,
    fill_gaps,
    learn_from_all,
    profile,
    read,
    rescale,
    tabulate,
    tmm_factors,
    variances,
)
from vbgp_jax.core._study_preparation import (
    CovariateScaling,
    Lesson,
    Table,
    learn_covariates,
    learn_fold,
    prepare,
)
