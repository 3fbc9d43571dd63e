"""What a model's calls are worth in use: predictive values, net benefit and abstaining."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import precision_recall_curve

from vbgp_jax.report import _drawing as draw
from vbgp_jax.report._design import Tested, design, has_stated_positive, headline_scores
from vbgp_jax.report._plots import with_score
from vbgp_jax.report._wording import PREVALENCE_ALONE, label, model_labels, percent, span
from vbgp_jax.scoring.internal import confidences

CONFIDENCES = 0.6, 0.7, 0.8, 0.9, 0.95
_FEWEST_CALLED = 10


def plot_precision_recall(
    results: Tested, ax: Axes | None = None, *, models: Sequence[str] | None = None
) -> Axes:
    """PPV against sensitivity for the pooled predictions, at the prevalence of the summary.

    Parameters
    ----------
    results : Results or Validation
    ax : Axes or None
    models : list of names or None
        None is the verdict's model and the three best others, among those that give probabilities.
    """
    table, prevalence = _for_positive_class(results, models, "precision-recall curve")
    ax = draw.prepare(ax, (4.6, 4.2))
    titles, subject = ("Sensitivity (recall)", "PPV (precision)"), label(results.positive, 20)
    if not has_stated_positive(results):
        titles = f"Share of {subject} that is found", f"Share of calls of {subject} that are right"
    draw.percent_axes(ax, *titles)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    positive, lines = design(results).positive, list[Any]()
    for name, (colour, dashes) in zip(table.index, cycle(draw.SERIES)):
        answers = results.held_out(name)
        is_positive = answers.true == positive
        ranks = np.unique(answers.sort_keys[:, positive], return_inverse=True)[1]
        weights = _weights(is_positive, prevalence)
        ppv, recall, _ = precision_recall_curve(is_positive, ranks, sample_weight=weights)
        ppv[-1] = ppv[-2]  # Where nothing is called, there is no PPV of its own.
        lines += ax.plot(recall, ppv, color=colour, linestyle=dashes, drawstyle="steps-post")
    lines.append(ax.axhline(prevalence, **draw.REFERENCE))
    names = model_labels(list(table.index), width=32, lines=2)
    draw.legend_above(ax, lines, [*names, f"Guessing, {100 * prevalence:.3g}%"])
    return ax


def plot_decision_curve(
    results: Tested, ax: Axes | None = None, *, models: Sequence[str] | None = None
) -> Axes:
    """The net benefit of acting above each probability.

    The parameters are those of `plot_precision_recall`.
    """
    table, prevalence = _for_positive_class(results, models, "decision curve")
    risks = np.linspace(0, min(0.9, 10 * prevalence), 91)[1:]
    ax = draw.prepare(ax, (4.6, 4.2))
    subject = label(results.positive, 20)
    draw.percent_axes(ax, f"Act above this probability of {subject}", "Net benefit, per 100 people")
    ax.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.3g}")
    ax.xaxis.set_major_formatter(lambda value, _: f"{100 * value:.3g}%")
    lines: list[Any] = []
    for name, (colour, dashes) in zip(table.index, cycle(draw.SERIES)):
        lines += ax.plot(risks, net_benefit(results, name, risks), color=colour, linestyle=dashes)
    lines += ax.plot(risks, prevalence - (1 - prevalence) * risks / (1 - risks), **draw.REFERENCE)
    lines.append(ax.axhline(0, color="black", linewidth=1))
    ax.set(xlim=(0, risks[-1]), ylim=(-0.2 * prevalence, 1.05 * prevalence))
    names = model_labels(list(table.index), width=32, lines=2)
    draw.legend_above(ax, lines, [*names, "Act on all", "Act on none"])
    return ax


def plot_abstention(
    results: Tested, ax: Axes | None = None, *, models: Sequence[str] | None = None
) -> Axes:
    """The error among the surest calls, against the share of the samples that they are.

    The parameters are those of `plot_precision_recall`.
    """
    lack = "There is no plot of abstaining. It needs a model that gives probabilities."
    table = with_score(results, models, "log_loss", lack)
    ax = draw.prepare(ax, (4.6, 3.4))
    draw.percent_axes(ax, "Share of samples called", "Error among them")
    lines: list[Any] = []
    for name, (colour, dashes) in zip(table.index, cycle(draw.SERIES)):
        confidence, is_wrong = _calls(results, name)
        curve = _abstaining(confidence, is_wrong, np.unique(confidence))
        curve = curve[curve["called"] >= min(_FEWEST_CALLED / len(results.samples), 0.5)]
        style: dict[str, Any] = {"color": colour, "linestyle": dashes, "clip_on": False}
        lines += ax.plot(curve["called"], curve["error"], marker="o", markevery=[0], **style)
    ax.set(xlim=(0, 1.02), ylim=(0, max(ax.get_ylim()[1], 0.05)))
    draw.legend_above(ax, lines, model_labels(list(table.index), width=40, lines=2))
    return ax


def net_benefit(results: Tested, model: str, risks: np.ndarray) -> np.ndarray:
    own = _predictions(results, model)
    is_positive = (own["true"] == results.positive).to_numpy()
    weights = _weights(is_positive, results.summary().loc[model, "prevalence"])
    acts = own[f"p_{results.positive}"].to_numpy() >= risks[:, None]
    return acts @ (weights * is_positive) - acts @ (weights * ~is_positive) * risks / (1 - risks)


def abstaining(results: Tested, model: str) -> pd.DataFrame:
    """The share `called` and their `error` at each of `CONFIDENCES`."""
    return _abstaining(*_calls(results, model), np.array(CONFIDENCES))


def operating_point_in_words(results: Tested) -> list[str]:
    """How the calls were made, if not by the likeliest class, and what they then predict."""
    aim, best = results.details.get("operating_point") or {}, headline_scores(results)
    sentences = [
        f"Each split chose its threshold for a {rate} of {100 * aim[rate]:g}%, from held-out "
        "predictions of its own training samples."
        for rate in ("specificity", "sensitivity")
        if aim.get(rate)
    ]
    if aim.get("prevalence") and not sentences:
        sentences.append(PREVALENCE_ALONE)
    return [" ".join([*sentences, *predictive_in_words(best)])] if aim else []


def predictive_in_words(scores: pd.Series) -> list[str]:
    parts = [
        f"{name.upper()} is {percent(scores[name])} ({span(scores, name)})"
        for name in ("ppv", "npv")
        if not np.isnan(scores[name])
    ]
    opening = f"At a prevalence of {100 * scores['prevalence']:.3g}%, the "
    return [f"{opening}{' and the '.join(parts)}."] if parts else []


def _for_positive_class(
    results: Tested, models: Sequence[str] | None, plot: str
) -> tuple[pd.DataFrame, float]:
    if results.positive is None:
        raise draw.NothingToPlotError(
            f"There is no {plot}, since that is for one class against the rest. Name one as "
            "--positive (positive= in Python)."
        )
    lack = f"There is no {plot}. It needs probabilities, and both positive and other samples."
    table = with_score(results, models, "log_loss", lack)
    if table[["sensitivity", "specificity"]].isna().any(axis=None):
        raise draw.NothingToPlotError(lack)
    return table, float(table["prevalence"].iloc[0])


def _weights(is_positive: np.ndarray, prevalence: float) -> np.ndarray:
    """They add up to 1, and to the prevalence among the positive."""
    n_positive = is_positive.sum()
    return np.where(
        is_positive, prevalence / n_positive, (1 - prevalence) / (len(is_positive) - n_positive)
    )


def _predictions(results: Tested, model: str) -> pd.DataFrame:
    return results.predictions[results.predictions["model"] == model]


def _calls(results: Tested, model: str) -> tuple[np.ndarray, np.ndarray]:
    """The confidence of each call, and whether it was wrong."""
    answers = results.held_out(model)
    probabilities = _predictions(results, model)[[f"p_{c}" for c in results.classes]].to_numpy()
    own, moved = results.thresholds[results.thresholds["model"] == model], tuple[Any, ...]()
    if len(own):
        positive = results.classes.tolist().index(own["positive"].iloc[0])
        moved = positive, own["threshold"].to_numpy()[answers.fold]
    confidence = confidences(probabilities, answers.predicted, *moved)
    return confidence, answers.predicted != answers.true


def _abstaining(confidence: np.ndarray, is_wrong: np.ndarray, limits: np.ndarray) -> pd.DataFrame:
    n_called, n_wrong = (
        len(own) - np.searchsorted(np.sort(own), limits)
        for own in (confidence, confidence[is_wrong])
    )
    errors = n_wrong / np.where(n_called > 0, n_called, np.nan)
    return pd.DataFrame({"limit": limits, "called": n_called / len(confidence), "error": errors})
