"""Which features are kept, and where they lie in the table."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbgp_jax.data._leaks import find_leaks
from vbgp_jax.data._reading._cells import is_number
from vbgp_jax.data._reading._layout import Axis, all_names, candidate_axes, either_way, overlap
from vbgp_jax.data._reading._naming import may_number_rows
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._vocabulary import DECOY_PREFIXES, DECOY_TITLE, NO_VALUE, is_total
from vbgp_jax.internal.messages import listing, near_match, quoted, respelling

_MIN_CLASS_SIZE = 5


@dataclass(eq=False)
class MissingFeaturesError(ValueError):
    """A table lacks the `absent` features of a model."""

    lack: str
    remedy: str
    absent: list[str]
    are_some_there: bool

    def __str__(self) -> str:
        return f"{self.lack} {self.remedy}"


def choose(axis: Axis, samples: Axis, unwanted: Collection[str]) -> dict[int, str]:
    """Keep the features that have a name, and are not `unwanted`, totals or decoys."""
    table, notes = axis.table, axis.table.notes
    titles = enumerate(table.header if axis.in_rows else ())
    flags = [table.column(j) for j, title in titles if DECOY_TITLE.fullmatch(title)]
    flagged = {row for cells in flags for row, cell in enumerate(cells) if cell == "+"}
    # A mark such as "Unknown" may stand for the names of many.
    no_names = {"", *(s for s, n in Counter(axis.names).items() if n > 1 and NO_VALUE.fullmatch(s))}
    features, unnamed, totals, decoys = {}, [], [], []
    for place, name in axis.crossing(samples).items():
        if name in unwanted:
            continue
        if place in flagged or name.startswith(DECOY_PREFIXES):
            decoys.append(name)
        elif name in no_names or name.startswith("Unnamed: "):  # as pandas calls it
            unnamed += [place] if axis.in_rows or not table.is_row_index(place) else []
        elif is_total(name):
            totals.append(name)
        else:
            features[place] = name
    side = [] if axis.in_rows else map(table.title, sorted(table.margin - {samples.column}))
    notes.left_out("column", "of annotation", [title for title in side if title not in unwanted])
    has_numbers = any(is_number(cell) for place in unnamed for cell in axis.cells(place))
    places = [table.place(p) if axis.in_rows else table.title(p) for p in unnamed]
    notes.left_out(axis.noun, "with no name", places, UserWarning if has_numbers else None)
    notes.left_out(axis.noun, "of totals", totals, UserWarning)
    notes.left_out(axis.noun, "of decoys and contaminants", decoys)
    return features


def sheet_copies(X: pd.DataFrame, samples: pd.DataFrame, notes: Notes) -> list[str]:
    """The features that are a column of the sheet again. A gene may merely share the name."""
    titles = {str(title).casefold(): j for j, title in enumerate(samples.columns)}
    named = [name for name in X.columns.tolist() if name.casefold() in titles]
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
    _, first, classes = np.unique(y, return_index=True, return_inverse=True)
    values, sizes = X.to_numpy(), np.bincount(classes)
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


def note_leaks(X: pd.DataFrame, y: np.ndarray, notes: Notes) -> None:
    """The same for a response, a time or an event."""
    for part, names in find_leaks(X, y).items():
        notes.warn(
            f"The values of {listing(names)} follow the {part} almost exactly. A copy of the "
            "outcome makes it look predictable: leave it out of the features and the covariates."
        )


def match(table: Table, features: list[str], id: str | None, fill: bool, are_taxa: bool) -> Axis:
    """Find the axis that holds a model's features. To `fill`, not all need be there."""
    in_rows = None if table.samples_in_rows is None else not table.samples_in_rows
    axes, wanted = candidate_axes(table, in_rows, id), set(features)
    scores = [(len(wanted.intersection(a.names)), overlap(features, a.names)) for a in axes]
    axis, *ties = (axis for axis, score in zip(axes, scores, strict=True) if score == max(scores))
    present = set(axis.names)
    if absent := [name for name in features if name not in present]:
        n_there, hint = len(features) - len(absent), respelling(absent, sorted(present - wanted))
        lost_header = axis.in_rows and absent == [axis.title]
        lack = f"{table.name} lacks {len(absent):,} of the model's {len(features):,} features"
        # With another taxonomy, most names on both sides would have no match.
        fill |= are_taxa and not hint and 2 * n_there >= min(len(features), len(present))
        if not (fill and n_there) or lost_header:
            spare = [name for name in all_names(axes) if name not in wanted]
            remedy = near_match(absent, spare) or "Add them, or fit a model without them."
            if lost_header:
                remedy = "Its first row was taken as the header. Add one that names the samples."
            named, lack = list(map(table.in_block, absent)), f"{lack}: {listing(absent, 5)}."
            raise MissingFeaturesError(lack, remedy, named, n_there > 0 and not lost_header)
        if are_taxa:
            hint = f"{lack}, which are taxa, and so count as 0: {listing(absent, 5)}. {hint}"
        if hint:
            table.notes.warn(hint.strip())
    if any(other.in_rows != axis.in_rows for other in ties):
        raise either_way(table, "feature names")
    if axis.title is not None and id is None and may_number_rows(axis):
        table.notes.warn(
            f"The model's features were matched to {quoted(axis.title or 'a column')}, which may "
            "only number the rows. If so, they are the wrong ones unless the rows are in the "
            "training table's order: fit again with the `id` option."
        )
    return axis
