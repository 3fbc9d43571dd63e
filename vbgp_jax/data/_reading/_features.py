"""Which features are kept, and where they lie in the table."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbgp_jax.data._reading import _layout
from vbgp_jax.data._reading._cells import TOTAL, is_name, is_number, resembles_number
from vbgp_jax.data._reading._layout import Axis, column_axis, mostly_distinct, overlap
from vbgp_jax.data._reading._likeness import spaced
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._options import Options
from vbgp_jax.data._reading._table import Table
from vbgp_jax.internal.messages import listing, near_match, quoted

# What read counters write among the genes, however a program has since respelt it.
_UNASSIGNED = re.compile(
    r"[xn]?(nofeature|ambiguous|toolowaqual|notaligned|alignmentnotunique|unmapped|multimapping)"
    r"|assigned|unassigned(?!other)[a-z]+|unintegrated|lib(rary)?size|total[a-z]*(count|read)s?"
)
_DIGIT = re.compile(r"\d")
_PUNCTUATION = re.compile(r"[\W_]+")
_LARGEST_ROW_NUMBER = 1_000_000
_MIN_CLASS_SIZE = 5
_NUMBERING = "which numbers the rows, so models match them by position"
_LEFTOVER = "whose numbers may be left from the rows of a larger table, or be measured"
_CHOOSE = "Choose the column of names with the `id` option, or add one."


@dataclass(eq=False)
class MissingFeaturesError(ValueError):
    """A table lacks the `absent` features of a model."""

    lack: str
    remedy: str
    absent: list[str]
    are_some_there: bool

    def __str__(self) -> str:
        return f"{self.lack} {self.remedy}"


def name_rows(table: Table, taken: Collection[int], id: str | None, notes: Notes) -> Axis:
    """Find the names of features in rows: the first column, not `taken`, that leaves no doubt."""
    if id is not None:
        return column_axis(table, table.find(id, "id"))
    free = [j for j in range(len(table.header)) if j not in taken]
    if len(free) > 20:
        free = sorted({free[0], *_layout.name_columns(table)}.difference(taken))
    doubts = {j: _doubt(table, j) for j in free if any(table.column(j))}
    if not doubts:
        raise ValueError(f"{table.name} has no column of feature names. Add one, as the first.")
    first = next(iter(doubts))

    def rank(column: int) -> int:
        if column == first or doubts[column][0] > 1:
            return doubts[column][0]
        if doubts[column][0]:  # One doubtful column of numbers is no better than another.
            return 6
        return 0 if _can_displace(table.column(column), table.header[first]) else 2

    column = min(doubts, key=rank) if doubts[first][0] else first
    source = f"The feature names are from {quoted(table.title(column))}"
    if doubt := doubts[column][1]:
        notes.warn(f"{source}, {doubt}. {_CHOOSE}")
    else:
        notes.add(f"{source}.")
    return column_axis(table, column)


def _can_displace(cells: list[str], title: str) -> bool:
    """Repeats would be averaged, and descriptions are better only than untitled numbers."""
    if 2 * sum(" " in cell for cell in cells) > len(cells):
        return not title and len(set(cells)) == len(cells)
    return len(set(cells)) >= 0.75 * len(cells)


def _doubt(table: Table, column: int) -> tuple[int, str]:
    """How much speaks against a column as the features' names, and what."""
    cells, title = table.column(column), table.header[column]
    some = [cell for cell in spaced(cells) if cell]
    if not mostly_distinct(cells):
        return 3 + all(map(is_number, some)), "where most are repeated or empty"
    if 2 * sum(map(_is_quantity, some)) <= len(some):
        return 0, ""
    if not all(cell.isdecimal() for cell in some):
        return 1, "which holds measured numbers, so another table may not match them"
    largest = max(map(int, some), default=0)
    # Repeated names at least mean the same in the next table, which row numbers do not.
    if largest <= 2 * len(cells):
        return 5, _NUMBERING
    if _layout.FEATURE_TITLE.search(title) or (
        title.lower() in ("", "id") and largest > _LARGEST_ROW_NUMBER
    ):
        return 0, ""
    return 1, _LEFTOVER


def _is_quantity(cell: str) -> bool:
    return not is_name(cell) if is_number(cell) else resembles_number(cell)


def choose(
    table: Table,
    axis: Axis,
    id_column: int | None,
    fields: Collection[str],
    dropped: Collection[str],
    notes: Notes,
) -> dict[int, str]:
    """Keep the features that have a name, and are not `dropped` or the samples' own `fields`."""
    unwanted = set(dropped)
    features, unnamed, totals = {}, [], []
    for position, name in enumerate(axis.names):
        if position == id_column or name in unwanted or name in fields:
            continue
        if not name or name.startswith("Unnamed: "):  # as pandas calls it
            unnamed += [position] if axis.in_rows or not table.is_row_index(position) else []
        elif _is_total(name):
            totals.append(name)
        else:
            features[position] = name
    cells = map(table.row if axis.in_rows else table.column, unnamed)
    warning = UserWarning if any(is_number(cell) for some in cells for cell in some) else None
    places = [table.place(p) if axis.in_rows else table.title(p) for p in unnamed]
    notes.left_out(axis.noun, "with no name", places, warning)
    notes.left_out(axis.noun, "of totals", totals, UserWarning)
    return features


