"""What the models share that know of blocks, covariates, groups and weights."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from vbgp_jax.core.internal import FitDesign, Stacked
from vbgp_jax.estimators import _weighing as weighing
from vbgp_jax.estimators._base import EPEstimator
from vbgp_jax.estimators._inputs import UNUSED, Inputs
from vbgp_jax.internal.checks import check_weights
from vbgp_jax.internal.columns import is_list
from vbgp_jax.internal.copies import number_copies
from vbgp_jax.internal.groups import number_groups
from vbgp_jax.internal.protocol import Bundle
from vbgp_jax.internal.record import sample_ids
from vbgp_jax.preparation.internal import SweepTable


class BlockwiseEstimator(EPEstimator):
    """One that is the stacked model, or is derived from it."""

    __saved__ = "_roles:P"
    blocks: Mapping[str, Any] | Collection[str] | None
    covariates: Any
    class_weight: Mapping[Any, float] | str | None
    _roles: np.ndarray  # of the columns, as `Inputs.roles` gives them

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array or DataFrame, samples x features
        y : array
            Class labels for a classifier, and numbers for a regressor. For a survival model, make
            it with `~vbgp_jax.data.survival_outcome`.
        sample_weight : array or None
            Only the ratios count. A weight of 2 is the same as listing the sample twice, and a
            weight of 0 leaves it out.
        groups : array or None
            Samples that share a value, such as a patient's replicates, are held out together.
            This package's `cross_validate` passes the groups on. A search such as ``GridSearchCV``
            passes them on only if you fit it yourself, with scikit-learn's metadata routing.

        Notes
        -----
        Exact copies of a sample that have the same y are merged into one weighted sample. Rows
        with fewer than eight distinct values are not merged, because they can be alike by chance.
        """
        device = self._device()
        values, targets = self._validate_training(X, y)
        weights = check_weights(1 if sample_weight is None else sample_weight, len(values))
        rows = np.flatnonzero(weights)
        levels, labels = self._learn_levels(targets[rows])
        roles = Inputs.of(self).in_use(self._roles)
        firsts, weights, sets = weighing.merge_copies(
            number_copies(values[np.ix_(rows, roles != UNUSED)]), labels, weights[rows]
        )
        weights = weighing.weigh_classes(self.class_weight, levels, labels[firsts], weights)
        numbers = None if (every := number_groups(groups, len(values))) is None else every[rows]
        fields: tuple[Any, ...] = roles, weights, None if numbers is None else numbers[firsts]
        seen = self._encode(levels, labels[firsts], weights)
        self._fit(device, values[rows[firsts]], seen, FitDesign(*fields))

        places = np.full(len(values), -1)
        places[rows] = sets
        self._restore_rows(places)
        recorded = self._recorded(targets[rows], labels)
        self._remember(values[rows], recorded, sample_ids(X, rows), numbers)
        return self

    def _are_covariates(self, names: pd.Index | None, n_columns: int) -> np.ndarray:
        return Inputs.of(self)._replace(blocks=None).roles(names, n_columns) > 0

    def _restore_rows(self, places: np.ndarray) -> None:
        """Given each sample's row in the fit, or -1, put what is kept of them in their order."""

    def _check_settings(self) -> None:
        Inputs.of(self)
        weighing.check_class_weight(self.class_weight)
        super()._check_settings()

    def _stacked(self, n_classes: int) -> Stacked:
        n_blocks = len(Inputs.of(self).block_names)
        dtype = np.dtype(self.dtype).name
        return Stacked(self._ep_settings(n_classes), n_blocks, dtype, self._blend)

    def _follows_filters(self) -> bool:
        covariates = Inputs.of(self).covariates
        are_named = is_list(covariates) and all(isinstance(name, str) for name in covariates)
        return not isinstance(self.blocks, Mapping) and (covariates is None or are_named)

    def _design_bundle(
        self, table: SweepTable, bundle: Bundle, kept: np.ndarray | None, n_kept: np.ndarray
    ) -> FitDesign:
        inputs, weights = Inputs.of(self), np.zeros(bundle.train.shape)
        offered = np.full((len(n_kept), bundle.n_features.max()), UNUSED, np.int32)
        for folds, columns, n_columns in bundle.by_columns():
            offered[folds, :n_columns] = own = inputs.roles(columns, n_columns)
            used = np.flatnonzero(inputs.in_use(own) != UNUSED)
            if (key := ("copies", used.tobytes())) not in table.memo:
                table.memo[key] = number_copies(table.unprepared().take(used, axis=1))
            weights[folds] = weighing.weigh_folds(table.memo[key], bundle, folds, self.class_weight)
        if any(assay.is_absent is not None for assay in table.arrays.assays):
            values = table.unprepared()
            clone(self)._check_values(pd.DataFrame(values, columns=columns), values, reset=True)
        roles = offered if kept is None else _kept_roles(inputs, offered, kept, n_kept)
        fields: tuple[Any, ...] = inputs.in_use(roles), weights, bundle.groups
        return FitDesign(*fields)


def _kept_roles(
    inputs: Inputs, offered: np.ndarray, kept: np.ndarray, n_kept: np.ndarray
) -> np.ndarray:
    is_kept = np.arange(kept.shape[1]) < n_kept[:, None]
    roles = np.where(is_kept, np.take_along_axis(offered, kept, axis=1), UNUSED)
    n_blocks = len(inputs.block_names)
    has_blocks = all((roles == role).any(axis=1).all() for role in np.arange(n_blocks))
    if not has_blocks or np.sum(roles == n_blocks) < np.sum(offered == n_blocks):
        raise ValueError("A filter drops a covariate, or a whole block.")
    return roles
