"""Several assays and covariates in one table, each prepared in its own way."""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from vbgp_jax.core import preparing
from vbgp_jax.internal.checks import is_count, require
from vbgp_jax.internal.columns import (
    AS_OWN_FLOATS,
    as_floats,
    check_unclaimed,
    fitted_names,
    is_list,
    positions,
)
from vbgp_jax.internal.messages import count, listing, quoted
from vbgp_jax.internal.protocol import SweepTraits, own_traits
from vbgp_jax.preparation._base import PreparingStep
from vbgp_jax.preparation._checks import Places, refuse_absurd
from vbgp_jax.preparation._scale import naming_block
from vbgp_jax.preparation._sweep_table import SweepTable
from vbgp_jax.preparation._transformer import Preparation

Columns = Collection[str] | Collection[int]
_COVARIATE = -1  # in `_owners`, where a block has its number
_UNUSED = -2


class BlockPreparation(PreparingStep):
    """Give each block of columns its own `Preparation`, and put covariates on the blocks' scale.

    The output keeps the order of the input's columns, and leaves out those that are in no block
    and are no covariate. After a fit to a DataFrame, a DataFrame's columns are matched by name.
    Errors and warnings name the block that they are about.

    Parameters
    ----------
    blocks : dict of name to (Preparation, columns)
        The columns are a list of a DataFrame's column names, or of an array's positions.
    covariates : list of columns
        Their gaps are filled, and each is divided by a number that gives it the spread of the
        median prepared feature. So no result depends on a covariate's unit. They are never
        filtered, and take no part in totals, `missing` codes, floors or checks of scale. Each one
        is checked for absurd values on its own.
    keep_absent : bool
        What to do with a sample that has NaN in a whole block. If True, it stays NaN, and that
        block learns nothing from it. `StackedGPClassifier` then predicts it from the other blocks.
        If False, the block's usual rules apply, and a sample with no value at all is refused.

    Attributes
    ----------
    preparations_ : dict of name to Preparation
        Each block's fitted copy.
    covariate_fills_ : (covariates,)
        What fills a gap, in the order of the input's columns: the training samples' median. In a
        column of 0s and 1s it is their mean, which is that category's share of the samples.
    covariate_scales_ : (covariates,)
        What each is divided by. A model's card multiplies it back in.
    support_ : (features,) bool
        The columns kept.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> X = pd.DataFrame({"a": [0, 15, 3], "b": [7, 7, 7], "age": [30, None, 50]})
    >>> blocks = {"rna": (Preparation(method="log2", top=1), ["a", "b"])}
    >>> BlockPreparation(blocks, covariates=["age"]).fit_transform(X).round(6).tolist()
    [[0.0, 6.0], [4.0, 8.0], [2.0, 10.0]]
    """

    __saved__ = "covariate_fills_:V? covariate_scales_:V _owners:P [_largest:V]"
    _largest: np.ndarray  # of each covariate's training values

    def __init__(
        self,
        blocks: Mapping[str, tuple[Preparation, Columns]],
        *,
        covariates: Columns = (),
        keep_absent: bool = False,
    ) -> None:
        self.blocks = blocks
        self.covariates = covariates
        self.keep_absent = keep_absent

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Prepare new samples. The result is float64, samples x columns kept."""
        check_is_fitted(self, "support_")
        table, parts = self._as_table(X, reset=False), {}
        for number, (name, preparation) in enumerate(self.preparations_.items()):
            with naming_block(name):
                parts[number] = self._prepare_block(preparation, table, number, reset=False)
        scaling = preparing.CovariateScaling(self.covariate_fills_, self.covariate_scales_)
        parts[_COVARIATE] = scaling.apply(self._read_covariates(table, reset=False))
        return self._join(parts)

    def __sklearn_clone__(self) -> Self:
        """scikit-learn's own would copy 60,000 names one by one, for every fold."""
        if not _is_well_formed(self.blocks):  # For `fit` to report.
            return super().__sklearn_clone__()
        light = copy(self)
        light.blocks = {}
        blocks = {name: (clone(p), _ColumnList(c)) for name, (p, c) in self.blocks.items()}
        return BaseEstimator.__sklearn_clone__(light).set_params(blocks=blocks)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return BaseEstimator.__repr__(clone(self), N_CHAR_MAX)

    def _fit(self, X: ArrayLike) -> np.ndarray:
        self.__dict__.pop("support_", None)  # A refit that fails must not leave half of each fit.
        table, parts = self._start(X), {}
        support = self._owners == _COVARIATE
        for number, (name, preparation) in enumerate(self.preparations_.items()):
            with naming_block(name):
                parts[number] = self._prepare_block(preparation, table, number, reset=True)
            support[self._owners == number] = preparation.support_
        covariates = self._read_covariates(table, reset=True)
        scaling = preparing.CovariateScaling(np.empty(0), np.empty(0))
        if covariates.size:
            with np.errstate(all="ignore"):
                spreads = [preparing.variances(own, ~np.isnan(own[:, 0])) for own in parts.values()]
                scaling = preparing.learn_covariates(covariates, np.ones(len(table), bool), spreads)
        self.covariate_fills_, self.covariate_scales_ = scaling
        parts[_COVARIATE] = scaling.apply(covariates)
        self.support_ = support
        return self._join(parts)

    def _start(self, X: ArrayLike) -> pd.DataFrame:
        self._check_settings()
        table = self._as_table(X, reset=True)
        self._owners = self._assign_columns()
        self.preparations_ = {name: clone(step) for name, (step, _) in self.blocks.items()}
        return table

    def _settled(self, X: ArrayLike) -> Self:
        return self._with_each(lambda own, part: own._settled(part), X)

    def _suited(self, X: Any) -> Self:
        return self._with_each(lambda own, part: own._suited(part), X)

    def _with_each(self, change: Callable[..., Preparation], X: Any) -> Self:
        """An unfitted copy, with each block's step changed for its own columns of X."""
        self._check_settings()
        table, blocks = pd.DataFrame(X).rename(columns=str), {}
        for name, (own, columns) in self.blocks.items():
            with naming_block(name):
                blocks[name] = change(own, table[list(map(str, columns))]), columns
        return clone(self).set_params(blocks=blocks)

    def _for_site(self, X: Any) -> Self:
        """A block of which X has no value is left out. Covariates are scaled as in training."""
        table, names = self._as_table(X, reset=False), self._names()
        is_read = names.isin(table.columns) & (self._owners != _UNUSED)
        own, owners = copy(self), np.where(is_read, self._owners, _UNUSED)
        own.preparations_, own.blocks, own.support_ = {}, {}, self.support_ & is_read
        for number, (name, step) in enumerate(self.preparations_.items()):
            is_own = is_read & (self._owners == number)
            part = table.iloc[:, positions(names[is_own], table.columns)]
            if is_own.any() and (has := has_values(part, step)).any():
                with naming_block(name):
                    fitted = step._for_site(part[has] if self.keep_absent else part)
                owners[is_own], own.preparations_[name] = len(own.blocks), fitted
                own.blocks[name] = clone(fitted), self._columns(is_own)
            else:
                owners[is_own], own.support_[is_own] = _UNUSED, False
        own.covariates, own._owners = self._columns(owners == _COVARIATE), owners
        for name in "covariate_fills_", "covariate_scales_", "_largest":
            if hasattr(self, name):
                setattr(own, name, getattr(self, name)[is_read[self._owners == _COVARIATE]])
        if fitted_names(self) is not None:
            own._keep_only(owners != _UNUSED)
        return own

    def _columns(self, flags: np.ndarray) -> list[Any]:
        """As the settings name them."""
        is_named = fitted_names(self) is not None
        return (self.feature_names_in_[flags] if is_named else np.flatnonzero(flags)).tolist()

    def _keep_only(self, is_read: np.ndarray) -> None:
        self._owners, self.support_ = self._owners[is_read], self.support_[is_read]
        self.feature_names_in_ = self.feature_names_in_[is_read]
        self.n_features_in_ = int(is_read.sum())

    def _are_measured(self, X: Any) -> np.ndarray:
        table = self._as_table(X, reset=False)
        is_measured = table.columns.isin(self._names()[self._owners == _COVARIATE])
        for number, step in enumerate(self.preparations_.values()):
            is_own = table.columns.isin(self._names()[self._owners == number])
            is_measured[is_own] = step._are_measured(table.loc[:, is_own])
        return is_measured

    def _block_numbers(self, X: Any) -> np.ndarray:
        (own := clone(self))._start(X)
        return np.maximum(own._owners, _COVARIATE)

    def _tabulate(self, X: ArrayLike) -> SweepTable | None:
        """None if a block has a subclass of `Preparation`, which may do anything."""
        own, assays, steps = clone(self), [], []
        table = own._start(X)
        if not all(map(own_traits, own.preparations_.values())):
            return None
        for number, (name, preparation) in enumerate(own.preparations_.items()):
            part, is_present = own._part(table, number), np.ones(len(table), bool)
            with naming_block(name):
                if self.keep_absent:
                    is_present = has_values(part, preparation._settled(part))
                assay, left = preparation._assay(part[is_present])
            assays.append(assay if is_present.all() else _with_absent(assay, is_present))
            steps.append(left)
        covariates = own._read_covariates(table, reset=True)
        owners = [*range(len(assays)), _COVARIATE]
        return SweepTable(
            preparing.Table(tuple(assays), covariates if covariates.size else None),
            tuple(steps),
            np.concatenate([np.flatnonzero(own._owners == owner) for owner in owners]),
            tuple(own.preparations_),
        )

    __sweep__ = SweepTraits(revision=2, tabulate=_tabulate)

    def _narrowed(self, outputs: np.ndarray, are_paired: np.ndarray) -> Self | None:
        """The mask must keep the covariates."""
        is_kept, narrow = np.zeros_like(self.support_), copy(self)
        is_kept[np.flatnonzero(self.support_)[outputs]] = True
        blocks: dict[str, tuple[Preparation, Columns]] = {}
        narrow.preparations_, owners = {}, self._owners.copy()
        for number, (name, step) in enumerate(self.preparations_.items()):
            if (own := is_kept[self._owners == number]).any():
                paired = are_paired[self._owners[self.support_] == number]
                if (part := step._narrowed(own[step.support_], paired)) is None:
                    return None
                owners[self._owners == number] = len(blocks)
                narrow.preparations_[name] = part
                blocks[name] = clone(part), list(part.feature_names_in_)
        narrow.blocks, narrow._owners = blocks, owners
        narrow._keep_only(is_kept)
        return narrow

    def _units(self) -> np.ndarray:
        units = np.ones(self.n_features_in_)
        units[self._owners == _COVARIATE] = self.covariate_scales_
        return units[self.support_]

    def _by_block(self) -> dict[str, Preparation]:
        self._check_settings()
        return {name: step for name, (step, _) in self.blocks.items()}

    def _assays(self) -> list[Preparation]:
        return list(self.preparations_.values())

    def _is_sound(self) -> bool:
        scales = self.covariate_scales_
        return len(scales) == np.sum(self._owners == _COVARIATE) and (scales > 0).all()

    def _check_settings(self) -> None:
        if not _is_well_formed(self.blocks):
            raise ValueError(
                "blocks must map each name to a Preparation and a list of its columns, as in "
                "{'rna': (Preparation(method='tmm'), ['TP53', 'EGFR'])}."
            )
        require("covariates", self.covariates, is_list(self.covariates), "a list of columns")
        if not self.blocks and not len(self.covariates):
            raise ValueError("There are no blocks and no covariates. Give at least one.")

    def _as_table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """With the names that the blocks know their columns by, if the fit had any."""
        if (names := self._names_to_match(X, reset=reset)) is not None:
            return X if X.columns.equals(names) else X.set_axis(names, axis=1)
        values = validate_data(self, X, reset=reset, **AS_OWN_FLOATS)
        samples = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values, samples, self._names(), copy=False)

    def _names(self) -> pd.Index:
        """An array's columns are called by their places in it, not by those in a block."""
        if fitted_names(self) is not None:
            return pd.Index(self.feature_names_in_)
        return pd.RangeIndex(self.n_features_in_).astype(str)

    def _assign_columns(self) -> np.ndarray:
        names, owners = self._names(), np.full(self.n_features_in_, _UNUSED, np.int32)

        def claim(columns: Columns, owner: int) -> None:
            if fitted_names(self) is None:
                _check_positions(columns, len(names))
            places = positions(list(map(str, columns)), names)
            check_unclaimed(places, owners != _UNUSED, names)
            owners[places] = owner

        claim(self.covariates, _COVARIATE)
        for number, (name, (_, columns)) in enumerate(self.blocks.items()):
            with naming_block(name):
                if not len(columns):
                    raise ValueError("It has no columns. List them, or leave the block out.")
                claim(columns, number)
        return owners

    def _part(self, table: pd.DataFrame, owner: int) -> pd.DataFrame:
        names, is_own = self._names(), self._owners == owner
        if table.columns.equals(names):
            return table.iloc[:, np.flatnonzero(is_own)]
        return table.iloc[:, positions(names[is_own], table.columns)]

    def _prepare_block(
        self, preparation: Preparation, table: pd.DataFrame, number: int, *, reset: bool
    ) -> np.ndarray:
        part = self._part(table, number)
        prepare = preparation.fit_transform if reset else preparation.transform
        if not self.keep_absent:
            return np.asarray(prepare(part))
        # Whether zeros are missing values can depend on the automatic choice.
        is_present = has_values(part, preparation._settled(part) if reset else preparation)
        if is_present.all():
            return np.asarray(prepare(part))
        if reset and not is_present.any():
            raise ValueError("No training sample has any of its values. Leave the block out.")
        present = np.asarray(prepare(part[is_present])) if is_present.any() else np.nan
        values = np.full((len(part), preparation.support_.sum()), np.nan)
        values[is_present] = present
        return values

    def _read_covariates(self, table: pd.DataFrame, *, reset: bool) -> np.ndarray:
        part = self._part(table, _COVARIATE)
        values = np.empty(part.shape)
        for number, name in enumerate(part.columns):
            try:
                values[:, [number]] = as_floats(part[[name]], self)
            except ValueError as error:
                raise ValueError(
                    f"The covariate {quoted(name)} must hold numbers ({error}). Turn categories "
                    "into 0/1 columns first, as pandas.get_dummies does."
                ) from error
            largest = None if reset else self._largest[number]
            _check_covariate(values[:, [number]], largest, Places(part.index, np.array([name])))
        if reset:
            self._largest = np.fmax.reduce(np.abs(values), axis=0, initial=0)
        return values

    def _join(self, parts: dict[int, np.ndarray]) -> np.ndarray:
        owners = self._owners[self.support_]
        joined = np.empty((len(parts[_COVARIATE]), len(owners)))
        for owner, values in parts.items():
            joined[:, owners == owner] = values
        return joined


