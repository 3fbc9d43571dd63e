"""Samples that are in the table more than once, exactly or with technical noise."""

import hashlib
from collections.abc import Iterator
from itertools import combinations, pairwise, product

import numpy as np
import pandas as pd
from scipy.spatial.distance import cosine
from scipy.stats import poisson, rankdata

from vbgp_jax.auditing._neighbours import Neighbours, profiles, spaced
from vbgp_jax.auditing._results import Finding
from vbgp_jax.auditing._scale import ScaledBlock
from vbgp_jax.auditing._sheet import GAP, Column
from vbgp_jax.auditing._target import Target
from vbgp_jax.auditing._variation import effective_dimension
from vbgp_jax.internal.messages import count, quoted
from vbgp_jax.studies.internal import Study

# The number of pairs that may be as close by chance in a whole study.
_CHANCE = 1e-4
# Twins are judged against this neighbour, so more near-identical samples count as a cluster.
_STRANGER = 4
# Twins lie closer than this share of the distance to that neighbour.
_CLOSE = 0.5
# Where this share of the samples have a fairly close classmate, the study has replicates.
_FAIRLY_CLOSE, _MANY = 0.7, 0.2
_LEAST_CORRELATION = 0.5
_FEWEST_FEATURES = 20
# So few distinct values are genotypes or grades.
_MOST_GRADES = 10
# Larger sets of identical samples are listed as a chain, and not as every pair.
_LARGEST_LISTED_SET = 20
_TYPES = {"a": int, "b": int, "correlation": float, "identical": bool, "place": object}


def find_pairs(blocks: list[ScaledBlock], study: Study) -> pd.DataFrame:
    """The rows `a` and `b` of the duplicates that are not in one group, the most alike first."""
    found = [pair for block in blocks for pair in _pairs_in(block, study)]
    pairs = pd.DataFrame(found, columns=list(_TYPES)).astype(_TYPES)
    units = study.design.units
    pairs = pairs[units[pairs["a"]] != units[pairs["b"]]]
    pairs = pairs.assign(place=pairs["place"].mask(pairs.duplicated(["a", "b"], keep=False), ""))
    pairs = pairs.sort_values(["identical", "correlation"], ascending=False, kind="stable")
    return pairs.drop_duplicates(["a", "b"], ignore_index=True)


def tabulate(pairs: pd.DataFrame, study: Study) -> pd.DataFrame:
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
    ids, labels = study.samples.to_flat_index(), study.outcome.codes
    named = pd.DataFrame({"sample_a": ids[a], "sample_b": ids[b]})
    return named.join(pairs[["correlation", "identical"]]).assign(same_class=labels[a] == labels[b])


def report(pairs: pd.DataFrame, columns: list[Column], study: Study) -> Iterator[Finding]:
    if pairs.empty:
        return
    table = tabulate(pairs, study)
    suspects = np.isin(np.arange(len(study.X)), pairs[["a", "b"]])
    examples = "; ".join(
        f"{quoted(a)} and {quoted(b)}" for a, b in table[["sample_a", "sample_b"]][:3].to_numpy()
    )
    place = pairs["place"][0] if pairs["place"].nunique() == 1 else ""
    message = (
        f"{count(len(pairs), 'pair')} of samples {'is' if len(pairs) == 1 else 'are'} "
        f"{_likeness(pairs)}{place}{', such as' if len(pairs) > 3 else ':'} {examples}. "
        "A model can be tested on one after training on the other."
    )
    if n_mixed := int((~table["same_class"]).sum()):
        noun = "labels" if study.outcome.kind == "classes" else "outcomes"
        message += f" The {noun} differ in {count(n_mixed, 'pair')}, so check them."
    advice = "Give each set of replicates one name in a new column, and use --group COLUMN."
    if naming := [column for column in columns if _names_the_sets(column, pairs)]:
        name = quoted(max(naming, key=lambda column: len(column.levels)).name)
        advice = f"Each pair shares a value of {name}, so use --group {name}."
    advice += " Leave out accidental copies with --drop."
    yield Finding("duplicates", "duplicate samples", message, advice, suspects=suspects)


def _likeness(pairs: pd.DataFrame) -> str:
    if pairs["identical"].all():
        return "identical"
    lowest = np.floor(100 * pairs["correlation"].min() + 1e-6) / 100
    words = "nearly identical" if lowest >= 0.85 else "as alike as replicates"
    if pairs["identical"].any():
        words = f"identical or {words}"
    bound = " or more" if len(pairs) > 1 and lowest < 1 else ""
    return f"{words} (correlation {lowest:.2f}{bound})"


