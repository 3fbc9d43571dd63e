"""Refusing settings and values that cannot be prepared, with the place and the remedy."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.core.preparing import LOG_METHODS, RELATIVE_METHODS
from vbgp_jax.internal.absurd import REFUSED_GAP, find_absurd
from vbgp_jax.internal.checks import check_choice, check_count, is_number, require
from vbgp_jax.internal.messages import count, quoted
from vbgp_jax.preparation._recognition import TREATMENTS, recognise

_METHODS = "auto", "none", *LOG_METHODS, "rank"
# Beyond this, one feature is a sample's whole total to the last digit.
_SWAMPING_GAP = 1e15


class Places(NamedTuple):
    """What messages call a table's rows and columns."""

    samples: pd.Index | None
    features: np.ndarray | None

    def sample(self, row: int) -> str:
        return f"row {row}" if self.samples is None else f"sample {quoted(self.samples[row])}"

    def first_cell(self, mask: np.ndarray) -> str:
        row, column = divmod(int(mask.argmax()), mask.shape[1])
        if self.features is None:
            return f"{self.sample(row)}, column {column}"
        return f"{self.sample(row)}, feature {quoted(self.features[column])}"


def check_settings(settings: Mapping[str, Any]) -> None:
    check_choice("method", settings["method"], _METHODS)
    check_choice("impute", settings["impute"], ("median", "half-min"))
    if (settings["method"], settings["impute"]) == ("rank", "half-min"):
        raise ValueError(
            "Half-min fills a gap in the training table's units, which ranks are meant to do "
            "without. Leave it out. To rank gaps lowest, write them as 0."
        )
    if settings["kind"] is not None:
        check_choice("kind", settings["kind"], tuple(TREATMENTS))
    check_count("top", settings["top"], or_none=True)
    missing, floor, ceiling = (settings[name] for name in ("missing", "floor", "ceiling"))
    are_numbers = np.asarray(missing).dtype.kind in "iuf"
    require("missing", missing, are_numbers, "a number or a list of them")
    for name, limit in ("floor", floor), ("ceiling", ceiling):
        require(name, limit, limit is None or is_number(limit), "a finite number")
    if floor is not None and ceiling is not None:
        require("floor", floor, floor < ceiling, f"below the ceiling of {ceiling:g}")
    detected = settings["detected"]
    is_valid = detected is None or (is_number(detected) and 0 < detected <= 1)
    require("detected", detected, is_valid, "a share above 0 and at most 1, such as 0.5")


def check_values(values: np.ndarray, method: str, places: Places, *, is_panel: bool) -> None:
    """An ordinary sample may lack all of a panel's few features."""
    lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    if np.isinf([lowest, highest]).any():
        raise ValueError(
            f"X contains infinity, first in {places.first_cell(np.isinf(values))}. If it is the "
            "logarithm of 0, give the values before the logarithm."
        )
    if np.isnan(highest).any():
        sample = places.sample(int(np.isnan(highest).argmax()))
        if not is_panel:
            raise ValueError(f"Every value is missing (NaN) in {sample}. Leave that sample out.")
        warnings.warn(
            "Every value that the panel takes from one of its tables is missing in "
            f"{count(int(np.isnan(highest).sum()), 'sample')}, first in {sample}. They were "
            "filled in as in training. If such a sample failed, leave it out.",
            stacklevel=5,
        )
    if method in LOG_METHODS and (lowest < 0).any():
        negative = values < 0
        raise ValueError(
            f"Negative values in data have no logarithm: {negative.sum():,} of {values.size:,}, "
            f"first in {places.first_cell(negative)}. The {method} transform needs unlogged "
            "values. If these are logged or standardised already, use --transform none; if they "
            "are raw intensities, raise the low ones, as with --floor 20 (method='none' or "
            "floor=20 in Python)."
        )
    if method in (*RELATIVE_METHODS, "rank") and values.shape[1] == 1 and not is_panel:
        raise ValueError(f"With n_features=1, {method} makes every sample the same. Use log2.")
    if method in RELATIVE_METHODS and highest.min() == 0:
        raise ValueError(
            f"There are no counts in {places.sample(int(highest.argmin()))}, so the {method} "
            "transform has no total to divide by. Leave that sample out."
        )


def check_limits(values: np.ndarray, floor: float | None, ceiling: float | None) -> None:
    """Of training values that have been clipped. Limits in the wrong units would erase them."""
    for name, limit in ("floor", floor), ("ceiling", ceiling):
        if limit is not None and np.nanmin(values) == limit == np.nanmax(values):
            raise ValueError(
                f"The {name} of {limit:g} makes every value the same. Give it in the table's own "
                "units, before any transform."
            )


def check_unlogged(values: np.ndarray) -> None:
    """Half of a logarithm is a square root, and the base that would mend that is unknown."""
    has_negatives = (values < 0).any()
    if has_negatives or recognise(values) == "logged":
        cause = "some of these are negative" if has_negatives else "these look like logarithms"
        raise ValueError(
            f"Imputing by half-min needs unlogged values, but {cause}. Give the values before the "
            "logarithm, with --transform log2 (method='log2' in Python), or impute by the median."
        )


def refuse_absurd(
    values: np.ndarray, method: str, places: Places, trained: float | None, remedy: str = ""
) -> None:
    """New samples come with the largest value that was `trained` on."""
    if method == "rank":  # Any units will do.
        return
    found = find_absurd(values, REFUSED_GAP, trained)
    if found is None and trained is None and method in RELATIVE_METHODS:
        found = find_absurd(values, _SWAMPING_GAP, same_units=True)
    if found is None:
        return
    value, n_cells = float(values[found.first]), int(found.cells.sum())
    limit = "floor" if value < 0 else "ceiling"
    remedy = remedy or (
        f"Correct it. Or else fit with --missing, if it stands for no value, or with --{limit} "
        f"(missing= or {limit}= in Python)."
    )
    raise ValueError(
        f"The value {value!r} in {places.first_cell(found.cells)} is too large to be a "
        f"measurement: ordinary values reach {found.ordinary:.3g}. "
        f"{f'It is the first of {n_cells:,} such values. ' * (n_cells > 1)}{remedy}"
    )
