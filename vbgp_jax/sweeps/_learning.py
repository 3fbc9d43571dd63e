"""Learning curves: the same splits again, with nested parts of their training samples."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from vbgp_jax.internal.checks import check_share, require
from vbgp_jax.scoring.internal import paired_test
from vbgp_jax.sweeps import _rows
from vbgp_jax.sweeps._fits import Fits
from vbgp_jax.sweeps._plan import ASIDE, SMALLER_STREAM, Plan

_SHARES = 0.2, 0.35, 0.5, 0.75
_FEWEST_OF_A_CLASS = 3
_PREFIX = "share-"


def with_smaller_folds(plan: Plan) -> Plan:
    """A default share is left out if it is too small for the study. One that was named is not."""
    if (asked := plan.spec.learning_curve) is False:
        return plan
    is_valid = asked is True or (isinstance(asked, Collection) and len(asked) > 0)
    require("learning_curve", asked, is_valid, "True, or a list of shares")
    shares = _SHARES if asked is True else asked
    for share in shares:
        check_share("Each part of a learning curve", share)
    outer, used, asides = plan.observed, [], dict(plan.asides)
    queues = [_queue(plan, split) for split in range(len(outer))]
    for share in sorted(set(map(float, shares))):
        parts = [queue[queue["place"] < share] for queue in queues]
        if all(map(_has_enough, parts, queues)):
            # As wide as the whole training sets, they share those folds' compiled program.
            train = _rows.from_lists([part.index.to_numpy() for part in parts])
            train, permutation = (
                _rows.widened(train, outer.train.shape[1]),
                outer.permutation + ASIDE,
            )
            asides[f"{_PREFIX}{share}"] = replace(outer, permutation=permutation, train=train)
            used.append(share)
        elif asked is not True or share == _SHARES[-1]:
            raise ValueError(
                f"With {share:.0%} of the training samples, a class or a band of the outcome "
                f"would have fewer than {_FEWEST_OF_A_CLASS} independent ones. Leave out the "
                "learning curve, that share or the smallest class."
            )
    return replace(plan, spec=replace(plan.spec, learning_curve=used), asides=asides)


def purpose(aside: str) -> str:
    return f"Fitting to {float(aside.removeprefix(_PREFIX)):.0%} of the samples"


def learning_curve(
    plan: Plan,
    fits: Mapping[str, Fits],
    asides: Mapping[str, Mapping[str, Fits]],
    metric: str,
) -> pd.DataFrame:
    """A size at which a model failed in any split has NaN scores."""
    if not plan.spec.learning_curve:
        raise ValueError("This sweep has no learning curve. Run it with learning_curve=True.")
    names = {share: f"{_PREFIX}{share}" for share in plan.spec.learning_curve}
    sizes = [(share, plan.asides[name], asides[name]) for share, name in names.items()]
    rows = []
    for model, own in fits.items():
        whole = plan.scorer(own.held_out(plan.observed))
        for share, folds, by_model in [*sizes, (1.0, plan.observed, fits)]:
            n_train = float(_rows.lengths_of(folds.train).mean())
            row: dict[str, Any] = {"model": model, "share": share, "n_train": n_train}
            if (own.done[: len(folds)] & by_model[model].done[: len(folds)]).all():
                part = plan.scorer(by_model[model].held_out(folds))
                gains = part.fold_values(metric) - whole.fold_values(metric)
                gains *= plan.outcome.signs[metric]
                test = paired_test(gains, plan.test_to_train, whole.n_units())
                row |= part.overall | part.intervals
                row |= dict(zip(["gain", "gain_low", "gain_high", "p_value"], test, strict=True))
            rows.append(row)
    return pd.DataFrame(rows)


def _queue(plan: Plan, split: int) -> pd.DataFrame:
    """A split's training rows, with their units' evenly spread `place` from 0 to 1 in their class.

    Groups that mix classes, such as pairs, queue with the groups that mix the same ones.
    """
    rows = plan.observed.train[split]
    rows = rows[rows >= 0]
    units = plan.design.units[rows]
    queue = pd.DataFrame({"unit": units, "label": plan.outcome.strata[rows]}, rows)
    kinds = pd.crosstab(queue["unit"], queue["label"]).gt(0).apply(tuple, axis=1)
    rng = np.random.default_rng([plan.spec.seed, SMALLER_STREAM, split])
    draws = pd.Series(rng.random(len(kinds)), kinds.index).groupby(kinds.factorize()[0])
    places = (draws.rank() - 0.5) / draws.transform("size")
    return queue.assign(place=places.loc[units].to_numpy())


def _has_enough(part: pd.DataFrame, whole: pd.DataFrame) -> bool:
    sizes = part.groupby("label")["unit"].nunique().reindex(whole["label"].unique(), fill_value=0)
    return bool(sizes.min() >= _FEWEST_OF_A_CLASS)
