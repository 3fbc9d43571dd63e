"""`describe_model`: what a model was trained on, what it needs, and how it calls."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from vbgp_jax.internal.messages import count, quoted
from vbgp_jax.internal.rounding import rounded
from vbgp_jax.locking._fitted import Fitted
from vbgp_jax.locking._positive import stated_at_fit
from vbgp_jax.locking._privacy import sharing_in_words
from vbgp_jax.preparation.internal import RELATIVE_METHODS, in_words

_NO_RECORD = "Not recorded. A model from vbgp fit or lock_model has this, unless 0.1.0 made it."


@dataclass(frozen=True, eq=False)
class Card:
    """A model described in words, with a table of its genes. `describe_model` returns it.

    Print it to get the text of ``vbgp describe``.

    Attributes
    ----------
    facts : dict of title to text
        The model, what it needs, its classes, its training data, whether it holds any of that, its
        preparation, its threshold, the mix of classes that its probabilities are for, and the
        software versions.
    formula : list of str
        The lines of a panel's formula. The list is empty for any other model.
    features : DataFrame
        The gene table, which ``vbgp describe --out`` writes. It has a row for each feature that the
        model needs, with the largest share first. Any covariates follow the measurements. Columns
        that do not apply are left out.

        feature
            The feature's name. With several blocks, it has the form ``rna:TP53``.
        role
            Either "measurement" or "covariate".
        share
            How much of the model rests on the feature, from its ``feature_importances_``. In a
            panel, that is the size of its weight times its spread. The shares add up to 1. A gene
            that a filter dropped has a share of 0, but new tables must still contain it.
        weight_<class>
            How much the score of that class rises when the prepared value rises by 1. The stacked
            model has curves, and gives their overall slopes. A covariate keeps its own unit.
        low, high
            For a panel, the limits of the value that enters the formula. A value beyond a limit is
            replaced by that limit.
        relative_to
            For a panel of counts, the reference gene. Subtract its prepared value from this gene's
            prepared value, and then apply the limits.
        prepared_as
            For a panel, how a raw value x is transformed, such as ``log2(x + 1)``.
        if_missing
            For a panel, the prepared value that is used when the raw value is missing.
        training_mean, training_sd
            The mean and standard deviation in the training samples. They describe the values as
            these enter the score, which is after the preparation.
    """

    facts: dict[str, str]
    formula: list[str]
    features: pd.DataFrame = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(
            [*(f"{title}: {text}" for title, text in self.facts.items()), *self.formula]
        )


def describe_model(model: Any) -> Card:
    """Describe a fitted model, as ``vbgp describe`` does.

    Parameters
    ----------
    model : fitted classifier or Pipeline

    Returns
    -------
    Card
        The model's training data, preparation and threshold in words, and its gene table.
    """
    fitted = Fitted.of(model)
    features = _gene_table(fitted)
    n_covariates = int(np.sum(features["role"] == "covariate"))
    needs = count(len(features) - n_covariates, "feature")
    steps = (in_words(step) or f"{type(step).__name__}." for step in fitted.head)
    facts = {
        "Model": " ".join(repr(fitted.classifier).split()),
        "Needs": needs + f" and {count(n_covariates, 'covariate column')}" * bool(n_covariates),
        "Classes": ", ".join(
            quoted(label) + " (positive)" * (number == stated_at_fit(fitted))
            for number, label in enumerate(fitted.classes)
        ),
        **_training(fitted),
        "Sharing": sharing_in_words(model),
        "Preparation": " ".join(steps) or "None.",
        "Threshold": _threshold(fitted),
        "Probabilities": _probabilities(fitted),
        "Versions": _versions(fitted, getattr(model, "_written_by", None)),
    }
    return Card(facts, _formula(fitted), features)


def _training(fitted: Fitted) -> dict[str, str]:
    if (record := fitted.record) is None:
        return {"Training data": _NO_RECORD}
    sizes = ", ".join(f"{c}: {n}" for c, n in zip(fitted.classes, record.class_sizes, strict=True))
    facts = {"Training data": f"{count(int(record.class_sizes.sum()), 'sample')} ({sizes})"}
    files = (name + f" (SHA-256 {sha})" * bool(sha) for name, sha in record.sources.items() if name)
    return facts | ({"Training files": listed} if (listed := ", ".join(files)) else {})


def _threshold(fitted: Fitted) -> str:
    point = fitted.point
    if point is None or point.threshold_ is None:
        return "None. The most likely class is called."
    basis, rate = point.basis, "specificity" if point.basis["specificity"] else "sensitivity"
    scale = "probability" if hasattr(point, "predict_proba") else "decision value"
    label = quoted(fitted.classes[point.positive])
    names = {"sensitivity": "sensitivity", "specificity": "specificity"}
    if stated_at_fit(fitted) is None:  # Only of two classes could one be guessed.
        other = quoted(fitted.classes[1 - point.positive])
        names = {
            "sensitivity": f"success rate in {label}",
            "specificity": f"success rate in {other}",
        }

    def shown(key: str) -> str:
        return rounded(basis[key] or 0, 0, "%")

    held_out = " and ".join(
        f"a {name} of {shown(f'held_out_{key}')}" for key, name in names.items()
    )
    return (
        f"{label} is called above a {scale} of {point.threshold_:.6g}. That was chosen for "
        f"a {names[rate]} of {100 * (basis[rate] or 0):g}%, which in new samples should be "
        f"{shown('low')} to {shown('high')}. Held-out training samples had {held_out} there."
    )


def _probabilities(fitted: Fitted) -> str:
    if not hasattr(fitted.last, "predict_proba"):
        return "This model gives none."
    if fitted.point is not None and fitted.prevalence is not None:
        label = quoted(fitted.classes[fitted.point.positive])
        return f"They are for a prevalence of {100 * fitted.prevalence:g}% of {label}."
    if getattr(fitted.classifier, "class_weight", None) is not None:
        return "They are for the training samples' mix of classes, times the class weights."
    return "They are for the training samples' mix of classes."


def _versions(fitted: Fitted, written_by: str | None) -> str:
    if fitted.record is None:
        return f"Written by vbgp_jax {written_by}." if written_by else "Not recorded."
    return ", ".join(f"{name} {number}" for name, number in fitted.record.versions.items())


def _gene_table(fitted: Fitted) -> pd.DataFrame:
    classifier, inputs = fitted.classifier, fitted.inputs
    table = pd.DataFrame(index=inputs)
    if hasattr(classifier, "feature_importances_"):
        table["share"] = fitted.shares.to_numpy().round(12)  # A reference has a token share.
    if isinstance(coef := getattr(classifier, "coef_", None), np.ndarray):
        signs, labels = _directions(fitted)
        for label, weights in zip(labels, signs * np.atleast_2d(coef), strict=False):
            table[f"weight_{label}"] = weights / fitted.units + 0.0
    if hasattr(classifier, "references_"):
        table["low"], table["high"] = np.where(
            classifier.coef_.any(axis=0), classifier.clip_range_ * fitted.units, np.nan
        )
        if (classifier.references_ >= 0).any():
            table["relative_to"] = np.append(inputs, "")[classifier.references_]
        if len(steps := _steps_by_feature(fitted)):
            table = table.join(steps)
    if (record := fitted.record) is not None:
        for name, values in {"training_mean": record.means, "training_sd": record.spread}.items():
            table[name] = np.nan
            table.iloc[fitted.recorded, -1] = values * fitted.units[fitted.recorded]
    if not inputs.equals(fitted.features):  # A filter's leavings are needed, but carry nothing.
        table = table.reindex(fitted.features).fillna({"share": 0})
    table.insert(
        0, "role", np.where(fitted.features.isin(_covariates(fitted)), "covariate", "measurement")
    )
    table = table.rename_axis("feature").reset_index()
    # "measurement" sorts after "covariate".
    keys = [key for key in ("role", "share") if key in table]
    return table.sort_values(keys, ascending=False, kind="stable", ignore_index=True)


def _steps_by_feature(fitted: Fitted) -> pd.DataFrame:
    """What a reader needs to prepare a value x by hand, and what a gap comes out as."""
    rows: dict[str, tuple[str, float]] = {}
    for step in fitted.preparations:
        if step.method_ in RELATIVE_METHODS or not hasattr(step, "feature_names_in_"):
            continue
        words, gaps = "x", getattr(step, "half_minima_", np.full(step.n_features_in_, np.nan))
        if step.method_ == "log2":
            words, gaps = f"log2(x + {step.offset_:.6g})", np.log2(gaps + step.offset_)
        gaps = np.where(np.isnan(gaps), step.medians_, gaps)
        rows |= {name: (words, gap) for name, gap in zip(step.feature_names_in_, gaps, strict=True)}
    return pd.DataFrame.from_dict(rows, "index", columns=["prepared_as", "if_missing"])


def _covariates(fitted: Fitted) -> list[str]:
    for step in [*fitted.head, fitted.classifier]:
        if isinstance(listed := getattr(step, "covariates", None), list | tuple) and listed:
            return list(map(str, listed))
    return []


def _directions(fitted: Fitted) -> tuple[int, np.ndarray]:
    """The sign that turns the classifier's scores toward these classes."""
    if len(fitted.classes) > 2:
        return 1, fitted.classes
    return (-1, fitted.classes[:1]) if fitted.positive == 0 else (1, fitted.classes[1:])


