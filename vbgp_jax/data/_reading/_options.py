"""What the user says about how to read, checked and in one form."""

from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

from vbgp_jax.data._reading._cells import as_text
from vbgp_jax.internal.messages import listing, quoted
from vbgp_jax.internal.outcomes import Kind

FilePath = str | PathLike[str]
Tables = FilePath | Mapping[str, FilePath]
Names = str | float | Iterable[str | float] | None
_Value = TypeVar("_Value")
ByBlock: TypeAlias = _Value | Mapping[str, _Value]
BY_BLOCK = ("id", "sheet", "missing", "orientation", "long", "sep", "decimal", "encoding")

# The options that name each kind of outcome.
OUTCOMES: dict[Kind, tuple[str, ...]] = {
    "classes": ("label",),
    "numbers": ("response",),
    "survival": ("time", "event"),
}

_IN_ROWS = {"samples-in-rows": True, "samples-in-columns": False, "rows": True, "columns": False}
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that both readers take. None, or nothing, leaves a choice to the reader."""

    samples: Path | None
    outcome: dict[str, str]  # the columns' titles, by option
    group: str | None
    batch: str | None
    covariates: list[str]
    classes: list[str]
    id: str | None
    drop: list[str]
    sheet: str | None
    samples_sheet: str | None
    missing: list[str]
    samples_in_rows: bool | None
    long: list[str]
    sep: str | None
    decimal: str | None
    encoding: str | None
    matched_only: bool
    long_is_a_hint: bool = False  # A model remembers it, so a wide table will do as well.

    @property
    def kind(self) -> Kind | None:
        return next((kind for kind, own in OUTCOMES.items() if own == (*self.outcome,)), None)

    @property
    def label(self) -> str | None:
        """The title of the outcome's first column, by which a sample sheet is known."""
        return next(iter(self.outcome.values()), None)

    @classmethod
    def by_block(cls, given: Mapping[str, Any], blocks: Collection[str]) -> dict[str | None, Self]:
        """From a reader's arguments. Those for the sample sheet are under None."""
        specific = {key: given[key] for key in BY_BLOCK if isinstance(given[key], Mapping)}
        for option, values in specific.items():
            if unknown := [block for block in values if block not in blocks]:
                raise ValueError(
                    f"The `{option}` option names {listing(unknown)}, which is not a block. Give "
                    "the tables as a dict with the same names."
                )
        own = {b: {key: values.get(b) for key, values in specific.items()} for b in [None, *blocks]}
        return {block: cls._parse({**given, **values}) for block, values in own.items()}

    @classmethod
    def _parse(cls, given: Mapping[str, Any]) -> Self:
        sep, long = _SEPARATORS.get(given["sep"], given["sep"]), _split(given["long"])
        ways = "samples-in-rows or samples-in-columns"
        for option, is_valid, remedy in [
            ("orientation", given["orientation"] in _IN_ROWS, ways),
            ("long", len(set(long)) == len(long) == 3, "three columns, as SAMPLE,FEATURE,VALUE"),
            ("sep", len(sep or "") == 1 and sep not in '"\r\n', "one character, or tab"),
            ("decimal", given["decimal"] in (".", ","), "'.' or ','"),
        ]:
            if (value := given[option]) and not is_valid:
                raise ValueError(f"The `{option}` option takes {remedy}, not {quoted(value)}.")
        titles = ("group", "batch", "id", "sheet", "samples_sheet", "decimal", "encoding")
        names: dict[str, Any] = {key: as_text(given[key]) or None for key in titles}
        names |= {key: whole_names(given.get(key)) for key in ("covariates", "classes", "drop")}
        return cls(
            **names,
            outcome=_outcome(given),
            samples=None if given["samples"] is None else Path(given["samples"]).expanduser(),
            missing=_split(given["missing"]),
            samples_in_rows=None if long else _IN_ROWS.get(given["orientation"]),
            long=long,
            sep=sep or None,
            matched_only=given["matched_only"],
        )


def _outcome(given: Mapping[str, Any]) -> dict[str, str]:
    titles = {option: as_text(given[option]) for own in OUTCOMES.values() for option in own}
    named = {option: title for option, title in titles.items() if title}
    if sum(not named.keys().isdisjoint(own) for own in OUTCOMES.values()) > 1:
        first, second, *_ = named
        raise ValueError(
            f"The `{first}` and `{second}` options name two outcomes. Choose one: classes with the "
            "`label` option, a number with the `response` option, or survival with the `time` and "
            "`event` options."
        )
    if [*named] == ["time"]:
        raise ValueError(
            "The `time` option needs the `event` option, for the column that says who had the "
            "event and who was censored. If no time is censored, use the `response` option."
        )
    if [*named] == ["event"]:
        raise ValueError(
            "The `event` option needs the `time` option, for the column of times to the event or "
            "to the last follow-up."
        )
    if named and "label" not in named and whole_names(given["classes"]):
        raise ValueError(
            "The `classes` option goes only with the `label` option. To leave out samples, use the "
            "`drop` option."
        )
    return named


def how_to_name(kind: Kind) -> str:
    own = " and ".join(f"`{option}`" for option in OUTCOMES[kind])
    return f"Name each sample's true outcome with the {own} option{'s' * (kind == 'survival')}."


def event_readings(text: str) -> dict[str, str | None]:
    """What "status=dead" may mean, as a title and its values. Either may have an = of its own."""
    cuts = [n for n, character in enumerate(text) if character == "="]
    return {text: None, **{text[:n].strip(): text[n + 1 :] for n in reversed(cuts)}}


def table_paths(tables: Tables) -> dict[str, Path]:
    if not isinstance(tables, Mapping):
        return {"": Path(tables).expanduser()}
    if not tables or not all(isinstance(n, str) and n and ":" not in n for n in tables):
        raise ValueError(
            f"Name each block with text that has no colon, not {listing(tables) or 'nothing'}."
        )
    return {name: Path(path).expanduser() for name, path in tables.items()}


def whole_names(option: Names) -> list[str]:
    """The option's items, each of which may yet be a list with commas: see `resolve`."""
    items = option if isinstance(option, Iterable) and not isinstance(option, str) else [option]
    return [name for name in map(as_text, items) if name]


def _split(option: Names) -> list[str]:
    return whole_names(option.split(",") if isinstance(option, str) else option)


def resolve(items: list[str], known: Container[str]) -> list[str]:
    """Split items at their commas, except those that belong to a `known` name."""
    names = []
    for item in items:
        pieces = item.split(",")
        while pieces:
            runs = range(min(len(pieces), 20), 1, -1)
            size = next((n for n in runs if ",".join(pieces[:n]).strip() in known), 1)
            names.append(",".join(pieces[:size]))
            del pieces[:size]
    return whole_names(names)
