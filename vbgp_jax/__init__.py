"""Bayesian Gaussian-process classification for omics data, in JAX."""
