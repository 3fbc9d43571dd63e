"""Which columns hold the label, the group, the batch and the covariates, and in which table."""

from typing import NamedTuple

from vbgp_jax.data._reading import _layout
from vbgp_jax.data._reading._inputs import BlockTable
from vbgp_jax.data._reading._options import resolve
from vbgp_jax.data._reading._table import Table
from vbgp_jax.internal.messages import quoted, suggestion


class Roles(NamedTuple):
    """The titles of the sample sheet's columns that have a part in the analysis."""

    label: str | None
    group: str | None
    batch: str | None
    covariates: list[str]


class Columns(NamedTuple):
    """The positions of those columns. A covariate keeps the name that it was asked for by."""

    label: int
    group: int | None
    batch: int | None
    covariates: dict[int, str]

    @property
    def used(self) -> list[int]:
        return list(dict.fromkeys([*self.named, *self.covariates]))

    @property
    def named(self) -> list[int]:
        """Those of names, of which the label's comes first."""
        return [j for j in (self.label, self.group, self.batch) if j is not None]


def own_sheet(block: BlockTable, roles: Roles) -> Table:
    """What describes the samples within a table: a format's own part, some rows, or all of it."""
    table = block.table
    if table.samples is not None or roles.label is None:
        return table.samples or table
    in_rows = block.options.samples_in_rows
    if in_rows is False or (in_rows is None and not table.positions(roles.label)):
        names = {*table.column(0), *table.captions}
        if roles.label in names:
            titles = {roles.label, roles.group, roles.batch, *resolve(roles.covariates, names)}
            table.samples = _layout.rows_as_sheet(table, set(filter(None, titles)))
        elif in_rows is False:
            raise ValueError(
                f"{table.name} has no row {quoted(roles.label)} for the `label` option. Give a "
                "sample sheet in the `samples` option, or check the `orientation` option."
            )
    return table.samples or table


def find_columns(sheet: Table, roles: Roles, *, has_sheet: bool) -> Columns:
    label = sheet.label or roles.label
    if label is None or not sheet.positions(label):
        problem = (
            f"The `label` option must name the column of classes in {sheet.name}."
            if label is None
            else f"{sheet.name} has no column {quoted(label)} for the `label` option."
        )
        otherwise = " If a sample sheet has them, even in this workbook, use the `samples` option."
        advice = suggestion(label or "", sheet.header) + ("" if has_sheet else otherwise)
        raise ValueError(f"{problem} {advice}")
    columns = Columns(
        sheet.find(label, "label"),
        None if roles.group is None else sheet.find(roles.group, "group"),
        None if roles.batch is None else sheet.find(roles.batch, "batch"),
        {sheet.find(n, "covariates"): n for n in resolve(roles.covariates, sheet.header)},
    )
    if columns.label in (*columns.covariates, columns.batch):
        raise ValueError(
            f"{quoted(label)} is the label, so it cannot be a covariate or the batch. Leave it out."
        )
    return columns
