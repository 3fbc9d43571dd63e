"""The sample sheet's cells: labels, groups, batches and covariates."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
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


def read_text(
    sheet: Table, columns: list[int], named: Sequence[int] = (), known: Collection[str] = ()
) -> pd.DataFrame:
    """The cells of these columns, by position, with "" for every mark of a gap that is not `known`.

    Among the `missing`, 0 is for measurements alone. Other numbers spare the `named` columns, but
    not the first, which is the label, if that leaves two classes.
    """
    codes = set(pd.to_numeric(list(sheet.missing), errors="coerce")) - {0}
    words = {word for word in sheet.missing if not _cells.is_number(word)}
    cells = sheet.cells(sorted(columns))
    for j in cells:
        distinct = list(set(cells[j]))
        kept = {*known, *("-–—" if any("+" in cell for cell in distinct) else "")}
        gaps = set(filter(NO_VALUE.fullmatch, distinct)) - kept | words
        numbers = pd.to_numeric([c.replace(",", ".") for c in distinct if codes], errors="coerce")
        coded = {cell for cell, number in zip(distinct, numbers, strict=False) if number in codes}
        if j not in named or (j == named[0] and len(set(distinct) - gaps - coded) > 1):
            gaps |= coded
        cells[j] = cells[j].mask(cells[j].isin(gaps), "")
    return cells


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
