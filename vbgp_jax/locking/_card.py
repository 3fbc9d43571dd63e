"""`describe_model`: what a model was trained on, what it needs, and how it predicts."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from vbgp_jax.internal.columns import fitted_names
from vbgp_jax.internal.estimator import offers_sd
from vbgp_jax.internal.messages import count, quoted
from vbgp_jax.internal.outcomes import COVERAGE
from vbgp_jax.internal.record import NumbersRecord, TimesRecord
from vbgp_jax.internal.rounding import rounded
from vbgp_jax.locking._formula import directions, formula
from vbgp_jax.locking._model import LockedModel, locked_classifier
from vbgp_jax.locking._privacy import sharing_in_words
from vbgp_jax.locking._survival import follow_up
from vbgp_jax.preparation import Alignment
from vbgp_jax.preparation.internal import RELATIVE_METHODS, in_words
from vbgp_jax.studies.internal import ColumnRoles

_NO_RECORD = "Not recorded. A model from vbgp fit or lock_model has this, unless 0.1.0 made it."
Facts = dict[str, str]


@dataclass(frozen=True, eq=False)
class Card:
    """A model described in words, with a table of its genes. `describe_model` returns it.

    Print it to get the text of ``vbgp describe``.

    Attributes
    ----------
    facts : dict of title to text
        The model, what it needs, its classes, its training data, whether it holds any of that, its
        preparation, any alignment, its threshold, the mix of classes that its probabilities are
        for, and the software versions. A model of a number or of survival has no classes and no
        threshold. It says what it predicts, and which way a feature acts.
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
        weight
            The same for the predicted number, or for the risk.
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
        site_gain, site_shift
            For an aligned model, what the prepared value is multiplied by, and what is then added.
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
    model : fitted estimator or Pipeline

    Returns
    -------
    Card
        The model's training data, preparation and threshold in words, and its gene table.
    """
    locked = locked_classifier(model)
    features = _gene_table(locked)
    n_covariates = int(np.sum(features["role"] == "covariate"))
    needs = count(len(features) - n_covariates, "feature")
    steps = (in_words(step) or f"{type(step).__name__}." for step in locked.preparation)
    first, last = _WORDS[locked.kind](locked)
    facts = {
        "Model": " ".join(repr(locked.classifier).split()),
        "Needs": needs + f" and {count(n_covariates, 'covariate column')}" * bool(n_covariates),
        **first,
        **_training(locked),
        "Sharing": sharing_in_words(locked),
        "Preparation": " ".join(steps) or "None.",
        **_alignment(locked),
        **last,
        "Versions": _versions(locked),
    }
    return Card(facts, formula(locked), features)


def _of_classes(locked: LockedModel) -> tuple[Facts, Facts]:
    """What is predicted, and how to read it."""
    classes = ", ".join(
        quoted(label) + " (positive)" * (number == locked._stated_positive)
        for number, label in enumerate(locked.classes_)
    )
    last = {"Threshold": _threshold(locked), "Probabilities": _probabilities(locked)}
    return {"Classes": classes}, last


def _of_numbers(locked: LockedModel) -> tuple[Facts, Facts]:
    interval = (
        f"with a {COVERAGE:.0%} interval" if offers_sd(locked.classifier) else "with no interval"
    )
    predicts = f"A number, in the unit of {_column(locked, 'the training response')}, {interval}."
    return {"Predicts": predicts}, _effects(locked, "a higher number")


def _of_survival(locked: LockedModel) -> tuple[Facts, Facts]:
    horizon = "" if locked.horizon is None else f" Its horizon is {locked.horizon:g}."
    predicts = (
        "Survival. It gives a risk, which is high if it is above 0, the training samples' median. "
        "It also gives the probability of being event-free at any time up to "
        f"{follow_up(locked):g}, in the unit of {_column(locked, 'the training times')}.{horizon}"
    )
    return {"Predicts": predicts}, _effects(locked, "a higher risk, and so an earlier event")


_WORDS = {"classes": _of_classes, "numbers": _of_numbers, "survival": _of_survival}


def _column(locked: LockedModel, unnamed: str) -> str:
    outcome = locked.record and locked.record.outcome
    return quoted(outcome.name) if outcome and outcome.name else unnamed


def _effects(locked: LockedModel, rise: str) -> Facts:
    if not hasattr(locked.classifier, "coef_"):
        return {}
    return {"Effects": f"If a feature's weight is positive, a higher value speaks for {rise}."}


def _training(locked: LockedModel) -> dict[str, str]:
    if (record := locked.record) is None:
        return {"Training data": _NO_RECORD}
    match record.outcome:
        case NumbersRecord(mean, sd):
            outcome = f"mean {mean:.6g}, standard deviation {sd:.4g}"
        case TimesRecord(n_events, horizon, event_free):
            share = rounded(event_free, 0, "%")
            outcome = f"{count(n_events, 'event')}; {share} were event-free at {horizon:g}"
        case _:
            sizes = zip(locked.classes_, record.class_sizes, strict=True)
            outcome = ", ".join(f"{label}: {size}" for label, size in sizes)
    facts = {"Training data": f"{count(int(record.class_sizes.sum()), 'sample')} ({outcome})"}
    return facts | _files("Training files", record.sources)


def _alignment(locked: LockedModel) -> dict[str, str]:
    facts = {}
    if locked.record and locked.record.site:
        facts["Sites"] = (
            f"The training sites were brought to the scale of {quoted(locked.record.site)}. For "
            "any other site, even one of those, the model must be aligned."
        )
    if (step := locked.alignment) is None:
        return facts
    assert locked.record is not None
    site, (known, level) = step._site, _site_in_words(locked, step)
    moved = f", and had moved by {site.shift:.2f} standard deviations" * math.isfinite(site.shift)
    sentences = [
        f"The model was aligned to one site, with {count(site.n_samples, 'sample')} and {known}.",
        level,
        f"The typical feature had {site.stretch:.2f} times its spread in training{moved}.",
    ]
    if n_lacking := np.sum((step.gains_[locked._recorded] == 0) & (locked.record.spread > 0)):
        sentences.append(f"The site lacks {count(int(n_lacking), 'feature')}.")
    if (factor := f"{locked._confidence:.2f}") != "1.00":
        sentences.append(f"To suit that site, the log odds are multiplied by {factor}.")
    return facts | {"Alignment": " ".join(sentences)} | _files("Aligning files", site.sources)


def _site_in_words(locked: LockedModel, step: Alignment) -> tuple[str, str]:
    """What was known of the aligning samples, and what they seemed to be."""
    sizes, n_known = step._site.n_labelled, int(step._site.n_labelled.sum())
    if locked.kind != "classes":
        level = (
            f"Their mean prediction is {step.level_:.4g}."
            if locked.kind == "numbers"
            else f"Of them, {step.level_:.0%} are at high risk, against half in training."
        )
        if n_known:
            return count(n_known, "known outcome"), level
        return "no known outcomes", (
            f"{level} Check that against what you know, since a real difference can be taken for "
            "the platform's."
        )
    classes = locked.classes_
    labelled = ", ".join(f"{c}: {n}" for c, n in zip(classes, sizes, strict=True) if n)
    known = f"{count(n_known, 'label')} ({labelled})" if labelled else "no labels"
    mix = ", ".join(f"{rounded(p, 0, '%')} {c}" for c, p in zip(classes, step.mix_, strict=True))
    return known, f"Their mix was{' estimated as' * (n_known < step._site.n_samples)} {mix}."


def _files(title: str, sources: dict[str, str]) -> dict[str, str]:
    files = (name + f" (SHA-256 {sha})" * bool(sha) for name, sha in sources.items() if name)
    return {title: listed} if (listed := ", ".join(files)) else {}


def _threshold(locked: LockedModel) -> str:
    point = locked.operating_point
    if point is None or point.threshold_ is None:
        return "None. The most likely class is called."
    basis, rate = point.basis, "specificity" if point.basis["specificity"] else "sensitivity"
    scale = "probability" if hasattr(point, "predict_proba") else "decision value"
    label = quoted(locked.classes_[point.positive])
    names = {"sensitivity": "sensitivity", "specificity": "specificity"}
    if locked._stated_positive is None:  # Only of two classes could one be guessed.
        other = quoted(locked.classes_[1 - point.positive])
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


def _probabilities(locked: LockedModel) -> str:
    if not hasattr(locked, "predict_proba"):
        return "This model gives none."
    if (point := locked.operating_point) and (prevalence := point.basis["prevalence"]):
        label = quoted(locked.classes_[point.positive])
        return f"They are for a prevalence of {100 * prevalence:g}% of {label}."
    if getattr(locked.classifier, "class_weight", None) is not None:
        return "They are for the training samples' mix of classes, times the class weights."
    return "They are for the training samples' mix of classes."


def _versions(locked: LockedModel) -> str:
    if locked.record is None:
        return f"Written by vbgp_jax {locked.written_by}." if locked.written_by else "Not recorded."
    return ", ".join(f"{name} {number}" for name, number in locked.record.versions.items())


def _gene_table(locked: LockedModel) -> pd.DataFrame:
    classifier, inputs = locked.classifier, locked.inputs
    table = pd.DataFrame(index=inputs)
    if hasattr(classifier, "feature_importances_"):
        table["share"] = locked.shares.to_numpy().round(12)  # A reference has a token share.
    if isinstance(coef := getattr(classifier, "coef_", None), np.ndarray):
        signs, labels = directions(locked)
        coef = signs * locked._confidence * np.atleast_2d(coef)
        for label, weights in zip(labels, coef, strict=False):
            table["weight" if label is None else f"weight_{label}"] = weights / locked._units + 0.0
    if (panel := locked._panel) is not None:
        limits = panel.clip_range_ * locked._units
        table["low"], table["high"] = np.where(panel.coef_.any(axis=0), limits, np.nan)
        if (panel.references_ >= 0).any():
            table["relative_to"] = np.append(inputs, "")[panel.references_]
        if len(steps := _steps_by_feature(locked)):
            table = table.join(steps)
    if step := locked.alignment:
        table["site_gain"], table["site_shift"] = step.gains_, step.shifts_
    if (record := locked.record) is not None:
        for name, values in {"training_mean": record.means, "training_sd": record.spread}.items():
            table[name] = np.nan
            table.iloc[locked._recorded, -1] = values * locked._units[locked._recorded]
    if not inputs.equals(locked.features):  # A filter's leavings are needed, but carry nothing.
        table = table.reindex(locked.features).fillna({"share": 0})
    roles = ColumnRoles().declared_by([*locked.preparation, classifier])
    is_covariate = roles.is_covariate(locked.features)
    table.insert(0, "role", np.where(is_covariate, "covariate", "measurement"))
    table = table.rename_axis("feature").reset_index()
    # "measurement" sorts after "covariate".
    keys = [key for key in ("role", "share") if key in table]
    return table.sort_values(keys, ascending=False, kind="stable", ignore_index=True)


def _steps_by_feature(locked: LockedModel) -> pd.DataFrame:
    """What a reader needs to prepare a value x by hand, and what a gap comes out as."""
    rows: dict[str, tuple[str, float]] = {}
    for step in locked._assays:
        if step.method_ in (*RELATIVE_METHODS, "rank") or fitted_names(step) is None:
            continue
        words, gaps = "x", step._learned().half_minima
        gaps = np.full(step.n_features_in_, np.nan) if gaps is None else gaps
        if step.method_ == "log2":
            words, gaps = f"log2(x + {step.offset_:.6g})", np.log2(gaps + step.offset_)
        gaps = np.where(np.isnan(gaps), step.medians_, gaps)
        rows |= {name: (words, gap) for name, gap in zip(step.feature_names_in_, gaps, strict=True)}
    return pd.DataFrame.from_dict(rows, "index", columns=["prepared_as", "if_missing"])
