"""What the batch alone predicts, which a model of the measurements has to beat."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax

from vbgp_jax.scoring._metrics import HeldOut

# The prior SD of a batch's shift of the log odds. It keeps that of a one-class batch finite.
_SHIFT_SD = 5.0
_SMALLEST_PROBABILITY = 1e-12


def batch_alone(
    like: HeldOut, train: np.ndarray, labels: np.ndarray, batches: np.ndarray
) -> HeldOut:
    """Answers for the rows of `like`, from each fold's `train` rows, which are padded with -1.

    A sample is called the class of which its batch holds the largest share. That gives the lowest
    balanced error.
    """
    batch, names = pd.factorize(batches)
    fold, place = np.nonzero(train >= 0)
    rows = train[fold, place]
    counts = np.zeros((len(train), len(names), like.scores.shape[1]))
    np.add.at(counts, (fold, batch[rows], labels[rows]), 1)
    shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[like.fold, batch[like.row]]
    totals = shares.sum(axis=1, keepdims=True)
    scores = np.divide(shares, totals, out=np.zeros_like(shares), where=totals > 0)
    return like._replace(
        predicted=scores.argmax(axis=1),
        scores=scores,
        has_probabilities=np.zeros(len(scores), bool),
    )


def within_batches(answers: HeldOut, batches: np.ndarray, weights: Any = 1) -> HeldOut:
    """The answers of a model that is also told the batch, so that betraying it earns nothing.

    The log odds get one gain, and a shift for each batch and class, by logistic regression.
    """
    batch = pd.factorize(batches[answers.row], use_na_sentinel=False)[0]
    odds = np.log(np.maximum(answers.probabilities, _SMALLEST_PROBABILITY))
    truth = np.eye(odds.shape[1])[answers.true]
    weights = (weights / np.bincount(answers.row)[answers.row])[:, None]  # Repeats add nothing.
    shape = batch.max() + 1, odds.shape[1]

    def log_probabilities(point: np.ndarray) -> np.ndarray:
        return log_softmax(point[0] * odds + point[1:].reshape(shape)[batch], axis=1)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs, departures = log_probabilities(point), (point - start) / _SHIFT_SD
        residuals, by_batch = weights * (np.exp(logs) - truth), np.zeros(shape)
        np.add.at(by_batch, batch, residuals)
        gradient = np.append(np.sum(residuals * odds), by_batch) + departures / _SHIFT_SD
        return departures @ departures / 2 - np.sum(weights * truth * logs), gradient

    start = np.append(1.0, np.zeros(shape))
    # On noise, held-out scores run against the truth. A negative gain would profit from that.
    bounds = [(0, None)] + [(None, None)] * (len(start) - 1)
    scores = np.exp(log_probabilities(minimize(loss, start, jac=True, bounds=bounds).x))
    return answers._replace(predicted=scores.argmax(axis=1), scores=scores)
