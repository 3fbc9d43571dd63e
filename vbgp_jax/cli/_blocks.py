"""The tables of a command: TABLE, and each --block NAME=FILE[:TRANSFORM]."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import typer

from vbgp_jax.cli._options import Imputation, Transform
from vbgp_jax.internal.messages import quoted

_SETTINGS: dict[str, Callable[[str], Any]] = {
    "transform": Transform,
    "floor": float,
    "ceiling": float,
    "detected": float,
    "impute": Imputation,
    "top": int,
    "missing": float,
}
_READING = ("id", "sheet", "orientation", "sep", "decimal", "encoding")
_PARSERS = _SETTINGS | dict.fromkeys(_READING, str)


class Tables(NamedTuple):
    """Each block's file, where TABLE has the name "", and the settings given with it."""

    files: dict[str, str]
    settings: dict[str, dict[str, Any]]

    def for_training(self) -> str | dict[str, str]:
        """Beside other blocks, TABLE is named after its file."""
        return self._naming_table(Path(self.files.get("", "")).name.partition(".")[0] or "table")

    def for_model(self, model: Any) -> str | dict[str, str]:
        """Beside other blocks, TABLE is the one that they leave."""
        blocks = (name.partition(":")[0] for name in model.feature_names_in_)
        return self._naming_table(next((b for b in blocks if b not in self.files), "table"))

    def are_named_for(self, model: Any) -> bool:
        """Whether there is no doubt which of the model's blocks each table is."""
        return "" not in self.files or len(self.files) == len(model.preparations_)

    def preparation(self, block: str) -> dict[str, Any]:
        return {key: v for key, v in self.settings.get(block, {}).items() if key in _SETTINGS}

    def reading(self, arguments: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
        """A reader's arguments, by block where a block has its own."""
        own = {key for settings in self.settings.values() for key in settings if key in _READING}
        return arguments | {
            key: {name: self.settings.get(name, {}).get(key, arguments[key]) for name in names}
            for key in own
        }

    def _naming_table(self, name: str) -> str | dict[str, str]:
        if list(self.files) == [""]:
            return self.files[""]
        if "" in self.files and name in self.files:
            raise ValueError(f"TABLE would be a second block {quoted(name)}. Give it as a --block.")
        return {block or name: file for block, file in self.files.items()}


def parse_tables(table: str | None, blocks: list[str] | None) -> Tables:
    if table is None and not blocks:
        raise typer.BadParameter("Give a TABLE, or a --block for each table.")
    tables = Tables({} if table is None else {"": table}, {})
    for text in blocks or []:
        name, _, file = (part.strip() for part in text.partition("="))
        if not name or not file or name in tables.files:
            raise _bad(text, "Write NAME=FILE, with another name for each block.")
        # A colon may also belong to the path, as in C:\data.
        before, _, after = file.rpartition(":")
        has_settings = before and not os.path.exists(file) and not {"/", "\\"} & set(after)
        tables.files[name] = before if has_settings else file
        tables.settings[name] = _parse_settings(text, after) if has_settings else {}
    return tables


def _parse_settings(text: str, items: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for item in items.split(","):
        key, _, value = (part.strip() for part in item.rpartition("="))
        key = key or "transform"
        try:
            parsed = _PARSERS[key]("," if value == "comma" else value)
        except (KeyError, ValueError):
            others = ", ".join(f"{name}=" for name in _PARSERS if name != "transform")
            raise _bad(
                text,
                f"After the colon, give one of {', '.join(Transform)}, and any of {others} with a "
                f"value, not {quoted(item)}.",
            ) from None
        settings[key] = (*settings.get(key, ()), parsed) if key == "missing" else parsed
    return settings


def _bad(text: str, remedy: str) -> typer.BadParameter:
    return typer.BadParameter(f"{quoted(text)}. {remedy}", param_hint="--block")
