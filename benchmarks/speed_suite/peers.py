"""Other ways to fit a GP classifier. Each has `fit` and `predict`."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import vbgp_jax

N_DRAWS, N_ITERATIONS, PRIOR, JITTER = 300, 20, 1e-3, 1e-4


def correlation(phi, A):
    gram = (A * phi) @ A.T
    lengths = gram.diagonal() ** 0.5
    return gram / lengths / lengths[:, None]


class NumpyLoop:
    """The paper's algorithm as it reads: one draw at a time, in float64."""

    def __init__(self, seed=0):
        self.seed = seed

    def fit(self, X, y):
        self.classes, self.mean = np.unique(y), X.mean(axis=0)
        self.A, t = self._rows(X), np.where(y == self.classes[1], 1, -1)
        rng, identity = np.random.default_rng(self.seed), np.eye(len(y))
        m, phi, psi = rng.normal(size=len(y)), np.ones(X.shape[1] + 1), 1
        for iteration in range(N_ITERATIONS + 1):
            auxiliary = m + t * np.exp(norm.logpdf(m) - norm.logcdf(t * m))
            self.phi, self.dual = (
                phi,
                np.linalg.solve(identity + correlation(phi, self.A), auxiliary),
            )
            if iteration < N_ITERATIONS:
                m = auxiliary - self.dual
                draws = rng.exponential(size=(N_DRAWS, len(phi))) / psi
                phi = softmax(self._log_weights(draws, m)) @ draws
                psi = (PRIOR + 1) / (PRIOR + phi)
        return self

    def predict(self, X):
        weights = self.phi * ((self.dual / np.sqrt(self.A**2 @ self.phi)) @ self.A)
        return self.classes[(self._rows(X) @ weights > 0).astype(int)]

    def _rows(self, X):
        return np.column_stack([X - self.mean, np.ones(len(X))])

    def _log_weights(self, draws, m):
        log_weights = []
        for phi in draws:
            factor = np.linalg.cholesky(correlation(phi, self.A) + JITTER * np.eye(len(m)))
            z = solve_triangular(factor, m, lower=True, check_finite=False)
            log_weights.append(-z @ z / 2 - np.log(factor.diagonal()).sum())
        return log_weights


class PlainVmap(NumpyLoop):
    """The same, with the loop over draws replaced by `jax.vmap`, in float32."""

    def _log_weights(self, draws, m):
        with jax.default_matmul_precision("highest"):
            return np.asarray(_vmapped_log_weights(draws, self.A, m), float)


@jax.jit
def _vmapped_log_weights(draws, A, m):
    def one(phi):
        factor = jnp.linalg.cholesky(correlation(phi, A) + JITTER * jnp.eye(len(m)))
        z = jax.scipy.linalg.solve_triangular(factor, m, lower=True)
        return -z @ z / 2 - jnp.log(factor.diagonal()).sum()

    return jax.vmap(one)(draws)


class Laplace:
    """scikit-learn's RBF classifier, started at a length scale that suits the data."""

    def __init__(self, per_feature):
        self.per_feature = per_feature

    def fit(self, X, y):
        scale = np.full(X.shape[1] if self.per_feature else 1, np.sqrt(X.var(axis=0).sum()))
        self.model = GaussianProcessClassifier(ConstantKernel() * RBF(scale)).fit(X, y)
        return self

    def predict(self, X):
        return self.model.predict(X)


class GPyTorchVariational:
    """A probit GP with a linear weight a feature and every row an inducing point. Adam fits it."""

    def __init__(self, seed):
        self.seed = seed

    def fit(self, X, y):
        import gpytorch
        import torch

        torch.manual_seed(self.seed)
        self.classes, self.mean, self.scale = (
            np.unique(y),
            X.mean(axis=0),
            X.var(axis=0).sum() ** 0.5,
        )
        rows, labels = self._rows(X), torch.tensor(y == self.classes[1]).float()

        class Model(gpytorch.models.ApproximateGP):
            def __init__(self):
                posterior = gpytorch.variational.CholeskyVariationalDistribution(len(rows))
                super().__init__(
                    gpytorch.variational.UnwhitenedVariationalStrategy(
                        self, rows, posterior, learn_inducing_locations=False
                    )
                )
                self.offset = gpytorch.means.ConstantMean()
                self.kernel = gpytorch.kernels.LinearKernel(ard_num_dims=X.shape[1])

            def forward(self, x):
                return gpytorch.distributions.MultivariateNormal(
                    self.offset(x), self.kernel(x).add_jitter(JITTER)
                )

        self.model = Model()
        bound = gpytorch.mlls.VariationalELBO(
            gpytorch.likelihoods.BernoulliLikelihood(), self.model, len(rows)
        )
        optimiser = torch.optim.Adam(self.model.parameters(), lr=0.1)
        for _ in range(200):
            optimiser.zero_grad()
            (-bound(self.model(rows), labels)).backward()
            optimiser.step()
        return self

    def predict(self, X):
        return self.classes[(self.model.eval()(self._rows(X)).mean > 0).int().numpy()]

    def _rows(self, X):
        import torch

        return torch.tensor((X - self.mean) / self.scale).float()


PEERS = {
    "VBGPClassifier": lambda seed: vbgp_jax.VBGPClassifier(random_state=seed),
    "VBGPClassifier, gradient": lambda seed: vbgp_jax.VBGPClassifier(relevance="gradient"),
    "SpikeSlabClassifier": lambda seed: vbgp_jax.SpikeSlabClassifier(),
    "NumPy loop": NumpyLoop,
    "plain vmap": PlainVmap,
    "scikit-learn, isotropic": lambda seed: Laplace(per_feature=False),
    "scikit-learn, per feature": lambda seed: Laplace(per_feature=True),
    "GPyTorch, per feature": GPyTorchVariational,
}
