"""Simulated, public and users' own data, each as a `Dataset`."""

from vbgp_jax.data._dataset import Cohort, Dataset
from vbgp_jax.data._example import write_example
from vbgp_jax.data._public import PUBLIC_DATASETS, fetch_dataset
from vbgp_jax.data._reading import SamplesLeftOutWarning, read_dataset, read_features
from vbgp_jax.data._simulation import make_simulation
from vbgp_jax.internal.outcomes import survival_outcome

__all__ = [
    "PUBLIC_DATASETS",
    "Cohort",
    "Dataset",
    "SamplesLeftOutWarning",
    "fetch_dataset",
    "make_simulation",
    "read_dataset",
    "read_features",
    "survival_outcome",
    "write_example",
]
