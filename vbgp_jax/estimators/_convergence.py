"""Whether expectation propagation settled, in one fit or in a stack of them."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from vbgp_jax.core.internal import EPHealth


def has_converged(health: EPHealth, tol: float) -> bool:
    return bool(np.all((health.n_iter > 1) & (health.last_change < tol)))


def warn_unless_converged(health: EPHealth, max_iter: int, tol: float, advice: str) -> None:
    if not has_converged(health, tol):
        warnings.warn(
            f"Expectation propagation still moved by {health.last_change.max():.2g} after "
            f"max_iter={max_iter} iterations, against tol={tol}. {advice}",
            ConvergenceWarning,
            stacklevel=5,
        )
