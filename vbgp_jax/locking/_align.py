"""`align_model`: a copy of a model for one new site, from samples that were measured there."""

import warnings
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from vbgp_jax.core.preparing import Target
from vbgp_jax.data import Cohort, Dataset
from vbgp_jax.internal.columns import column_names, fitted_names
from vbgp_jax.internal.copies import number_copies
from vbgp_jax.internal.limits import FEWEST_LABELLED, FEWEST_TO_ALIGN
from vbgp_jax.internal.messages import count, listing
from vbgp_jax.internal.outcomes import as_numbers, as_survival, as_times, is_survival
from vbgp_jax.internal.overlap import Marks, Traces
from vbgp_jax.internal.record import SiteRecord, numbered_sources, sample_ids
from vbgp_jax.internal.typicality import Typicality
from vbgp_jax.locking._model import LockedModel, locked_classifier
from vbgp_jax.locking._samples import Stages, match_features, prepare_in_stages, sample_index
from vbgp_jax.locking._tempered import with_confidence
from vbgp_jax.preparation import Alignment
from vbgp_jax.preparation.internal import align_steps
from vbgp_jax.studies.internal import Classes, Design, as_column, as_table

# A sample is refused at this many times the usual distance. Among few markers, it may be a case.
_STRANGE, _FEWEST_TO_JUDGE = 10, 30


def align_model(
    model: Any,
    X: ArrayLike | Cohort | Dataset,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    fill_missing: bool = False,
) -> LockedModel:
    """Make a copy of a model for another site or platform, as ``vbgp align`` does.

    It learns how far the site shifts and stretches each feature. It allows for the site's mix of
    classes, or for its being older or sicker, which it estimates. The model is not fitted again,
    and no training sample is needed. The copy predicts single samples from that site, in that
    site's units.

    Parameters
    ----------
    model : fitted estimator or Pipeline
        One from `lock_model` or ``vbgp fit``, or any Gaussian process or panel. It is not changed.
    X : Cohort, Dataset, array or DataFrame, samples x features
        At least 10 samples from the one site, or 6 if all have a `y`. Features are matched by
        name. If the model chose its own transform and these values are of another kind, such as
        counts in place of logged intensities, they get the transform that they need.
    y : array of outcomes or None
        The classes of any samples that are known, with None, NaN or "" for the others. They may all
        be controls. They fix the mix, and with two classes or more they also recalibrate the
        probabilities, unless the model has a threshold. `validate` leaves those samples out. The
        labels of a `Cohort` or a `Dataset` are used only if you pass them here.

        For numbers or survival, an unknown number or time is NaN. The known ones correct the level
        of the predictions, so they must not be chosen by their outcome: give censored times too.
    groups : array or None
        Each sample's patient. A patient counts once toward the size that is needed.
    fill_missing : bool
        If the site does not measure some of the model's features, warn and go on. The copy then no
        longer needs them. Otherwise that is an error.

    Returns
    -------
    LockedModel
        Its ``alignment`` holds what was estimated, and `describe_model` puts that in words.
    """
    data = X if isinstance(X, Cohort | Dataset) else None
    given = X if data is None else data.X
    locked = locked_classifier(model, given)
    target, table = _target(locked), as_table(given)
    groups = data.groups if data is not None and groups is None else groups
    known, labelled = _known(locked, y, table)
    matched, absent = match_features(locked, table, fill_missing)
    matched = _as_fitted(locked, matched)
    design = Design.of(len(table), None if groups is None else as_column(groups, "groups", table))
    _check_size(np.asarray(matched, float), design, labelled)

    steps = [*locked.preparation, locked.classifier]
    point, is_present = locked.operating_point, ~locked.features.isin(absent)
    tempers = point is None or point.cutoff is None
    *head, alignment = align_steps(steps, matched, is_present, target, known, tempers=tempers)
    aligned = LockedModel(_joined(locked, head, alignment), locked.schema, locked.record)
    with warnings.catch_warnings(action="ignore"):  # Aligning has given them.
        stages = prepare_in_stages(aligned, matched, fill_missing=False)
    _refuse_strangers(aligned._scored(stages.unaligned)[1], sample_index(table))
    if aligned._panel is not None:
        aligned._panel._learn_depth(stages.unaligned)
    site = _remember(aligned, stages, design, labelled, sample_ids(table))
    if locked.kind != "classes":
        predicted = aligned.classifier.predict(stages.prepared)
        alignment.level_ = float(np.mean(predicted if locked.kind == "numbers" else predicted > 0))
    if [own.method_ for own in aligned._assays] != [own.method_ for own in locked._assays]:
        site = site._replace(shift=np.float64(np.nan))
    alignment._site = site._replace(sources=numbered_sources(data))
    return aligned


def _target(locked: LockedModel) -> Target:
    if locked.alignment:
        raise ValueError("This model is aligned already. Align the original model to each site.")
    if (record := locked.record) is None:
        raise ValueError(
            "This model has no record of its training samples to align to. Make it again with "
            "vbgp fit, or with lock_model in Python."
        )
    return Target(record.class_sizes, record.class_means, record.spread)