def _is_total(name: str) -> bool:
    if _DIGIT.search(name):  # Most names have one, which spares them the rest.
        return False
    return bool(TOTAL.fullmatch(name) or _UNASSIGNED.fullmatch(_PUNCTUATION.sub("", name).lower()))


def sheet_copies(X: pd.DataFrame, samples: pd.DataFrame, notes: Notes) -> list[str]:
    """The features that are a column of the sheet again. A gene may merely share the name."""
    titles = {str(title).casefold(): j for j, title in enumerate(samples.columns)}
    named = [name for name in X.columns if name.casefold() in titles]
    copies = [n for n in named if _is_copy(X[n], samples.iloc[:, titles[n.casefold()]])]
    notes.left_out("feature", "that the sample sheet has too", copies, UserWarning)
    if namesakes := [name for name in named if name not in copies]:
        notes.warn(
            f"Kept {listing(namesakes)} among the features, since the sample sheet has other "
            "values under that name. If it describes the samples, use the `drop` option."
        )
    return copies


def _is_copy(values: pd.Series, column: pd.Series) -> bool:
    """Whether the values are the column's, or a code for each of its few values."""
    if column.dtype.kind in "if" and np.allclose(values, column, equal_nan=True):
        return True
    (codes, distinct), (others, _) = pd.factorize(values), pd.factorize(column)
    return len(distinct) <= 0.75 * len(values) and np.array_equal(codes, others)


def note_label_copies(X: pd.DataFrame, y: np.ndarray, notes: Notes) -> None:
    """Warn of features that have one value for each class, as a coded label has."""
    _, first, classes, sizes = np.unique(
        y, return_index=True, return_inverse=True, return_counts=True
    )
    values = X.to_numpy()
    codes = values[first]
    large = codes[sizes >= _MIN_CLASS_SIZE]  # Low counts set a small class apart by chance.
    copies = np.flatnonzero((large != large[:1]).any(axis=0))
    for row, k in zip(values, classes, strict=True):
        copies = copies[row[copies] == codes[k, copies]]
    if len(copies):
        notes.warn(
            f"The values of {listing(list(X.columns[copies]))} follow the labels exactly. A copy "
            "of the labels makes any classes look separable: leave it out with the `drop` option."
        )


def match(
    table: Table, features: list[str], options: Options, notes: Notes, *, allow_some: bool
) -> Axis:
    """Find the axis that holds a model's features. With `allow_some`, not all need be there."""
    samples_in_rows = options.samples_in_rows if table.samples is None else table.samples_in_rows
    in_rows = None if samples_in_rows is None else not samples_in_rows
    axes = _layout.candidate_axes(table, options.id if table.samples is None else None, in_rows)
    wanted = set(features)
    scores = [(len(wanted.intersection(a.names)), overlap(features, a.names)) for a in axes]
    axis, *ties = (axis for axis, score in zip(axes, scores, strict=True) if score == max(scores))
    present = set(axis.names)
    absent = [name for name in features if name not in present]
    are_some_there = len(absent) < len(features)
    lost_header = axis.column is not None and absent == [table.header[axis.column]]
    if absent and allow_some and are_some_there and not lost_header:
        if hint := near_match(absent, sorted(present - wanted)):
            notes.warn(hint)
    elif absent:
        spare = [name for name in _layout.all_names(axes) if name not in wanted]
        remedy = near_match(absent, spare) or "Add them, or fit a model without them."
        if lost_header:
            remedy = "Its first row was taken as the header. Add one that names the samples."
        lack = (
            f"{table.name} lacks {len(absent):,} of the model's {len(features):,} features: "
            f"{listing(absent, 5)}."
        )
        raise MissingFeaturesError(lack, remedy, absent, are_some_there and not lost_header)
    if any(other.in_rows != axis.in_rows for other in ties):
        raise _layout.either_way(table, "feature names")
    if (
        axis.column is not None
        and options.id is None
        and _doubt(table, axis.column)[1] in (_NUMBERING, _LEFTOVER)
    ):
        notes.warn(
            f"The model's features were matched to {quoted(table.title(axis.column))}, which may "
            "only number the rows. If so, they are the wrong ones unless the rows are in the "
            "training table's order: fit again with the `id` option."
        )
    return axis


def pick(
    axis: Axis,
    features: list[str],
    id_column: int | None,
    covariates: Collection[str],
    notes: Notes,
) -> dict[int, str]:
    """Give the positions of a model's features."""
    wanted = set(features)
    others = [name for p, name in enumerate(axis.names) if name not in wanted and p != id_column]
    unused = [name for name in others if name not in covariates]
    notes.left_out(axis.noun, "that the model does not use", unused)
    return {position: name for position, name in enumerate(axis.names) if name in wanted}
