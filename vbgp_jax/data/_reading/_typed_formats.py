"""Formats whose columns have types."""

from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.sparse import issparse

from vbgp_jax.data._reading._files import blaming, check_shape, check_size
from vbgp_jax.data._reading._table import FrameTable, Table

_MOST_TEXT_COLUMNS = 20


def typed_table(name: str, values: pd.DataFrame, side: pd.DataFrame | None = None) -> Table:
    """The `side` has further columns that describe the rows."""
    frame = values if side is None or side.empty else pd.concat([side, values], axis=1)
    table = FrameTable(name, frame)
    first, n_index = (len(table.header) - part.shape[1] for part in (values, frame))
    kinds = dict(enumerate(frame.dtypes, n_index))
    factors = {j for j, kind in kinds.items() if isinstance(kind, pd.CategoricalDtype)}
    texts = [j for j, kind in kinds.items() if kind.kind in "OU" and j not in factors]
    table.categories = {table.header[j] for j in factors}
    if len(texts) <= _MOST_TEXT_COLUMNS or len(texts) < len(kinds):  # Else all was saved as text.
        table.declare_text(texts)
    # Genotypes may all be factors. A few factors among numbers are no measurements.
    declared = {j for j in kinds if table.header[j] in table.categories}
    table.margin = {*range(n_index, first), *(declared if 2 * len(declared) < len(kinds) else ())}
    return table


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
    # Arrow gives back categories of numbers as plain numbers.
    fields = (schema.pandas_metadata or {}).get("columns", [])
    coded = [f["name"] for f in fields if f["pandas_type"] == "categorical" and f["name"] in frame]
    frame = frame.astype(dict.fromkeys(coded, "category")) if coded else frame
    return typed_table(path.name, frame)


def read_h5ad(path: Path) -> Table:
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
            values, n_raw = data.X[:], data.raw is not None and data.raw.n_vars
    obs = data.obs.rename_axis("obs_names")  # AnnData lets the index share its name with a column.
    dense = values.toarray() if issparse(values) else values
    table = typed_table(path.name, pd.DataFrame(dense, obs.index, data.var_names), obs)
    table.describe(data.var)
    table.margin.add(0)
    table.samples_in_rows, table.own_id = True, "obs_names"
    if n_raw:
        table.notes.warn(
            f"Read X of {path.name}, and left out its .raw, of {n_raw:,} features. "
            "If X was scaled or its genes were selected, write adata.raw.to_adata() instead."
        )
    table.notes.left_out("layer", f"of {path.name} other than X", list(filter(None, data.layers)))
    return table
