"""The sample sheet's cells: labels, groups, batches, covariates, and the text of other outcomes."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np
import pandas as pd

from vbgp_jax.data._reading import _cells
from vbgp_jax.data._reading._notes import Notes, SamplesLeftOutWarning
from vbgp_jax.data._reading._numbers import typed
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._vocabulary import NO_VALUE
from vbgp_jax.internal.messages import count, listing, near_match, quoted, suggestion

_MOST_CODES = 6
_SLIPS = re.compile(r"(?<=[^\W\d_])([\s_-]+(?=[^\W\d_])|\.$)")  # between words, or a full stop
_GENOTYPE = re.compile(r"(?=.*[A-Z])(?=.*[a-z])((.)/?(?i:\2))+")
_KEYED = re.compile(r"(?!missing:)([^\W\d_][^:]*?)\s*:\s*(.*)")  # as GEO's "age: 61"


class Field(NamedTuple):
    """The column that an `option` names: its `cells` by sample ID, less any `key` before each."""

    table: Table
    option: str
    title: str
    cells: pd.Series
    key: str = ""

    @classmethod
    def of(cls, table: Table, option: str, column: int, cells: pd.Series) -> Self:
        parts = [_KEYED.fullmatch(cell) for cell in cells if cell]
        if not (parts and all(parts)):
            return cls(table, option, table.title(column), cells)
        if len(keys := dict.fromkeys(part[1] for part in parts if part)) > 1:
            raise ValueError(
                f"In {table.name}, {quoted(table.title(column))} mixes {listing(keys, 4)}. Give "
                f"the `{option}` option a column with only one of them."
            )
        values = cells.map(lambda cell: cell.partition(":")[2].strip())
        return cls(table, option, table.title(column), _without_gaps(values, table), *keys)

    @property
    def name(self) -> str:
        return self.key or self.title

    @property
    def subject(self) -> str:
        return f"The {self.option} {quoted(self.title)}"

    def refusal(self, is_wrong: pd.Series, why: str) -> ValueError:
        wrong = self.cells[is_wrong.to_numpy()]
        return ValueError(
            f"In {self.table.name}, the {self.option} {quoted(self.title)} of "
            f"{quoted(wrong.index[0])} is {quoted(wrong.iloc[0])}, which {why}"
        )


def read_text(
    sheet: Table,
    columns: list[int],
    fewest_left: Mapping[int, float] | None = None,
    known: Collection[str] = (),
) -> pd.DataFrame:
    """The cells of these columns, by position, with "" for a gap."""
    cells = sheet.cells(sorted(columns))
    for j in cells:
        cells[j] = _without_gaps(cells[j], sheet, (fewest_left or {}).get(j, 0), known)
    return cells


def _without_gaps(
    cells: pd.Series, sheet: Table, fewest_left: float = 0, known: Collection[str] = ()
) -> pd.Series:
    """With "" for every mark of a gap that is not `known`.

    Among the `missing`, 0 is for measurements alone. Other numbers are gaps only if that leaves so
    many values.
    """
    codes = set(pd.to_numeric(list(sheet.missing), errors="coerce")) - {0}
    words = {word for word in sheet.missing if not _cells.is_number(word)}
    distinct = list(set(cells))
    kept = {*known, *("-–—" if any("+" in cell for cell in distinct) else "")}
    gaps = set(filter(NO_VALUE.fullmatch, distinct)) - kept | words
    numbers = pd.to_numeric([c.replace(",", ".") for c in distinct if codes], errors="coerce")
    coded = {cell for cell, number in zip(distinct, numbers, strict=False) if number in codes}
    if len(set(distinct) - gaps - coded) >= fewest_left:
        gaps |= coded
    return cells.mask(cells.isin(gaps), "")


def unify(cells: pd.Series, noun: str, notes: Notes, known: Collection[str] = ()) -> pd.Series:
    """One spelling, a `known` one or else the commonest, for names that differ only as typing does.

    In a genotype such as Aa, the letter case is the meaning.
    """
    if lacking := list(cells.index[cells == _cells.UNCOMPUTED]):
        problem = f"The sample sheet has a formula with no stored value for {listing(lacking)}."
        raise ValueError(f"{problem} {_cells.RECOMPUTE}")
    sizes, spellings = Counter(cells), dict[str, list[str]]()
    for name in sorted({*sizes, *known}, key=lambda n: (n not in known, -sizes[n], n)):
        spellings.setdefault(_SLIPS.sub("", normalize("NFKC", name)).casefold(), []).append(name)
    is_alone = len(spellings.keys() - {""}) == 1  # So even AA and aa must differ.
    groups = spellings.values()
    alike = [n for n in groups if not any(map(_GENOTYPE.fullmatch, [*n, "".join(n) * is_alone]))]
    changes = {name: first for first, *others in alike for name in others if name not in known}
    if changes:
        notes.warn(
            f"Took {listing(changes)} for the {noun} {listing(dict.fromkeys(changes.values()))}, "
            "since only the letter case or punctuation differs. If that is wrong, rename them."
        )
    return cells.map(lambda name: changes.get(name, name))


def choose_labelled(
    labels: pd.Series, classes: list[str], notes: Notes, known: Collection[str] = ()
) -> pd.Series:
    """The labels, by sample ID, with "" where there is none or `classes` does not ask for it."""
    if not (labelled := labels != "").any():
        raise ValueError("No sample has a label. Check the `label` option.")
    notes.left_out("sample", "with no label", list(labels.index[~labelled]), SamplesLeftOutWarning)
    labels = unify(labels, "class", notes, {*classes, *known})
    present = list(labels[labelled].unique())
    for name in classes:
        if name not in present:
            raise ValueError(f"No sample has the class {quoted(name)}. {suggestion(name, present)}")
    wanted = labels.isin(classes or present)
    others = listing([name for name in present if name not in classes])
    notes.left_out("sample", f"labelled {others}", list(labels.index[labelled & ~wanted]))
    return labels.where(wanted, "")


def categories(name: str, cells: pd.Series, sheet: Table) -> list[str]:
    """A covariate's categories, or none if it holds numbers."""
    if not any(cells):
        raise ValueError(f"No sample has a value for the covariate {quoted(name)}. Leave it out.")
    notes, n_numbers = sheet.notes, sum(map(_cells.resembles_number, set(cells)))
    is_declared = sheet.header[sheet.find(name, "covariates")] in sheet.categories
    are_numbers = n_numbers > _MOST_CODES or typed(cells, sheet.notation).dtype != object
    if are_numbers and not is_declared:
        return []
    levels = sorted(set(unify(cells, "category", notes)) - {""})
    if len(levels) > max(len(cells) / 2, _MOST_CODES):
        remedy = f"Declare it a number in {sheet.name}" if is_declared else "Merge some"
        raise ValueError(
            f"The covariate {quoted(name)} has {len(levels):,} categories, such as "
            f"{listing(levels, 3)}, for {count(len(cells), 'sample')}. {remedy}, or leave it out."
        )
    note = f"The covariate {quoted(name)} has the categories {listing(levels, 12)}."
    if n_numbers and not is_declared:
        notes.warn(f"{note} Correct any that are misspelt, and name gaps in the `missing` option.")
    else:
        notes.add(note)
    return levels


