"""A column of patients that was not declared as the groups."""

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from vbgp_jax.auditing._association import level_basis, strength
from vbgp_jax.auditing._results import Finding
from vbgp_jax.auditing._sheet import GAP, Column
from vbgp_jax.auditing._target import Target
from vbgp_jax.internal.messages import quoted
from vbgp_jax.studies.internal import Study

_FEWEST_REPEATED = 3
# The share of the repeated levels that must be of one class. A patient may have changed class.
_PURE = 0.9
# Or else how closely they must go with a number, which may change from visit to visit.
_STEADY = 0.5
_MOST_STRANGERS = 20_000


def find_patients(
    columns: list[Column], gram: np.ndarray, study: Study, level: float
) -> Column | None:
    """The finest column of many small levels, each of one outcome, whose samples are alike."""
    candidates = [column for column in columns if _is_shaped_like_patients(column, study)]
    # A patient's age repeats too, so a likelier name comes first among equals.
    candidates.sort(key=lambda c: (-len(c.levels), not c.is_named_as_id, c.numbers is not None))
    for column in candidates:
        if _p_value_of_likeness(column, gram, study) <= level / len(candidates):
            return column
    return None


def relatives(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows that link all the samples of each level."""
    rows = np.flatnonzero(column.codes != GAP)
    return rows, rows[np.unique(column.codes[rows], return_index=True)[1]][column.codes[rows]]


def report(column: Column, study: Study) -> Finding:
    levels, name = _repeated_levels(column, study), quoted(column.name)
    suspects = np.isin(column.codes, levels.index)
    outcomes, noun = "have similar outcomes", "outcome"
    if study.outcome.kind == "classes":
        outcomes = f"{'' if (levels['label'] == 1).all() else 'nearly always '}of one class"
        noun = "class"
    message = (
        f"Column {name} looks like patients or replicates: {suspects.sum():,} samples share "
        f"{len(levels):,} of its values, and those that share one are alike and "
        f"{outcomes}. A model can recognise the patient instead of the {noun}."
    )
    advice = f"Use --group {name} to keep each one's samples on one side of every split."
    return Finding("column", f"column {name}", message, advice, suspects=suspects)


def _repeated_levels(column: Column, study: Study) -> pd.DataFrame:
    """The numbers of labels and of groups in each level that spans groups."""
    rows = pd.DataFrame({"label": study.outcome.codes, "group": study.design.units})
    levels = rows.groupby(column.codes).nunique().drop(index=GAP, errors="ignore")
    return levels[levels["group"] > 1]


def _is_shaped_like_patients(column: Column, study: Study) -> bool:
    if not column.may_name_patients:
        return False
    levels = _repeated_levels(column, study)
    if len(levels) < _FEWEST_REPEATED:
        return False
    # An age in years may go with a number just as closely.
    is_name = column.numbers is None or column.is_named_as_id
    if study.outcome.kind == "numbers" and is_name:
        return strength(level_basis(column.codes), Target(study.outcome).contrasts) >= _STEADY
    return bool((levels["label"] == 1).mean() >= _PURE)


def _p_value_of_likeness(column: Column, gram: np.ndarray, study: Study) -> float:
    """Whether classmates of one level are closer than other classmates."""
    labels, units, known = Target(study.outcome).sets, study.design.units, column.codes != GAP
    are_compared = np.equal.outer(labels, labels) & np.not_equal.outer(units, units)
    are_compared = np.triu(are_compared & np.outer(known, known))
    are_related = np.equal.outer(column.codes, column.codes)
    lengths = gram.diagonal()

    def distances(mask: np.ndarray) -> np.ndarray:
        pairs = np.flatnonzero(mask)
        a, b = np.divmod(pairs[:: 1 + len(pairs) // _MOST_STRANGERS], len(gram))
        return lengths[a] + lengths[b] - 2 * gram[a, b]

    own, others = distances(are_compared & are_related), distances(are_compared & ~are_related)
    if not own.size or not others.size:
        return 1.0
    return mannwhitneyu(own, others, alternative="less", method="asymptotic").pvalue
