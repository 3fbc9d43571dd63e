"""Every model that holds samples out, to tune or to calibrate, holds out whole groups."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from vbgp_jax import Dataset, SpikeSlabClassifier, lock_model
from vbgp_jax.baselines._tuning import stratified_folds
from vbgp_jax.catalogue import MODEL_NAMES, make_model

PATIENTS = np.arange(20).repeat(3)


def noise(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20, 120))[PATIENTS] + 0.5 * rng.normal(size=(60, 120))
    return Dataset(X, PATIENTS % 2, PATIENTS), rng.normal(size=(64, 120)) * 1.1


@pytest.mark.parametrize("name", sorted(set(MODEL_NAMES) - {"vbgp", "svm", "forest"}))
def test_replicates_of_noise_make_no_model_sure(name):
    losses = []
    for seed in range(5):
        data, new = noise(seed)
        chances = lock_model(make_model(name), data).predict_proba(new)
        losses.append(log_loss(np.repeat([0, 1], 64), np.vstack([chances, chances])))
    assert np.mean(losses) < 0.8  # Guessing gives 0.69.


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 2)), min_size=2), st.integers(2, 10))
def test_inner_folds_keep_groups_whole(rows, n_folds):
    groups, labels = np.transpose(rows)
    codes = np.unique(labels, return_inverse=True)[1]
    folds = stratified_folds(codes, np.random.default_rng(0), n_folds, groups)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))


def test_a_narrow_table_of_noise_has_no_likely_feature_but_a_marker_is_found():
    y, on_noise, of_marker = np.arange(60) % 2, [], []
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(60, 30))
        on_noise.append(SpikeSlabClassifier().fit(X, y).inclusion_probabilities_)
        X[:, 0] += 1.5 * y
        of_marker.append(SpikeSlabClassifier().fit(X, y).inclusion_probabilities_[0])
    assert np.sum(np.array(on_noise) > 0.5) <= 4
    assert np.sum(np.max(on_noise, axis=1) > 0.9) <= 1
    assert np.median(of_marker) > 0.9
