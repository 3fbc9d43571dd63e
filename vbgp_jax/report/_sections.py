"""The sections of a page. Each fills the template of its own name, or returns None to stay out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from vbgp_jax.data import Cohort, Dataset
from vbgp_jax.report import _decisions as deciding
from vbgp_jax.report import _measures as measures
from vbgp_jax.report import _plots as plots
from vbgp_jax.report import _study_plots as study_plots
from vbgp_jax.report._added_value import added_value_table, plot_added_value
from vbgp_jax.report._design import Scored, Tested, design, has_stated_positive, ranking
from vbgp_jax.report._features import describe_features
from vbgp_jax.report._learning import plot_learning_curve
from vbgp_jax.report._panels import choices, describe_choices, judged_by, plot_panel_sizes
from vbgp_jax.report._pictures import picture
from vbgp_jax.report._study import Study
from vbgp_jax.report._verdict import Verdict

_MOST_COLUMNS, _MOST_CHOICES = 15, 20

Contents = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Shown:
    """All that a section may read, if both kinds of page have it."""

    results: Tested
    data: Cohort | Dataset | None
    verdict: Verdict

    @cached_property
    def models(self) -> pd.Index:
        """Those that finished, the verdict's first."""
        return ranking(self.results).index


@dataclass(frozen=True, eq=False)
class Judged(Shown):
    """All that a section of a sweep's page may read."""

    results: Scored
    study: Study | None


Section = Callable[[Any], Contents | None]


def errors(judged: Judged) -> Contents:
    results = judged.results
    return {
        "balanced": picture(plots.plot_errors, results, balanced=True),
        "plain": picture(plots.plot_errors, results),
        "headline": results.headline,
        "failed": [name for name in results.models if name not in judged.models],
    }


def added_value(judged: Judged) -> Contents | None:
    results = judged.results
    if "parts" not in results.details:
        return None
    by_input = added_value_table(results).groupby(["model", "input"], sort=False)
    rows = [
        {"model": model, "input": name, **own.set_index("metric").to_dict("index")}
        for (model, name), own in by_input
    ]
    return {"plot": picture(plot_added_value, results), "rows": rows}


def batches(judged: Shown) -> Contents | None:
    if design(judged.results).origin is None:
        return None
    table = measures.scores_by_origin(judged.results, judged.models[0])
    return {
        "plot": picture(study_plots.plot_batches, judged.results),
        "has_gaps": table[["balanced_error", "auc"]].isna().any(axis=None),
        "rows": table.reset_index().to_dict("records"),
    }


def curves(judged: Shown) -> Contents:
    return {
        "roc": picture(plots.plot_roc, judged.results),
        "calibration": picture(plots.plot_calibration, judged.results),
    }


def decisions(judged: Shown) -> Contents:
    results = judged.results
    if not has_stated_positive(results):
        return {}
    table = results.thresholds[results.thresholds["positive"] == results.positive]
    thresholds = table.groupby("model")["threshold"].agg(["median", "min", "max"]).to_dict("index")
    given = results.details.get("operating_point", {}).get("prevalence")
    return {
        "precision": picture(deciding.plot_precision_recall, results),
        "benefit": picture(deciding.plot_decision_curve, results),
        "thresholds": thresholds,
        "is_given": bool(results.details.get("prevalence", given)),
    }


def abstention(judged: Shown) -> Contents | None:
    if not len(models := ranking(judged.results).dropna(subset="log_loss").index):
        return None
    return {
        "plot": picture(deciding.plot_abstention, judged.results),
        "model": models[0],
        "rows": deciding.abstaining(judged.results, models[0]).to_dict("records"),
    }


def panels(judged: Judged) -> Contents | None:
    results = judged.results
    if "panels" not in results.details:
        return None
    chosen = choices(results).groupby("role").head(_MOST_CHOICES)
    if judged.study is not None:
        chosen = describe_choices(results, judged.study, chosen)
    return {
        "plot": picture(plot_panel_sizes, results),
        "chosen": chosen,
        "score": "AUC" if judged_by(results) == "auc" else "balanced error",
    }


def learning(judged: Judged) -> Contents | None:
    if "learning_curve" not in judged.results.details:
        return None
    return {"plot": picture(plot_learning_curve, judged.results)}


def confusion(judged: Shown) -> Contents:
    return {"plot": picture(plots.plot_confusion, judged.results)}


def audit(judged: Judged) -> Contents:
    if judged.study is None:
        return {"audit": None}
    (data, audit), samples = judged.study, judged.results.samples
    columns = audit.columns.sort_values(["p_adjusted", "variation"], ascending=[True, False])
    colouring, colours = design(judged.results).origin, None
    if colouring is not None:
        colours = samples[colouring]
    elif len(categories := columns[columns["kind"] == "category"]):
        name = categories["variation_in_class"].fillna(np.inf).idxmax()
        colouring, colours = f"column “{name}”", data.samples[name]
    return {
        "audit": audit,
        "by_class": picture(study_plots.plot_components, audit, samples["label"]),
        "by_other": colouring and picture(study_plots.plot_components, audit, colours),
        "colouring": colouring,
        "columns": columns.head(_MOST_COLUMNS),
    }


def features(judged: Judged) -> Contents:
    results, top = judged.results, measures.default_top(judged.results)
    stable = measures.stable_features(results, judged.models, top).head(plots.N_FEATURES_SHOWN)
    contents = {"top": top, "stable": stable, "described": None, "heat_map": None}
    if stable.empty or judged.study is None:
        return contents | {"plot": picture(plots.plot_stability, results)}
    described = describe_features(results, judged.study).loc[stable.index]
    shown = described[described["position"] >= 0].sort_values(["direction", "effect_size"])
    if len(shown):
        names = [symbol or name for name, symbol in shown["symbol"].items()]
        values = judged.study.values.iloc[:, shown["position"]].set_axis(names, axis=1)
        contents["heat_map"] = picture(study_plots.plot_heat_map, values, results.samples["label"])
    return contents | {"described": described, "scale": judged.study.audit.scale}


def hard_samples(judged: Judged) -> Contents:
    hard = measures.hard_samples(judged.results, judged.models)
    return {"hard": hard.to_dict("records"), "nearly_always": measures.NEARLY_ALWAYS}


def permutations(judged: Judged) -> Contents:
    return {"plot": picture(plots.plot_permutations, judged.results)}


def methods(judged: Judged) -> Contents:
    preparations: dict[str, list[str]] = {}
    for name, words in judged.results.details.get("preparation", {}).items():
        if words:
            preparations.setdefault(words, []).append(name)
    return {"preparations": preparations, "is_audited": judged.study is not None}


CROSS_VALIDATION: list[Section] = [
    errors, added_value, panels, batches, curves, confusion, decisions, abstention, learning, audit,
    features, hard_samples, permutations, methods,
]  # fmt: skip
WITHOUT_SCORES: list[Section] = [audit, methods]
