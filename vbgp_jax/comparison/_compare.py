"""`compare`: audit a study, and cross-validate models that are known by name."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.base import clone

from vbgp_jax.auditing import audit
from vbgp_jax.catalogue import FOLDS, REPEATS, STACKED, check_device, choose_models, is_quick
from vbgp_jax.comparison._comparison import Comparison
from vbgp_jax.comparison._pipelines import make_pipelines
from vbgp_jax.comparison._sheet import sample_weights, sheet_column
from vbgp_jax.data import Dataset
from vbgp_jax.evaluation import RepeatedStratifiedGroupKFold, cross_validate
from vbgp_jax.internal.checks import require
from vbgp_jax.internal.messages import logger
from vbgp_jax.preparation import Preparation, ScaleWarning


def compare(
    data: Dataset,
    models: str | Sequence[str] | None = None,
    *,
    panels: Collection[int] = (),
    preparation: Preparation | Mapping[str, Preparation] | None = None,
    folds: int = FOLDS,
    repeats: int = REPEATS,
    leave_out: str | None = None,
    align: bool = False,
    permutations: int | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    sample_weight: str | None = None,
    device: str | None = None,
    positive: Any = None,
    specificity: float | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    horizon: float | None = None,
    learning_curve: bool = False,
    store: str | Path | None = None,
    client: Any = None,
    n_jobs: int = -1,
    progress: bool = True,
    random_state: int = 0,
) -> Comparison:
    """Find out whether the outcome can be predicted, and how, as ``vbgp compare`` does.

    The study is audited first, and each finding is a warning. For estimators of your own, use
    `cross_validate`.

    Parameters
    ----------
    data : Dataset
        From `read_dataset` or `fetch_dataset`. It brings its groups, batches and covariates.
    models : list of names, "all" or None
        The names are those of ``--models``, such as "stacked-gp" and "ridge". The verdict rests on
        the best of a list, and otherwise on "stacked-gp". None runs a few others beside that.
    panels : list of int
        Also try panels of these sizes.
    preparation : Preparation, dict of them by block, or None
        None, like a block that is not in the dict, gets ``Preparation(method="auto")``.
    folds, repeats : int
    leave_out : name of a column, or None
        Test each site by a model of the others, in place of folds and repeats.
    align : bool
        With `leave_out`, align the sites, as for `cross_validate`.
    permutations : int or None
        None runs a short test if the verdict needs it.
    class_weight : "balanced", dict by class, or None
    sample_weight : name of a column, or None
        Both are for "stacked-gp" and panels.
    device : str or None
        Where the GPs and panels are fitted, such as "cpu" or "gpu:1".
    positive, specificity, sensitivity, prevalence, horizon, learning_curve
        As for `cross_validate`.
    store, client, n_jobs, progress, random_state
        Likewise. The command's store is the folder "store" in its ``--out``.

    Returns
    -------
    Comparison
    """
    require("data", type(data), isinstance(data, Dataset), "a Dataset, as read_dataset gives")
    names, primary = choose_models(models, panels, kind := data.outcome.kind)
    if client is None:
        check_device(device)
    cv = sites = None
    if leave_out is None:
        cv = RepeatedStratifiedGroupKFold(n_splits=folds, n_repeats=repeats)
    else:
        sites = sheet_column(data, leave_out, "site").to_numpy(str)
        data = replace(data, batch=data.batch or leave_out)  # The audit allows for a batch.
    weights = sample_weights(data, sample_weight, names)
    pipelines, preparing = make_pipelines(data, names, preparation, class_weight, device)
    if STACKED not in names and not data.roles.is_plain:
        logger.info(f"Note: To see what each block adds, put {STACKED} among the models.")
    # This fit only refuses or warns, once and for all samples. Each fold then learns its own.
    clone(preparing).fit(data.X)
    found = audit(data, preparation=preparing)
    for finding in found.findings:  # before the fits, so that a user can stop and mend the study
        warnings.warn(f"{finding.message} {finding.advice}", stacklevel=2)
    with warnings.catch_warnings(action="ignore", category=ScaleWarning):
        results = cross_validate(
            pipelines,
            data,
            primary=primary,
            cv=cv,
            leave_out=sites,
            align=align,
            sample_weight=weights,
            parts=True,
            positive=positive,
            specificity=specificity,
            sensitivity=sensitivity,
            prevalence=prevalence,
            horizon=horizon,
            learning_curve=learning_curve,
            permutations=permutations or 0,
            settle=permutations is None and [n for n in names if is_quick(n, kind)],
            store=store,
            client=client,
            n_jobs=n_jobs,
            progress=progress,
            random_state=random_state,
        )
    return Comparison(results, data, found, pipelines)
