"""`cross_validate` and `load_results`."""

import secrets
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from vbgp_jax.data import Dataset
from vbgp_jax.data.internal import as_study, outcome_reader
from vbgp_jax.evaluation._results import Results
from vbgp_jax.internal.protocol import steps_of
from vbgp_jax.preparation.internal import PreparingStep
from vbgp_jax.scoring.internal import Aim
from vbgp_jax.sweeps.internal import (
    Resources,
    Specification,
    aimed,
    name_models,
    read_sweep,
    run_sweep,
    with_parts,
)


def cross_validate(
    models: BaseEstimator | Mapping[str, BaseEstimator],
    X: ArrayLike | Dataset,
    y: ArrayLike | None = None,
    *,
    primary: str | None = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    batches: ArrayLike | None = None,
    leave_out: ArrayLike | None = None,
    align: bool = False,
    sample_weight: ArrayLike | None = None,
    parts: bool = False,
    positive: Any = None,
    specificity: float | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    horizon: float | None = None,
    learning_curve: bool | Collection[float] = False,
    permutations: int = 0,
    settle: bool | Collection[str] = False,
    store: str | Path | None = None,
    client: Any = None,
    batch_size: int | None = None,
    n_jobs: int = -1,
    progress: bool = True,
    random_state: int | None = 0,
) -> Results:
    """Cross-validate models, all on the same splits.

    Parameters
    ----------
    models : estimator, or dict of them by name
        Any scikit-learn estimators, pipelines or searches, all for one kind of outcome. A survival
        model's ``predict`` must give a risk, as those of scikit-survival do. See also `grid`.
    X : Dataset, or array or DataFrame of samples x features
        A `Dataset` brings its labels, groups and batches, and the verdict then audits it.
    y : array, or None for a Dataset's
        Class labels, numbers for regressors, or events and times from `survival_outcome`.
    primary : name or None
        The model that the verdict rests on, chosen before you see any result. None takes the best,
        and corrects the verdict's test and scores for that choice.
    cv : splitter, (train, test) pairs, int or None
        None is 10 repeats of 5 folds, and an int is one repeat of that many folds. Both give each
        fold the same mix of classes, and keep any `groups` whole. A splitter that shuffles without
        a seed is copied and seeded. Pairs hold row numbers or masks.
    groups : array or None
        Samples that share a value are never on both sides of a split. This package's models
        also hold them out together within their training samples.
    batches : array or None
        Each sample's batch. Labels are shuffled only within a batch, so the verdict asks whether
        the classes differ beyond it. The splits and the fits stay the same.
    leave_out : array, name of a Dataset's column, or None
        Each sample's site. In place of `cv`, each site is tested once, by a model of the others.
    align : bool
        With `leave_out`, fit as ``lock_model(align=...)`` does, and then align the model to the
        site that is left out as `align_model` does, without that site's labels. The verdict is
        about those fits. `Results.unaligned` has the scores without aligning.
    sample_weight : array or None
        For the fit of each model whose last step takes weights. A warning names the other models.
        The scores count every sample alike.
    parts : bool
        For each model that has blocks or covariates, also fit each of those alone, and all but each
        of them. `Results.added_value` then says what each adds.
    positive : label or None
        The class to detect. The next three need it, unless the labels are 0/1 or true/false.
        Without it, the verdict gives rates by each class's name.
    specificity, sensitivity : float in (0, 1) or None
        Call the positive class at a threshold that meets this rate. Each split chooses its own,
        by five inner folds of its training samples, which takes six more fits.
    prevalence : float in (0, 1) or None
        The positive class's share where the test will be used. It sets PPV and NPV, the
        probabilities in `Results.predictions` and, if there is no threshold, the calls.
    horizon : float or None
        For survival, the time at which the probabilities are scored. None is the median time of
        the events, to two digits.
    learning_curve : bool, or list of shares
        Also fit to these shares of each training set, for `Results.learning_curve`. True is 20%,
        35%, 50% and 75%, less any share that leaves a class under three samples. Each part lies
        within the next, has the same mix of classes, and keeps groups whole.
    permutations : int, at most 100,000
        How often to run the whole sweep again on shuffled labels, for p-values.
    settle : bool, or list of model names
        Allow a short test of 49 permutations of one repeat, with those of the models, or of these,
        that the verdict may rest on. It runs only if there are no `permutations`, the verdict is in
        doubt and the study is small. With `leave_out`, it also settles the test of look-alikes.
    store : folder or None
        Keep the fits there as they finish, and reuse what it holds.
    client : dask.distributed.Client or None
        Run on this cluster instead of this machine.
    batch_size : int or None
        How many folds of a JAX model one compiled call fits. None chooses by the device.
    n_jobs : int
        How many threads or processes fit at once on this machine; -1 uses all its cores or devices.
    progress : bool
        Show a bar on standard error, or a plain line every 30 seconds if that is no terminal.
    random_state : int or None
        Seeds the permutations, and any splitter or model that has no seed of its own.

    Returns
    -------
    Results

    Raises
    ------
    ValueError
        Before any fit, for mismatched lengths, missing labels, a split that has a row or a group on
        both sides, or a class with fewer samples or groups than there are stratified folds.

    Warns
    -----
    FitFailedWarning
        If a model fails in some folds. If every fit fails, that is a ValueError.
    """
    resources = Resources(
        store=store, client=client, batch_size=batch_size, n_jobs=n_jobs, progress=progress
    )
    named = name_models(models)
    named, families = with_parts(named) if parts else (named, {})
    design = {"groups": groups, "batches": batches, "leave_out": leave_out}
    read_outcome = outcome_reader(X, y, named.values(), horizon)
    study = as_study(X, y, read_outcome, sample_weight=sample_weight, **design)
    study = aimed(study, named.values(), positive, Aim(specificity, sensitivity, prevalence))
    spec = Specification(
        seed=secrets.randbits(32) if random_state is None else random_state,
        cv=cv,
        align=align,
        permutations=permutations,
        primary=primary,
        families=families,
        learning_curve=learning_curve,
        settle=settle,
    )
    record = run_sweep(named, study, spec, resources)
    first_step = steps_of(named[primary or next(iter(named))])[0]
    preparation = first_step if isinstance(first_step, PreparingStep) else None
    return Results(record, X if isinstance(X, Dataset) else None, preparation)


def load_results(store: str | Path, *, sweep: int = -1) -> Results:
    """Open the results that `cross_validate` stored, without the data or the models.

    Parameters
    ----------
    store : folder
    sweep : int
        Which of the different calls that used the store, as an index from the oldest.
    """
    return Results(read_sweep(store, sweep))
