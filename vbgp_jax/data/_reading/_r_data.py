"""R's rds and RData files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from vbgp_jax.data._reading._files import blaming
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._typed_formats import typed_table
from vbgp_jax.internal.messages import listing

SIGNATURES = (b"X\n\0\0\0", b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"A\n2\n", b"A\n3\n")

Matrix = tuple[pd.DataFrame, dict[str, pd.Series]]  # with the vectors that are listed beside it


def read_matrices(name: str, content: bytes) -> dict[str, Matrix]:
    """The matrices and data frames, also those in lists, by R's names."""
    import rdata
    from rdata import conversion

    kinds, repeated = rdata.parser.RObjectType, []
    classes = {**conversion.DEFAULT_CLASS_MAP, "factor": _factor, "ordered": _factor}
    plain = conversion.SimpleConverter(classes, default_encoding="utf-8")

    def convert(item: Any) -> Any:
        """rdata loses the names and shapes of some vectors, and all but one column of a name."""
        if item.info.type is kinds.LIST:
            return conversion.convert_list(item, convert)
        about = conversion.convert_attrs(item, plain.convert)
        if "data.frame" in about.get("class", ()):
            names = pd.Index(about.get("names", []))
            repeated.extend(names[names.duplicated()])
        elif item.info.type is kinds.VEC:
            return conversion.convert_vector(item, convert, about)
        value = plain.convert(item)
        if isinstance(value, pd.DataFrame):
            return value.reset_index(drop=True) if isinstance(value.index, pd.RangeIndex) else value
        if not getattr(value, "ndim", 0) or len(shape := about.get("dim", [0])) > 2:
            return value
        values = pd.Series(getattr(value, "values", value).ravel("F"), about.get("names"))
        if len(shape) == 1:
            return values
        axes = about.get("dimnames") or ()
        axes = axes.values() if isinstance(axes, dict) else axes
        return pd.DataFrame(values.to_numpy().reshape(shape, order="F"), *axes)

    extension = ".rda" if content.startswith(b"R") else ".rds"
    with blaming(name, "a plain R data", "save the matrix alone"):
        parsed = rdata.parser.parse_data(content, extension=extension)
        found = dict(_matrices("", convert(parsed.object), {}))
    if repeated:
        raise ValueError(
            f"A data frame in {name} has several columns {listing(repeated)}. In R, rename them, "
            "or save it as a matrix."
        )
    # Without any names, only a vector beside it makes a matrix a table.
    named = {t: m for t, m in found.items() if not isinstance(m[0].columns, pd.RangeIndex)}
    if not (matrices := named or {t: m for t, m in found.items() if m[1]}):
        raise ValueError(
            f"{name} is an R data file with no data frame, and no matrix with column names. In R, "
            "save one, such as as.matrix(assay(x)) or exprs(x), with its dimnames."
        )
    return matrices


def _factor(codes: Any, about: Any) -> pd.Categorical:
    codes = pd.Series(getattr(codes, "values", codes)).fillna(0).to_numpy(int)
    return pd.Categorical(np.array([None, *about["levels"]], object)[codes])


def _matrices(name: str, value: Any, vectors: dict[str, pd.Series]) -> Iterator[tuple[str, Matrix]]:
    if isinstance(value, dict | list):
        items = value if isinstance(value, dict) else dict(enumerate(value, 1))
        beside = {str(key): item for key, item in items.items() if isinstance(item, pd.Series)}
        for key, item in items.items():
            yield from _matrices(f"{name}${key}" if name else str(key), item, beside)
    elif isinstance(value, pd.DataFrame):
        yield name, (value, vectors)


def as_table(name: str, frame: pd.DataFrame, vectors: dict[str, pd.Series]) -> Table:
    """The vectors that fit its rows or its columns describe them. A lone factor is the label."""
    rows, columns = (_fitting(vectors, axis) for axis in frame.axes)
    if is_unnamed := isinstance(frame.columns, pd.RangeIndex):
        frame = frame.rename(columns=lambda j: f"V{j + 1}")
    if rows.empty and not columns.empty and isinstance(frame.index, pd.RangeIndex):
        frame = frame.set_axis(np.arange(len(frame)) + 1)  # These may be the features.
    table = typed_table(name, frame, rows)
    table.describe(columns)
    factors = {title for title in [*rows, *columns] if vectors[title].dtype == "category"}
    table.label = factors.pop() if len(factors) == 1 else None
    if is_unnamed:
        table.notes.warn(f"{name} has no column names, so they are known only by their order.")
    return table


def _fitting(vectors: dict[str, pd.Series], axis: pd.Index) -> pd.DataFrame:
    """A vector is matched by its names, if it shares any, and otherwise by its length."""
    fitted = {}
    for title, vector in vectors.items():
        names = vector.index
        if not isinstance(names, pd.RangeIndex) and names.is_unique and names.isin(axis).any():
            fitted[title] = vector.reindex(axis).array
        elif len(vector) == len(axis) > 1:
            fitted[title] = vector.array
    return pd.DataFrame(fitted, axis)
