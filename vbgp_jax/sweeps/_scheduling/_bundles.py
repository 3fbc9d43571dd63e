"""Fitting many folds in one call, for the classifiers that declare a `Bundler`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from vbgp_jax.internal.absurd import largest_size, warn_if_absurd
from vbgp_jax.internal.columns import column_names, take_rows
from vbgp_jax.internal.protocol import (
    Answers,
    Bundle,
    Bundler,
    Capacity,
    Shape,
    Sites,
    inner_classifier,
    own_traits,
    steps_of,
)
from vbgp_jax.preparation.internal import SweepTable, as_flags, column_blocks, settled
from vbgp_jax.studies.internal import Study
from vbgp_jax.sweeps._fits import N_RANKED, Fits
from vbgp_jax.sweeps._inspection import rank_outputs
from vbgp_jax.sweeps._models import active_steps, copy_for_fold, output_names
from vbgp_jax.sweeps._plan import Folds
from vbgp_jax.sweeps._scheduling._aligning import cohorts_of, tempers
from vbgp_jax.sweeps._scheduling._jobs import Job
from vbgp_jax.sweeps._scheduling._warnings import with_warnings
from vbgp_jax.sweeps._scheduling._workspace import Workspace, can_tabulate, step_key

# Their steps are fitted one fold after another, and nothing is stored until all are done.
_WIDEST_BEHIND_HEADS = 32


class _Parts(NamedTuple):
    """A model that can be bundled. Unless it has a `table`, its `head` is fitted fold by fold."""

    head: list[Any]
    bundler: Bundler

    def table(self, workspace: Workspace) -> SweepTable | None:
        if len(self.head) > 1 or not all(map(can_tabulate, self.head)):
            return None
        table = workspace.table(self.head[0] if self.head else None)
        return table if table and (self.bundler.follows_filters or not table.filters) else None


def capacity(workspace: Workspace, model: Any, shape: Shape, batch_size: int | None) -> Capacity:
    """On this machine, for a model that has an `inner_classifier`."""
    if (parts := _take_apart(model)) is not None:
        table, _ = with_warnings(parts.table, workspace)  # The fits warn, by name.
        if table is None:
            best = parts.bundler.capacity(shape, batch_size)
            return best._replace(width=min(best.width, batch_size or _WIDEST_BEHIND_HEADS))
        parts.bundler.lend_device(table, shape.n_folds)  # before any other model asks for a lesson
        return parts.bundler.capacity(_on_table(shape, table), batch_size)
    inner = inner_classifier(model)
    with suppress(ValueError):  # An invalid setting is reported by the fits, with the others.
        return inner.__sweep__.bundler(inner).capacity(shape, 1)
    return Capacity()


def fit_bundled(workspace: Workspace, job: Job, fits: list[Fits]) -> None:
    """Fill in what can be bundled. A lone fit must do the other folds, or say what stops it."""
    parts, study, folds = _take_apart(*job.models.values()), workspace.study, job.folds
    if parts is None:
        return
    numbers = np.flatnonzero(study.outcome.can_teach(folds.train_labels))
    suits_table = len(numbers) and not (parts.head and folds.repeats_a_row)
    table = parts.table(workspace) if suits_table else None
    can_align = study.outcome.kind == "classes"  # Only their aligning is compiled.
    if folds.are_aligned and not (can_align and table and _are_alike(parts.head, study, table)):
        return
    if table is None:
        for start in range(0, len(numbers) if parts.head else 0, job.width):
            some = numbers[start : start + job.width]
            _fit_behind_heads(study, job, some, parts.bundler, fits)
        return
    parts.bundler.lend_device(table, job.shape.n_folds)
    folds, widths = folds[numbers], np.full(len(numbers), len(table.inputs))
    names = study.column_names
    if parts.head:
        names = output_names(parts.head[0], study, table.inputs)
    shape = _on_table(job.shape, table)
    bundle = _bundle(study, folds, widths, [names] * len(numbers), N_RANKED, shape)
    if folds.are_aligned:
        cohorts = np.array([cohorts_of(folds, number) for number in range(len(folds))])
        blocks = as_flags(column_blocks(steps_of(job.model), study.X)[table.inputs])
        n_cohorts = int(folds.sites.max()) + 2
        bundle = bundle._replace(sites=Sites(cohorts, n_cohorts, blocks, tempers(study)))
    for own, answers in zip(fits, parts.bundler.run(table, bundle, job.width), strict=True):
        fold, place = np.nonzero(answers.ranks * (folds.permutation == 0)[:, None])
        ranked = table.inputs[answers.features[fold, place]], answers.ranks[fold, place]
        _record(own, numbers, answers, np.column_stack([fold, *ranked]))


def _are_alike(head: list[Any], study: Study, table: SweepTable) -> bool:
    """Whether one transform suits all the sites, as one program needs."""
    if not head:
        return True
    if (key := ("are alike", step_key(head[0]))) not in table.memo:
        X, sites = study.X, study.design.sites
        assert sites is not None
        whole = settled(head[0], X)
        each = (whole._suited(take_rows(X, np.flatnonzero(sites == s))) for s in np.unique(sites))
        kinds = {tuple(own.kind for own in step._by_block().values()) for step in (whole, *each)}
        table.memo[key] = len(kinds) == 1
    return table.memo[key]


def _on_table(shape: Shape, table: SweepTable) -> Shape:
    return shape._replace(n_features=len(table.inputs), top=table.most_kept(shape.fewest_train))


def _bundle(
    study: Study,
    folds: Folds,
    widths: np.ndarray,
    columns: Sequence[Any],
    n_ranked: int,
    shape: Shape,
) -> Bundle:
    rows = folds.train, folds.test, folds.train_labels
    design = (
        None if c is None else c[folds.train] for c in (study.design.groups, study.design.weights)
    )
    groups, weights = design
    levels, horizon = study.outcome.levels, study.outcome.details.get("horizon")
    return Bundle(
        *rows, folds.seed, widths, columns, levels, n_ranked, groups, weights, shape, None, horizon
    )


def _fit_behind_heads(
    study: Study,
    job: Job,
    numbers: np.ndarray,
    bundler: Bundler,
    fits: list[Fits],
) -> None:
    """Each fold's output of the earlier steps becomes its own rows of a table for this bundle."""
    fitted, model = {}, job.model
    for number in numbers:
        with suppress(Exception):
            fitted[number] = _fit_head(study, model, job.folds, number)
    if not fitted:
        return
    numbers = np.array(list(fitted))
    heads, trains, tests, columns = zip(*fitted.values(), strict=True)
    folds, widths = job.folds[numbers], np.array([train.shape[1] for train in trains])
    n_train, n_rows = folds.train.shape[1], folds.train.shape[1] + folds.test.shape[1]
    n_columns = _shared_width(int(widths.max()), len(study.features))
    values = np.zeros((job.width, n_rows, n_columns))
    for block, train, test in zip(values, trains, tests, strict=False):
        block[: len(train), : train.shape[1]] = train
        block[n_train : n_train + len(test), : train.shape[1]] = test

    places = np.arange(len(numbers) * n_rows).reshape(-1, n_rows)
    train, test = np.split(
        np.where(np.hstack([folds.train, folds.test]) < 0, -1, places), [n_train], 1
    )
    # Any output may turn out to have no input's name, so all of them are ranked.
    n_ranked = np.iinfo(np.int32).max - 1
    shape = job.shape._replace(n_features=n_columns)
    bundle = _bundle(study, folds, widths, columns, n_ranked, shape)._replace(
        train=train, test=test
    )
    table = SweepTable.of(values.reshape(-1, n_columns))
    for own, answers in zip(fits, bundler.run(table, bundle, job.width), strict=True):
        rankings = [np.empty((0, 3), np.int32)]
        for fold in np.flatnonzero(folds.permutation == 0):
            is_ranked = answers.ranks[fold] != 0
            weights = np.zeros(widths[fold])
            weights[answers.features[fold, is_ranked]] = 1 / answers.ranks[fold, is_ranked]
            ranking = rank_outputs(heads[fold], weights, study.features)
            rankings.append(np.insert(ranking, 0, fold, axis=1))
        _record(own, numbers, answers, np.vstack(rankings))


