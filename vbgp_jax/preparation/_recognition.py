"""What kind of values a table holds, and the preparation that each kind needs.

This is the one rule for that question. It never sees the labels.
"""

from typing import NamedTuple

import numpy as np

_GLANCE_SIZE = 200_000
# The total of fewer features is a measurement in itself, and no library size.
FEWEST_IN_LIBRARY = 20
# No instrument's log2 reaches this, and a table of counts has some below it.
_LARGEST_LOGARITHM = 50
_LARGEST_DOSAGE, _LARGEST_GRADE = 2, 10
_FEWEST_DISTINCT_COUNTS = 5
# What one read comes to, once a program has shared it out or scaled it.
_ONE_READ = 0.5, 5
# Proportions, percentages, and transcripts per million.
_WHOLES = 1, 100, 1e6


class Treatment(NamedTuple):
    """`looks` completes "The values look"."""

    looks: str
    method: str = "none"
    missing: tuple[float, ...] = ()


TREATMENTS = {
    "counts": Treatment("like counts", "log-share"),
    "abundances": Treatment("like unlogged abundances", "log2"),
    "intensities": Treatment("like raw intensities", "log2", (0.0,)),
    "signed intensities": Treatment("like raw intensities less a background", "log2"),
    "logged": Treatment("logged or standardised already"),
    "proportions": Treatment("like proportions or dosages"),
    "categories": Treatment("like genotypes or other codes"),
    "other": Treatment(""),
}


class Choice(NamedTuple):
    """A key of `TREATMENTS`, and the floor that lets negative values be logged."""

    kind: str
    floor: float | None = None

    def _is_sound(self) -> bool:
        return self.kind in TREATMENTS


def recognise(values: np.ndarray) -> str:
    """The key in `TREATMENTS` for a table of samples x features, with NaN for its gaps."""
    some = _spaced(values)
    known = some[np.isfinite(some)]
    if not (positive := known[known > 0]).size:
        return "logged" if known.any() else "other"
    if (values < 0).any():
        return _recognise_signed(known, positive)
    if _are_parts_of_a_whole(values, positive):
        return "abundances"
    if _are_counts(some, positive):
        return "counts" if values.shape[1] >= FEWEST_IN_LIBRARY else "abundances"
    if _are_whole(positive) and positive.max() < _LARGEST_LOGARITHM:
        return "categories"
    if positive.max() <= _LARGEST_DOSAGE or _are_percentages(positive):
        return "proportions"
    if np.quantile(positive, 0.99) > _LARGEST_LOGARITHM or _has_long_tail(positive):
        return "abundances" if _step_from_zero(some) <= _ONE_READ[1] else "intensities"
    return "logged" if np.median(positive) > 1 else "other"


def choose(values: np.ndarray, kind: str | None, floor: float | None) -> Choice:
    """A `kind` or a `floor` that the user gave is kept."""
    kind = kind or recognise(values)
    negative = values[np.isfinite(values) & (values < 0)]
    if kind != "signed intensities" or floor is not None or not negative.size:
        return Choice(kind, floor)
    if negative.min() == negative.max():
        raise ValueError(
            f"The values look unlogged, but {negative[0]:g} is among them, and no other negative "
            "number. If it stands for no value, give it to --missing. Otherwise raise it with "
            "--floor (missing= or floor= in Python)."
        )
    # Negative intensities are noise, and as many of the lowest positive ones are noise too.
    some = _spaced(values)
    mirrored = np.quantile(some[some > 0], min(1, negative.size / np.count_nonzero(values > 0)))
    noise = min(-np.median(negative), mirrored)
    return Choice(kind, 10.0 ** round(np.log10(noise)))


