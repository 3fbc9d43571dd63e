"""What `compare` tells the user and writes, before and after its fits. `validate` shares some."""

import textwrap
from typing import Any

import pandas as pd

from vbgp_jax import auditing
from vbgp_jax.auditing import Audit
from vbgp_jax.cli._csv import as_csv
from vbgp_jax.cli._outputs import Outputs, rendered
from vbgp_jax.cli._terminal import say, show, show_paragraph
from vbgp_jax.data import Dataset
from vbgp_jax.evaluation import Results
from vbgp_jax.internal.rounding import rounded
from vbgp_jax.report import Verdict, feature_table, panel_table
from vbgp_jax.report.internal import (
    SELECTION_BIAS,
    Tested,
    added_value_table,
    design,
    look_alike_table,
    ranking,
    scores_by_origin,
)


def audit_aloud(data: Dataset, preparation: Any) -> Audit:
    """Before the fits, so that a user can stop and mend the study."""
    found = auditing.audit(data, preparation=preparation)
    for finding in found.findings:
        say(f"Warning: {finding.message} {finding.advice}")
    return found


def write_files(results: Results, data: Dataset, audit: Audit, outputs: Outputs) -> list[str]:
    """Those files that these results have. Any other, from an earlier run, is removed."""
    tables = {
        "summary.csv": results.summary().reset_index(),
        "predictions.csv": results.predictions,
        "features.csv": feature_table(results, data, audit=audit).reset_index(),
    }
    if "parts" in results.details:
        tables["added_value.csv"] = added_value_table(results)
    if "panels" in results.details:
        tables["panels.csv"] = panel_table(results, data, audit=audit).reset_index()
    if len(results.thresholds):
        tables["thresholds.csv"] = results.thresholds
    if "learning_curve" in results.details:
        tables["learning_curve.csv"] = results.learning_curve()
    if results.look_alikes is not None:
        tables["look_alikes.csv"] = look_alike_table(results).reset_index()
    files = {name: as_csv(table) for name, table in tables.items()}
    files["features-read-me.txt"] = f"{textwrap.fill(SELECTION_BIAS, 80)}\n".encode()
    try:
        outputs.write(
            files | rendered("report.html", lambda p: results.report(p, data=data, audit=audit))
        )
    except OSError as error:
        raise OSError(
            error.errno,
            f"Cannot write in {outputs.folder}: {error.strerror or error}. The files there "
            "are as they were, and the fits are kept. Mend that, and run the same command again.",
        ) from error
    return [*tables, "report.html"]


def show_outcome(results: Results, verdict: Verdict) -> None:
    show_verdict(verdict)
    if not verdict.cautions:
        show("\nThe audit of the samples and their sheet found nothing.")
    show(f"\n{_summary_table(results.summary(), design(results).statistic)}\n")
    show_origins(results)


def show_verdict(verdict: Verdict) -> None:
    show_paragraph(verdict.headline)
    for paragraph in verdict.paragraphs:
        show()
        show_paragraph(paragraph)
    if verdict.cautions:
        show("\nCheck before you quote this:")
    for caution in verdict.cautions:
        show_paragraph(f"- {caution}")


def show_origins(results: Tested) -> None:
    origin, models = design(results).origin, ranking(results).index
    if origin is not None and len(models):
        table = scores_by_origin(results, models[0])
        columns = {"samples": table["samples"], **_score_columns(table)}
        show(f"{models[0]}, by {origin}:\n{_as_text(columns, origin)}\n")


def _summary_table(summary: pd.DataFrame, statistic: str) -> str:
    """The main scores, within 80 columns."""
    columns = _score_columns(summary)
    columns["error"] = columns["error"].replace("-", "failed")
    columns["log loss"] = _formatted(summary["log_loss"], 3)
    if (p_values := summary.get(f"{statistic}_p_adjusted")) is not None:
        columns["adjusted p"] = p_values.map("{:.2g}".format).where(p_values.notna(), "-")
    majority = f"Always guessing the largest class: {summary['majority_error'].iloc[0]:.1%} error."
    return f"{_as_text(columns, 'model')}\n{majority}"


def _score_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    low, high = (_formatted(table[f"error_{end}"], 0, "%") for end in ("low", "high"))
    return {
        "error": _formatted(table["error"], 1, "%"),
        "95% interval": (low + " to " + high).replace("- to -", "-"),
        "balanced": _formatted(table["balanced_error"], 1, "%"),
        "AUC": _formatted(table["auc"], 3),
    }


def _as_text(columns: dict[str, pd.Series], title: str) -> str:
    widths = {name: len(name) + 1 for name in columns}  # Otherwise the titles run together.
    return pd.DataFrame(columns).rename_axis(index=None, columns=title).to_string(col_space=widths)


def _formatted(scores: pd.Series, digits: int, kind: str = "f") -> pd.Series:
    return scores.map(lambda score: "-" if pd.isna(score) else rounded(score, digits, kind))
