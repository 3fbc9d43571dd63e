"""What a model remembers of the study's files, so that a new cohort is read as they were."""

from typing import Any, NamedTuple, Self


class Typical(NamedTuple):
    """What the training samples are like, without their IDs or their values.

    Attributes
    ----------
    ranks : dict
        The mean rank of evenly spaced features, by name.
    low, high : list of float
        The range of the samples' traits.
    shapes : list of str
        How their IDs are built, such as "a_0" for "case_12".
    """

    ranks: dict[str, float]
    low: list[float]
    high: list[float]
    shapes: list[str]


class TableSchema(NamedTuple):
    """`left_out` lay among the samples, but was none. `missing` and `long` are the options."""

    typical: Typical | None = None
    left_out: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    long: tuple[str, ...] = ()


class Schema(NamedTuple):
    """The `tables` by block, where a lone one's is "", and each covariate's categories, if any."""

    tables: dict[str, TableSchema]
    covariates: dict[str, list[str]]

    @classmethod
    def from_json(cls, stored: list[Any]) -> Self:
        tables, covariates = stored
        return cls(
            {
                block: TableSchema(typical and Typical(*typical), *map(tuple, names))
                for block, (typical, *names) in tables.items()
            },
            {name: list(levels) for name, levels in covariates.items()},
        )
