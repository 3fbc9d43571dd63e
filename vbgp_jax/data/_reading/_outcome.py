"""A response, or a time and an event, from the sample sheet's columns."""

import shlex
from collections.abc import Collection

import numpy as np
import pandas as pd

from vbgp_jax.data._reading._cells import is_number
from vbgp_jax.data._reading._events import read_events
from vbgp_jax.data._reading._notes import Notes, SamplesLeftOutWarning
from vbgp_jax.data._reading._quantities import read_quantities
from vbgp_jax.data._reading._sheet import Field
from vbgp_jax.internal.messages import count, listing, quoted
from vbgp_jax.internal.outcomes import SURVIVAL, as_times

_MOST_EVENT_CODES = 4
_FEWEST_LOST = 3
_FEWEST_QUANTITIES = 6


def read_outcome(
    fields: list[Field], named: str | None, or_none: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's outcome, and whether it has one. Otherwise its number or its time is NaN."""
    first, last = fields[0], fields[-1]
    for field in fields:
        if not any(field.cells):
            raise ValueError(
                f"No sample has a value under {quoted(field.title)} in {field.table.name}. Check "
                f"the `{field.option}` option."
            )
    if last is first:
        y = read_quantities(first).to_numpy()
    else:
        _refuse_swapped(first, last)
        times, events = read_quantities(first), read_events(last, named)
        if not or_none:
            _refuse_one_sided_gaps(times, events, first, last)
        y = np.empty(len(times), SURVIVAL)
        y["event"], y["time"] = (events == 1) & times.notna(), times.where(events.notna())
    is_known = ~np.isnan(as_times(y)[1])
    if not is_known.any():
        raise ValueError("No sample has both a time and an event. Check those two columns.")
    if not or_none:
        why = f"with no {' or no '.join(quoted(field.title) for field in fields)}"
        lacking = list(first.cells.index[~is_known])
        first.table.notes.left_out("sample", why, lacking, SamplesLeftOutWarning)
    return y, is_known


def _refuse_swapped(time: Field, event: Field) -> None:
    times, events = (set(field.cells) - {""} for field in (time, event))
    if len(times) <= _MOST_EVENT_CODES < sum(map(is_number, events)):
        raise ValueError(
            f"The `time` and `event` options seem to be swapped: {quoted(time.title)} holds only "
            f"{listing(sorted(times))}, and {quoted(event.title)} holds {len(events):,} values."
        )


def _refuse_one_sided_gaps(times: pd.Series, events: pd.Series, time: Field, event: Field) -> None:
    """To leave out the censored, or the events, would bias every survival curve."""
    if (blank := events.isna() & times.notna()).any() and not (events == 0).any():
        raise ValueError(
            f"{quoted(event.title)} marks no sample as censored, but has no value for "
            f"{listing(list(times.index[blank]), 3)}. If those are censored, fill that in. If not, "
            "use the `drop` option."
        )
    for flag, which in enumerate(["censored samples", "samples with the event"]):
        # Among real times, 0 often stands in for a blank.
        is_lost = times.isna() | (times == 0) & (events == 0) & (times.nunique() > 2)
        own, others = is_lost[events == flag], is_lost[events == 1 - flag]
        if own.sum() >= _FEWEST_LOST and own.mean() > 0.5 and others.mean() < 0.1:
            raise ValueError(
                f"{quoted(time.title)} has no time for {own.sum():,} of the {len(own):,} {which}. "
                "To leave them out would bias the results. Put the time of the event, or else of "
                "the last follow-up, in one column."
            )


def check_trainable(y: np.ndarray, titles: list[str], notes: Notes) -> None:
    """A new cohort may be so small as to fail this, and still be of use."""
    events, values = as_times(y)
    if not events.any():
        raise ValueError(
            f"There are no events: {quoted(titles[-1])} marks all {count(len(y), 'sample')} as "
            "censored, so there is nothing to predict. Check the `event` option."
        )
    if len(distinct := np.unique(values)) == 1:
        raise ValueError(
            f"{quoted(titles[0])} is {distinct[0]:g} for every sample, so there is nothing to "
            "predict. Choose another column."
        )
    if titles[1:] and distinct.tolist() == [0, 1]:
        raise ValueError(
            f"{quoted(titles[0])} holds only 0 and 1, as a column of events does. The `time` "
            "option needs the time to the event, or to the last follow-up."
        )
    if len(distinct) == 2 and not titles[1:]:
        notes.warn(
            f"{quoted(titles[0])} has only two values. If they are classes, use the `label` option."
        )


def point_to_response(labels: Collection[str], title: str) -> str:
    """A remedy if these distinct labels are mostly numbers, and many. Otherwise nothing."""
    if sum(map(is_number, labels)) < max(_FEWEST_QUANTITIES, 0.75 * len(labels)):
        return ""
    return (
        f"To predict the number itself, use --response {shlex.quote(title)} (response= in Python) "
        "instead. For a time to an event, use the `time` and `event` options."
    )