def _names_the_sets(column: Column, pairs: pd.DataFrame) -> bool:
    if not column.may_name_patients or (column.numbers is not None and not column.is_named_as_id):
        return False
    return GAP not in column.codes and (column.codes[pairs["a"]] == column.codes[pairs["b"]]).all()


def _pairs_in(block: ScaledBlock, study: Study) -> Iterator[tuple]:
    """Each has the fields of `_TYPES`."""
    if not block.kept.size:
        return
    # Adding 0 gives -0.0 the bytes of 0.0.
    digests = [hashlib.sha256(np.nan_to_num(row + 0.0, nan=np.inf)).digest() for row in block.raw]
    copy_of = pd.factorize(pd.Series(digests))[0]
    distinct = np.unique(copy_of, return_index=True)[1]
    points = profiles(block)[distinct]
    readings = np.nan_to_num(block.raw[np.ix_(distinct, spaced(block.kept))], nan=np.inf)
    if points.shape[1] >= _FEWEST_FEATURES and len(np.unique(readings[:, :100])) > _MOST_GRADES:
        points -= points.mean(axis=1, keepdims=True)  # A twin may be brighter throughout.
    neighbours = Neighbours.of(points, _STRANGER)

    labels, groups = Target(study.outcome).sets[distinct], study.design.units[distinct]
    for a, b in _near_twins(points, readings, neighbours, labels, groups):
        if (correlation := 1 - cosine(points[a], points[b])) > _LEAST_CORRELATION:
            for pair in product(np.flatnonzero(copy_of == a), np.flatnonzero(copy_of == b)):
                yield min(pair), max(pair), correlation, False, block.place

    if (repeated := np.flatnonzero(np.bincount(copy_of) > 1)).size:
        surprises = _surprises(readings, repeated, neighbours.rows[repeated, 0])
        for original in repeated[surprises > np.log(len(copy_of) ** 2 / 2 / _CHANCE)]:
            rows = np.flatnonzero(copy_of == original)
            listed = combinations(rows, 2) if len(rows) <= _LARGEST_LISTED_SET else pairwise(rows)
            yield from ((a, b, 1.0, True, block.place) for a, b in listed)


def _surprises(readings: np.ndarray, repeated: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Minus the log of the chance that another sample has all of a repeated sample's values.

    Features may go together, so only those count in which its nearest neighbour differs.
    """
    readings = np.unique(readings, axis=1)  # Linked markers say the same thing once.
    ties = rankdata(readings, "max", axis=0) - rankdata(readings, "min", axis=0)
    chances = (ties[repeated] + 0.5) / len(readings)
    return -np.log(chances).sum(axis=1, where=readings[repeated] != readings[nearest])


def _near_twins(
    points: np.ndarray,
    readings: np.ndarray,
    neighbours: Neighbours,
    labels: np.ndarray,
    groups: np.ndarray,
) -> list[tuple[int, int]]:
    """Pairs far closer than either is to a stranger, and than strangers usually are."""
    # In a tiny study, the stranger must still be a classmate.
    rank = min(_STRANGER, int(np.bincount(labels).max()) - 1)
    if rank < 2 or points.shape[1] < _FEWEST_FEATURES:
        return []
    reach, strangers = neighbours.distances[:, rank - 1], neighbours.rows[:, rank - 1]
    reach = np.minimum(reach, np.median(reach))
    limits = np.minimum(reach[:, None], reach[neighbours.rows])
    # Sparse or discrete samples have only the features in which they can differ.
    n_telling = np.count_nonzero(readings != readings[strangers], axis=1)
    is_close = neighbours.distances < _FAIRLY_CLOSE * limits
    is_close &= groups[:, None] != groups[neighbours.rows]
    is_close[n_telling < _FEWEST_FEATURES] = False
    if not is_close.any():
        return []

    # Batches and subtypes lower the first estimate, and few samples the second.
    dimension = max(
        effective_dimension(points, labels),
        effective_dimension(points - points[strangers], labels),
    )
    a, b = np.nonzero(is_close)[0], neighbours.rows[is_close]
    ratios = neighbours.distances[is_close] / limits[is_close]
    # In d dimensions, a ball of half the radius holds 2^-d as many samples.
    expected = len(points) * rank * ratios ** np.minimum(dimension, n_telling[a] / 2)
    are_twins = (ratios < _CLOSE) & (expected < _CHANCE)

    are_classmates = labels[a] == labels[b]
    n_paired = len(np.unique(a[are_classmates]))
    is_common = n_paired >= max(_MANY * len(points), 2 * _STRANGER)
    if is_common and poisson.sf(n_paired // 2 - 1, expected[are_classmates].max()) < _CHANCE:
        are_twins |= are_classmates
    return list(map(tuple, np.unique(np.sort(np.column_stack([a, b])[are_twins]), axis=0)))
