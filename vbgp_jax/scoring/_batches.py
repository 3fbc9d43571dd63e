"""What the batch alone predicts, which a model of the measurements has to beat."""

import numpy as np
import pandas as pd

from vbgp_jax.scoring._metrics import HeldOut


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
