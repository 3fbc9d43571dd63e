"""Samples that are in the table more than once, exactly or with technical noise."""

import hashlib
from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from vbgp_jax._messages import count, quoted
from vbgp_jax.auditing._design import Design
from vbgp_jax.auditing._neighbours import Neighbours, profiles
from vbgp_jax.auditing._results import Finding
from vbgp_jax.auditing._scale import Block
from vbgp_jax.auditing._variation import effective_dimension

# The number of pairs that may be as close by chance in a whole study.
_CHANCE = 1e-4
# Twins are judged against this neighbour, so more near-identical samples count as a cluster.
_STRANGER = 4
# Twins lie closer than this share of the distance to that neighbour.
_CLOSE = 0.5
_FEWEST_FEATURES = 20
# Larger sets of identical samples are listed as a chain, and not as every pair.
_LARGEST_LISTED_SET = 20
_TYPES = {"a": int, "b": int, "correlation": float, "identical": bool, "place": object}


def find_pairs(blocks: list[Block], design: Design) -> pd.DataFrame:
    """The rows `a` and `b` of the duplicates that are not in one group, the most alike first."""
    found = [pair for block in blocks for pair in _pairs_in(block, design.labels)]
    pairs = pd.DataFrame(found, columns=list(_TYPES)).astype(_TYPES)
    pairs = pairs[design.groups[pairs["a"]] != design.groups[pairs["b"]]]
    pairs = pairs.sort_values(["identical", "correlation"], ascending=False, kind="stable")
    return pairs.drop_duplicates(["a", "b"], ignore_index=True)


def tabulate(pairs: pd.DataFrame, design: Design) -> pd.DataFrame:
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
    ids = design.ids.to_flat_index()
    return pd.DataFrame(
        {
            "sample_a": ids[a],
            "sample_b": ids[b],
            "correlation": pairs["correlation"],
            "identical": pairs["identical"],
            "same_class": design.labels[a] == design.labels[b],
        }
    )


def report(pairs: pd.DataFrame, design: Design) -> Iterator[Finding]:
    if pairs.empty:
        return
    table = tabulate(pairs, design)
    suspects = np.isin(np.arange(len(design.labels)), pairs[["a", "b"]])
    examples = "; ".join(
        f"{quoted(a)} and {quoted(b)}" for a, b in table[["sample_a", "sample_b"]][:3].to_numpy()
    )
    likeness = "identical"
    if not pairs["identical"].all():
        lowest = np.floor(100 * pairs["correlation"].min()) / 100
        likeness = "identical or nearly so" if pairs["identical"].any() else "nearly identical"
        likeness += f" (correlation {lowest:.2f} or more)"
    place = pairs["place"][0] if pairs["place"].nunique() == 1 else ""
    message = (
        f"{count(len(pairs), 'pair')} of samples {'is' if len(pairs) == 1 else 'are'} "
        f"{likeness}{place}{', such as' if len(pairs) > 3 else ':'} {examples}. "
        "A model can be tested on one after training on the other."
    )
    if n_mixed := int((~table["same_class"]).sum()):
        message += f" The labels differ in {count(n_mixed, 'pair')}, so check them."
    advice = (
        "Give each set of replicates one name in a column of the sheet, and use --group COLUMN. "
        "Leave out accidental copies with --drop."
    )
    yield Finding("duplicates", "duplicate samples", message, advice, suspects=suspects)


def _pairs_in(block: Block, labels: np.ndarray) -> Iterator[tuple[int, int, float, bool, str]]:
    if not block.kept.size:
        return
    digests = [hashlib.sha256(np.nan_to_num(row + 0.0, nan=np.inf)).digest() for row in block.raw]
    copy_of = pd.factorize(pd.Series(digests))[0]
    distinct = np.unique(copy_of, return_index=True)[1]
    if len(distinct) < 2:
        return
    points = profiles(block)[distinct]
    if points.shape[1] >= _FEWEST_FEATURES:
        points -= points.mean(axis=1, keepdims=True)  # A twin may be brighter throughout.
    neighbours = Neighbours.of(points, 3 * _STRANGER)

    twins = _near_twins(points, neighbours, labels[distinct], block.raw, distinct)
    for a, b in twins:
        correlation = np.corrcoef(points[a], points[b])[0, 1]
        if correlation > 0.5:
            for first in np.flatnonzero(copy_of == a)[:_LARGEST_LISTED_SET]:
                for second in np.flatnonzero(copy_of == b)[:_LARGEST_LISTED_SET]:
                    yield min(first, second), max(first, second), correlation, False, block.place

    repeated = np.flatnonzero(np.bincount(copy_of) > 1)
    if repeated.size:
        surprises = _surprises(block, distinct, repeated, neighbours.rows[repeated, 0])
        for original in repeated[surprises > np.log(len(labels) ** 2 / 2 / _CHANCE)]:
            rows = np.flatnonzero(copy_of == original)
            listed = combinations(rows, 2) if len(rows) <= _LARGEST_LISTED_SET else pairwise(rows)
            yield from ((a, b, 1.0, True, block.place) for a, b in listed)


def _surprises(
    block: Block, distinct: np.ndarray, repeated: np.ndarray, nearest: np.ndarray
) -> np.ndarray:
    """Minus the log of the chance that another sample has all of a repeated sample's values.

    Features may go together, so only those count in which its nearest neighbour differs.
    """
    columns = block.kept[:: 1 + len(block.kept) // 1000]
    values = np.nan_to_num(block.raw[np.ix_(distinct, columns)], nan=np.inf)
    ties = rankdata(values, "max", axis=0) - rankdata(values, "min", axis=0)
    chances = (ties[repeated] + 0.5) / len(values)
    return -np.log(chances).sum(axis=1, where=values[repeated] != values[nearest])


def _near_twins(
    points: np.ndarray,
    neighbours: Neighbours,
    labels: np.ndarray,
    raw: np.ndarray,
    rows: np.ndarray,
) -> set[tuple[int, int]]:
    """Pairs far closer than either is to a stranger, and than strangers usually are."""
    # In a tiny study, the stranger must still be a classmate.
    rank = min(_STRANGER, np.bincount(labels).max() - 1)
    if rank < 2 or points.shape[1] < _FEWEST_FEATURES:
        return set()
    reach = neighbours.distances[:, rank - 1]
    reach = np.minimum(reach, np.median(reach))
    dimension = max(effective_dimension(points, labels), _local_dimension(neighbours, rank))

    twins = set()
    limits = np.minimum(reach[:, None], reach[neighbours.rows])
    for a, place in np.argwhere(neighbours.distances < _CLOSE * limits):
        b, stranger = neighbours.rows[a, place], neighbours.rows[a, rank - 1]
        # Sparse or discrete samples have only the features in which they can differ.
        n_telling = np.count_nonzero(np.abs(raw[rows[a]] - raw[rows[stranger]]) > 0)
        # In d dimensions, a ball of half the radius holds 2^-d as many samples.
        share = (neighbours.distances[a, place] / limits[a, place]) ** min(dimension, n_telling / 2)
        if n_telling >= _FEWEST_FEATURES and len(points) * rank * share < _CHANCE:
            twins.add((min(a, b), max(a, b)))
    return twins


def _local_dimension(neighbours: Neighbours, rank: int) -> float:
    """From how fast the number of neighbours grows with distance, which clusters do not spoil."""
    near, far = neighbours.distances[:, [rank - 1, -1]].T
    growth = np.median(far / np.maximum(near, np.finfo(float).eps))
    return np.log(neighbours.distances.shape[1] / rank) / np.log(growth) if growth > 1 else 0.0
