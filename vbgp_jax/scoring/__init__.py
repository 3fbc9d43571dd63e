"""Scores, intervals and tests of (true, predicted, scores), wherever the predictions came from."""

from vbgp_jax.scoring._chance import ChanceTest
from vbgp_jax.scoring._fixed import score
from vbgp_jax.scoring._metrics import HeldOut

__all__ = ["ChanceTest", "HeldOut", "score"]
