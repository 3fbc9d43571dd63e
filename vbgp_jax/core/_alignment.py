"""Aligning a new cohort to a fitted model, when its mix of classes is not known.

Two things tell the mix: how far the cohort's means have moved along the classes' differences, and
the sizes of the humps in the model's scores. Each class's share is weighed against the rest.
Numbers and survival times have no humps, so only the means tell a cohort's level.
"""

from collections.abc import Callable
from typing import NamedTuple

from vbgp_jax.core._either import Array, library
from vbgp_jax.core._matching import Block, Map, Moments, Target, match, stretches

# How far a class's share is expected to lie from its share in training.
_MIX_SPREAD = 0.3
# A feature's difference between the classes counts only as far as its F statistic exceeds this.
_CHANCE_F = 4
# A site may shift along the classes' difference too, so the means' evidence has heavy tails.
_DEGREES_OF_FREEDOM = 4
# Real humps are not Gaussian, so no cohort's shape counts for more samples than this.
_MOST_SHAPE_SAMPLES = 60
# The shares that are tried, and the parts of the scores' variance that may lie between the humps.
_SHARES, _SEPARATIONS = (0.01, 0.99, 50), (0.3, 0.95, 10)
# The levels that are tried, and how far one is expected to lie from the training's. The unit is the
# distance between the halves' means, which is 1.6 standard deviations of a normal outcome.
_LEVELS, _LEVEL_SPREAD = (-2, 2, 201), 0.5
# On a wholly new platform, the spread of the log odds is kept below about this.
_WIDEST_LOG_ODDS = 3
_TINY = 1e-12


class Estimate(NamedTuple):
    """What a cohort tells of itself.

    Attributes
    ----------
    matched : Map
        It gives each feature the mean and the spread that training would have at that `mix`, (K,).
    confidence : ()
        What the log odds should be multiplied by, since no other platform measures quite the same.
    """

    matched: Map
    mix: Array
    confidence: Array


def tempered(probabilities: Array, confidence: Array) -> Array:
    powers = probabilities**confidence
    return powers / powers.sum(axis=1, keepdims=True)


def log_scores(probabilities: Array) -> Array:
    """A probability of 0 counts as the smallest other one of its class."""
    xp = library(probabilities)
    least = xp.where(probabilities > 0, probabilities, 1).min(axis=0)
    return xp.log(xp.maximum(probabilities, least))


def align(
    target: Target,
    values: Array,
    rows: Array,
    is_measured: Array,
    blocks: Array,
    known: Array,
    score: Callable[[Array], Array],
) -> Estimate:
    """From the `rows`, (N,), of the `values`, (N, P), in the features that `is_measured` flags.

    `known`, (N, K), has a 1 for the class of each row that has a label. `score` is the model: it
    takes values, and gives each class's log probability or decision value.
    """
    xp, n_rows = library(values), len(values)
    cohort = Moments.of(xp.where(is_measured, values, xp.nan), rows)
    is_kept = xp.isnan(values) | ~blocks.any(axis=0)
    centred = xp.where(is_kept, values, target.means + target.spread * cohort.scores)
    scores = score(xp.concatenate([centred, target.class_means]))
    scores = scores - scores.mean(axis=1, keepdims=True)
    scores, ideal = scores[:n_rows], scores[n_rows:]

    # The shares of the unlabelled samples that are tried, and the cohort's that follow, (K, G).
    shares, is_unknown = xp.linspace(*_SHARES), rows & ~known.any(axis=1)
    mixes = (known.sum(axis=0)[:, None] + shares * is_unknown.sum()) / rows.sum()
    evidence = -(((shares - target.mix[:, None]) / _MIX_SPREAD) ** 2) / 2
    for flags in blocks:
        evidence = evidence + _by_means(target, cohort, Block.of(flags, target, cohort), mixes)
    memberships = Moments.of(scores @ _contrasts(ideal).T, rows)
    evidence = evidence + _by_humps(memberships, is_unknown, known, shares, mixes)
    weights = xp.exp(evidence - evidence.max(axis=1, keepdims=True))
    mix = (weights * mixes).sum(axis=1) / weights.sum(axis=1)
    mix = mix / mix.sum()

    matched, novelty = match(target, cohort, blocks, mix)
    variance = 2 * (Moments.of(scores, rows).spread ** 2).sum() / (len(mix) - 1)
    return Estimate(matched, mix, (1 + novelty * variance / _WIDEST_LOG_ODDS**2) ** -0.5)


