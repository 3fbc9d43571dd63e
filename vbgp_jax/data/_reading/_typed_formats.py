"""Formats whose columns have types: Parquet, AnnData and R's."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from vbgp_jax.data._reading._cells import MISSING_VALUES, as_text
from vbgp_jax.data._reading._files import blaming, check_shape, check_size
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._table import FrameTable, Table
from vbgp_jax.internal.messages import listing

R_SIGNATURES = (b"X\n\0\0\0", b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"A\n2\n", b"A\n3\n")


def read_parquet(path: Path) -> Table:
    from pyarrow import parquet, types

    with blaming(path.name, "a Parquet"):
        metadata, schema = parquet.read_metadata(path), parquet.read_schema(path)
    check_shape(path.name, metadata.num_rows, metadata.num_columns)
    # One long text may be shared by any number of cells, so measure it while it still is.
    texts = [f.name for f in schema if types.is_string(f.type) or types.is_large_string(f.type)]
    with blaming(path.name, "a Parquet"):
        shared = parquet.read_table(path, columns=texts, read_dictionary=texts) if texts else []
        size = sum(
            len(entry["values"] or "") * entry["counts"]
            for column in shared
            for entry in column.value_counts().to_pylist()
        )
    check_size(path.name, size)
    with blaming(path.name, "a Parquet"):
        frame = pd.read_parquet(path)
    return FrameTable(path.name, frame)


def read_h5ad(path: Path, notes: Notes) -> Table:
    try:
        import anndata
    except ImportError:
        raise ValueError(
            f"Reading {path.name} needs anndata. Install it with: pip install 'vbgp_jax[h5ad]'"
        ) from None

    with blaming(path.name, "an h5ad"):
        data: Any = anndata.read_h5ad(path, backed="r")
    with closing(data.file):
        check_shape(path.name, *data.shape)
        if "X" not in data.file:
            raise ValueError(f"{path.name} has no matrix X. Copy the layer to use into X.")
        with blaming(path.name, "an h5ad"):
            values = data.X[:]
        if data.raw is not None:
            notes.warn(
                f"Read X of {path.name}, and left out its .raw, of {data.raw.n_vars:,} features. "
                "If X was scaled or its genes were selected, write adata.raw.to_adata() instead."
            )
    notes.left_out("layer", f"of {path.name} other than X", list(filter(None, data.layers)))
    frame = pd.DataFrame(
        values.toarray() if issparse(values) else values, data.obs_names, data.var_names
    )
    table = FrameTable(path.name, frame)
    table.captions = {str(key): ["", *map(as_text, cells)] for key, cells in data.var.items()}
    # AnnData lets the index share its name with a column.
    table.samples = FrameTable(path.name, data.obs.rename_axis("obs_names"))
    table.samples.nulls = MISSING_VALUES
    table.samples_in_rows = True
    return table


def read_r_frames(name: str, content: bytes) -> dict[str, pd.DataFrame]:
    """The matrices and data frames of an rds or RData file, also those in lists, by R's names."""
    import rdata

    repeated: list[str] = []

    def make_frame(columns: Any, attributes: Any) -> pd.DataFrame:
        """rdata keeps only the last column of each name."""
        names = pd.Index(attributes.get("names", []))
        repeated.extend(names[names.duplicated()])
        return rdata.conversion.dataframe_constructor(columns, attributes)

    constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "data.frame": make_frame}
    with blaming(name, "a plain R data", "save the table alone, with no functions"):
        parsed = rdata.parser.parse_data(
            content, extension=".rda" if content[:1] == b"R" else ".rds"
        )
        frames = dict(
            _frames("", rdata.conversion.convert(parsed, constructors, default_encoding="utf-8"))
        )
    if repeated:
        raise ValueError(
            f"A data frame in {name} has several columns {listing(repeated)}. In R, rename them, "
            "or save it as a matrix."
        )
    if not frames:
        raise ValueError(
            f"{name} is an R data file with no data frame, and no matrix with column names. In R, "
            "save one, such as as.matrix(assay(x)) or exprs(x), with its dimnames."
        )
    return frames


def _frames(name: str, value: Any) -> Iterator[tuple[str, pd.DataFrame]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _frames(f"{name}${key}" if name else str(key), item)
    elif getattr(value, "ndim", 0) == 2 and not isinstance(value, np.ndarray):  # It has names.
        frame = value if isinstance(value, pd.DataFrame) else value.to_pandas()
        has_row_names = not isinstance(frame.index, pd.RangeIndex)
        yield name, frame.rename_axis(None) if has_row_names else frame.reset_index(drop=True)
