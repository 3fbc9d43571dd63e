import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import norm

from vbgp_jax.data import make_simulation

SHIFT = np.r_[np.ones(50), np.zeros(950)]


def covariance(alternating):
    distance = np.abs(np.subtract.outer(np.arange(25), np.arange(25)))
    second = -0.99 if alternating else 0.99
    return block_diag(*[0.99**distance, second**distance] * 20)


@pytest.mark.parametrize("alternating", [True, False])
def test_samples_have_the_stated_mean_and_covariance(alternating):
    _, test = make_simulation(n_test_per_class=2000, alternating=alternating)
    residuals = test.X.to_numpy() - np.outer(test.y == 1, SHIFT)
    # Whitening exposes an error in the correlation that the raw covariance would hide.
    white = np.linalg.solve(np.linalg.cholesky(covariance(alternating)), residuals.T)
    standard_error = 1 / np.sqrt(len(residuals))
    assert np.abs(white.mean(axis=1)).max() < 5 * standard_error
    assert np.abs(np.cov(white) - np.eye(1000)).max() < 6.5 * standard_error


def bayes_errors(alternating):
    """The best rule's error in theory, as a natural logarithm, and on a test set."""
    direction = np.linalg.solve(covariance(alternating), SHIFT)
    _, test = make_simulation(n_test_per_class=2000, alternating=alternating)
    predicted = np.where((test.X.to_numpy() - SHIFT / 2) @ direction > 0, 1, 2)
    return norm.logsf(np.sqrt(SHIFT @ direction) / 2), np.mean(predicted != test.y)


def test_bayes_error_as_printed():
    log_error, observed = bayes_errors(alternating=False)
    assert np.exp(log_error) == pytest.approx(0.227, abs=5e-4)
    assert observed == pytest.approx(0.227, abs=0.02)


def test_bayes_error_when_alternating():
    log_error, observed = bayes_errors(alternating=True)
    assert log_error / np.log(10) < -200
    assert observed == 0


def test_sizes_and_seed():
    train, test = make_simulation(random_state=1)
    assert (train.X.shape, test.X.shape) == ((50, 1000), (1000, 1000))
    assert np.bincount(train.y).tolist() == [0, 25, 25]
    assert train.X.equals(make_simulation(random_state=1)[0].X)
    assert not train.X.equals(make_simulation(random_state=2)[0].X)


def test_empty_class_is_refused():
    with pytest.raises(ValueError, match="n_train_per_class"):
        make_simulation(n_train_per_class=0)
