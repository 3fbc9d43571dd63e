"""Class means, covariance spectra and the discriminant functions made from them."""

from typing import NamedTuple

import numpy as np


class ClassMoments(NamedTuple):
    """Data split into class means and what they leave."""

    shares: np.ndarray  # classes
    means: np.ndarray  # classes x features
    residuals: np.ndarray  # samples x features

    @property
    def centre(self) -> np.ndarray:
        """The mean of all the samples."""
        return self.shares @ self.means

    @property
    def degrees_of_freedom(self) -> int:
        """N - K, or 1 in an inner fold that is left with one sample a class."""
        return max(len(self.residuals) - len(self.means), 1)

    def sum_of_squares(self) -> np.ndarray:
        """The sum of each feature's squared residuals."""
        return np.einsum("ij,ij->j", self.residuals, self.residuals)

    def floor_scale(self, scale: np.ndarray) -> np.ndarray:
        """Give a feature that separates the classes perfectly a large weight, but a finite one."""
        return np.maximum(scale, 1e-6 * np.ptp(self.means, axis=0))


def class_moments(X: np.ndarray, codes: np.ndarray) -> ClassMoments:
    """Split `X` by class. The codes are 0 to K - 1, and each of them occurs."""
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    indicators = np.eye(len(counts))[codes]
    # One N x P buffer serves throughout: fresh memory costs more than this arithmetic.
    buffer = X[first[codes]]
    # Averaged as offsets from a member of its class, a constant has residuals of exactly 0.
    means = X[first] + indicators.T @ np.subtract(X, buffer, out=buffer) / counts[:, None]
    residuals = np.subtract(X, np.matmul(indicators, means, out=buffer), out=buffer)
    return ClassMoments(counts / len(codes), means, residuals)


class Spectrum(NamedTuple):
    """The non-zero eigenvalues of a scatter matrix, and their eigenvectors.

    Those are the rows of `mixing @ basis`, a product that costs more to form than to apply.
    """

    values: np.ndarray  # rank
    mixing: np.ndarray  # rank x basis vectors
    basis: np.ndarray  # basis vectors x features
    coordinates: np.ndarray  # samples x rank: the decomposed rows, along the eigenvectors

    def apply(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Multiply `rows` by the matrix with these eigenvectors and the eigenvalues `values`."""
        return (rows @ self.basis.T @ self.mixing.T * values) @ self.mixing @ self.basis


def scatter_spectrum(rows: np.ndarray) -> Spectrum:
    """Decompose `rows.T @ rows` from its shorter side, so wide data need only an N x N matrix."""
    n_samples, n_features = rows.shape
    if n_samples > n_features:
        vectors, singular, axes = np.linalg.svd(rows, full_matrices=False)
        kept = singular > 1e-9 * singular[0]
        singular, vectors = singular[kept], vectors[:, kept]
        return Spectrum(singular**2, np.eye(n_features)[kept], axes, vectors * singular)
    values, vectors = np.linalg.eigh(rows @ rows.T)
    kept = values > 10 * n_features * np.finfo(float).eps * values[-1]
    singular, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return Spectrum(values[kept], (vectors / singular).T, rows, vectors * singular)


def intercepts(
    coef: np.ndarray, means: np.ndarray, centre: np.ndarray, priors: np.ndarray
) -> np.ndarray:
    """LDA's constant terms, for the weights `coef` = precision x (`means` - `centre`)."""
    return np.log(priors) - np.sum(coef * (means + centre), axis=1) / 2


def standardised_weights(coef: np.ndarray, moments: ClassMoments) -> np.ndarray:
    """The most that one standard deviation of each feature moves the log-odds of two classes."""
    within = moments.sum_of_squares() / len(moments.residuals)
    between = moments.shares @ (moments.means - moments.centre) ** 2
    return np.ptp(coef, axis=0) * np.sqrt(within + between)
