"""Aligning the sites of one fold, inside a sweep's program."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from vbgp_jax.core._alignment import align, log_scores, tempered
from vbgp_jax.core._matching import Target, harmonise
from vbgp_jax.core._methods import Scorer


class Cohorts(NamedTuple):
    """For a fold whose sites are aligned, the cohorts of its `train` and `test` rows.

    The training sites are given the first one's scale, and the last cohort is the site that is left
    out. `is_measured`, (C, P), flags the columns that each has, and `blocks`, (B, P), each assay's.
    Unless it `tempers`, the log odds keep their size.
    """

    train: Array
    test: Array
    is_measured: Array
    blocks: Array
    tempers: Array


def harmonised(train: Array, test: Array, members: Array, cohorts: Cohorts) -> tuple[Array, Array]:
    """`members`, (N, K), has a 1 for each training row's class. The last cohort stays as it is."""
    n_sites = len(cohorts.is_measured) - 1
    flags = (cohorts.train == jnp.arange(n_sites)[:, None]) & members.any(axis=1)
    known = jnp.where(cohorts.is_measured[cohorts.train], train, jnp.nan)
    gains, shifts = harmonise(known, members, flags, cohorts.blocks)

    def moved(values: Array, own: Array) -> Array:
        return jnp.where(own[:, None] < n_sites, gains[own] * values + shifts[own], values)

    return moved(train, cohorts.train), moved(test, cohorts.test)


def predict_aligned(
    train: Array, test: Array, members: Array, cohorts: Cohorts, model: Scorer
) -> Array:
    """The probabilities of the `test` rows, once those of the last cohort are aligned."""

    def score(rows: Array) -> Array:
        return log_scores(model.predict(rows))

    target, test = Target.of(model.scored(train), members), model.scored(test)
    is_new, blocks = cohorts.test == len(cohorts.is_measured) - 1, cohorts.blocks & model.is_used
    # A ratio is lost with either of its features.
    is_measured = ~jnp.isnan(model.scored(jnp.where(cohorts.is_measured[-1:], 0, jnp.nan))[0])
    no_labels = jnp.zeros((len(test), members.shape[1]))
    found = align(target, test, is_new, is_measured, blocks, no_labels, score)
    probabilities = model.predict(jnp.where(is_new[:, None], found.matched.apply(test), test))
    return tempered(
        probabilities, jnp.where(is_new[:, None] & cohorts.tempers, found.confidence, 1)
    )
