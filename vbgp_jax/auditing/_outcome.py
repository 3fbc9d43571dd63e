"""Faults of the outcome itself: copies of it, very few events, and survival taken for classes."""

import re
import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd

from vbgp_jax.auditing._results import Finding
from vbgp_jax.auditing._sheet import ENDPOINT, Column
from vbgp_jax.data.internal import find_leaks, in_words
from vbgp_jax.internal.concordance import count_pairs
from vbgp_jax.internal.messages import count, listing, quoted
from vbgp_jax.internal.outcomes import as_times, survival_outcome
from vbgp_jax.studies.internal import Study, Times

_FEWEST_EVENTS = 15
_FEWEST_TIMES = 10
_MOST_CUTS, _FEWEST_IN_CUT = 5, 8
_FATE = re.compile(r"\b(dead|died|death|deceased|censored)\b")
_SPAN = re.compile(
    r"(fu|surv)?time\b|\b(days|weeks|months?|years|yrs|mos?)\b|surv|follow|^[a-z]+fs$|^os$"
)
_BARE_SPAN = re.compile(r"(time|days|weeks|months|years)( (in )?(days|weeks|months|years))?")


def report(study: Study) -> Iterator[Finding]:
    if study.outcome.kind != "classes":
        yield from list(_leaks(study)) or _cuts(study)
    if isinstance(study.outcome, Times):
        yield from _few_events(study)


def _leaks(study: Study) -> Iterator[Finding]:
    numbers = pd.DataFrame(study.X).infer_objects().select_dtypes(["number", "bool"])
    for part, names in find_leaks(numbers, study.outcome.values).items():
        message = (
            f"The model is given the {part} itself: the values of {listing(names, 3)} follow it "
            "almost exactly. A new sample would not have those, so the scores mean nothing."
        )
        advice = "Leave that out of --covariates or, if it is a feature, use --drop."
        # No two samples are alike in it, so no result can outlast it.
        yield Finding("leak", f"a copy of the {part}", message, advice, np.arange(len(numbers)))


def _cuts(study: Study) -> Iterator[Finding]:
    """Sex parts a hormone's levels as cleanly, so only the user can tell if this is a leak."""
    (event, time), table = as_times(study.outcome.values), pd.DataFrame(study.X)
    y = survival_outcome(event, time - time.min())
    covariates = table.loc[:, study.roles.is_covariate(table.columns)].select_dtypes("number")
    if names := [name for name, column in covariates.items() if _is_cut(column.to_numpy(float), y)]:
        message = (
            f"The outcome's ranges do not overlap between the values of {listing(names, 3)}. If "
            "that was made from the outcome, the scores mean nothing."
        )
        advice = "Leave it out of --covariates, unless it is known before the outcome is."
        yield Finding("cut", "a covariate that parts the outcome", message, advice)


def _is_cut(column: np.ndarray, y: np.ndarray) -> bool:
    column, y = column[is_known := ~np.isnan(column)], y[is_known]
    levels, sizes = np.unique(column, return_counts=True)
    if not 1 < len(levels) <= _MOST_CUTS or min(sizes.min(), y["event"].sum()) < _FEWEST_IN_CUT:
        return False
    agreeing, ordered = (own.sum() for own in count_pairs(y, column))
    alike = count_pairs(y, column, np.searchsorted(levels, column))[1].sum()
    return bool(ordered > alike and agreeing - alike / 2 in (0, ordered - alike))


def _few_events(study: Study[Times]) -> Iterator[Finding]:
    n_events = study.outcome.n_cases(study.design)
    if n_events < _FEWEST_EVENTS:
        unit = "sample" if study.design.groups is None else "group"
        message = (
            f"Only {count(n_events, unit)} had the event. A survival study is as large as its "
            "number of events, so every score is very uncertain, and a real signal may be missed."
        )
        advice = "Check that --event names the right value. Longer follow-up would add events."
        yield Finding("events", "very few events", message, advice)


def find_follow_up(label: str, columns: list[Column], study: Study) -> Column | None:
    """The times beside classes that are an event. Both must be named like an endpoint."""
    if study.outcome.kind != "classes" or study.outcome.width != 2:
        return None
    levels, title = [in_words(str(level)) for level in study.outcome.levels], in_words(label)
    is_status = title == "status" and all(map(str.isdecimal, levels))
    if not (is_status or ENDPOINT.search(title) or any(map(_FATE.search, levels))):
        return None
    return next((column for column in columns if _is_follow_up(column, study.outcome.codes)), None)


def _is_follow_up(column: Column, labels: np.ndarray) -> bool:
    name = in_words(str(column.name))
    is_named = _BARE_SPAN.fullmatch(name) or (_SPAN.search(name) and column.is_endpoint)
    if not is_named or column.numbers is None or column.is_date:
        return False
    ranges = pd.Series(column.numbers).groupby(labels).agg(["min", "max"])
    # Otherwise the classes are the fates at one fixed time, which may well be classified.
    overlap = ranges["min"].max(skipna=False) < ranges["max"].min()
    return bool(overlap and ranges["min"].min() >= 0 and len(column.levels) >= _FEWEST_TIMES)


def report_follow_up(label: str, column: Column) -> Finding:
    message = (
        f"The classes look like an event and its absence, and column {quoted(column.name)} like "
        "the time of follow-up. If so, to classify them is a wrong analysis: a sample that was "
        "followed only briefly counts as one that never has the event."
    )
    flags = shlex.join(["--time", str(column.name), "--event", label or "COLUMN"])
    advice = f"For a survival analysis, use {flags} in place of --label."
    subject = f"the unequal follow-up in {quoted(column.name)}"
    return Finding("censoring", subject, message, advice, column.strata)
