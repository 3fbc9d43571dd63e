"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class Method(StrEnum):
    NONE = "none"
    LOG2 = "log2"
    LOG_CPM = "log-cpm"
    TMM = "tmm"
    CLR = "clr"


class Imputation(StrEnum):
    MEDIAN = "median"
    HALF_MIN = "half-min"


def option(metavar: str, help: str, **settings: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, **settings)


def split(lists: list[str] | None) -> list[str]:
    """The items of a comma-separated flag, which may be given more than once."""
    return [item.strip() for text in lists or [] for item in text.split(",") if item.strip()]


def unbundled(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer needs it: with an option for each field of a dataclass parameter."""
    own = inspect.signature(command).parameters
    bundles: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(bundle).parameters for name, bundle in bundles.items()}

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, bundle in bundles.items():
            given[name] = bundle(**{field: given.pop(field) for field in fields[name]})
        command(**given)

    flat = [p for name in own for p in fields.get(name, {name: own[name]}).values()]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The sample sheet's columns that have a part in training."""

    label: Annotated[
        str | None,
        option("NAME", "The column of classes: in the sample sheet, or else in the table."),
    ] = None
    group: Annotated[
        str | None, option("NAME", "The column of patients or pairs that splits keep together.")
    ] = None
    batch: Annotated[
        str | None, option("COLUMN", "The batch or site. A verdict then looks beyond it.")
    ] = None
    covariates: Annotated[
        list[str] | None, option("LIST", "Columns of numbers or categories to add as features.")
    ] = None
    classes: Annotated[
        list[str] | None, option("LIST", "Keep only the samples of these classes.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Weighing:
    """How much the training samples count, for `stacked-gp`."""

    class_weight: Annotated[
        str | None,
        option("WEIGHTS", "For stacked-gp: balanced, or a list such as case=3,control=1."),
    ] = None
    sample_weight: Annotated[
        str | None, option("COLUMN", "For stacked-gp: the sample sheet's column of weights.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read files. Each field is the readers' argument of that name."""

    samples: Annotated[
        Path | None, option("FILE", "A sample sheet, with a row for each sample, or a CLS file.")
    ] = None
    matched_only: Annotated[
        bool, typer.Option("--matched-only", help="Leave out the samples that a table lacks.")
    ] = False
    id: Annotated[
        str | None, option("COLUMN", "The sample IDs or, if features are rows, their names.")
    ] = None
    drop: Annotated[
        list[str] | None, option("LIST", "Columns, features or samples to leave out.")
    ] = None
    missing: Annotated[
        list[str] | None,
        option("LIST", "What else stands for a missing value, such as 0 in proteomics."),
    ] = None
    sheet: Annotated[
        str | None, option("NAME", "The workbook's sheet, or R's object, with the values.")
    ] = None
    samples_sheet: Annotated[
        str | None, option("NAME", "The sheet or object of --samples that is the sample sheet.")
    ] = None
    long: Annotated[
        str | None,
        option("SAMPLE,FEATURE,VALUE", "The columns of a table with a row for each value."),
    ] = None
    orientation: Annotated[str | None, option("WAY", "samples-in-rows or samples-in-columns.")] = (
        None
    )
    sep: Annotated[str | None, option("CHARACTER", "The separator, such as ';' or tab.")] = None
    decimal: Annotated[str | None, option("MARK", "The decimal mark, '.' or ','.")] = None
    encoding: Annotated[
        str | None, option("NAME", "Such as cp1250.  [default: Unicode, or else cp1252]")
    ] = None

    def arguments(self) -> dict[str, Any]:
        return vars(self) | {"missing": split(self.missing)}


@dataclass(frozen=True, kw_only=True)
class Preparing:
    """The settings of `Preparation`, for each block that has none of its own."""

    transform: Annotated[
        Method,
        typer.Option(help="log2 for intensities, log-cpm or tmm for counts, clr for microbiomes."),
    ] = Method.NONE
    floor: Annotated[float | None, option("VALUE", "Raise lower values to this first.")] = None
    ceiling: Annotated[float | None, option("VALUE", "Lower higher values to this first.")] = None
    detected: Annotated[
        float | None,
        option("SHARE", "Keep the features detected in this share of samples.", min=0, max=1),
    ] = None
    impute: Annotated[Imputation, typer.Option(help="What fills a gap.")] = Imputation.MEDIAN
    top: Annotated[int | None, option("N", "Keep the N features of highest variance.", min=1)] = (
        None
    )


Table = Annotated[
    str | None,
    typer.Argument(
        metavar="TABLE",
        help="CSV, TSV, xlsx, Parquet, rds, GCT, GEO, h5ad, or a public set's name.",
        show_default=False,
    ),
]
Blocks = Annotated[
    list[str] | None,
    option(
        "NAME=FILE[:TRANSFORM]",
        "One of several tables, such as protein=p.tsv:log2,missing=0,impute=half-min.",
    ),
]
Seed = Annotated[
    int, option("N", "Seeds the splits, the shuffles and the sampler.", min=0, max=2**32 - 1)
]
Device = Annotated[
    str | None, option("NAME", "Where the three GPs are fitted: cpu, gpu, gpu:1, ...")
]
NoCache = Annotated[
    bool,
    typer.Option(
        "--no-cache", envvar="VBGP_NO_CACHE", help="Neither read nor keep compiled code on disk."
    ),
]
