"""Simulated, public and users' own data, each as a `Dataset`."""

from vbgp_jax.data._dataset import Dataset
from vbgp_jax.data._simulation import make_simulation

__all__ = ["Dataset", "make_simulation"]
