"""Which columns hold the outcome, the group, the batch and the covariates, and in which table."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.data._reading import _sheet
from vbgp_jax.data._reading._cells import are_apart, mostly_distinct
from vbgp_jax.data._reading._inputs import StudyFiles
from vbgp_jax.data._reading._layout import either_way
from vbgp_jax.data._reading._options import Options, event_readings, resolve
from vbgp_jax.data._reading._outcome import read_outcome
from vbgp_jax.data._reading._table import Table
from vbgp_jax.internal.messages import listing, quoted, suggestion


class Sheet(NamedTuple):
    """The table with those columns, and their places. A covariate keeps the name it was given.

    The `outcome` has them by option, and `event_values` are what followed the = of its `event`.
    """

    table: Table
    outcome: dict[str, int]
    group: int | None
    batch: int | None
    covariates: dict[int, str]
    event_values: str | None

    @property
    def label(self) -> int | None:
        """The outcome's first column."""
        return next(iter(self.outcome.values()), None)

    @property
    def used(self) -> list[int]:
        return list(dict.fromkeys([*self.outcome.values(), *self.named, *self.covariates]))

    @property
    def named(self) -> list[int]:
        """Those of names, and not of quantities."""
        columns = *map(self.outcome.get, ("label", "event")), self.group, self.batch
        return [j for j in columns if j is not None]

    def read(
        self, ids: pd.Series, classes: list[str], known: Collection[str] = (), or_none: bool = False
    ) -> tuple[pd.DataFrame, np.ndarray | None]:
        """Those columns and the outcomes, for the rows of `ids` with a wanted outcome, `or_none`.

        A model has `known` names.
        """
        typed = [] if self.label is None else self.table.column(self.label)
        classes, notes = resolve(classes, set(typed)), self.table.notes
        # A number among the `missing` must leave two classes, and is a name like any other batch's.
        fewest_left = {j: 2 if j in self.outcome.values() else np.inf for j in self.named}
        text = _sheet.read_text(self.table, self.used, fewest_left, {*classes, *known})
        text = text.reindex(ids.index, fill_value="")
        if self.label is None:
            return text, None
        if "label" in self.outcome:
            labels = text[self.label].set_axis(ids)
            marks = {typed[row] for row in text.index[labels == ""] if row < len(typed)}
            why = "for no label, which the `classes` option can keep"
            notes.left_out("mark", why, sorted(marks - {"", "NA"}))
            is_spared = (labels == "").to_numpy() & or_none
            chosen = _sheet.choose_labelled(labels[~is_spared], classes, notes, known)
            text.loc[~is_spared, self.label] = chosen.to_numpy()
            is_kept = (text[self.label] != "").to_numpy() | is_spared
            y = text[self.label].to_numpy(str)
        else:
            columns = self.outcome.items()
            fields = [_sheet.Field.of(self.table, o, j, text[j].set_axis(ids)) for o, j in columns]
            y, is_known = read_outcome(fields, self.event_values, or_none)
            is_kept = is_known | or_none
        text = text[is_kept].copy()
        for noun, j in ("group", self.group), ("batch", self.batch):
            if j is None:
                continue
            if lone := list(ids[text.index[text[j] == ""]]):
                raise ValueError(
                    f"There is no {noun} for {listing(lone)}. Give a sample that stands alone a "
                    f"{noun} of its own, or use the `drop` option."
                )
            text[j] = _sheet.unify(text[j].set_axis(ids[text.index]), noun, notes).to_numpy()
        return text, y[is_kept]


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
    titles = [label, *event_readings(roles.outcome.get("event", "")), roles.group, roles.batch]
    across = table.sideways([*filter(None, [*titles, *covariates, corner])])
    if table.samples_in_rows is False or not table.positions(label):
        return across if table.samples_in_rows is False or across.positions(label) else table
    # A corner's title is that of a row and of a column. Only one of them will repeat its names.
    fitting = [t for t in (table, across) if not are_apart(t.column(t.positions(label)[0]))]
    if len(fitting) == 2:
        raise either_way(table, f"label {quoted(label)}")
    return [*fitting, table][0]


def find_sheet(inputs: StudyFiles, *, is_new: bool) -> Sheet:
    """New samples need no outcome, but they need every covariate of the model."""
    roles = inputs.options
    table, titles = inputs.sheet or own_sheet(inputs.tables[0], roles), dict(roles.outcome)
    if is_new and (lacking := [name for name in roles.covariates if not table.positions(name)]):
        raise ValueError(
            f"The model needs the covariate {quoted(lacking[0])}, which {table.name} lacks. Give a "
            f"sheet with {listing(roles.covariates)} in the `samples` option."
        )
    if roles.kind in (None, "classes"):
        label = (table.label if len(table.header) == 2 else None) or roles.label or table.label
        is_asked = not is_new or roles.label or (inputs.sheet and label)
        titles = {"label": label or ""} if is_asked else {}
    event_values = None
    if "event" in titles:
        readings = event_readings(titles["event"])
        titles["event"] = next(filter(table.positions, readings), [*readings][-1])
        event_values = readings[titles["event"]]
    for option, title in titles.items():
        if not table.positions(title):
            raise _lacks(table, option, title, has_sheet=inputs.sheet is not None)
    outcome = {option: table.find(title, option) for option, title in titles.items()}
    others = {"group": roles.group, "batch": roles.batch}.items()
    group, batch = (table.find(t, role) if t and outcome else None for role, t in others)
    covariates = {table.find(n, "covariates"): n for n in resolve(roles.covariates, table.header)}
    if len({*outcome.values()}) < len(outcome):
        raise ValueError("The `time` and `event` options name the same column. Give each its own.")
    for option, j in outcome.items():
        if j in (*covariates, batch):
            raise ValueError(
                f"{quoted(titles[option])} is the {option}. Leave it out as a covariate or a batch."
            )
    return Sheet(table, outcome, group, batch, covariates, event_values)


def _lacks(table: Table, option: str, title: str, *, has_sheet: bool) -> ValueError:
    problem = f"{table.name} has no column {quoted(title)} for the `{option}` option."
    advice = suggestion(title, [*table.captions, *table.header])
    if not title:
        problem = f"The `label` option must name the column of classes in {table.name}."
        advice += (
            " For a number use the `response` option, and for survival the `time` and `event` "
            "options."
        )
    otherwise = " If a sample sheet has them, even in this workbook, use the `samples` option."
    return ValueError(f"{problem} {advice}{otherwise * (not has_sheet)}")
