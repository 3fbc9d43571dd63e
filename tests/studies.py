"""A small made-up study, and ways to write it."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

IDS = [f"S{number:02}" for number in range(1, 13)]
SHEET = pd.DataFrame(
    {
        "dx": ["ill", "well"] * 6,
        "site": list("AAAABBBBCCCC"),
        "age": [61, 45, np.nan, 70, 52, 38, 66, 59, 73, 41, 55, 48],
        "sex": ["F", "M", "M", np.nan] * 3,
    },
    pd.Index(IDS, name="sample"),
)


def make_counts(seed=0, ids=IDS, n_genes=40):
    """Genes x samples. Each gene's mean is the same whatever the seed."""
    means = np.random.default_rng(0).lognormal(6, 1.2, (n_genes, 1))
    rng = np.random.default_rng(seed + 1)
    values = rng.poisson(means * rng.lognormal(0, 0.3, (n_genes, len(ids)))).astype(float)
    return pd.DataFrame(values, pd.Index([f"G{n}" for n in range(n_genes)], name="gene"), ids)


COUNTS = make_counts()


def save(name, content, **options):
    """Write a frame or text to the working folder."""
    if isinstance(content, str):
        Path(name).write_text(content, encoding="utf-8")
    else:
        content.to_csv(name, **{"float_format": "%.10g", **options})
    return name


def for_r(frame):
    """rdata writes text only from arrays of objects, which pandas 3 no longer makes of it."""
    text = frame.select_dtypes(exclude="number").columns
    return frame.astype(dict.fromkeys(text, object)).set_axis(frame.index.astype(object))


def warned(reader, *args, **options):
    """What a reader returns, and the text of its warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = reader(*args, **options)
    return result, " ".join(str(w.message) for w in caught if issubclass(w.category, UserWarning))


def assert_holds(data, table=COUNTS):
    pd.testing.assert_frame_equal(data.X, table.T, check_names=False)
