"""Whether a row or column of numbers is like a sample.

Three traits describe one: how well its features' ranks agree with the other samples', the size of
its values (log10), and the share of them that are whole. A name that is built like the samples'
IDs earns wide bounds, and any other name narrow ones.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from vbgp_jax.data._schema import Typical

_Item = TypeVar("_Item")
_MOST_FEATURES = 500
_FEWEST_FEATURES = 8
_FEWEST_SAMPLES = 3
_NARROW = np.array([0.1, 0.3, 0.4])
_WIDE = np.array([0.4, 2, np.inf])


def spaced(features: Sequence[_Item]) -> Sequence[_Item]:
    return features[:: 1 + len(features) // _MOST_FEATURES]


def shape(name: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", name))


def describe(X: pd.DataFrame) -> Typical | None:
    """What these samples are like, if there are enough of them and of their features."""
    if len(X) < _FEWEST_SAMPLES or X.shape[1] < _FEWEST_FEATURES:
        return None
    X = X.iloc[:, list(spaced(range(X.shape[1])))]
    ranks = _ranks(X.to_numpy())
    # Each sample is compared with the others alone, as a new one will be.
    traits = _traits(X.to_numpy(), ranks, ranks.sum(axis=0) - ranks)
    return Typical(
        dict(zip(X.columns, ranks.mean(axis=0).round(4).tolist(), strict=True)),
        traits.min(axis=0).tolist(),
        traits.max(axis=0).tolist(),
        sorted(set(map(shape, X.index))),
    )


def oddly_named(names: Sequence[str], typical: Typical | None) -> np.ndarray:
    """Names that are built neither like the training IDs, nor like most of these with a number."""
    shapes = [shape(name) for name in names]
    usual = {s for s, n in Counter(shapes).items() if "0" in s and 2 * n >= len(shapes)}
    usual.update(typical.shapes if typical else ())
    return np.array([s not in usual for s in shapes], bool)


def unlike(X: pd.DataFrame, typical: Typical | None, odd: np.ndarray) -> np.ndarray:
    """Mark the rows that are unlike both the training samples and the other rows."""
    if typical is None or not set(typical.ranks) <= set(X.columns):
        typical = describe(X[~odd])
    if typical is None:
        # With nothing to compare, counts beside fractions are still two measures of something.
        whole = _traits(X.to_numpy(), *np.zeros((2, *X.shape)))[:, 2]
        return odd & (np.ptp(whole) > 2 * _NARROW[2]) & (X.shape[1] >= _FEWEST_FEATURES)
    values = X[list(typical.ranks)].to_numpy()
    traits = _traits(values, _ranks(values), np.array(list(typical.ranks.values())))
    # A whole cohort may be shifted, which is for the model's check of the scale to say.
    known = np.array([typical.low, typical.high, np.median(traits[~odd | odd.all()], axis=0)])
    is_far = _outside(traits, known, _WIDE, values.shape[1])
    peers = np.vstack([known, traits[~odd & ~is_far]])
    # Only a summary of the samples lies among them in every feature, or agrees far better.
    is_summary = 1 - traits[:, 0] < (1 - peers[:, 0].max()) / 2 - 1 / values.shape[1]
    if (~odd).sum() >= _FEWEST_SAMPLES:
        low, high = np.fmin.reduce(values[~odd]), np.fmax.reduce(values[~odd])
        is_word = np.array(["0" not in shape(name) for name in X.index])
        is_summary |= is_word & ~((values < low) | (values > high)).any(axis=1)
    return np.where(odd, is_summary | _outside(traits, peers, _NARROW, values.shape[1]), is_far)


def _outside(traits: np.ndarray, known: np.ndarray, margin: np.ndarray, n: int) -> np.ndarray:
    low, high = known.min(axis=0), known.max(axis=0)
    reach = margin + (high - low) / 2 + [n**-0.5, 0, 0]
    return np.asarray(((traits < low - reach) | (traits > high + reach)).any(axis=1))


def _ranks(values: np.ndarray) -> np.ndarray:
    """From -1/2 to 1/2 within each sample, and 0 for a gap."""
    ranks = rankdata(np.nan_to_num(values, nan=np.inf), axis=1)
    n_known = np.maximum(np.sum(~np.isnan(values), axis=1, keepdims=True), 1)
    return np.where(np.isnan(values), 0, (ranks - 0.5) / n_known - 0.5)


def _traits(values: np.ndarray, ranks: np.ndarray, profile: np.ndarray) -> np.ndarray:
    profile = np.where(np.isnan(values), 0, profile)
    lengths = np.linalg.norm(ranks, axis=1) * np.linalg.norm(profile, axis=1)
    sizes = np.abs(np.nan_to_num(values, posinf=0, neginf=0))
    n_known = np.maximum(np.count_nonzero(sizes, axis=1), 1)
    level = np.log10(sizes, out=np.zeros_like(sizes), where=sizes > 0).sum(axis=1) / n_known
    whole = np.sum((sizes > 0) & (sizes == np.floor(sizes)), axis=1) / n_known
    return np.column_stack(
        [(ranks * profile).sum(axis=1) / np.maximum(lengths, 1e-9), level, whole]
    )