def _shared_width(width: int, n_inputs: int) -> int:
    """Up to an eighth more, so that folds whose filters keep similar numbers share a program."""
    step = max(1, 2 ** width.bit_length() // 16)
    return min(width + -width % step, max(width, n_inputs))


def _fit_head(
    study: Study, model: Pipeline, folds: Folds, number: int
) -> tuple[list[Any], np.ndarray, np.ndarray, pd.Index | None]:
    """The fitted steps before the classifier, their output for the train and test rows, and the
    names of its columns.
    """
    model, X, y, _, X_test = copy_for_fold(model, study, folds, number)
    head = model[:-1]
    output = head.fit_transform(X, y)
    train = _as_floats(output)
    # Not by the pipeline, which counts as unfitted if its last step learns nothing.
    for step in active_steps(head):
        X_test = step.transform(X_test)
    test = _as_floats(X_test)
    if len(train) != len(y) or test.shape != (np.sum(folds.test[number] >= 0), train.shape[1]):
        raise ValueError("The steps give rows of another shape than the classifier needs.")
    warn_if_absurd(train, None)
    warn_if_absurd(test, None, largest_size(train))
    return active_steps(head), train, test, column_names(output)


def _as_floats(X: Any) -> np.ndarray:
    """scikit-learn's checks of a wide DataFrame take longer than a fit."""
    return check_array(X.to_numpy() if isinstance(X, pd.DataFrame) else X, dtype=np.float64)


def _record(fits: Fits, numbers: np.ndarray, answers: Answers, ranking: np.ndarray) -> None:
    scores = answers.probabilities
    is_finite = np.isfinite(scores).all(axis=(1, 2))
    new = Fits(scores.argmax(axis=2), scores, is_finite, np.full(len(scores), "", object), ranking)
    fits.put(numbers[is_finite], new.take(is_finite))


def _take_apart(model: Any, *other_sizes: Any) -> _Parts | None:
    is_pipeline = type(model) is Pipeline
    classifiers = [each[-1] if is_pipeline else each for each in (model, *other_sizes)]
    traits = own_traits(classifiers[0])
    if traits is None or traits.bundler is None:
        return None
    try:
        head = active_steps(model)[:-1] if is_pipeline else []
        return _Parts(head, traits.bundler(*classifiers))
    except ValueError:
        return None
