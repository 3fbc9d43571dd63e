"""Simulated, public and users' own data, each as a `Dataset`."""

from vbgp_jax.data._dataset import Dataset
from vbgp_jax.data._public import PUBLIC_DATASETS, fetch_dataset
from vbgp_jax.data._simulation import make_simulation

__all__ = ["PUBLIC_DATASETS", "Dataset", "fetch_dataset", "make_simulation"]
