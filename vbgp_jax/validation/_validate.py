"""`validate`: apply a model to a labelled cohort, and check that the cohort is new to it."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vbgp_jax.cohorts.internal import Trial, measure_shift
from vbgp_jax.data import Cohort, Dataset
from vbgp_jax.data.internal import as_study
from vbgp_jax.internal.checks import check_share
from vbgp_jax.internal.columns import column_names
from vbgp_jax.internal.groups import typical_size
from vbgp_jax.internal.messages import count, listing
from vbgp_jax.internal.overlap import Suspects
from vbgp_jax.internal.record import sample_ids
from vbgp_jax.internal.versions import versions
from vbgp_jax.locking import LockedModel, describe_model
from vbgp_jax.locking.internal import (
    checked_horizon,
    locked_classifier,
    prepare_in_stages,
    share_in_words,
)
from vbgp_jax.preparation.internal import choice_in_words
from vbgp_jax.scoring import HeldOut
from vbgp_jax.scoring.internal import require_positive, stated_positive
from vbgp_jax.studies.internal import (
    KIND_WORDS,
    Classes,
    Numbers,
    Outcome,
    Times,
    refuse_for,
)
from vbgp_jax.validation._aligning import without_labelled
from vbgp_jax.validation._validation import Validation


def validate(
    model: Any,
    X: ArrayLike | Cohort | Dataset,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    batches: ArrayLike | None = None,
    positive: Any = None,
    prevalence: float | None = None,
    horizon: float | None = None,
    fill_missing: bool = False,
    name: str | None = None,
) -> Validation:
    """Score a fitted model on new samples. Nothing is fitted, and no threshold is moved.

    The cohort is checked for training samples and for a shift, if the model has a record of its
    training. A model from `lock_model` has one, and so has any Gaussian process or panel.

    Samples whose labels served to align the model are left out, with all others of their groups.
    The verdict says how many of the rest served without their labels.

    Parameters
    ----------
    model : fitted estimator or Pipeline
    X : Cohort, Dataset, array or DataFrame, samples x features
        Features are matched by name, so a panel needs only its own. A `Cohort` or a `Dataset`
        brings its outcome, groups and batches.
    y : array or None
        The true classes, numbers, or events and times.
    groups : array or None
        Each sample's patient, if some gave several samples. The intervals then allow for that.
    batches : array or None
        Each sample's site. The verdict then compares samples within a site, and the report gives
        the scores of each site.
    positive : label or None
        The class that sensitivity refers to. The default is the one that the model was locked with,
        or the 1 of 0/1, or the true of true/false. Without one, the verdict and the report give
        rates by each class's name.
    prevalence : float in (0, 1) or None
        The share of the positive class that PPV, NPV and the precision-recall and decision curves
        are for. It changes no call and no probability. The default is the one that the model was
        locked with, or else the cohort's own. It needs a positive class.
    horizon : float or None
        For survival, the time at which the probabilities are scored. The default is the model's.
    fill_missing : bool
        As for `predict_samples`.
    name : str or None
        What the tables call the model. The default is the name of its Python class.

    Returns
    -------
    Validation

    Raises
    ------
    ValueError
        If `y` has a class that the model does not know, or if every label served to align it.

    Warns
    -----
    UserWarning
        If a sample has a training sample's values, or many have training samples' IDs. Also if
        any sample is left out.
    """
    locked = locked_classifier(model, X)
    read_outcome = _outcome_reader(locked, X if y is None else None, horizon)
    study = as_study(X, y, read_outcome, groups=groups, batches=batches)
    study, is_reused, reuse = without_labelled(locked, study, fill_missing)
    table, outcome, design, true = study.X, study.outcome, study.design, study.outcome.codes
    if are_classes := isinstance(outcome, Classes):
        outcome = replace(outcome, stated=_stated(locked, positive))
        study = replace(study, outcome=outcome)
        if prevalence is not None:
            check_share("prevalence", prevalence)
            require_positive(outcome.levels, outcome.stated)
        prevalence = prevalence or _prevalence(locked, outcome.positive)
    else:
        refuse_for(outcome.kind, positive=positive, prevalence=prevalence)
    columns = outcome.columns(true) | {"group": design.groups, "batch": design.batches}
    samples = pd.DataFrame({k: v for k, v in columns.items() if v is not None}, study.samples)

    _, unaligned, prepared = prepare_in_stages(locked, table, fill_missing)
    predicted, scores, has_probabilities = outcome.ask(locked._last, prepared)
    rows, flags = np.arange(len(true)), np.full(len(true), has_probabilities)
    answers = HeldOut(np.zeros_like(rows), rows, true, predicted, scores, flags)
    if (is_unlike := locked._is_unlike_training(prepared)) is not None:
        samples["unlike_training"] = is_unlike
    overlap = _mark_overlap(samples, locked, unaligned, sample_ids(table))
    if is_reused is not None:
        samples["used_to_align"] = is_reused
    for message in overlap:
        warnings.warn(message, stacklevel=2)
    names = column_names(table)
    absent = [] if names is None or not fill_missing else locked.features.difference(names)
    name = name or type(locked.classifier).__name__
    trial = Trial(
        basis=dict(locked.operating_point.basis) if locked.operating_point else {},
        threshold=_threshold(locked),
        prevalence=prevalence,
        overlap=overlap,
        reuse=reuse,
        filled=f"{listing(absent, 5)}. {share_in_words(locked, absent)}" if len(absent) else "",
        choice={name: " ".join(map(choice_in_words, locked.preparation[:1]))},
        versions=versions(),
    )
    labels = true if are_classes else None
    shift = measure_shift(locked, prepared, labels, absent, typical_size(design.groups))
    return Validation(name, describe_model(model), study, samples, answers, shift, trial)


def _outcome_reader(
    locked: LockedModel, data: Any, horizon: float | None
) -> Callable[[np.ndarray], Outcome]:
    if (kind := getattr(data, "kind", None)) not in (None, locked.kind):
        raise ValueError(
            f"The model predicts {KIND_WORDS[locked.kind]}, but the cohort has {KIND_WORDS[kind]}. "
            "Read it with the same kind of outcome."
        )
    refuse_for(locked.kind, horizon=horizon)
    if locked.kind == "classes":
        return partial(Classes.among, locked.classes_)
    name = locked.record.outcome.name if locked.record and locked.record.outcome else ""
    if locked.kind == "numbers":
        return partial(Numbers.of_cohort, name=name)
    return partial(Times.of_cohort, horizon=checked_horizon(locked, horizon), name=name)


def _threshold(locked: LockedModel) -> tuple[Any, float] | None:
    if (point := locked.operating_point) is None or point.threshold_ is None:
        return None
    return locked.classes_[point.positive], point.threshold_


def _prevalence(locked: LockedModel, positive: int | None) -> float | None:
    """The one that the model was locked with, if it tells that of this class."""
    if (point := locked.operating_point) is None or (own := point.basis["prevalence"]) is None:
        return None
    if positive == point.positive:
        return own
    return 1 - own if len(locked.classes_) == 2 else None


def _stated(locked: LockedModel, positive: Any) -> int | None:
    if positive is None:
        return locked._stated_positive
    by_text = {str(label): label for label in locked.classes_.tolist()}
    return stated_positive(by_text.get(str(positive), positive), locked.classes_)


def _mark_overlap(
    samples: pd.DataFrame, locked: LockedModel, prepared: Any, ids: list[str]
) -> list[str]:
    """Add the column `in_training` if the model can tell, and say what was found."""
    if (record := locked.record) is None:
        return []
    is_copy, copies, namesakes = record.traces.find(locked._scored(prepared)[1], ids)
    kinds = [is_copy | copies.passed, namesakes.passed]
    samples["in_training"] = np.select(kinds, ["same values", "same ID"], "")
    cohort, messages = count(len(samples), "sample"), []

    def among(suspects: Suspects) -> str:
        names = samples.index[suspects.passed]
        return f"They are among these {len(names):,}: {listing(names, 5)}."

    if is_copy.any():
        messages.append(
            f"{is_copy.sum():,} of the {cohort} were in the training set, judging by their values: "
            f"{listing(samples.index[is_copy], 5)}. That makes the scores too good. Leave them out."
        )
    if copies.n_real:
        messages.append(
            f"About {copies.n_real:,} of the {cohort} were in the training set, judging by their "
            f"IDs and values. {among(copies)} That makes the scores too good. Leave them out."
        )
    if namesakes.n_real:
        messages.append(
            f"About {namesakes.n_real:,} of the {cohort} have the ID of a training sample, but "
            f"other values. {among(namesakes)} If they are the same samples or patients, leave "
            "them out."
        )
    return messages
