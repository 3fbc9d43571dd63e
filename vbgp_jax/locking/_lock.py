"""`lock_model`: one fit to all the training samples, with its threshold and its record."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from vbgp_jax.data import Dataset
from vbgp_jax.data.internal import as_study, outcome_reader
from vbgp_jax.internal.columns import fitted_names, with_text_names
from vbgp_jax.internal.estimator import Estimator
from vbgp_jax.internal.limits import FEWEST_LABELLED
from vbgp_jax.internal.overlap import Traces
from vbgp_jax.internal.protocol import steps_of
from vbgp_jax.internal.record import TrainingRecord, numbered_sources, sample_ids
from vbgp_jax.locking._model import LockedModel
from vbgp_jax.locking._samples import prepare
from vbgp_jax.locking._survival import checked_horizon, require_own
from vbgp_jax.locking._thresholded import at_operating_point
from vbgp_jax.preparation.internal import after_preparation, fit_across_sites, number_sites
from vbgp_jax.scoring.internal import Aim
from vbgp_jax.studies.internal import Classes, Study, Times
from vbgp_jax.sweeps.internal import (
    aimed,
    check_sites,
    own_copy,
    ready_to_fit,
    seeded_copy,
    threshold_of_all,
)


def lock_model(
    model: Any,
    X: ArrayLike | Dataset,
    y: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    align: ArrayLike | str | None = None,
    positive: Any = None,
    specificity: float | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    horizon: float | None = None,
    random_state: int = 0,
) -> LockedModel:
    """Fit a copy of a model to all the training samples, as ``vbgp fit`` does.

    The copy keeps a summary of those samples. With it, `validate` and `predict_samples` can notice
    a training sample, a shifted cohort or a strange sample. A panel is cut down, so that new tables
    need only the panel's own features.

    Parameters
    ----------
    model : estimator or Pipeline
        The model to fit. It is not changed. It may be any classifier or regressor, or one of this
        package's survival models.
    X, y : as for `cross_validate`
        `X` may also be a `Dataset`. Its outcome and groups are then used, and the model remembers
        the checksums of its files and how they were read.
    groups, sample_weight
        As for `cross_validate`.
    align : array, name of a Dataset's column, or None
        Each sample's site. The sites are first brought to the scale of the largest, with the help
        of their outcomes. The model then suits that site, and any other needs `align_model`.
    positive : label or None
        The class that the test is meant to find. A threshold or a prevalence needs it, unless the
        labels are 0 and 1, or false and true. This and the next three are only for classes.
    specificity, sensitivity : float in (0, 1) or None
        Give one of these to choose a threshold that reaches that rate. The threshold comes from a
        ten-fold cross-validation of the training samples.
    prevalence : float in (0, 1) or None
        The share of the positive class where the test will be used. The probabilities are adjusted
        to it. It cannot be combined with weights.
    horizon : float or None
        For survival, the time at which `predict_samples` and `validate` give the probability of
        being event-free, unless they are told another. None is the median time of the events, to
        two digits.
    random_state : int
        Seeds those folds, and any part of the model that has no seed of its own.

    Returns
    -------
    LockedModel
        It stands in for the fitted copy. If you gave a specificity, a sensitivity or a prevalence,
        its classifier is wrapped in a `~vbgp_jax.locking.ThresholdedClassifier`.
    """
    data = X if isinstance(X, Dataset) else None
    design = {"groups": groups, "leave_out": align, "sample_weight": sample_weight}
    study = as_study(X, y, outcome_reader(X, y, [model], horizon), **design)
    study = replace(study, X=with_text_names(study.X))
    study = aimed(study, [model], positive, Aim(specificity, sensitivity, prevalence))
    model = seeded_copy(own_copy(model), random_state)
    if prevalence is not None and not hasattr(model, "predict_proba"):
        raise ValueError(
            "This model gives no probabilities for a prevalence to adjust. Choose another model."
        )
    if isinstance(study.outcome, Times):
        require_own(steps_of(model)[-1])
    if align is not None:
        check_sites(study, FEWEST_LABELLED)
    point = _operating_point(model, study, random_state)

    fitted, record = _fit(model, study)
    record = record._replace(sources=numbered_sources(data))
    whole = LockedModel(fitted, None if data is None else data._schema, record)
    if isinstance(whole.classifier, Estimator):  # Its record is part of its saved state.
        whole.classifier._record = record
    if horizon is not None:
        checked_horizon(whole, horizon)
    locked = whole._narrowed()
    if locked is whole and whole._panel is not None and fitted_names(fitted) is not None:
        warnings.warn(
            "This panel still needs every feature, since the steps before it read them all. For "
            "counts, use Preparation(method='log2') and PanelClassifier(relative=True).",
            stacklevel=2,
        )
    final = locked.model if point is None else at_operating_point(locked.model, point)
    return LockedModel(final, locked.schema, record)


def _fit(model: Any, study: Study) -> tuple[Any, TrainingRecord]:
    y, rows = study.outcome.values, np.arange(len(study.X))
    arguments = ready_to_fit(model, study.X, y, study.design)
    if study.design.weights is not None and not any(n.endswith("sample_weight") for n in arguments):
        raise ValueError("This model takes no sample_weight. Choose another, or leave it out.")
    if (sites := study.design.sites) is None:
        locked = LockedModel(model.fit(study.X, y, **arguments))
        with warnings.catch_warnings(action="ignore"):  # The fit has given them.
            return locked.model, _record(locked, study, prepare(locked, study.X))
    cohorts = number_sites(np.unique(sites, return_inverse=True)[1], rows)
    stages = fit_across_sites(model, study.X, y, cohorts, rows, **arguments)
    before, after = (after_preparation(model, own) for own in stages)
    record = _record(locked := LockedModel(model), study, after)
    # A training sample that comes back will not have been through its site's map.
    traces = Traces.of(locked._scored(before)[1], sample_ids(study.X))
    return model, record._replace(traces=traces, site=str(sites[cohorts.argmin()]))


def _record(locked: LockedModel, study: Study, prepared: Any) -> TrainingRecord:
    outcome, weights = study.outcome, study.design.weights
    if isinstance(outcome, Classes):  # Weights of 0 can drop a class.
        kept = np.flatnonzero(np.isin(outcome.values, locked.classes_))
        y = np.unique(outcome.codes[kept], return_inverse=True)[1]
    else:
        kept = np.arange(len(study.X)) if weights is None else np.flatnonzero(weights)
        y = outcome.values[kept]
    values, groups = locked._scored(prepared)[1][kept], study.design.take(kept).groups
    horizon = outcome.horizon if isinstance(outcome, Times) else None
    record = TrainingRecord.of(values, y, sample_ids(study.X, kept), groups, horizon)
    if record.outcome is None:
        return record._replace(positive=outcome.stated)
    return record._replace(outcome=record.outcome._replace(name=outcome.name))


def _operating_point(model: Any, study: Study, seed: int) -> dict[str, Any] | None:
    if not isinstance(study.outcome, Classes) or (aim := study.outcome.aim) is None:
        return None
    positive = study.outcome.positive
    is_positive = study.outcome.codes == positive
    shift = 0.0 if aim.prevalence is None else logit(aim.prevalence) - logit(is_positive.mean())
    point = {"positive": positive, "cutoff": None, "shift": float(shift), "basis": aim._asdict()}
    if aim.rate is None:
        return point
    threshold, n_deciding = threshold_of_all(model, study, seed)
    found = threshold._asdict()
    found["low"], found["high"] = aim.interval(n_deciding)
    return point | {"cutoff": found.pop("cutoff"), "basis": aim._asdict() | found}
