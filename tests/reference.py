"""The paper's equations in plain float64 NumPy, sharing no code with the package."""

import numpy as np
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm


def with_ones(X):
    return np.column_stack([X, np.ones(len(X))])


def correlation(phi, A, B):
    lengths_a, lengths_b = np.sqrt(A**2 @ phi), np.sqrt(B**2 @ phi)
    return A @ np.diag(phi) @ B.T / np.outer(lengths_a, lengths_b)


def auxiliary(m, t):
    return m + t * norm.pdf(m) / norm.cdf(t * m)


def log_evidence(m, C, noise):
    return multivariate_normal(cov=C + noise * np.eye(len(C))).logpdf(m)


def iterate(A, t, m, phi, psi, unit_draws, *, shape=1e-3, rate=1e-3, jitter=1e-4):
    """Every intermediate of one pass through Eqs. 1 to 4."""
    identity = np.eye(len(A))
    C = correlation(phi, A, A)
    y = auxiliary(m, t)
    m = C @ np.linalg.solve(identity + C, y)
    log_determinant = np.linalg.slogdet(identity + C)[1]
    bound = norm.logcdf(t * m).sum() - m @ np.linalg.pinv(C) @ m / 2 - log_determinant / 2
    draws = unit_draws / psi
    log_weights = np.array([log_evidence(m, correlation(draw, A, A), jitter) for draw in draws])
    weights = softmax(log_weights)
    phi = weights @ draws
    return {
        "C": C,
        "y": y,
        "m": m,
        "bound": bound,
        "draws": draws,
        "log_weights": log_weights,
        "size": 1 / np.sum(weights**2),
        "phi": phi,
        "psi": (shape + 1) / (rate + phi),
    }


def predict(A, t, m, phi, new):
    """Eqs. 5 to 7: the mean, ν and the probability of t = +1."""
    inverse = np.linalg.inv(np.eye(len(A)) + correlation(phi, A, A))
    c = correlation(phi, new, A)
    mean = c @ inverse @ auxiliary(m, t)
    nu = np.sqrt(2 - np.sum(c @ inverse * c, axis=1))
    return mean, nu, norm.cdf(mean / nu)
