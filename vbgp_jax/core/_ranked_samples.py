"""What a stacked model from a file of format 2 has in place of curves: its training samples.

It ranks new values among them, and has a radial kernel on those ranks. Nothing fits one any more.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from vbgp_jax.core._blocks import Parts, scaled_values, sort_keys
from vbgp_jax.core._curves import rank_among
from vbgp_jax.core._linalg import matmul
from vbgp_jax.core._scaling import Scaling

_SMALLEST_STEP = 1e-8


class RankedSamples(NamedTuple):
    """Of N samples, in B parts.

    Attributes
    ----------
    roles, rank_scale, shares : (P,)
    value_weights, rank_weights : (K, P)
    radial_dual : (K, B, N)
    keys, ranks : (N, P)
    """

    scaling: Scaling
    roles: Array
    value_weights: Array
    rank_weights: Array
    radial_dual: Array
    keys: Array
    ranks: Array
    rank_scale: Array
    shares: Array

    def effects(self, rows: Array, k: Array) -> Array:
        """As for `Curves`. The kernel's change from an average sample's is shared among the
        features as its squared distance's change is.
        """
        # A key must be rounded as in training, or equal values would no longer tie.
        keys = sort_keys(self.scaling, rows, self.keys.dtype.name)
        ranks = rank_among(keys, self.keys)[0].astype(rows.dtype) * self.rank_scale
        training, parts = (
            self.ranks.astype(rows.dtype),
            Parts.of(self.roles, self.radial_dual.shape[1]),
        )
        own, others = (parts.sums(r**2 * self.shares).T for r in (ranks, training))
        steps = own[..., None] - 2 * parts.products(ranks, training, self.shares)
        steps = jnp.where(jnp.abs(steps) > _SMALLEST_STEP, steps, _SMALLEST_STEP)
        secants = (jnp.exp(-others[:, None] - steps) - jnp.exp(-others[:, None])) / steps
        pulls = self.radial_dual[k][:, None] * secants  # (B, M, N)
        by_column = ranks * pulls.sum(axis=2, keepdims=True) - 2 * matmul(pulls, training)
        radial = self.shares * jnp.sum(by_column * parts.flags[:, None], axis=0)
        straight = scaled_values(self.scaling, rows) * self.value_weights[k]
        return straight + ranks * (self.rank_weights[k] + radial)