def align_level(
    target: Target, values: Array, is_measured: Array, blocks: Array
) -> tuple[Map, Array, Array]:
    """As `align`, if the target's classes are the lower and the upper half of an ordered outcome.

    A cohort may lie beyond either half, so a share of its mix may be negative. After the map and
    the mix comes the variance of the level that the map gives.
    """
    xp = library(values)
    cohort = Moments.of(xp.where(is_measured, values, xp.nan), xp.ones(len(values), bool))
    levels = xp.linspace(*_LEVELS)
    mixes = target.mix[:, None] + xp.stack([-levels, levels])
    evidence = -((levels / _LEVEL_SPREAD) ** 2) / 2
    for flags in blocks:
        evidence = evidence + _by_means(target, cohort, Block.of(flags, target, cohort), mixes)[1]
    weights = xp.exp(evidence - evidence.max())
    mix = mixes @ weights / weights.sum()
    matched, novelty = match(target, cohort, blocks, mix, target.units)
    return matched, mix, novelty * (mixes[1] - mix[1]) ** 2 @ weights / weights.sum()


def _contrasts(centres: Array) -> Array:
    """For each class, the weights that tell its share from a mixture of the `centres`, (K, P)."""
    xp, centred = library(centres), centres - centres.mean(axis=0)
    gram = centred @ centred.T
    size = xp.maximum(xp.trace(gram), _TINY)
    return xp.linalg.solve(gram / size + 1 + 1e-9 * xp.eye(len(gram)), centred / size)


def _by_means(target: Target, cohort: Moments, block: Block, mixes: Array) -> Array:
    """The log likelihood of the `mixes`. The shift that no mix explains tells its noise."""
    xp = library(mixes)
    # Where few features differ, the others' chance differences would drown them.
    f_ratios = target.class_sizes @ target.effects**2 / target.within / (len(mixes) - 1)
    effects = block.detrended(target.effects * (1 - _CHANCE_F / xp.maximum(f_ratios, _CHANCE_F)))
    stretch, _ = stretches(block, cohort, target.units, target.class_sizes.sum())
    gaps = block.gaps(target, cohort, stretch)
    contrasts = _contrasts(effects)
    changes = contrasts @ gaps
    rest = gaps - changes @ effects
    # Features move together, so a shift strays further along any pattern that samples have.
    along_samples = ((cohort.scores @ rest) ** 2).sum() / xp.maximum(cohort.counts @ block.flags, 1)
    variances = xp.maximum(along_samples, block.mean(rest**2)) * (contrasts**2).sum(axis=1)
    # With no more features than classes, any shift looks like a mix.
    is_told = (block.flags.sum() > len(mixes)) & (variances > 0)
    variances = xp.where(is_told, xp.maximum(variances, _TINY), xp.inf)[:, None]
    misses = ((target.mix + changes)[:, None] - mixes) ** 2 / variances
    return -(_DEGREES_OF_FREEDOM + 1) / 2 * xp.log1p(misses / _DEGREES_OF_FREEDOM)


def _by_humps(
    memberships: Moments, is_unknown: Array, known: Array, shares: Array, mixes: Array
) -> Array:
    """The log likelihood of the `mixes`, if each class's scores form one hump and the rest another.

    The axes within are the separations, the classes, the shares and the samples.
    """
    xp = library(mixes)
    between = xp.linspace(*_SEPARATIONS)[:, None, None, None]
    mixes, scores = xp.clip(mixes, *_SHARES[:2])[..., None], memberships.scores.T[:, None]
    distance = xp.sqrt(between / (mixes * (1 - mixes)))

    def density(centre: Array) -> Array:
        return -((scores - centre) ** 2 / (1 - between) + xp.log(1 - between)) / 2

    inside, outside = density((1 - mixes) * distance), density(-mixes * distance)
    either = xp.logaddexp(xp.log(shares)[:, None] + inside, xp.log1p(-shares)[:, None] + outside)
    told = xp.where(known.T[:, None] > 0, inside, outside)
    weight = xp.minimum(1, _MOST_SHAPE_SAMPLES / xp.maximum(is_unknown.sum(), 1))
    total = (weight * is_unknown * either + known.any(axis=1) * told).sum(axis=-1)
    highest = total.max(axis=0)
    return (memberships.spread > 0)[:, None] * (highest + xp.log(xp.exp(total - highest).sum(0)))
