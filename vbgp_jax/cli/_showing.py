"""The verdict and the scores, as `compare` and `validate` print them."""

import pandas as pd

from vbgp_jax.cli._terminal import show, show_paragraph
from vbgp_jax.comparison import Comparison
from vbgp_jax.internal.rounding import rounded
from vbgp_jax.judging.internal import ranking, scores_by_origin
from vbgp_jax.report import Verdict
from vbgp_jax.report.internal import shown
from vbgp_jax.validation import Validation

# Of the scores of numbers and of survival. The first of each leads its table.
_TITLES = {
    "r2": "R²",
    "mae": "MAE",
    "coverage": "coverage",
    "concordance": "concordance",
    "brier_skill": "Brier skill",
}


def show_comparison(results: Comparison) -> None:
    _show_verdict(verdict := results.verdict())
    if not verdict.cautions:
        show("\nThe audit of the samples and their sheet found nothing.")
    show(f"\n{_summary_table(results.summary(), results.outcome.statistic(results.design))}\n")
    _show_origins(results)


def show_validation(results: Validation) -> None:
    _show_verdict(results.verdict())
    show(f"\n{results.confusion().to_string()}\n" if results.outcome.kind == "classes" else "")
    _show_origins(results)


def _show_verdict(verdict: Verdict) -> None:
    show_paragraph(verdict.headline)
    for paragraph in verdict.paragraphs:
        show()
        show_paragraph(paragraph)
    if verdict.cautions:
        show("\nCheck before you quote this:")
    for caution in verdict.cautions:
        show_paragraph(f"- {caution}")


def _show_origins(results: Comparison | Validation) -> None:
    origin, models = results.design.origin, ranking(results).index
    if origin is not None and len(models):
        table = scores_by_origin(results, models[0])
        columns = {"samples": table["samples"], **_score_columns(table)}
        if f"unaligned_{(score := results.outcome.part_score)}" in table:
            title = _TITLES.get(score, score)
            columns[f"{title} unaligned"] = _shown(table[f"unaligned_{score}"], score)
        show(f"{models[0]}, by {origin}:\n{_as_text(columns, origin)}\n")


def _summary_table(summary: pd.DataFrame, statistic: str) -> str:
    """The main scores, within 80 columns."""
    columns = _score_columns(summary)
    first = next(iter(columns))
    columns[first] = columns[first].replace("-", "failed")
    if are_classes := "log_loss" in summary:
        columns["log loss"] = _formatted(summary["log_loss"], 3)
    if (p_values := summary.get(f"{statistic}_p_adjusted")) is not None:
        columns["adjusted p"] = p_values.map("{:.2g}".format).where(p_values.notna(), "-")
    if not are_classes:
        return _as_text(columns, "model")
    majority = f"Always guessing the largest class: {summary['majority_error'].iloc[0]:.1%} error."
    return f"{_as_text(columns, 'model')}\n{majority}"


def _score_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    if "error" not in table:
        main, *others = (name for name in _TITLES if name in table)
        low, high = (_shown(table[f"{main}_{end}"], main) for end in ("low", "high"))
        return {
            _TITLES[main]: _shown(table[main], main),
            "95% interval": (low + " to " + high).replace("- to -", "-"),
            **{_TITLES[name]: _shown(table[name], name) for name in others},
        }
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


def _shown(scores: pd.Series, name: str) -> pd.Series:
    return scores.map(lambda score: "-" if pd.isna(score) else shown(score, name))


def _formatted(scores: pd.Series, digits: int, kind: str = "f") -> pd.Series:
    return scores.map(lambda score: "-" if pd.isna(score) else rounded(score, digits, kind))
