"""A short permutation test, for a verdict that the approximate one leaves in doubt."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from vbgp_jax.evaluation._plan import PinnedLabelsError, Plan, plan_folds
from vbgp_jax.evaluation._problem import Problem
from vbgp_jax.evaluation._runner import Runner
from vbgp_jax.evaluation._runs import Runs
from vbgp_jax.internal.checks import require
from vbgp_jax.internal.messages import listing
from vbgp_jax.scoring import ChanceTest

# Noise passes 2 times in 50. That leaves room for the approximate test's own false alarms.
_N_PERMUTATIONS = 49
# Models x splits of one repeat x samples x features. It is no time, so every machine decides alike.
_LARGEST_CHEAP = 25_000_000


def choose_settlers(models: Mapping[str, Any], settle: bool | Collection[str]) -> dict[str, Any]:
    if isinstance(settle, bool):
        return dict(models) if settle else {}
    are_models = isinstance(settle, Collection) and set(settle) <= set(models)
    require(
        "settle", settle, are_models, f"True, False or a list of the models ({listing(models)})"
    )
    return {name: model for name, model in models.items() if name in settle}


def is_cheap_to_settle(plan: Plan, n_models: int) -> bool:
    n_fits = n_models * int(np.count_nonzero(plan.observed.repeat == 0))
    return 0 < n_fits * len(plan.samples) * len(plan.features) <= _LARGEST_CHEAP


def is_in_doubt(test: ChanceTest | None) -> bool:
    return test is not None and test.is_in_doubt


def short_test(
    models: Mapping[str, Any], problem: Problem, plan: Plan, cv: Any, runner: Runner
) -> ChanceTest | None:
    """The labels are shuffled by the plan's groups, which may be larger than those of the fits."""
    seed, units = plan.details["random_state"], replace(problem, groups=plan.groups)
    try:
        folds = plan_folds(units, cv, _N_PERMUTATIONS, seed, one_repeat=True)
    except PinnedLabelsError:
        return None
    short = replace(plan, folds=folds, asides={})
    outcomes = runner.fit_aside(models, short, "Shuffling")
    return Runs(short, outcomes).test()
