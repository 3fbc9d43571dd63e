"""The sample sheet's columns: labels, groups, batches, covariates and the rest."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import filterfalse

import numpy as np
import pandas as pd

from vbgp_jax.data._reading import _cells
from vbgp_jax.data._reading._notes import Notes, SamplesLeftOutWarning
from vbgp_jax.data._reading._options import resolve
from vbgp_jax.data._reading._table import Table
from vbgp_jax.internal.messages import count, listing, near_match, quoted, suggestion

# A spreadsheet's errors in any language, such as #N/A, #NV and #REF!, and R's and pandas's gap.
_NULL = re.compile(r"#N/?[A-Z]{1,2}|#[^\s#]+[!?]|Err:\d+|<NA>")
_LIKE_NULL = re.compile(
    r"n[./]?a\.?|nan|null|missing\b.*|'?-+|[?.]|\[.*\]"
    r"|not (applicable|available|collected|provided)",
    re.IGNORECASE,
)
_MOST_CODES = 6


def read_text(
    sheet: Table, columns: list[int], missing: list[str], named: Sequence[int] = ()
) -> pd.DataFrame:
    """The cells of these columns, by position, with "" for every kind of gap.

    Among the `missing`, 0 is for measurements alone. Other numbers spare the `named` columns, but
    not the first, which is the label, if that leaves two classes.
    """
    codes = {float(word) for word in missing if _cells.is_number(word) and "," not in word}
    words = {*_cells.MISSING_LABELS, *sheet.nulls, *filterfalse(_cells.is_number, missing)}
    cells = sheet.cells(columns)
    for j in columns:
        distinct = set(cells[j])
        gaps = {cell for cell in distinct if cell in words or _NULL.fullmatch(cell)}
        numbers = filter(_cells.is_number, distinct if codes - {0} else ())
        coded = {cell for cell in numbers if float(cell.replace(",", ".")) in codes - {0}}
        if j not in named or (j == named[0] and len(distinct - gaps - coded) > 1):
            gaps |= coded
        if gaps - {""}:
            cells[j] = cells[j].mask(cells[j].isin(gaps), "")
    return cells


def typed(cells: Collection[str], usual_decimal: str, *, as_text: bool = False) -> np.ndarray:
    """Numbers if that is plainly all that there is, and otherwise text. A gap is NaN."""
    filled = [cell for cell in cells if cell not in _cells.MISSING_VALUES]
    if not as_text and not any(map(_cells.is_name, filled)):
        mark = _cells.decimal_mark(filled[:1000], usual_decimal)
        example, are_grouped = _cells.grouped_thousands([filled[:1000]])
        may_be_grouped = are_grouped or (example and mark != usual_decimal)
        if not may_be_grouped and ("," if mark == "." else ".") not in "".join(filled):
            spelt = ["nan" if c in _cells.MISSING_VALUES else c.replace(mark, ".") for c in cells]
            return np.array(spelt, np.int64 if all(map(str.isdecimal, spelt)) else np.float64)
    return np.array([cell or np.nan for cell in cells], object)


def choose_labelled(
    labels: pd.Series, ids: pd.Series, classes: list[str], notes: Notes
) -> pd.Index:
    """The rows of the samples that can be classified, and that `classes` asks for."""
    _refuse_formulas(labels, ids)
    if not (labelled := labels != "").any():
        raise ValueError("No sample has a label. Check the `label` option.")
    notes.left_out("sample", "with no label", list(ids[~labelled]), SamplesLeftOutWarning)
    present = list(labels[labelled].unique())
    classes = resolve(classes, present)
    for name in classes:
        if name not in present:
            raise ValueError(f"No sample has the class {quoted(name)}. {suggestion(name, present)}")
    wanted = labels.isin(classes or present)
    others = listing([name for name in present if name not in classes])
    notes.left_out("sample", f"labelled {others}", list(ids[labelled & ~wanted]))
    if alike := _differing_in_case(labels[wanted]):
        notes.add(f"The labels {listing(alike)} differ in letter case, so are different classes.")
    if not classes:
        _warn_of_gaps(labels[wanted], "class", notes)
    return labels.index[wanted]


def unify(cells: pd.Series, noun: str, notes: Notes) -> pd.Series:
    """Every sample's group or batch. To split a pair would leak, so letter case is ignored."""
    _refuse_formulas(cells, cells.index.to_series())
    if lone := list(cells.index[cells == ""]):
        raise ValueError(
            f"There is no {noun} for {listing(lone)}. Give a sample that stands alone a {noun} of "
            "its own, or use the `drop` option."
        )
    if alike := _differing_in_case(cells):
        notes.warn(
            f"Names that differ only in letter case were taken as one {noun}: {listing(alike)}. "
            "If they are not, rename them."
        )
    _warn_of_gaps(cells, noun, notes)
    return cells.groupby(cells.str.casefold().to_numpy()).transform("first")


