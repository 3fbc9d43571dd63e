"""Running every check, within one budget of false alarms."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vbgp_jax.auditing import _columns, _coverage, _duplicates, _outcome, _outliers, _patients
from vbgp_jax.auditing._results import Audit, Finding
from vbgp_jax.auditing._scale import ScaledBlock, describe_scale, scale_blocks
from vbgp_jax.auditing._sheet import read_columns
from vbgp_jax.auditing._target import Target
from vbgp_jax.auditing._variation import Variation
from vbgp_jax.data import Dataset
from vbgp_jax.preparation import BlockPreparation, Preparation
from vbgp_jax.studies.internal import Study

# Each check's chance of a false alarm. That of duplicates is negligible.
_COLUMNS_LEVEL = 0.02
_COVERAGE_LEVEL = 0.005
_OUTLIERS_LEVEL = 0.002
_PATIENTS_LEVEL = 0.002


def audit(data: Dataset, *, preparation: Preparation | BlockPreparation | None = None) -> Audit:
    """Look for what could make a study's outcome seem easier to predict than it is.

    It finds columns of the sample sheet that go with the outcome, duplicates and patients that are
    not in one group, outliers, and library sizes or missing values that go with the outcome. For a
    number or a survival time, it also finds copies of the outcome, and very few events. The result
    is the same on every run.

    Parameters
    ----------
    data : Dataset
    preparation : Preparation or BlockPreparation, optional
        It sets the scale, and is not changed. Without one, or where it leaves counts or
        intensities unlogged, the audit takes logarithms itself.

    Returns
    -------
    Audit
        Its ``findings`` are the alarms. A clean study seldom has any.
    """
    study = Study(pd.DataFrame(data.X), data.outcome, data.design, data.roles)
    blocks = scale_blocks(study, preparation)
    target = Target(study.outcome)
    variation = Variation(blocks, target.contrasts)
    columns = read_columns(data, study.outcome, study.design.units) if target.sets.any() else []

    pairs = _duplicates.find_pairs(blocks, study)
    findings = list(_duplicates.report(pairs, columns, study))
    # To count related samples as independent would set off the other alarms too.
    units = replace(study, design=study.design.joining(*pairs[["a", "b"]].to_numpy().T))
    if patients := _patients.find_patients(columns, variation.gram, units, _PATIENTS_LEVEL):
        findings.insert(0, _patients.report(patients, study))
        units = replace(units, design=units.design.joining(*_patients.relatives(patients)))

    findings += _outcome.report(study)
    if follow_up := _outcome.find_follow_up(data.outcome_name, columns, study):
        findings.append(_outcome.report_follow_up(data.outcome_name, follow_up))
    columns = [column for column in columns if column is patients or not column.is_nearly_id]
    tested = _columns.measure(columns, variation, units)
    others = [each for each in tested if each.column not in (patients, follow_up)]
    findings += _columns.report(others, variation, target, _COLUMNS_LEVEL)
    findings += _coverage.report(blocks, units, _COVERAGE_LEVEL)
    findings += _outliers.report(blocks, units, _OUTLIERS_LEVEL)
    return Audit(
        tuple(sorted(findings, key=_gravity, reverse=True)),
        _columns.tabulate(tested),
        _duplicates.tabulate(pairs, study),
        _join(blocks, study.samples),
        describe_scale(blocks),
        *variation.components(study.samples),
    )


def _gravity(finding: Finding) -> float:
    """Roughly, the share of the samples whose results it puts in doubt."""
    if finding.kind in ("leak", "cut", "censoring"):
        return 1.0
    if finding.suspects is not None:
        return float(np.mean(finding.suspects))
    return 0.0 if finding.strata is None else 0.5


def _join(blocks: list[ScaledBlock], ids: pd.Index) -> pd.DataFrame:
    tables = [pd.DataFrame(block.values, ids, block.names, copy=False) for block in blocks]
    if len(tables) > 1:
        return pd.concat(tables, axis=1)
    return tables[0] if tables else pd.DataFrame(index=ids)
