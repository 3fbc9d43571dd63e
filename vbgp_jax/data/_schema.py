"""What a model remembers of the study's files, so that a new cohort is read as they were."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from vbgp_jax.data._names import is_among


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
    """`left_out` has the `disguises` of what lay among the samples but was none.

    `missing` and `long` are the options. If the features `are_taxa`, an absent one is 0.
    """

    typical: Typical | None = None
    left_out: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    long: tuple[str, ...] = ()
    are_taxa: bool = False

    def leaves_out(self, name: str) -> bool:
        return is_among(name, self.left_out)


class Schema(NamedTuple):
    """The `tables` by block, where a lone one's is "", and each covariate's categories, if any.

    An ordinary sample may lack all the few features of a model that `is_narrow`.
    """

    tables: dict[str, TableSchema]
    covariates: dict[str, list[str]]
    is_narrow: bool = False

    def narrowed(self) -> Self:
        """For a panel. What is typical of a whole sample does not hold for a few of its values."""
        tables = {block: table._replace(typical=None) for block, table in self.tables.items()}
        return type(self)(tables, self.covariates, is_narrow=True)

    def absent_taxa(self, features: Iterable[str], present: Iterable[str]) -> list[str]:
        """The `features` that are 0 because they are not `present`, though their block is."""
        there, absent = set(present), []
        measured = [name for name in features if name.partition("=")[0] not in self.covariates]
        for block in (block for block, table in self.tables.items() if table.are_taxa):
            own = [name for name in measured if name.startswith(block and f"{block}:")]
            absent += [name for name in own if name not in there] if there.intersection(own) else []
        return absent

    def to_json(self) -> dict[str, Any]:
        tables = {
            block: table._asdict() | {"typical": table.typical and table.typical._asdict()}
            for block, table in self.tables.items()
        }
        return {"tables": tables, "covariates": self.covariates, "is_narrow": self.is_narrow}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        tables = {
            block: TableSchema(
                table["typical"] and Typical(**table["typical"]),
                tuple(table["left_out"]),
                tuple(table["missing"]),
                tuple(table["long"]),
                bool(table.get("are_taxa")),
            )
            for block, table in stored["tables"].items()
        }
        return cls(tables, dict(stored["covariates"]), bool(stored.get("is_narrow")))


class HasSchema:
    """The base of `LockedModel`, by which the reader of new samples knows one."""

    schema: Schema | None
