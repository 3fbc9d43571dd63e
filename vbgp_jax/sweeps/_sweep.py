"""A whole sweep: plan the folds, fit what the store lacks, and settle any doubt."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.exceptions import FitFailedWarning

from vbgp_jax.internal.limits import FEWEST_TO_ALIGN
from vbgp_jax.internal.messages import listing
from vbgp_jax.internal.protocol import inherited_traits, steps_of
from vbgp_jax.studies.internal import Study
from vbgp_jax.sweeps import _learning
from vbgp_jax.sweeps._fits import Fits, Record
from vbgp_jax.sweeps._look_alikes import model_to_retest, retest
from vbgp_jax.sweeps._models import panel_size, takes_weights
from vbgp_jax.sweeps._operating import with_inner_folds
from vbgp_jax.sweeps._plan import UNALIGNED, Plan, plan_folds
from vbgp_jax.sweeps._scheduling._runner import Resources, Runner, unfinished
from vbgp_jax.sweeps._scores import SweepScores
from vbgp_jax.sweeps._settling import is_cheap_to_settle, is_in_doubt, short_test
from vbgp_jax.sweeps._sites import check_sites
from vbgp_jax.sweeps._specification import Provenance, Specification
from vbgp_jax.sweeps._splits import resolve_cv
from vbgp_jax.sweeps._store import Store
from vbgp_jax.sweeps._thresholds import INNER
from vbgp_jax.sweeps._unaligned import with_unaligned


def run_sweep(
    models: dict[str, Any], study: Study, spec: Specification, resources: Resources
) -> Record:
    plan = _make_plan(models, study, spec)
    runner = Runner(study, plan.whole_shape, resources)
    fits = runner.fit(models, plan)
    if not any(own.done.any() for own in fits.values()):
        raise ValueError("Every fit failed. " + " ".join(_failures(fits)))
    asides = {
        name: runner.fit_aside(models, plan.aside(name), _purpose(name)) for name in plan.asides
    }
    record = _warn_of_failures(Record(plan, fits, asides))

    settlers = {n: models[n] for n in spec.contenders(list(models)) if spec.may_settle(n)}
    can_settle = not spec.permutations and is_cheap_to_settle(plan, len(settlers))
    scores = SweepScores(record)
    if can_settle and is_in_doubt(scores.approximate_test()):
        plan = replace(plan, short_test=short_test(settlers, study, plan, runner))
        scores = SweepScores(record._replace(plan=plan))
    if name := model_to_retest(scores):
        plan = replace(plan, look_alikes=retest({name: models[name]}, study, plan, runner))
    if plan.short_test or plan.look_alikes:
        runner.record(models, plan)
    return record._replace(plan=plan)


def read_sweep(store: str | Path, number: int) -> Record:
    folder = Store(store)
    if not (plans := folder.plans()):
        raise FileNotFoundError(
            f"{store} holds no sweep. Give the folder named store that vbgp compare wrote, or the "
            "store= of a cross_validate call. A validation has none: call validate again."
        )
    if not -len(plans) <= number < len(plans):
        raise ValueError(f"{store} holds sweeps 0 to {len(plans) - 1}, and no sweep {number}.")
    plan, keys = folder.read_plan(plans[number])

    def read(plan: Plan) -> dict[str, Fits]:
        fits = {name: unfinished(plan) for name in keys}
        for name, key in keys.items():
            folder.read_pieces(key, plan, fits[name])
        return fits

    asides = {name: read(plan.aside(name)) for name in plan.asides}
    return _warn_of_failures(Record(plan, read(plan), asides))


def _make_plan(models: dict[str, Any], study: Study, spec: Specification) -> Plan:
    spec.check(models)
    if spec.align:
        check_sites(study, FEWEST_TO_ALIGN)
    spec = replace(spec, seed=int(spec.seed), cv=resolve_cv(spec.cv, study, int(spec.seed)))
    provenance = Provenance.of(models, study, spec.cv)._replace(
        panels={name: size for name, model in models.items() if (size := panel_size(model))},
        weighted=[] if study.design.weights is None else _weighted(models),
    )
    ours = (step for model in models.values() for step in steps_of(model) if inherited_traits(step))
    plan = Plan.of(study, plan_folds(study, spec), spec, provenance)
    plan = replace(plan, roles=study.roles.declared_by(ours), identical_rows=study.identical_rows())
    return _learning.with_smaller_folds(with_unaligned(with_inner_folds(plan, study, models)))


def _weighted(models: dict[str, Any]) -> list[str]:
    """The names of those that take weights."""
    if others := [name for name, model in models.items() if not takes_weights(model)]:
        warnings.warn(
            f"These models take no sample_weight, and are fitted without: {listing(others, 20)}.",
            stacklevel=5,
        )
    return [name for name in models if name not in others]


def _purpose(aside: str) -> str:
    if aside.startswith(UNALIGNED):
        return "Fitting without aligning"
    return "Choosing thresholds" if aside == INNER else _learning.purpose(aside)


def _failures(fits: Mapping[str, Fits], noun: str = "fits") -> list[str]:
    return [
        f"Model {name!r} has no result for {len(causes)} of {len(own.causes)} {noun}. {causes[0]}"
        for name, own in fits.items()
        if len(causes := own.causes[~own.done])
    ]


def _warn_of_failures(record: Record) -> Record:
    inner = record.asides.get(INNER, {})
    for message in _failures(record.fits) + _failures(inner, "fits for thresholds"):
        warnings.warn(message, FitFailedWarning, stacklevel=4)
    return record
