"""The options that several commands share."""

import functools
import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from vbgp_jax.internal.messages import logger, quoted


class Transform(StrEnum):
    AUTO = "auto"
    NONE = "none"
    LOG2 = "log2"
    LOG_SHARE = "log-share"
    LOG_CPM = "log-cpm"
    TMM = "tmm"
    CLR = "clr"
    RANK = "rank"


class Imputation(StrEnum):
    MEDIAN = "median"
    HALF_MIN = "half-min"


def option(metavar: str, help: str, **settings: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, **settings)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


def share(metavar: str, help: str) -> Any:
    """An option that lies between 0 and 1, and may be typed as a percentage."""

    def parse(text: str) -> float:
        number = text.strip().removesuffix("%")
        with suppress(ValueError):
            if 0 < (value := float(number) / (100 if "%" in text else 1)) < 1:
                return value
        raise typer.BadParameter(f"Give a share between 0 and 1, as in 0.9 or 90%, not {text!r}.")

    return option(metavar, help, parser=parse)


def split(lists: list[str] | None) -> list[str]:
    """The items of a comma-separated flag, which may be given more than once."""
    return [item.strip() for text in lists or [] for item in text.split(",") if item.strip()]


def unbundled(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer needs it: an option for each field of a dataclass, and --quiet."""
    own = inspect.signature(command).parameters
    bundles: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(bundle).parameters for name, bundle in bundles.items()}

    @functools.wraps(command)
    def run(*, quiet: bool, **given: Any) -> None:
        logger.setLevel(logging.WARNING if quiet else logging.INFO)
        for name, bundle in bundles.items():
            given[name] = bundle(**{field: given.pop(field) for field in fields[name]})
        command(**given)

    flat = [p for name in own for p in fields.get(name, {name: own[name]}).values()]
    keyword = inspect.Parameter.KEYWORD_ONLY
    flat.append(inspect.Parameter("quiet", keyword, default=False, annotation=_Quiet))
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


_Quiet = Annotated[
    bool, typer.Option("--quiet", help="Print no notes and no progress. Warnings and errors stay.")
]
Label = Annotated[
    str | None, option("NAME", "The column of classes: in the sample sheet, or else in the table.")
]
Classes = Annotated[list[str] | None, option("LIST", "Keep only the samples of these classes.")]


def _positive_time(text: str) -> float:
    with suppress(ValueError):
        if 0 < (time := float(text)) < float("inf"):
            return time
    raise typer.BadParameter(f"Give a positive number, in the unit of --time, not {text!r}.")


Horizon = Annotated[
    float | None,
    option(
        "TIME",
        "For survival: when the chance of being free of the event is judged, in the unit of "
        "--time.  [default: the model's own, or about the median time of the events]",
        parser=_positive_time,
    ),
]


@dataclass(frozen=True, kw_only=True)
class OutcomeOptions:
    """The columns of what is predicted. Each field is the readers' argument of that name."""

    label: Label = None
    response: Annotated[
        str | None, option("COLUMN", "In place of --label: the column of a number to predict.")
    ] = None
    time: Annotated[
        str | None,
        option(
            "COLUMN",
            "In place of --label, for survival: the column of times to the event, or else to the "
            "last follow-up.",
        ),
    ] = None
    event: Annotated[
        str | None,
        option(
            "COLUMN[=VALUES]",
            "With --time: the column that is 1 for an event, and 0 for a censored time. For any "
            "other coding, add the event's values, as in status=dead or status=1,2.",
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class RoleOptions(OutcomeOptions):
    """The sample sheet's columns that have a part in training."""

    group: Annotated[
        str | None,
        option("NAME", "The column of patients or pairs. Their samples are never split up."),
    ] = None
    batch: Annotated[
        str | None,
        option(
            "COLUMN",
            "The column of batches or sites. compare then tests for a signal within them. It "
            "corrects no values, and does not change a fitted model.",
        ),
    ] = None
    covariates: Annotated[
        list[str] | None,
        option("LIST", "Clinical columns of the sheet to use as well, such as age,sex."),
    ] = None
    classes: Classes = None


@dataclass(frozen=True, kw_only=True)
class Operating:
    """Where the positive class is called. Each field is the argument of that name in Python."""

    specificity: Annotated[
        float | None,
        share("SHARE", "Set the threshold to clear this share of controls, such as 0.9."),
    ] = None
    sensitivity: Annotated[
        float | None, share("SHARE", "Or set it to find this share of the cases.")
    ] = None
    prevalence: Annotated[
        float | None, share("SHARE", "The positive class's share where the test will be used.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Weighing:
    """How much the training samples count, for `stacked-gp` and panels."""

    class_weight: Annotated[
        str | None,
        option(
            "WEIGHTS", "For stacked-gp and panels: balanced, or a list such as case=3,control=1."
        ),
    ] = None
    sample_weight: Annotated[
        str | None,
        option("COLUMN", "For stacked-gp and panels: the sample sheet's column of weights."),
    ] = None

    def by_class(self) -> str | dict[str, float] | None:
        if self.class_weight is None or self.class_weight.strip().lower() == "balanced":
            return self.class_weight and "balanced"
        weights = {}
        for item in split([self.class_weight]):
            label, _, number = (part.strip() for part in item.rpartition("="))
            with suppress(ValueError):
                weights[label] = float(number)
            if not label or not 0 < weights.get(label, 0) < float("inf"):
                raise ValueError(
                    "--class-weight takes balanced, or classes with positive numbers, as in "
                    f"case=3, not {quoted(item)}."
                )
        return weights


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read files. Each field is the readers' argument of that name."""

    samples: Annotated[
        Path | None, option("FILE", "A sample sheet, with a row for each sample, or a CLS file.")
    ] = None
    matched_only: Annotated[
        bool,
        typer.Option("--matched-only", help="Leave out the sheet's samples that a table lacks."),
    ] = False
    id: Annotated[
        str | None,
        option(
            "COLUMN",
            "The table's column of sample IDs or, if its rows are features, of their names.",
        ),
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
    orientation: Annotated[
        str | None, option("WAY", "samples-in-rows or samples-in-columns, if the guess is wrong.")
    ] = None
    sep: Annotated[str | None, option("CHARACTER", "The separator, such as ';' or tab.")] = None
    decimal: Annotated[str | None, option("MARK", "The decimal mark, '.' or ','.")] = None
    encoding: Annotated[
        str | None,
        option(
            "NAME", "The text files' encoding, such as cp1250.  [default: Unicode, or else cp1252]"
        ),
    ] = None

    def arguments(self) -> dict[str, Any]:
        return vars(self) | {"missing": split(self.missing)}


@dataclass(frozen=True, kw_only=True)
class Preparing:
    """The settings of `Preparation`, for each block that has none of its own."""

    transform: Annotated[
        Transform,
        option(
            "NAME",
            "auto normalises counts, logs raw intensities, and leaves other values alone. Or "
            f"choose one of {', '.join(list(Transform)[1:])}. rank suits samples from any "
            "platform.",
        ),
    ] = Transform.AUTO
    floor: Annotated[float | None, option("VALUE", "Raise lower values to this first.")] = None
    ceiling: Annotated[float | None, option("VALUE", "Lower higher values to this first.")] = None
    detected: Annotated[
        float | None,
        option(
            "SHARE",
            "Keep the features that are detected in at least this share of samples.",
            min=0,
            max=1,
        ),
    ] = None
    impute: Annotated[
        Imputation,
        typer.Option(help="What fills a gap. Use half-min for values too low to detect."),
    ] = Imputation.MEDIAN
    top: Annotated[int | None, option("N", "Keep the N features of highest variance.", min=1)] = (
        None
    )


Table = Annotated[
    str | None,
    argument(
        "TABLE",
        "The measurements, as text, a workbook, Parquet, rds, GCT, GEO or h5ad. Or the name of a "
        "public set, such as colon.",
    ),
]
Blocks = Annotated[
    list[str] | None,
    option(
        "NAME=FILE[:TRANSFORM]",
        "One of several tables, such as protein=p.tsv:log2,missing=0,impute=half-min.",
    ),
]
Model = Annotated[Path, argument("MODEL", "A file from vbgp fit or align, or from save_model.")]
NewTable = Annotated[
    str | None, argument("TABLE", "New samples, in the units that the model is for.")
]
NewBlocks = Annotated[
    list[str] | None, option("NAME=FILE", "The table of one of the model's blocks.")
]
FillMissing = Annotated[
    bool,
    typer.Option(
        "--fill-missing", help="Use typical training values for features that are absent."
    ),
]
Seed = Annotated[
    int, option("N", "The seed of all random choices, such as the folds.", min=0, max=2**32 - 1)
]
Device = Annotated[
    str | None, option("NAME", "Where the GPs and panels are fitted: cpu, gpu, gpu:1, ...")
]
NoCache = Annotated[
    bool,
    typer.Option(
        "--no-cache", envvar="VBGP_NO_CACHE", help="Neither read nor keep compiled code on disk."
    ),
]
