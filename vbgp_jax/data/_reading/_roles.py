"""Which columns hold the label, the group, the batch and the covariates, and in which table."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from vbgp_jax.data._reading import _sheet
from vbgp_jax.data._reading._cells import are_apart, mostly_distinct
from vbgp_jax.data._reading._inputs import StudyFiles
from vbgp_jax.data._reading._layout import either_way
from vbgp_jax.data._reading._options import Options, resolve
from vbgp_jax.data._reading._table import Table
from vbgp_jax.internal.messages import listing, quoted, suggestion


class Sheet(NamedTuple):
    """The table with those columns, and their places. A covariate keeps the name it was given."""

    table: Table
    label: int | None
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

    def read(
        self, ids: pd.Series, classes: list[str], known: Collection[str] = (), or_none: bool = False
    ) -> pd.DataFrame:
        """Those columns, for the rows of `ids` with a wanted label, `or_none`.

        A model has `known` names.
        """
        typed = [] if self.label is None else self.table.column(self.label)
        classes, notes = resolve(classes, set(typed)), self.table.notes
        text = _sheet.read_text(self.table, self.used, self.named, {*classes, *known})
        text = text.reindex(ids.index, fill_value="")
        if self.label is None:
            return text
        labels = text[self.label].set_axis(ids)
        marks = {typed[row] for row in text.index[labels == ""] if row < len(typed)} - {"", "NA"}
        notes.left_out("mark", "for no label, which the `classes` option can keep", sorted(marks))
        is_spared = (labels == "").to_numpy() & or_none
        chosen = _sheet.choose_labelled(labels[~is_spared], classes, notes, known)
        text.loc[~is_spared, self.label] = chosen.to_numpy()
        text = text[(text[self.label] != "") | is_spared].copy()
        for noun, j in ("group", self.group), ("batch", self.batch):
            if j is None:
                continue
            if lone := list(ids[text.index[text[j] == ""]]):
                raise ValueError(
                    f"There is no {noun} for {listing(lone)}. Give a sample that stands alone a "
                    f"{noun} of its own, or use the `drop` option."
                )
            text[j] = _sheet.unify(text[j].set_axis(ids[text.index]), noun, notes).to_numpy()
        return text


def own_sheet(table: Table, roles: Options) -> Table:
    """What describes the samples within a table: the table itself, or its captions and rows."""
    if table.samples_in_rows:
        return table
    covariates = resolve(roles.covariates, {*table.column(0), *table.captions})
    label = roles.label or table.label
    corner = "" if mostly_distinct(table.header) else table.header[0]
    is_above = table.caption(label) or (corner and table.positions(label) == [0])  # as in LEfSe
    if table.samples_in_rows is None and not is_above and table.positions(label):
        return table
    across = table.sideways([*filter(None, [label, roles.group, roles.batch, *covariates, corner])])
    if table.samples_in_rows is False or not table.positions(label):
        return across if table.samples_in_rows is False or across.positions(label) else table
    # A corner's title is that of a row and of a column. Only one of them will repeat its names.
    fitting = [t for t in (table, across) if not are_apart(t.column(t.positions(label)[0]))]
    if len(fitting) == 2:
        raise either_way(table, f"label {quoted(label)}")
    return [*fitting, table][0]


def find_sheet(inputs: StudyFiles, *, is_new: bool) -> Sheet:
    """New samples need no label, but they need every covariate of the model."""
    roles = inputs.options
    table = inputs.sheet or own_sheet(inputs.tables[0], roles)
    label = (table.label if len(table.header) == 2 else None) or roles.label or table.label
    if is_new and (lacking := [name for name in roles.covariates if not table.positions(name)]):
        raise ValueError(
            f"The model needs the covariate {quoted(lacking[0])}, which {table.name} lacks. Give a "
            f"sheet with {listing(roles.covariates)} in the `samples` option."
        )
    if is_new and not (roles.label or (inputs.sheet and label)):
        label = None
    elif not table.positions(label):
        problem = f"{table.name} has no column {quoted(label)} for the `label` option."
        if label is None:
            problem = f"The `label` option must name the column of classes in {table.name}."
        otherwise = "If a sample sheet has them, even in this workbook, use the `samples` option."
        advice = suggestion(label or "", [*table.captions, *table.header])
        raise ValueError(f"{problem} {advice}{'' if inputs.sheet else f' {otherwise}'}")
    titles = {"label": label, "group": roles.group, "batch": roles.batch}.items()
    label_at, group, batch = (table.find(t, role) if t and label else None for role, t in titles)
    covariates = {table.find(n, "covariates"): n for n in resolve(roles.covariates, table.header)}
    if label and label_at in (*covariates, batch):
        raise ValueError(f"{quoted(label)} is the label. Leave it out as a covariate or a batch.")
    return Sheet(table, label_at, group, batch, covariates)