def _known(locked: LockedModel, y: Any, table: Any) -> tuple[np.ndarray, np.ndarray]:
    """As `align_steps` takes it, and as flags: of each class, or of censored and seen outcomes."""
    if is_survival(y) and locked.kind != "survival":
        raise ValueError(
            f"y has survival times, but this model predicts {locked.kind}. Give those."
        )
    if locked.kind == "survival" and y is not None:
        known = as_column(_known_times(y), "y", table)
    else:
        given = pd.DataFrame([""] * len(table) if y is None else y, dtype=object)
        cells = as_column(given.where(given.notna(), ""), "y", table)
        if locked.kind == "classes":
            return (known := _known_classes(locked.classes_, cells)), known
        known = np.where(cells == "", np.nan, as_numbers(np.where(cells == "", 0, cells)))
    event, time = as_times(known)
    return known, np.column_stack([~event, event]) & ~np.isnan(time)[:, None]


def _known_classes(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A row for each sample, with a 1 for its class if it has one."""
    known = np.zeros((len(labels), len(classes)))
    if len(rows := np.flatnonzero(labels != "")):
        known[rows, Classes.among(classes, labels[rows]).codes] = 1
    return known


def _known_times(y: Any) -> np.ndarray:
    """The usual checks, with 0 standing in for each time that is not known."""
    if not is_survival(y):
        return as_survival(y)  # Its error says how to make one.
    y, times = y.copy(), y[y.dtype.names[-1]]
    y[y.dtype.names[-1]][is_unknown := pd.isna(times)] = 0
    known = as_survival(y, needs_events=False)
    known["time"][is_unknown] = np.nan
    if 0 < (~is_unknown).sum() < len(y) and known["event"][~is_unknown].all():
        warnings.warn(
            "Every known time is an event. If other samples are still free of it, give their "
            "times too, as censored. Otherwise the site will seem sicker than it is.",
            stacklevel=4,
        )
    return known


def _as_fitted(locked: LockedModel, X: Any) -> Any:
    """With names if and only if the model has them."""
    if np.shape(X)[1] != len(locked.features):
        raise ValueError(
            f"X has {np.shape(X)[1]:,} features, but the model needs {len(locked.features):,}. "
            "Samples must be rows. To match features by name, fit to a DataFrame and pass one."
        )
    if fitted_names(locked) is None:
        return np.asarray(X, float)
    return X if column_names(X) is not None else pd.DataFrame(X).set_axis(locked.features, axis=1)


def _check_size(values: np.ndarray, design: Design, known: np.ndarray) -> None:
    copies = pd.Series(np.arange(len(values))).groupby(number_copies(values)).transform("first")
    size = len(np.unique(design.joining(np.arange(len(values)), copies.to_numpy()).units))
    if size < (FEWEST_LABELLED if known.any(axis=1).all() else FEWEST_TO_ALIGN):
        raise ValueError(
            f"Aligning needs at least {FEWEST_TO_ALIGN} independent samples from the site, or "
            f"{FEWEST_LABELLED} if all have labels or outcomes, but there "
            f"{'is' if size == 1 else 'are'} {count(size, 'such sample')}. Measure more there. For "
            "single samples from any platform, fit with --transform rank (method='rank' in Python)."
        )


def _joined(locked: LockedModel, head: list[Any], alignment: Alignment) -> Pipeline:
    """The steps keep their names, if each has one of its own."""
    classifier = with_confidence(copy(locked.classifier), alignment.confidence_)
    if point := locked.operating_point:
        classifier = copy(point).set_params(classifier=classifier)
    steps = [*head, classifier]
    names = list(getattr(locked, "named_steps", ()))
    if len(names) != len(steps) or "alignment" in names:
        names = [*(f"step_{number}" for number in range(len(head))), "classifier"]
    *before, last = zip(names, steps, strict=True)
    return Pipeline([*before, ("alignment", alignment), last])


def _refuse_strangers(values: np.ndarray, samples: pd.Index) -> None:
    """One sample on another scale would decide every feature's mean and spread."""
    table = pd.DataFrame(values)
    distances = ((table - table.median()) / table.std()).abs().mean(axis=1)
    is_far = (distances > _STRANGE * distances.median()).to_numpy()
    if is_far.any() and values.shape[1] >= _FEWEST_TO_JUDGE:
        raise ValueError(
            f"The values of {listing(samples[is_far], 5)} are far from all the other samples', and "
            "would spoil the alignment. Check their units, or leave them out, as --drop does."
        )


def _remember(
    aligned: LockedModel, stages: Stages, design: Design, known: np.ndarray, ids: list[str]
) -> SiteRecord:
    record, step = aligned.record, aligned.alignment
    assert record is not None
    assert step is not None
    columns, before = aligned._scored(stages.unaligned)
    is_moved = (step._blocks[columns] >= 0) & (step.gains_[columns] > 0)
    gaps = np.nanmean(before[:, is_moved], axis=0) - (step.mix_ @ record.class_means)[is_moved]
    read, after = np.asarray(stages.read, float), aligned._scored(stages.prepared)[1]
    return SiteRecord(
        n_samples=len(read),
        n_labelled=known.sum(axis=0).astype(int),
        shift=np.median(np.abs(gaps) / record.spread[is_moved]),
        stretch=1 / np.median(step.gains_[columns][is_moved]),
        traces=Traces.of(read, ids),
        labelled=Marks.of(read, record.standardised(after), ids, known.any(axis=1)),
        typicality=Typicality.of(after, design.groups),
        sources={},
    )
