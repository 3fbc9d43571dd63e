"""James-Stein estimates of class priors, variances and correlations."""

from typing import NamedTuple

import numpy as np

from vbgp_jax.baselines._moments import (
    ClassMoments,
    Spectrum,
    class_moments,
    intercepts,
    scatter_spectrum,
)


class ShrunkenCorrelation(NamedTuple):
    """(1 - intensity) R + intensity I, held as the non-zero part of R's spectrum."""

    intensity: float
    spectrum: Spectrum
    defined: np.ndarray  # features: False for one with no variance, which is left uncorrelated

    def apply(self, rows: np.ndarray, power: float) -> np.ndarray:
        """Multiply `rows` by a power of the matrix."""
        # The estimate is 0 if all residuals are ± one vector, and R is then singular.
        ridge = max(self.intensity, 1e-8)
        excess = (ridge + (1 - ridge) * self.spectrum.values) ** power - ridge**power
        product = ridge**power * rows + self.spectrum.apply(rows, excess)
        return np.where(self.defined, product, rows)


class ShrunkenGaussians(NamedTuple):
    """Gaussian classes that share a covariance."""

    n_samples: int
    means: np.ndarray  # classes x features
    priors: np.ndarray  # classes
    scale: np.ndarray  # features
    correlation: ShrunkenCorrelation
    prior_intensity: float
    variance_intensity: float

    @property
    def centre(self) -> np.ndarray:
        """The mean of the classes under the shrunken priors."""
        return self.priors @ self.means

    def discriminants(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class's weights and intercept."""
        coef = self.correlation.apply((self.means - self.centre) / self.scale, -1) / self.scale
        return coef, intercepts(coef, self.means, self.centre, self.priors)

    def cat_scores(self) -> np.ndarray:
        """Correlation-adjusted t scores of each class against the centre."""
        standard_errors = np.sqrt((1 / self.priors - 1) / self.n_samples)
        t_scores = (self.means - self.centre) / self.scale / standard_errors[:, None]
        return self.correlation.apply(t_scores, -0.5)


def fit_gaussians(X: np.ndarray, codes: np.ndarray, *, diagonal: bool) -> ShrunkenGaussians:
    """Estimate the classes, with every intensity in closed form."""
    moments = class_moments(X, codes)
    n_samples, n_features = X.shape
    variances = moments.sum_of_squares() / (n_samples - 1)
    priors, prior_intensity = _shrink_priors(moments.shares, n_samples)
    scale, variance_intensity = _shrink_variances(moments, variances)
    if diagonal:
        empty = Spectrum(np.empty(0), np.empty((0, 0)), np.empty((0, n_features)), X[:, :0])
        correlation = ShrunkenCorrelation(1.0, empty, variances > 0)
    else:
        correlation = _shrink_correlations(moments.residuals, variances)
    return ShrunkenGaussians(
        n_samples, moments.means, priors, scale, correlation, prior_intensity, variance_intensity
    )


def _intensity(noise: float, distance: float) -> float:
    """The estimates' summed variance over their squared distance from the target, within [0, 1]."""
    return float(np.clip(noise / distance, 0, 1)) if distance > 0 else 1.0


def _shrink_priors(shares: np.ndarray, n: int) -> tuple[np.ndarray, float]:
    """Towards equal priors (Hausser and Strimmer 2009)."""
    target = 1 / len(shares)
    intensity = _intensity(shares @ (1 - shares) / (n - 1), np.sum((shares - target) ** 2))
    return intensity * target + (1 - intensity) * shares, intensity


def _shrink_variances(moments: ClassMoments, variances: np.ndarray) -> tuple[np.ndarray, float]:
    """Towards their median (Opgen-Rhein and Strimmer 2007), returned as standard deviations."""
    n = len(moments.residuals)
    target = np.median(variances)
    deviations = moments.residuals**2
    deviations -= variances * (n - 1) / n
    noise = n / (n - 1) ** 3 * np.vdot(deviations, deviations)
    intensity = _intensity(noise, np.sum((variances - target) ** 2))
    shrunken = intensity * target + (1 - intensity) * variances
    return moments.floor_scale(np.sqrt(shrunken * (n - 1) / moments.degrees_of_freedom)), intensity


def _shrink_correlations(residuals: np.ndarray, variances: np.ndarray) -> ShrunkenCorrelation:
    """Towards zero (Schäfer and Strimmer 2005)."""
    n = len(residuals)
    defined = variances > 0
    unit_columns = residuals / np.sqrt(np.where(defined, variances, 1) * (n - 1))
    spectrum = scatter_spectrum(unit_columns)
    # Each sum over pairs of distinct features is the sum over all pairs, less the diagonal.
    distance = np.sum(spectrum.values**2) - defined.sum()
    squares = unit_columns**2
    products = np.sum(squares.sum(axis=1) ** 2) - np.vdot(squares, squares)
    uncorrelated = distance < 1e-12 * defined.sum()  # to within the rounding of that difference
    intensity = 1.0 if uncorrelated else _intensity((n * products - distance) / (n - 1), distance)
    return ShrunkenCorrelation(intensity, spectrum, defined)
