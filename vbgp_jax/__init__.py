"""Bayesian Gaussian processes for classes, numbers and survival in omics data, in JAX."""

import lazy_loader

from vbgp_jax.internal.versions import __version__ as __version__

# __init__.pyi lists the names. Each is imported on first use, so that `vbgp --help` needs no JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
