"""Harrell's concordance: how often, of two samples, the one at higher risk has its event first."""

import numpy as np


def count_pairs(
    y: np.ndarray, risks: np.ndarray, strata: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each sample, how many of its pairs agree with the risks, and how many have an order.

    Pairs lie within the `strata`. A censored sample outlives an event at its own time. Equal risks
    agree by half.
    """
    agreeing, ordered = np.zeros((2, len(y)))
    strata = np.zeros(len(y), int) if strata is None else strata
    order = np.argsort(strata, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        event, time, risk = y["event"][rows], y["time"][rows], risks[rows]
        is_first = event[:, None] & ((time[:, None] < time) | (time[:, None] == time) & ~event)
        agrees = is_first * (np.sign(risk[:, None] - risk) + 1) / 2
        agreeing[rows] = agrees.sum(axis=0) + agrees.sum(axis=1)
        ordered[rows] = is_first.sum(axis=0) + is_first.sum(axis=1)
    return agreeing, ordered


def concordance(y: np.ndarray, risks: np.ndarray, strata: np.ndarray | None = None) -> float:
    """NaN if no pair has an order."""
    agreeing, ordered = count_pairs(y, risks, strata)
    return float(agreeing.sum() / ordered.sum()) if ordered.any() else np.nan
