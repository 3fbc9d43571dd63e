"""The data behind some results: matched to their samples, and audited."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax import auditing
from vbgp_jax.data import Dataset
from vbgp_jax.sweeps.internal import SweepScores


class Audited(NamedTuple):
    """Both have the rows of the results, in their order."""

    data: Dataset
    audit: auditing.Audit

    @property
    def values(self) -> pd.DataFrame:
        """The measurements on the audit's scale, and the covariates on their own."""
        if not self.data.covariates:
            return self.audit.values
        covariates = self.data.X[self.data.covariates]
        return pd.concat([self.audit.values, covariates.fillna(covariates.median())], axis=1)

    @property
    def weightiest_category(self) -> Any:
        """The column of the sheet that most moves the values within the classes, if any."""
        shares = self.audit.columns.query("kind == 'category'")["variation_in_class"]
        return shares.fillna(np.inf).idxmax() if len(shares) else None

    def values_of(self, described: pd.DataFrame) -> pd.DataFrame:
        """Of some rows of `describe_features`, by symbol and in the order of their effects."""
        shown = described[described["position"] >= 0].sort_values(["direction", "effect_size"])
        names = [symbol or name for name, symbol in shown["symbol"].items()]
        return self.values.iloc[:, shown["position"]].set_axis(names, axis=1)


def match_study(
    results: SweepScores, data: Dataset | None, audit: auditing.Audit | None, preparation: Any
) -> Audited | None:
    """None without data, or if samples that have no names cannot be matched to it."""
    if data is None:
        if audit is not None:
            raise ValueError("An audit needs the data that it was made of. Pass data too.")
        return None
    X = pd.DataFrame(data.X)
    rows = _rows(results.samples.index, X.index)
    if rows is None:
        return None
    # The audit must see the labels, groups and batches that the sweep had, and no others.
    data = replace(
        data,
        X=X if np.array_equal(rows, np.arange(len(X))) else X.iloc[rows],
        y=results.outcome.values,
        kind=results.outcome.kind,
        groups=results.design.groups,
        batch=_batch_column(results, data.samples.iloc[rows], data.batch),
    )
    if audit is None:
        audit = auditing.audit(data, preparation=preparation)
    elif not audit.values.index.equals(data.X.index):
        raise ValueError(
            "audit is not of the samples that were cross-validated, in their order. Leave it out, "
            "and the report makes its own."
        )
    return Audited(data, audit)


def _rows(samples: pd.Index, known: pd.Index) -> np.ndarray | None:
    wanted, present = (index.to_flat_index().astype(str) for index in (samples, known))
    if wanted.equals(present):
        return np.arange(len(wanted))
    if pd.api.types.is_numeric_dtype(samples) and samples.equals(pd.RangeIndex(len(samples))):
        return np.arange(len(wanted)) if len(wanted) == len(present) else None
    if not wanted.isin(present).all():
        if pd.api.types.is_numeric_dtype(samples):
            return None
        raise ValueError(
            "data lacks samples that were cross-validated, so the report would describe another "
            "set. Pass the Dataset that the sweep ran on, or none."
        )
    return present.get_indexer(wanted) if present.is_unique else None


def _batch_column(results: SweepScores, sheet: pd.DataFrame, declared: str | None) -> str | None:
    """The sheet's column that the sweep had as its batches or sites, if there is one."""
    origins = results.samples.filter(["batch", "site"]).to_numpy().T
    for name, column in sorted(sheet.items(), key=lambda item: item[0] != declared):
        if any(np.array_equal(column.factorize()[0], pd.factorize(own)[0]) for own in origins):
            return name if isinstance(name, str) else None
    return None
