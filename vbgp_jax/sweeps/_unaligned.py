"""An aligned sweep's own splits again, with the sites as they are, to show what aligning gains."""

from dataclasses import replace

from vbgp_jax.sweeps._fits import Record
from vbgp_jax.sweeps._plan import UNALIGNED, Plan
from vbgp_jax.sweeps._thresholds import INNER

_INNER = f"{UNALIGNED}-{INNER}"


def with_unaligned(plan: Plan) -> Plan:
    """They are the very folds of a plain sweep, so a store fits them once for both."""
    if not plan.spec.align:
        return plan
    folds = {UNALIGNED: plan.observed, _INNER: plan.asides.get(INNER)}
    plain = {name: own.unaligned() for name, own in folds.items() if own is not None}
    return replace(plan, asides=plan.asides | plain)


def unaligned_record(record: Record) -> Record:
    """As a plain sweep of the observed labels would give it."""
    plan, fits, has_inner = record.plan, record.asides, _INNER in record.asides
    plain = replace(
        plan.aside(UNALIGNED),
        spec=replace(plan.spec, align=False, permutations=0, learning_curve=False),
        asides={INNER: plan.asides[_INNER]} if has_inner else {},
        short_test=None,
        look_alikes=None,
    )
    return Record(plain, fits[UNALIGNED], {INNER: fits[_INNER]} if has_inner else {})