def covariate_names(name: str, levels: list[str]) -> list[str]:
    return [f"{name}={level}" for level in levels] or [name]


def encode(name: str, levels: list[str], cells: pd.Series, sheet: Table) -> pd.DataFrame:
    """A covariate as columns of `X`: its numbers, or 0 and 1 for each category. A gap is NaN."""
    cells, gaps = unify(cells, "category", sheet.notes, levels), cells == ""
    if levels:
        values = np.where(gaps.to_numpy()[:, None], np.nan, cells.to_numpy()[:, None] == levels)
        strange = cells[~gaps & ~cells.isin(levels)]
        expected = f"among the model's categories, {listing(levels)}. {near_match(strange, levels)}"
    else:
        values = typed(cells, sheet.notation)
        strange = cells[:0] if values.dtype != object else cells[~gaps]
        strange = strange.sort_values(key=lambda c: c.map(_cells.is_number), kind="stable")
        expected = "a plain number. If it has a thousands separator, give the `decimal` option."
    if len(strange):
        raise ValueError(
            f"In {sheet.name}, the covariate {quoted(name)} of {quoted(strange.index[0])} is "
            f"{quoted(strange.iloc[0])}, which is not {expected.strip()} Correct it, or name it "
            "in the `missing` option."
        )
    if n := gaps.sum():
        sheet.notes.add(f"The covariate {quoted(name)} is missing for {count(n, 'sample')}.")
    return pd.DataFrame(values, cells.index, covariate_names(name, levels), dtype=np.float64)
