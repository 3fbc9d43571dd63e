"""What each block and the covariates add to the rest."""

from typing import NamedTuple

import pandas as pd

from vbgp_jax.auditing import Audit
from vbgp_jax.judging._doubts import Doubt
from vbgp_jax.sweeps.internal import SweepScores


class Gain(NamedTuple):
    """The `claim` is "adds", "harms", "unclear", or "doubtful" if the `doubts` could explain it."""

    model: str
    input: str
    gain: float
    low: float
    high: float
    claim: str
    doubts: list[str]


def added_value_table(results: SweepScores) -> pd.DataFrame:
    """`Results.added_value` for each of the outcome's `gain_scores`."""
    metrics = results.outcome.gain_scores
    tables = [results.added_value(metric=metric) for metric in metrics]
    for metric, table in zip(metrics, tables, strict=True):
        table.insert(2, "metric", metric)
    return pd.concat(tables, ignore_index=True)


def weigh_gains(results: SweepScores, audit: Audit | None, doubts: list[Doubt]) -> list[Gain]:
    """The steadiest score decides, such as the log loss.

    A gain must outlast each finding of the audit, and the doubts that could explain the verdict.
    """
    if not results.spec.families:
        return []
    lows = {
        finding.subject: results.added_value(within=finding.strata)["low"]
        for finding in (audit.findings if audit else ())
        if finding.strata is not None
    }
    causes = [own.subject for own in doubts if own.could_explain and own.kind != "covariates"]
    gains, table = [], results.added_value().dropna()
    for row, model, name, gain, low, high in table[list(Gain._fields[:5])].itertuples():
        own = [cause for cause in causes if cause not in lows]
        own += [cause for cause, bounds in lows.items() if bounds[row] <= 0]
        claim = ("doubtful" if own else "adds") if low > 0 else "harms" if high < 0 else "unclear"
        gains.append(Gain(model, name, gain, low, high, claim, own if low > 0 else []))
    return gains
