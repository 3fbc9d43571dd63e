"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class Method(StrEnum):
    NONE = "none"
    LOG2 = "log2"
    LOG_CPM = "log-cpm"


def option(metavar: str, help: str, **settings: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, **settings)


def split(lists: list[str] | None) -> list[str]:
    """The items of a comma-separated flag, which may be given more than once."""
    return [item.strip() for text in lists or [] for item in text.split(",") if item.strip()]


Table = Annotated[
    str,
    typer.Argument(
        metavar="TABLE",
        help="CSV, TSV, xlsx, Parquet, GCT, a GEO series matrix, h5ad, or a public set's name.",
    ),
]
Samples = Annotated[
    Path | None, option("FILE", "A sample sheet, with a row for each sample, or a CLS file.")
]
Label = Annotated[
    str | None, option("NAME", "The column of classes: in the sample sheet, or else in the table.")
]
Id = Annotated[
    str | None, option("COLUMN", "The sample IDs or, if features are rows, their names.")
]
Drop = Annotated[list[str] | None, option("LIST", "Columns, features or samples to leave out.")]
Classes = Annotated[list[str] | None, option("LIST", "Keep only the samples of these classes.")]
Sheet = Annotated[str | None, option("NAME", "A workbook's sheet.  [default: the first]")]
Missing = Annotated[
    list[str] | None,
    option("LIST", "What else stands for a missing value, such as 0 in proteomics."),
]
Transform = Annotated[Method, typer.Option(help="log2 for intensities, log-cpm for counts.")]
Top = Annotated[int | None, option("N", "Keep the N features of highest variance.", min=1)]
Seed = Annotated[
    int, option("N", "Seeds the splits, the shuffles and the sampler.", min=0, max=2**32 - 1)
]
Device = Annotated[
    str | None, option("NAME", "Where vbgp and spike-slab are fitted: cpu, gpu, gpu:1, ...")
]
NoCache = Annotated[
    bool,
    typer.Option(
        "--no-cache", envvar="VBGP_NO_CACHE", help="Neither read nor keep compiled code on disk."
    ),
]
