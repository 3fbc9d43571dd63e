"""What each block and the covariates add to the rest, in numbers, words and a plot."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from vbgp_jax.auditing import Audit
from vbgp_jax.internal.protocol import ALL_BLOCKS, COVARIATES, LONE_BLOCK
from vbgp_jax.report import _drawing as draw
from vbgp_jax.report._design import Scored, design
from vbgp_jax.report._wording import label, listing

METRICS = ("log_loss", "balanced_error", "auc")
# The inputs that are no named block, and what each is added to.
_SUBJECTS = {
    COVARIATES: ("The covariates", "the measurements"),
    ALL_BLOCKS: ("The blocks together", "the covariates"),
    LONE_BLOCK: ("The measurements", "the rest"),
}


def added_value_table(results: Scored) -> pd.DataFrame:
    """`Results.added_value` for each of `METRICS`."""
    tables = [results.added_value(metric=metric) for metric in METRICS]
    for metric, table in zip(METRICS, tables, strict=True):
        table.insert(2, "metric", metric)
    return pd.concat(tables, ignore_index=True)


def added_value_in_words(results: Scored, audit: Audit | None, causes: list[str]) -> list[str]:
    """A paragraph for each model that has parts. The log loss decides, as it is the steadiest.

    A gain must outlast each finding of the audit, and the `causes` that could explain the verdict.
    """
    if "parts" not in results.details:
        return []
    lows = {
        finding.subject: results.added_value(within=finding.strata)["low"]
        for finding in (audit.findings if audit else ())
        if finding.strata is not None
    }
    causes = [cause for cause in causes if cause not in (*lows, "the covariates")]
    paragraphs, beyond = [], " beyond the batch" * ("batch" in results.samples)
    for model, table in results.added_value().dropna().groupby("model", sort=False):
        sentences = [
            f"What each input adds to {model}{beyond}, as a fall in log loss with a 95% interval."
        ]
        for row, name, gain, low, high in table[["input", "gain", "low", "high"]].itertuples():
            subject, rest = _SUBJECTS.get(name, (f"Block {name}", "the rest"))
            if len(table) == 2 and name != COVARIATES and COVARIATES in set(table["input"]):
                rest = "the covariates"
            ending = "" if name in _SUBJECTS else "s"
            doubts = causes + [cause for cause, bounds in lows.items() if bounds[row] <= 0]
            if low > 0 and doubts:
                claim = (
                    f"seem{ending} to add to {rest}, but {listing(doubts, 'or')} could explain it"
                )
            elif low > 0:
                claim = f"clearly add{ending} to {rest}"
            elif high < 0:
                claim = f"make{ending} the model worse"
            else:
                claim = f"add{ending} nothing clear to {rest}"
            sentences.append(f"{subject} {claim}: {gain:z.3f} ({low:z.3f} to {high:z.3f}).")
        if np.sum(~table["input"].isin(_SUBJECTS) & (table["low"] <= 0)) > 1:
            sentences.append(
                "Blocks that carry the same information add little to each other, so see also how "
                "each does alone."
            )
        if design(results).origin == "site":
            sentences.append(f"These intervals rest on only {len(results.splits)} sites.")
        paragraphs.append(" ".join(sentences))
    return paragraphs


def plot_added_value(results: Scored, ax: Axes | None = None) -> Axes:
    """How much each input lowers the log loss of the others, with its 95% interval.

    Parameters
    ----------
    results : Results
        Of a sweep with `parts`.
    ax : Axes or None
    """
    table = results.added_value().dropna(subset="gain")
    if table.empty:
        raise draw.NothingToPlotError(
            "There is no plot of added value. It needs a model with blocks or covariates, whose "
            "parts all finished: see parts=True in cross_validate."
        )
    names = (
        table["input"] if table["model"].nunique() == 1 else table["model"] + ": " + table["input"]
    )
    labels = [label(name, 26, 2) for name in names]
    ax = draw.prepare(ax, (4.6, 1.1 + 0.4 * len(labels)))
    rows = np.arange(len(table))
    ax.hlines(rows, table["low"], table["high"], color=draw.PALE, linewidth=3)
    ax.plot(table["gain"], rows, "o", color=draw.BLUE, markersize=6.5, zorder=3)
    line = ax.axvline(0, **draw.REFERENCE)
    draw.name_rows(ax, labels)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel("Fall in log loss when it is added")
    draw.legend_above(ax, [line], ["Adds nothing"])
    return ax