def _formula(fitted: Fitted) -> list[str]:
    panel, names = fitted.classifier, fitted.inputs
    if not hasattr(panel, "references_"):
        return []
    (sign, labels), lines = _directions(fitted), []
    shifts = np.zeros(len(labels))
    if fitted.point is not None:
        shifts += fitted.point.shift * (labels == fitted.classes[fitted.point.positive])
    order = [j for j in np.argsort(-panel.feature_importances_) if panel.coef_[:, j].any()]
    for label, weights, intercept in zip(
        labels, sign * panel.coef_ / fitted.units, sign * panel.intercept_ + shifts, strict=True
    ):
        subject = "Log odds" if len(labels) == 1 else "Score"
        lines.append(f"{subject} of {quoted(label)} = {intercept:.6g}")
        for j in order:
            reference = panel.references_[j]
            value = names[j] if reference < 0 else f"{names[j]} - {names[reference]}"
            low, high = panel.clip_range_[:, j] * fitted.units[j]
            limits = f", kept from {low:.6g} to {high:.6g}" * bool(np.isfinite([low, high]).any())
            term = f"{'-' if weights[j] < 0 else '+'} {abs(weights[j]):.6g} x [{value}{limits}]"
            lines.append(f"    {term}")
    link = (
        "1 / (1 + exp(-log odds))"
        if len(labels) == 1
        else "exp(score) over the sum for all classes"
    )
    return [
        *lines,
        "Each [value] is taken after the preparation, which the gene table gives. A value beyond a "
        f"limit is replaced by that limit. The probability is {link}.",
    ]
