"""Keeping the samples that aligned a model from flattering its validation."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from vbgp_jax.internal.messages import count, listing
from vbgp_jax.internal.record import sample_ids
from vbgp_jax.locking import LockedModel
from vbgp_jax.locking.internal import prepare_in_stages
from vbgp_jax.studies.internal import Design, Study


def without_labelled(
    locked: LockedModel, study: Study, fill_missing: bool
) -> tuple[Study, np.ndarray | None, list[str]]:
    """The samples that count, which of them aligned the model, and what to say of all that."""
    if locked.alignment is None:
        return study, None, []
    is_used, is_labelled = _find(locked, study, fill_missing)
    known = "labels" if locked.kind == "classes" else "outcomes"
    if is_labelled.all():
        raise ValueError(
            f"The {known} of all these samples were used to align the model, so none can validate "
            f"it. Give other samples, or align the original model without {known}."
        )
    messages, rows = [], np.flatnonzero(~is_labelled)
    if is_labelled.any():
        messages.append(
            f"Left out {count(int(is_labelled.sum()), 'sample')} whose patients' {known} were used "
            f"to align the model: {listing(study.samples[is_labelled], 5)}."
        )
        warnings.warn(messages[0], stacklevel=3)
        study = _take(study, rows)
    if n_used := int(is_used[rows].sum()):
        messages.append(
            f"Of the {count(len(rows), 'sample')} that are scored, {n_used:,} served to align the "
            f"model, without their {known}. Say so when you report this. Samples that are measured "
            "later are the stricter test, since the site may drift."
        )
    return study, is_used[rows], messages


def _find(locked: LockedModel, study: Study, fill_missing: bool) -> tuple[np.ndarray, np.ndarray]:
    """The samples whose values were used, and those whose patient's label was."""
    assert locked.alignment is not None
    assert locked.record is not None
    site, ids, units = locked.alignment._site, sample_ids(study.X), study.design.units
    with warnings.catch_warnings(action="ignore"):  # Scoring them will warn.
        stages = prepare_in_stages(locked, study.X, fill_missing)
    read, scored = np.asarray(stages.read, float), locked._scored(stages.prepared)[1]
    is_copy, copies, namesakes = site.traces.find(read, ids)
    is_labelled = site.labelled.find(read, locked.record.standardised(scored), ids)
    is_used = is_copy | copies.passed | namesakes.passed
    return is_used, np.isin(units, units[is_labelled])


def _take(study: Study, rows: np.ndarray) -> Study:
    """An array's samples keep their numbers."""
    own, outcome = study.design.take(rows), study.outcome
    groups = None if own.group_names is None else own.group_names[own.groups]
    X, design = pd.DataFrame(study.X).iloc[rows], Design.of(len(rows), groups, own.batches)
    return replace(study, X=X, outcome=replace(outcome, codes=outcome.codes[rows]), design=design)
