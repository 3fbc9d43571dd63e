"""Moving a cohort's features to where the training samples would have them, at a given class mix.

The arrays may be NumPy's or JAX's. `blocks`, (B, P), flags the columns of each assay, and a column
in none is left alone. docs/explanation/alignment.md describes the method.
"""

from typing import NamedTuple, Self

from vbgp_jax.core._either import Array, library, scan_rows

# A difference is left alone until its variance is this many times that of sampling.
_BEYOND_SAMPLING = 2
# With fewer features, a level or a slope that they share could not be told from the classes.
_FEWEST_FOR_TRENDS = 5, 30
# As a log. A feature that hardly varies in a cohort, perhaps for its gaps, must not be blown up.
_MOST_MAGNIFIED = 1.1
_LEAST_WITHIN, _TINY = 0.02, 1e-12


class Map(NamedTuple):
    """Each feature's value is multiplied by its gain, and then its shift is added."""

    gains: Array
    shifts: Array

    def apply(self, values: Array) -> Array:
        return self.gains * values + self.shifts


class Moments(NamedTuple):
    """Of each feature's known values in a cohort. `scores`, (N, P), are standardised, or 0."""

    counts: Array
    means: Array
    spread: Array
    scores: Array

    @classmethod
    def of(cls, values: Array, rows: Array) -> Self:
        xp = library(values)
        is_known = rows[:, None] & ~xp.isnan(values)
        counts = is_known.sum(axis=0)
        # From a value of its own, a constant feature's deviations are exactly 0.
        origin = xp.where(counts > 0, xp.where(is_known, values, -xp.inf).max(axis=0), 0)
        means = origin + xp.where(is_known, values - origin, 0).sum(axis=0) / xp.maximum(counts, 1)
        deviations = xp.where(is_known, values - means, 0)
        spread = xp.sqrt((deviations**2).sum(axis=0) / xp.maximum(counts, 1))
        return cls(counts, means, spread, deviations / xp.where(spread > 0, spread, 1))


class Target(NamedTuple):
    """All that aligning needs of the training samples: (K,), (K, P) and (P,)."""

    class_sizes: Array
    class_means: Array
    spread: Array

    @classmethod
    def of(cls, values: Array, members: Array) -> Self:
        """`members`, (N, K), has a 1 for each training row's class."""
        xp, own = library(values), Moments.of(values, members.any(axis=1))
        effects = members.T @ own.scores / xp.maximum(members.T @ ~xp.isnan(values), 1)
        return cls(members.sum(axis=0), own.means + own.spread * effects, own.spread)

    @property
    def mix(self) -> Array:
        return self.class_sizes / self.class_sizes.sum()

    @property
    def means(self) -> Array:
        first = self.class_means[0]  # So that a constant feature's is exact.
        return first + self.mix @ (self.class_means - first)

    @property
    def units(self) -> Array:
        return library(self.spread).where(self.spread > 0, self.spread, 1)

    @property
    def effects(self) -> Array:
        """How far each class lies from the mean, in `units`."""
        return (self.class_means - self.means) / self.units

    @property
    def within(self) -> Array:
        """The share of each feature's variance that lies within the classes."""
        return library(self.spread).maximum(1 - self.mix @ self.effects**2, _LEAST_WITHIN)


class Block(NamedTuple):
    """The features of an assay that vary both in training and in a cohort.

    Its `trends`, (2, P), are orthonormal. They are what other units, or another base of logarithm,
    do to all the features' means at once.
    """

    flags: Array
    trends: Array

    @classmethod
    def of(cls, flags: Array, target: Target, cohort: Moments) -> Self:
        xp = library(flags)
        flags = flags & (target.spread > 0) & (cohort.spread > 0)

        def direction(vector: Array, fewest: int) -> Array:
            length = xp.maximum(xp.sqrt(vector @ vector), _TINY)
            return vector * (flags.sum() >= fewest) / length

        level = direction(flags / target.units, _FEWEST_FOR_TRENDS[0])
        slope = flags * target.means / target.units
        slope = direction(slope - level * (level @ slope), _FEWEST_FOR_TRENDS[1])
        return cls(flags, xp.stack([level, slope]))

    def mean(self, values: Array) -> Array:
        xp = library(values)
        return xp.where(self.flags, values, 0).sum(axis=-1) / xp.maximum(self.flags.sum(), 1)

    def gaps(self, target: Target, cohort: Moments, stretch: Array) -> Array:
        """Each feature's own move in the target's units, once a log `stretch` is undone."""
        moves = self.detrended((cohort.means - target.means) / target.units)
        return moves * library(moves).exp(-stretch)

    def detrended(self, values: Array) -> Array:
        return self.flags * values - values @ self.trends.T @ self.trends