class _ColumnList(list):
    """It prints short, also inside a pipeline, which does not ask a step for its repr."""

    def __repr__(self) -> str:
        return f"<{count(len(self), 'column')}>"


def has_values(block: pd.DataFrame, preparation: Preparation) -> np.ndarray:
    """Whether each sample has any value that is not missing."""
    return preparation._are_known(block).any(axis=1)


def _with_absent(assay: preparing.Assay, is_present: np.ndarray) -> preparing.Assay:
    """From the rows of the samples that have the assay to a row for every sample."""
    rows, n_rows = np.maximum(np.cumsum(is_present) - 1, 0), len(is_present)
    is_detected, order = None if assay.is_detected is None else assay.is_detected[rows], assay.order
    if order is not None:
        places = np.append(np.flatnonzero(is_present), n_rows).astype(order.rows.dtype)
        order = order._replace(rows=places[order.rows], is_known=order.is_known[rows])
    return preparing.Assay(assay.values[rows], is_detected, order, ~is_present)


def _is_well_formed(blocks: Any) -> bool:
    def is_block(name: Any, block: Any) -> bool:
        match name, block:
            case str(), (Preparation(), columns):
                return is_list(columns)
        return False

    return isinstance(blocks, Mapping) and all(is_block(*item) for item in blocks.items())


def _check_positions(columns: Columns, n_columns: int) -> None:
    if wrong := [c for c in columns if not is_count(c, 0, n_columns - 1)]:
        raise ValueError(
            f"X has no column names, so columns are positions from 0 to {n_columns - 1}, not "
            f"{listing(wrong, 5)}. To use names, pass a DataFrame."
        )


def _check_covariate(column: np.ndarray, largest_trained: float | None, places: Places) -> None:
    """Each is judged alone, since each has its own units."""
    remedy = "It is a covariate, so correct it, or leave it missing."
    if np.isinf(column).any():
        raise ValueError(f"X contains infinity in {places.first_cell(np.isinf(column))}. {remedy}")
    refuse_absurd(column, "none", places, largest_trained, remedy)
