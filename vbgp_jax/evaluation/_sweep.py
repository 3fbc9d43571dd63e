"""`cross_validate`: plan the folds, fit what the store lacks, and gather the results."""

import platform
import secrets
import warnings
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cache, partial
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.text import Text
from sklearn.base import BaseEstimator
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import check_scalar

from vbgp_jax.evaluation._backlog import Backlog
from vbgp_jax.evaluation._fingerprint import fingerprint
from vbgp_jax.evaluation._fitting import warn_again
from vbgp_jax.evaluation._models import keeps_leave_one_out, name_models
from vbgp_jax.evaluation._outcomes import Outcomes
from vbgp_jax.evaluation._plan import Plan, plan_folds, positive_number
from vbgp_jax.evaluation._problem import Problem
from vbgp_jax.evaluation._results import Results
from vbgp_jax.evaluation._running import cluster_tracks, deferring_ctrl_c, local_tracks, run
from vbgp_jax.evaluation._splits import resolve_cv
from vbgp_jax.evaluation._store import Store
from vbgp_jax.evaluation._warnings import each_warning_once

_PACKAGES = ("vbgp_jax", "jax", "numpy", "scipy", "scikit-learn", "pandas")
_UNFINISHED = "Not fitted: the sweep was stopped, or this piece of the store is damaged."
_STOPPING = "Stopping once the running fits are stored. Press Ctrl-C again to stop without them."


def cross_validate(
    models: BaseEstimator | Mapping[str, BaseEstimator],
    X: ArrayLike,
    y: ArrayLike,
    *,
    cv: Any = None,
    groups: ArrayLike | None = None,
    positive: Any = None,
    permutations: int = 0,
    store: str | Path | None = None,
    client: Any = None,
    batch_size: int | None = None,
    n_jobs: int = -1,
    progress: bool = True,
    random_state: int | None = 0,
) -> Results:
    """Cross-validate classifiers, all on the same splits.

    Parameters
    ----------
    models : classifier, or dict of them by name
        Any scikit-learn classifiers, pipelines or searches. See also `grid`.
    X : array or DataFrame, samples x features
    y : array of class labels
    cv : splitter, (train, test) pairs, int or None
        None is 10 repeats of 5 folds, and an int one repeat of so many; both are stratified, and
        grouped if there are `groups`.
    groups : array or None
        Samples that share a value are never on both sides of a split.
    positive : label or None
        The class that sensitivity refers to. None is the later of two in sorted order.
    permutations : int
        How often to run the whole sweep again on shuffled labels, for p-values.
    store : folder or None
        Keep each batch of fits there as it finishes, and reuse what it holds.
    client : dask.distributed.Client or None
        Run on this cluster instead of this machine.
    batch_size : int or None
        How many folds of a JAX model are stacked in one call. None chooses by the device.
    n_jobs : int
        How many batches run at once on this machine; -1 uses all its cores or devices.
    progress : bool
        Show a progress bar on standard error.
    random_state : int or None
        Seeds the permutations, and any splitter or model that has no seed of its own.

    Returns
    -------
    Results

    Warns
    -----
    FitFailedWarning
        If a model fails in some folds. If every fit fails, that is a ValueError.
    """
    named = name_models(models)
    problem = Problem.from_input(X, y, groups)
    seed = secrets.randbits(32) if random_state is None else random_state
    check_scalar(seed, "random_state", Integral, min_val=0, max_val=2**32 - 1)
    check_scalar(permutations, "permutations", Integral, min_val=0)
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}.")
    if batch_size is not None:
        check_scalar(batch_size, "batch_size", Integral, min_val=1)
    plan = _make_plan(problem, named, cv, positive, permutations, int(seed))
    n_folds = len(plan.folds)

    outcomes = {name: _unfinished(plan) for name in named}
    if store is not None:
        folder = Store(store)
        keys = {n: fingerprint(n, m, _circumstances(m, plan)) for n, m in named.items()}
        releases = [folder.read_pieces(key, plan, outcomes[name]) for name, key in keys.items()]
        _credit_other_releases(plan, set().union(*releases))
        folder.write_plan(plan, keys)

    backlogs = [
        Backlog(name, model, plan, numbers, n_finished=n_folds - len(numbers))
        for name, model in named.items()
        if len(numbers := np.flatnonzero(~outcomes[name].done))
    ]
    n_fits = len(named) * n_folds
    n_stored = n_fits - sum(len(backlog.numbers) for backlog in backlogs)
    announced: set[str] = set()
    with each_warning_once(), _progress_bar(progress) as bar:
        label = f"Fitting ({n_stored:,} from the store)" if n_stored else "Fitting"
        task = bar.add_task(label, total=n_fits, completed=n_stored)
        work = problem, backlogs, plan.shape, batch_size
        tracks = local_tracks(*work, n_jobs) if client is None else cluster_tracks(*work, client)
        announce = None if store is None else partial(_say, bar, _STOPPING)
        with deferring_ctrl_c(announce) as stopping, closing(run(tracks, stopping)) as batches:
            for name, numbers, new, _, caught in batches:
                if store is not None:
                    folder.write_piece(keys[name], plan, numbers, new)
                outcomes[name].put(numbers, new)
                if progress and name not in announced and not new.done.all():
                    announced.add(name)
                    _say(bar, f"Model {name!r} failed. {new.causes[~new.done][0]}")
                warn_again(caught)
                bar.advance(task, len(numbers))

    failures = _describe_failures(outcomes)
    if not any(own.done.any() for own in outcomes.values()):
        raise ValueError("Every fit failed. " + " ".join(failures))
    _warn_about(failures)
    return Results(plan, outcomes)