def categories(name: str, cells: pd.Series, sheet: Table, notes: Notes) -> list[str]:
    """A covariate's categories, or none if it holds numbers."""
    levels = sorted(set(cells) - set(_cells.MISSING_VALUES))
    if not levels:
        raise ValueError(f"No sample has a value for the covariate {quoted(name)}. Leave it out.")
    n_numbers = sum(map(_cells.resembles_number, levels))
    if typed(cells, sheet.usual_decimal).dtype != object or n_numbers > _MOST_CODES:
        return []
    if len(levels) > max(len(cells) / 2, _MOST_CODES):
        raise ValueError(
            f"The covariate {quoted(name)} has {len(levels):,} categories, such as "
            f"{listing(levels, 3)}, for {count(len(cells), 'sample')}. Merge some, or leave it out."
        )
    note = f"The covariate {quoted(name)} has the categories {listing(levels, 12)}."
    if n_numbers > 0 or _differing_in_case(levels) or any(map(_LIKE_NULL.fullmatch, levels)):
        notes.warn(f"{note} Correct any that are misspelt, and name gaps in the `missing` option.")
    else:
        notes.add(note)
    return levels


def covariate_names(name: str, levels: list[str]) -> list[str]:
    return [f"{name}={level}" for level in levels] or [name]


def encode(
    name: str, levels: list[str], cells: pd.Series, sheet: Table, notes: Notes
) -> pd.DataFrame:
    """A covariate as columns of `X`: its numbers, or 0 and 1 for each category. A gap is NaN."""
    _refuse_formulas(cells, cells.index.to_series())
    gaps = cells.isin(_cells.MISSING_VALUES)
    if levels:
        values = np.where(gaps.to_numpy()[:, None], np.nan, cells.to_numpy()[:, None] == levels)
        strange = cells[~gaps & ~cells.isin(levels)]
        expected = (
            f"one of the model's categories, {listing(levels)}. {near_match(strange, levels)}"
        )
    else:
        values = typed(cells, sheet.usual_decimal)
        strange = cells[:0] if values.dtype != object else cells[~gaps]
        strange = strange.sort_values(key=lambda c: c.map(_cells.is_number), kind="stable")
        expected = "a plain number, with no thousands separator."
    if len(strange):
        raise ValueError(
            f"In {sheet.name}, the covariate {quoted(name)} of {quoted(strange.index[0])} is "
            f"{quoted(strange.iloc[0])}, which is not {expected.strip()} Correct it, or name it "
            "in the `missing` option."
        )
    if gaps.any():
        notes.add(f"The covariate {quoted(name)} is missing for {count(gaps.sum(), 'sample')}.")
    return pd.DataFrame(values, cells.index, covariate_names(name, levels), dtype=np.float64)


def _warn_of_gaps(cells: pd.Series, noun: str, notes: Notes) -> None:
    sizes = cells.value_counts()
    gaps = list(filter(_LIKE_NULL.fullmatch, sizes.index[sizes > 1]))
    if gaps and "+" not in sizes:
        notes.warn(
            f"Took {listing(gaps)} for a {noun}. If it is a gap, name it in the `missing` option."
        )


def _differing_in_case(names: Iterable[str]) -> list[str]:
    distinct = pd.Series(list(dict.fromkeys(names)), dtype=object)
    return list(distinct[distinct.str.casefold().duplicated(keep=False)])


def _refuse_formulas(cells: pd.Series, ids: pd.Series) -> None:
    if lacking := list(ids[cells == _cells.UNCOMPUTED]):
        raise ValueError(
            f"The sample sheet has a formula with no stored value for {listing(lacking)}. "
            + _cells.RECOMPUTE
        )
