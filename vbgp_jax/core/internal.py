"""What other packages may use of `core`, beyond its public names. Users may not."""

from vbgp_jax.core._censored import Bounds
from vbgp_jax.core._curves import Curves
from vbgp_jax.core._ep_average import SPIKE_SLAB_MEMBERS
from vbgp_jax.core._folds import Answer, Fold, Program, learn_bundle, run_bundle
from vbgp_jax.core._latent_stack import FOR_NUMBERS, FOR_TIMES, Blend
from vbgp_jax.core._methods import (
    EPHealth,
    Fit,
    Method,
    Panels,
    SpikeSlab,
    Stacked,
    Training,
    Variational,
    VariationalHealth,
    widen,
)
from vbgp_jax.core._missing_blocks import Doubt
from vbgp_jax.core._panel import Formulas, LatentFormulas
from vbgp_jax.core._ranked_samples import RankedSamples
from vbgp_jax.core._scaling import Scaling
from vbgp_jax.core._site_folds import Cohorts
from vbgp_jax.core._stacked import STACKED_MEMBERS, FitDesign, StackedSummary
from vbgp_jax.core._stacked_posterior import LatentPosterior, StackedPosterior, explain_stacked
