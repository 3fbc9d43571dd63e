"""Which of a table's rows or columns are samples."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from vbgp_jax.data._names import disguises
from vbgp_jax.data._reading import _likeness
from vbgp_jax.data._reading._cells import MISSING_VALUES, counts_rows, is_number, resembles_number
from vbgp_jax.data._reading._layout import Axis
from vbgp_jax.data._reading._notes import SamplesLeftOutWarning
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._vocabulary import ANNOTATION, INTENSITY
from vbgp_jax.data._schema import Typical
from vbgp_jax.internal.messages import count, listing

_MEASURE = re.compile(r"\b(tpm|[fr]pkm)|counts?$|reads$|stranded", re.IGNORECASE)
MIN_COUNTED_ROWS = 10  # Fewer measurements may rise by chance.
_PROBE_ROWS = 200
_DECIDE = "List the samples in a sheet, with the `samples` option, or use the `drop` option."


def check_ids(ids: list[str], source: str) -> None:
    if "" in ids:
        raise ValueError(f"Sample {ids.index('') + 1} of {source} has no ID. Fill it in.")
    if repeated := [name for name, n in Counter(ids).items() if n > 1]:
        raise ValueError(
            f"{source} repeats the sample ID {listing(repeated)}. Give each sample its own ID, or "
            "choose another column with the `id` option. A long table, with a row for each sample "
            "and feature, needs the `long` option."
        )


def note_unlisted(axis: Axis, listed: Collection[str], name_column: int | None) -> list[int]:
    """Say what lies along the samples' axis but is not listed. Returns the annotation's columns."""
    table, notes = axis.table, axis.table.notes
    known = set(listed) - {""}
    others = [p for p, name in enumerate(axis.names) if name not in known]
    if axis.in_rows:
        names = [axis.names[row] or table.place(row) for row in others]
        notes.left_out("sample", "not in the sample sheet", names, SamplesLeftOutWarning)
        return []
    others = [j for j in others if j != name_column and table.header[j] not in known]
    numeric = _numeric(table, [j for j in others if j not in table.margin])
    families = set(map(_family, known)) - {""}
    suspects = [j for j in numeric if not _is_annotation(table, j)]
    suspects = [j for j in suspects if not families or _family(table.header[j]) in families]
    text = sorted(set(others) - set(numeric))
    notes.left_out("column", "of annotation", [table.title(j) for j in text])
    titles = [table.title(j) for j in numeric if j not in suspects and not table.is_row_index(j)]
    notes.left_out("column", "of numbers that seem to be annotation", titles, UserWarning)
    names = [table.title(j) for j in suspects]
    notes.left_out("column", "of numbers not in the sample sheet", names, SamplesLeftOutWarning)
    return sorted([*text, *(j for j in numeric if ANNOTATION.fullmatch(table.header[j]))])


def labelled_columns(table: Table, labels: list[str]) -> list[int]:
    """Columns of numbers are samples, and so is any other that has a class of theirs."""
    free = [j for j in range(len(labels)) if j not in table.margin and (j or labels[j])]
    numeric = {j for j in _numeric(table, free) if labels[j] or not _is_annotation(table, j)}
    classes = {labels[j] for j in numeric} - {""}
    return [j for j in free if j in numeric or labels[j] in classes]


def guess_columns(table: Table, skipped: Collection[str], name_column: int | None) -> list[int]:
    """Take the columns of numbers as samples, or stop if some may be annotation."""
    not_free, notes = {name_column, *table.margin}, table.notes
    others = [j for j, name in enumerate(table.header) if name not in skipped and j not in not_free]
    numeric = _numeric(table, others, or_empty=True)
    columns = [j for j in numeric if not _is_annotation(table, j)]
    names = [table.header[j] for j in columns]
    if not columns:
        raise ValueError(f"{table.name} has no column of numbers. Add one for each sample.")
    words = sorted(set(others) - set(numeric))
    among = [j for j in words if j > columns[0] and not _is_annotation(table, j)]
    if len(set(map(_family, names))) > 1 or any(j < columns[-1] for j in among):
        raise ValueError(
            f"Some of the numeric columns of {table.name} seem to be annotation: they are "
            f"{listing(names, 4)}. {_DECIDE}"
        )
    # One word all the way down, such as "failed", may stand in for a sample's values.
    failed = [j for j in among if len(set(table.column(j)) - {*MISSING_VALUES}) == 1]
    titles = list(map(table.title, failed))
    notes.left_out("column", "with a word for values", titles, SamplesLeftOutWarning)
    notes.add(f"Took {count(len(names), 'column')} of numbers as samples: {listing(names)}.")
    return columns


def check_alike(X: pd.DataFrame, typical: Typical | None, table: Table, any_order: bool) -> None:
    """Stop if what no sheet has listed as a sample is unlike one, and warn if its name is."""
    odd, source, notes = _likeness.oddly_named(list(X.index), typical), table.name, table.notes
    words = [name for name in X.index if not re.search(r"\d", name)]
    are_measures = len(words) == len(X) > 1 and any(map(_MEASURE.search, words))
    is_unlike = _likeness.unlike(X, typical, odd)
    # An odd name must at least look like an ID, as "extra_3" does and "log2Ratio_1v2" does not.
    stems = [re.fullmatch(r"(\D*?)[ ._-]?\d+", name) for name in X.index]
    is_named = ~odd | [stem is not None and not ANNOTATION.fullmatch(stem[1]) for stem in stems]
    is_suspect = is_unlike & is_named & any_order
    if is_suspect.any() and (is_scrambled := is_suspect & _likeness.scrambled(X, typical)).any():
        notes.warn(
            f"The values of {listing(list(X.index[is_scrambled]))} are in another order than a "
            "sample's. If they are samples, check that each value is beside its own feature."
        )
        is_unlike &= ~is_scrambled
    if strangers := words if are_measures else list(X.index[is_unlike]):
        others = [name for name in X.index if name not in strangers]
        raise ValueError(
            f"In {source}, {listing(strangers)} may be statistics, controls, failed samples, or "
            f"several measures of one sample{f' with {listing(others, 3)}' * (0 < len(others) < 4)}"
            f": they are unlike the samples that the model expects. {_DECIDE}"
        )
    wordy = list(X.index[_likeness.wordy(list(X.index), odd)])
    if wordy and (not odd.all() or (typical is not None and len(X) > 1)):
        notes.warn(f"Took {listing(wordy)} for samples, though not named like them. {_DECIDE}")


def not_samples(X: pd.DataFrame, others: pd.DataFrame, typical: Typical | None) -> list[str]:
    """The disguises of those `others` that a prediction should leave out, as training did."""
    both = pd.concat([X, others])
    unlike = _likeness.unlike(both, typical, np.arange(len(both)) >= len(X))[len(X) :]
    is_word = _likeness.oddly_named([*X.index, *others.index], typical)[len(X) :]
    is_word &= ~others.index.str.contains(r"\d") & bool(X.index.str.contains(r"\d").any())
    is_none = pd.Series(unlike | is_word | others.isna().all(axis=1).to_numpy())
    names = pd.Series(disguises(list(others.index), list(X.index)))
    shares = is_none.groupby(names, sort=False).mean()
    return list(shares.index[shares > 0.5])


def _is_annotation(table: Table, column: int) -> bool:
    """Whether a column describes genes by its name, numbers them, or sums up a class."""
    name = table.header[column]
    counter = column == 0 and table.n_rows >= MIN_COUNTED_ROWS and counts_rows(table.column(0))
    is_summary = any(c[column] == "NA" and name in c for c in table.captions.values())
    return bool(ANNOTATION.fullmatch(name)) or (not name and column == 0) or counter or is_summary


def _family(name: str) -> str:
    return prefix[1] if (prefix := INTENSITY.match(name)) else ""


def _numeric(table: Table, columns: list[int], *, or_empty: bool = False) -> list[int]:
    """The columns with a number in rows spread over the table, or, if named, with nothing."""
    rows = range(0, table.n_rows, 1 + table.n_rows // _PROBE_ROWS) if columns else ()
    cells = list(map(table.row, rows))

    def is_numeric(column: int) -> bool:
        filled = [row[column] for row in cells if row[column] not in MISSING_VALUES]
        if not filled:
            return or_empty and bool(table.header[column])
        return resembles_number(filled[0]) or any(map(is_number, filled))

    return list(filter(is_numeric, columns))