def match(
    target: Target, cohort: Moments, blocks: Array, mix: Array, usual: Array | None = None
) -> tuple[Map, Array]:
    """With the share of the features' own shifts that sampling does not explain, from 0 to 1.

    The features get the `usual` spreads, or else those that the mix implies.
    """
    xp, effects, within = library(mix), target.effects, target.within
    expected = mix @ effects
    if usual is None:
        usual = target.units * xp.sqrt(within + mix @ (effects - expected) ** 2)
    gaps = (cohort.means - target.means) / target.units - expected

    stretch = left = xp.zeros_like(gaps)
    novelty = xp.zeros(())
    for flags in blocks:
        block = Block.of(flags, target, cohort)
        n_samples = xp.maximum(block.mean(cohort.counts), 1)
        sampling = 1 / n_samples + (mix**2 / target.class_sizes).sum()
        of_all, of_each = stretches(block, cohort, usual, target.class_sizes.sum())
        stretch = xp.where(flags, of_all + of_each, stretch)

        own = block.gaps(target, cohort, of_all) - block.detrended(expected)
        shared = block.flags * gaps - block.detrended(gaps)
        chance = ((cohort.scores @ block.trends.T) ** 2).sum() / n_samples
        of_own = _by_chance(sampling * block.mean(within), block.mean(own**2))
        left = left + of_own * own + _by_chance(sampling * chance, shared @ shared) * shared
        novelty = novelty + (1 - of_own) * flags.sum() / blocks.sum()

    is_known = (target.spread > 0) & (cohort.counts > 0)
    gains = xp.where(is_known, xp.exp(-stretch), 0)
    centres = target.means + xp.where(is_known, target.units * (expected + left), 0)
    is_moved = blocks.any(axis=0)
    shifts = xp.where(is_moved, centres - gains * cohort.means, 0)
    return Map(xp.where(is_moved, gains, 1), shifts), novelty


def harmonise(values: Array, members: Array, cohorts: Array, blocks: Array) -> Map:
    """The maps, (C, P), that bring labelled cohorts to the first one's scale.

    `cohorts`, (C, N), flags each one's rows, and `members`, (N, K), has a 1 for each row's class.
    The classes' differences are measured within cohorts, so no cohort's mix is taken for its shift.
    """
    xp, n_classes, width = library(values), members.shape[1], values.shape[1]

    def mix_of(rows: Array) -> Array:
        return rows @ members / xp.maximum(rows.sum(), 1)

    def add(sums: tuple[Array, ...], rows: Array) -> tuple[tuple[Array, ...], None]:
        own, contrasts = Moments.of(values, rows), rows[:, None] * (members - mix_of(rows))
        weight = (contrasts**2).sum() * own.counts / xp.maximum(rows.sum(), 1)
        terms = contrasts.T @ contrasts, contrasts.T @ own.scores, weight
        return tuple(map(xp.add, sums, terms)), None

    start = xp.zeros((n_classes, n_classes)), xp.zeros((n_classes, width)), xp.zeros(width)
    (squares, products, weights), _ = scan_rows(add, start, cohorts)
    effects = xp.linalg.solve(squares + xp.eye(n_classes), products)
    effects = effects * xp.trace(squares) / xp.maximum(weights, _TINY)  # for absent features

    first, own_mix, mix = Moments.of(values, cohorts[0]), mix_of(cohorts[0]), mix_of(cohorts.any(0))
    effects = effects - own_mix @ effects
    within = xp.maximum(1 - own_mix @ effects**2, _LEAST_WITHIN)
    spread = first.spread * xp.sqrt(within + mix @ (effects - mix @ effects) ** 2)
    target = Target(mix * cohorts[0].sum(), first.means + first.spread * effects, spread)

    def to_first(_: None, rows: Array) -> tuple[None, Array]:
        return None, xp.stack(match(target, Moments.of(values, rows), blocks, mix_of(rows))[0])

    maps = scan_rows(to_first, None, cohorts)[1]
    is_first = xp.arange(len(cohorts))[:, None] == 0
    return Map(xp.where(is_first, 1, maps[:, 0]), xp.where(is_first, 0, maps[:, 1]))


def stretches(block: Block, cohort: Moments, usual: Array, n_train: Array) -> tuple[Array, Array]:
    """The log ratios of the spreads to the `usual`: what all share, and each one's own, shrunk."""
    xp, squares, counts = library(usual), cohort.scores**2, library(usual).maximum(cohort.counts, 2)
    ratios = xp.log(xp.where(block.flags, cohort.spread / usual / xp.sqrt(1 - 1 / counts), 1))
    n_cohort = xp.maximum(block.mean(cohort.counts), 1)
    sampling = (1 / n_cohort + 1 / n_train) / 4
    ratios = xp.maximum(ratios, block.mean(ratios) - _MOST_MAGNIFIED)
    shared = block.mean(ratios)
    own = xp.where(block.flags, ratios - shared, 0)
    kurtosis = block.mean((squares**2).sum(axis=0)) / n_cohort
    variety = (block.mean(squares) ** 2).sum() / n_cohort - 1  # of whole samples' spreads
    of_own = _by_chance(sampling * (kurtosis - 1), block.mean(own**2))
    return (1 - _by_chance(sampling * variety, shared**2)) * shared, (1 - of_own) * own


def _by_chance(sampling: Array, observed: Array) -> Array:
    """The share of an `observed` square that is put down to chance."""
    xp = library(observed)
    return xp.clip(_BEYOND_SAMPLING * sampling / xp.maximum(observed, _TINY), 0, 1)
