"""Long tables, which have a row for each sample and feature."""

from collections.abc import Collection
from itertools import combinations

import numpy as np
import pandas as pd

from vbgp_jax.data._reading._cells import GAP, is_number, is_text
from vbgp_jax.data._reading._files import check_shape
from vbgp_jax.data._reading._table import Table, TextTable
from vbgp_jax.data._reading._vocabulary import are_taxa
from vbgp_jax.internal.messages import listing, quoted

_WIDEST = 150
_MOST_NUMERIC_KEYS = 8
_FEWEST_UNEVEN = 5


def widen(table: Table, names: list[str]) -> Table:
    """Make a row of each feature, and keep the columns that describe a sample or a feature."""
    sample, feature, value = (table.find(name, "long") for name in names)
    cells, notes = table.cells(range(len(table.header))), table.notes
    for column in (sample, feature):
        if (empty := cells[column].to_numpy() == "").any():
            raise ValueError(
                f"{table.place(int(empty.argmax()))} has no {quoted(table.title(column))}. Fill it "
                "in, remove the row, or choose another column for the `long` option."
            )
    codes = {j: pd.factorize(cells[j])[0] for j in cells}
    rows, columns = codes[feature], codes[sample]
    check_shape(table.name, rows.max() + 1, columns.max() + 1)
    given, distinct = cells[value].to_numpy(), list(cells[feature].unique())
    is_zero = are_taxa(distinct, table.header[feature]) and not any(c[:1] == "-" for c in given)
    wide = np.full((rows.max() + 1, columns.max() + 1), "0" * is_zero, object)
    wide[rows, columns] = given
    if is_zero and len(given) < wide.size:
        notes.add(f"Took a taxon that has no row for a sample in {table.name} to be 0 there.")
    if (differs := wide[rows, columns] != given).any():
        row = int(differs.argmax())
        raise ValueError(
            f"{table.place(row)} gives {quoted(given[row])} for {quoted(cells[feature][row])} in "
            f"{quoted(cells[sample][row])}, and a later row another value. For the `long` option, "
            "choose a column of features, or of samples, that tells such rows apart."
        )

    def described(key: int) -> pd.DataFrame:
        others = [j for j in cells if j not in (sample, feature, value)]
        kept = [key, *(j for j in others if _follows(codes[j], codes[key]))]
        return cells[kept].drop_duplicates(key).rename(columns=table.title)

    samples, features = described(sample), described(feature)
    features = features.drop(columns=samples.columns, errors="ignore")
    body = {n: GAP.join(row) for n, row in enumerate(np.hstack([features.to_numpy(), wide]))}
    result = TextTable(table.name, [*features.columns, *samples.iloc[:, 0]], body)
    result.describe_samples(samples.set_index(samples.columns[0]))
    result.notation, result.long, result.notes = table.notation, names, notes
    result.categories = table.categories
    used = {*samples.columns, *features.columns, table.title(value)}
    unused = [table.title(j) for j in cells if table.title(j) not in used]
    notes.left_out("column", "that the `long` option does not name", unused)
    return result


def refuse_if_long(table: Table, roles: Collection[str], most_values: int | None = None) -> None:
    """Stop if two columns of repeated names are crossed, and few columns hold values.

    Columns titled as in `roles` describe samples. By default, fewer columns than samples are few.
    """
    # Some columns of numbers may describe the samples or the features.
    most_numbers = (most_values or _WIDEST) + _MOST_NUMERIC_KEYS
    is_settled = table.samples_in_rows is not None or len(table.header) > _WIDEST
    if is_settled or sum(map(is_number, table.row(0))) > most_numbers:
        return
    cells = table.cells([j for j, title in enumerate(table.header) if title not in roles])
    codes, sizes, words, keys, numeric = {}, {}, set(), [], []
    for j in cells:
        codes[j], distinct = pd.factorize(cells[j])
        sizes[j], some = len(distinct), list(distinct[:20])
        if 2 * sum(map(is_text, some)) > len(some):
            words.add(j)
        elif any(map(is_number, some)) and sizes[j] > 1 and table.header[j]:
            numeric.append(j)
        if 1 < sizes[j] <= 0.75 * table.n_rows and (j in words or all(map(str.isdecimal, some))):
            keys.append(j)
    if len(set(keys) - words) > _MOST_NUMERIC_KEYS:  # Those are counts or genotypes.
        keys = [j for j in keys if j in words]
    for a, b in sorted(combinations(keys, 2), key=lambda pair: -len(words.intersection(pair))):
        # Beside one column of numbers, the names need not be crossed evenly.
        is_lone = len(numeric) == 1 and min(sizes[a], sizes[b]) >= _FEWEST_UNEVEN
        if not (is_lone or _are_crossed(codes[a], codes[b])):
            continue
        values = [j for j in numeric if not any(_follows(codes[j], codes[k]) for k in (a, b))]
        fewer, more = sorted([sizes[a], sizes[b]])
        if 0 < len(values) <= (most_values or max(fewer, more // 10)):
            raise ValueError(
                f"{table.name} seems to be a long table, with a row for each "
                f"{quoted(table.title(a))} and {quoted(table.title(b))}, and values in "
                f"{listing([table.title(j) for j in values], 4)}. Name three columns in the `long` "
                "option, as SAMPLE,FEATURE,VALUE. Or, if it is wide, use the `orientation` option."
            )


def _follows(codes: np.ndarray, keys: np.ndarray) -> bool:
    """Whether a column has one value for each key."""
    by_key = np.empty(keys.max() + 1, codes.dtype)
    by_key[keys] = codes
    return bool((by_key[keys] == codes).all())


def _are_crossed(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether the rows have far more different pairs than unrelated columns would give."""
    possible = (a.max() + 1) * (b.max() + 1)
    most = min(len(a), possible)
    lost_by_chance = most + possible * np.expm1(-len(a) / possible)
    lost = most - len(pd.unique(a * (b.max() + 1) + b))
    return bool(lost_by_chance >= 3 and lost < lost_by_chance / 5)