def rechoose(
    values: np.ndarray, kind: str | None, is_logging: bool, *, is_panel: bool
) -> str | None:
    """The kind of another site's values, if the treatment of the training's `kind` would not do."""
    if kind in (None, "other"):  # The user chose the treatment.
        return None
    # One sample in other units must not decide for them all.
    order, n_extreme = np.argsort(np.fmax.reduce(values, axis=1)), len(values) // 6
    found = recognise(values[order[n_extreme : len(values) - n_extreme]])
    if TREATMENTS[found].method == "none":
        # A few faint genes can pass for logarithms, and a second logarithm does little harm.
        is_logged = (values < 0).any() or (found == "logged" and not is_panel)
        return found if is_logging and is_logged else None
    if is_panel:  # It has no totals.
        found = "abundances" if found == "counts" else found
    needs_more = kind == "logged" or (found == "counts" and kind != "counts" and is_logging)
    return found if needs_more else None


def _spaced(values: np.ndarray) -> np.ndarray:
    return values[:, :: 1 + values.size // _GLANCE_SIZE]


def _recognise_signed(known: np.ndarray, positive: np.ndarray) -> str:
    if np.quantile(positive, 0.9) <= _LARGEST_LOGARITHM:
        return "categories" if _are_whole(known) else "logged"
    # Centred values reach about as far down as up, and half of them are negative.
    negative = -known[known < 0]
    is_lopsided = np.quantile(positive, 0.99) > 3 * np.median(negative) if negative.size else True
    is_one_code = len(np.unique(negative)) == 1
    is_raw = is_one_code or (is_lopsided and negative.size < 2 / 3 * positive.size)
    return "signed intensities" if is_raw else "other"


def _are_counts(some: np.ndarray, positive: np.ndarray) -> bool:
    is_known = ~np.isnan(some)
    # A sequencer leaves no gaps, though a sample may lack the whole assay.
    if is_known[np.ix_(is_known.any(axis=1), is_known.any(axis=0))].mean() < 0.95:
        return False
    levels, sizes = np.unique(positive, return_counts=True)
    commonest = levels[sizes.argmax()]
    # Copy numbers pile up at 2, and clipped intensities at their floor.
    is_piled_up = commonest > 1 and sizes.max() / positive.size > (
        0.1 if commonest == levels[0] else 0.4
    )
    if len(levels) < _FEWEST_DISTINCT_COUNTS or is_piled_up or _are_percentages(positive):
        return False
    if _are_whole(levels):
        tails_off = commonest == 1 and sizes[-1] < 0.01 * positive.size
        return bool(levels[0] < _LARGEST_LOGARITHM and (levels[-1] > _LARGEST_GRADE or tails_off))
    # Estimated counts are whole where no read is ambiguous, and the smallest are single reads.
    is_read = _ONE_READ[0] <= _step_from_zero(some) <= _ONE_READ[1]
    is_often_whole = np.mean(positive % 1 == 0) > 0.25 and levels[0] <= _ONE_READ[1]
    return bool(levels[-1] > _LARGEST_LOGARITHM and (is_read or is_often_whole))


def _step_from_zero(some: np.ndarray) -> float:
    """The lowest positive value of the typical zero's feature. If it is high, zeros are gaps."""
    lowest = np.fmin.reduce(some, axis=0, where=some > 0, initial=np.inf)
    steps = np.repeat(lowest, np.sum(some == 0, axis=0) * np.isfinite(lowest))
    return float(np.median(steps)) if steps.size else np.inf


def _are_parts_of_a_whole(values: np.ndarray, positive: np.ndarray) -> bool:
    totals = values.sum(axis=1, where=values > 0)
    totals = totals[totals > 0]
    is_complete = any(np.allclose(totals, whole, rtol=0.01) for whole in _WHOLES)
    return is_complete or (totals.max() < 1.01 and _has_long_tail(positive))


def _are_percentages(positive: np.ndarray) -> bool:
    return bool(90 < positive.max() <= 100 and np.mean(positive > 50) > 0.05)


def _has_long_tail(positive: np.ndarray) -> bool:
    """Logarithms of 1 + x can have a small median too, but their top is short."""
    middle, high, top = np.quantile(positive, [0.5, 0.9, 0.99])
    return bool(top > 20 * middle and top > 3 * high)


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.floor(values)).all())