def load_results(store: str | Path, *, sweep: int = -1) -> Results:
    """Open the results that `cross_validate` stored, without the data or the models.

    Parameters
    ----------
    store : folder
    sweep : int
        Which of the different calls that used the store, as an index from the oldest.
    """
    folder = Store(store)
    plans = folder.plans()
    if not plans:
        raise FileNotFoundError(
            f"{store} holds no sweep. Give the store= of a cross_validate call."
        )
    if not -len(plans) <= sweep < len(plans):
        raise ValueError(f"{store} holds sweeps 0 to {len(plans) - 1}, and no sweep {sweep}.")
    plan, keys = folder.read_plan(plans[sweep])
    outcomes = {name: _unfinished(plan) for name in keys}
    for name, key in keys.items():
        folder.read_pieces(key, plan, outcomes[name])
    _warn_about(_describe_failures(outcomes))
    return Results(plan, outcomes)


def _make_plan(
    problem: Problem, models: dict[str, Any], cv: Any, positive: Any, permutations: int, seed: int
) -> Plan:
    positive = positive_number(positive, problem.classes)
    cv = resolve_cv(cv, problem, seed)
    details = {
        "models": {name: _one_line(model) for name, model in models.items()},
        "cv": f"{len(cv)} explicit splits" if isinstance(cv, list) else _one_line(cv),
        "random_state": seed,
        "data_sha256": problem.digest(),
        "versions": dict(_versions()),
    }
    folds = plan_folds(problem, cv, permutations, seed)
    return Plan(
        folds, problem.samples, problem.features, problem.classes, problem.groups, positive, details
    )


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}


def _unfinished(plan: Plan) -> Outcomes:
    return Outcomes.lacking(plan.folds.test, len(plan.classes), _UNFINISHED)


def _circumstances(model: Any, plan: Plan) -> str:
    """What the model's fits depend on, besides the model and the fold."""
    # Under the data's plain digest, a store may hold such a model as fitted with inner splits.
    is_left_alone = plan.groups is not None and keeps_leave_one_out(model)
    return plan.details["data_sha256"] + (" leave-one-out" if is_left_alone else "")


def _credit_other_releases(plan: Plan, releases: set[str]) -> None:
    versions = plan.details["versions"]
    if others := ", ".join(sorted(releases - {versions["vbgp_jax"]})):
        versions["stored fits by vbgp_jax"] = others
        warnings.warn(
            f"Reusing fits that vbgp_jax {others} stored. To fit everything with "
            f"{versions['vbgp_jax']}, use a new store or output folder.",
            stacklevel=3,
        )


def _describe_failures(outcomes: Mapping[str, Outcomes]) -> list[str]:
    return [
        f"Model {name!r} has no result for {len(causes)} of {len(own.causes)} fits. {causes[0]}"
        for name, own in outcomes.items()
        if len(causes := own.causes[~own.done])
    ]


def _warn_about(failures: list[str]) -> None:
    for message in failures:
        warnings.warn(message, FitFailedWarning, stacklevel=3)


def _progress_bar(shown: bool) -> Progress:
    columns = "{task.description}", BarColumn(), MofNCompleteColumn()
    time_left = TimeRemainingColumn(elapsed_when_finished=True)
    return Progress(
        *columns,
        time_left,
        console=Console(stderr=True),
        disable=not shown,
        refresh_per_second=2,
        redirect_stdout=False,
    )


def _say(bar: Progress, message: str) -> None:
    with suppress(RuntimeError):  # A signal can arrive in the middle of another write.
        bar.console.print(Text(message), soft_wrap=True)


def _one_line(value: Any) -> str:
    return " ".join(repr(value).split())
