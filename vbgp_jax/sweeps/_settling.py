"""A short permutation test, for a verdict that the approximate one leaves in doubt."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from vbgp_jax.scoring import ChanceTest
from vbgp_jax.studies.internal import Study
from vbgp_jax.sweeps._permutations import Permutations
from vbgp_jax.sweeps._plan import PinnedLabelsError, Plan, plan_folds
from vbgp_jax.sweeps._scheduling._runner import Runner

# Noise passes 2 times in 50. That leaves room for the approximate test's own false alarms.
_N_PERMUTATIONS = 49
# Models x splits of one repeat x samples x features. It is no time, so every machine decides alike.
_LARGEST_CHEAP = 25_000_000


def is_cheap_to_settle(plan: Plan, n_models: int) -> bool:
    n_fits = n_models * int(np.count_nonzero(plan.observed.repeat == 0))
    return 0 < n_fits * len(plan.samples) * len(plan.features) <= _LARGEST_CHEAP


def is_in_doubt(test: ChanceTest | None) -> bool:
    return test is not None and test.is_in_doubt


def short_test(
    models: Mapping[str, Any], study: Study, plan: Plan, runner: Runner
) -> ChanceTest | None:
    """The labels are shuffled by the plan's groups, which may be larger than those of the fits."""
    units = replace(study, design=plan.design)
    try:
        folds = plan_folds(units, replace(plan.spec, permutations=_N_PERMUTATIONS), one_repeat=True)
    except PinnedLabelsError:
        return None
    short = replace(plan, folds=folds, asides={})
    fits = runner.fit_aside(models, short, "Shuffling")
    return Permutations(short, fits).test()
