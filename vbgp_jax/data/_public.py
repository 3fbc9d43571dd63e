"""Nine published data sets, downloaded once and checked against a pinned checksum."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.data._dataset import Dataset, sha256

_GITHUB = "https://raw.githubusercontent.com"
_DATAMICROARRAY = f"{_GITHUB}/ramhiser/datamicroarray/a95f6f68ed3debf48ee54f198435fa12aa655b16/data"
_SCIKIT_FEATURE = (
    f"{_GITHUB}/jundongl/scikit-feature/48cffad4e88ff4b9d2f1c7baffb314d1b3303792/skfeature/data"
)


class _Transform(NamedTuple):
    apply: Callable[[pd.DataFrame], pd.DataFrame]
    note: str


_NONE = _Transform(lambda x: x, "The values are as published, with no transform.")
_LOG2 = _Transform(np.log2, "The values are log2 of the published ones.")
_LOG2_PLUS_ONE = _Transform(
    lambda x: np.log2(1 + x), "The values are log2(1 + x) of the published ones."
)
_CLIPPED_LOG2 = _Transform(
    lambda x: np.log2(x.clip(20, 16000)),
    "The values are log2 of the published ones, clipped first to [20, 16000].",
)


class _Source(NamedTuple):
    file: str
    sha256: str
    transform: _Transform
    citation: str
    address: str = _DATAMICROARRAY


_SOURCES = {
    "colon": _Source(
        "alon.RData",
        "76ea2ffa6226e29237bbe3f41a68ec42ca9ec3bbdbf3f19613cd254fd5fcc1c7",
        _LOG2,
        "Alon et al. (1999), PNAS 96, 6745-6750",
    ),
    "leukemia": _Source(
        "golub.RData",
        "594f5507597fb2352d210c803a88a218fbf6d1f2705372029e5738815216747b",
        _CLIPPED_LOG2,
        "Golub et al. (1999), Science 286, 531-537",
    ),
    "prostate": _Source(
        "singh.RData",
        "5197cdae41c6e25b9a59cfda23fd9434c25b7406ed1942c5ca074e140e5c2cff",
        _CLIPPED_LOG2,
        "Singh et al. (2002), Cancer Cell 1, 203-209",
    ),
    "lymphoma": _Source(
        "shipp.RData",
        "2f7b5fcb6dd874a67f7b463a5fc17d7e6b2ba69bd30277f8ec953b6b0b681e65",
        _CLIPPED_LOG2,
        "Shipp et al. (2002), Nature Medicine 8, 68-74",
    ),
    "breast_west": _Source(
        "west.RData",
        "2fad08fcf9f481f03235f33146046193f3e7eaf08887badc4b28542890d3e3bd",
        _NONE,
        "West et al. (2001), PNAS 98, 11462-11467",
    ),
    "breast_gravier": _Source(
        "gravier.RData",
        "6e84756200a8cc3032d18c7d60a60cf79b4236d5e19ac51413d15faf434d68ee",
        _NONE,
        "Gravier et al. (2010), Genes, Chromosomes and Cancer 49, 1125-1134",
    ),
    "arcene": _Source(
        "arcene.mat",
        "779d678207b9a8c0ba8f2f5ecdb2216d9f98bf475ab040e806797efd36331bc5",
        _LOG2_PLUS_ONE,
        "Guyon et al., the NIPS 2003 feature selection challenge",
        _SCIKIT_FEATURE,
    ),
    "srbct": _Source(
        "khan.RData",
        "06ecda9812126eb72e1a254b07b90aa8eea4cef9639d8511082c1e15bfdee802",
        _NONE,
        "Khan et al. (2001), Nature Medicine 7, 673-679",
    ),
    "breast_sorlie": _Source(
        "sorlie.RData",
        "bdba4227e67866862c6055528e9520fd7d082e07abf1f97215f3227d80c93ef4",
        _NONE,
        "Sørlie et al. (2001), PNAS 98, 10869-10874",
    ),
}

PUBLIC_DATASETS: tuple[str, ...] = tuple(_SOURCES)


def fetch_dataset(name: str, *, raw: bool = False) -> Dataset:
    """Load a published data set, downloading it on first use.

    Files are kept in the folder named by the environment variable ``VBGP_DATA_DIR``, or else in
    the user's cache. A folder that already holds the file is only read.

    Two of the sets are easy to misread:

    - The normal samples of "colon" come from the same patients as its tumours, so the samples are
      not independent. The file does not say which belong together, so `groups` is None, and
      cross-validation cannot keep a patient on one side of a split.
    - The labels of "breast_west" are lymph-node status, not oestrogen-receptor status.

    Parameters
    ----------
    name : str
        One of `PUBLIC_DATASETS`.
    raw : bool
        Return the values as published. By default, intensities are put on a log2 scale.

    Returns
    -------
    Dataset
        With text labels, the study in `citation` and the transform in `notes`.

    Raises
    ------
    OSError
        If the file is damaged or cannot be downloaded. The message says which file to put where.
    """
    if name not in PUBLIC_DATASETS:
        raise ValueError(f"No public data set is called {name!r}. Use {', '.join(_SOURCES)}.")
    source = _SOURCES[name]
    path = _local_copy(source)
    values, labels = _read_arcene(path) if path.suffix == ".mat" else _read_rdata(path)
    transform = _NONE if raw else source.transform
    return Dataset(
        transform.apply(values),
        labels,
        name=name,
        citation=source.citation,
        notes=(transform.note,),
        checksums={source.file: source.sha256},
    )


def _local_copy(source: _Source) -> Path:
    import pooch

    folder = Path(os.environ.get("VBGP_DATA_DIR") or pooch.os_cache("vbgp_jax")).expanduser()
    path = folder / source.file
    url = f"{source.address}/{source.file}"
    # Left to itself, pooch would overwrite a file whose checksum differs.
    if path.exists():
        if sha256(path) != source.sha256:
            raise OSError(
                f"{path} is not the published file: its checksum differs. Move it away to have "
                f"it downloaded again, or replace it with {url}"
            )
        return path
    try:
        pooch.retrieve(url, f"sha256:{source.sha256}", fname=source.file, path=folder)
    except (OSError, ValueError) as error:
        if isinstance(error, ValueError):
            cause = "what arrived has the wrong checksum"
        elif error.filename:
            cause = f"cannot write there: {error.strerror}"
        else:
            cause = "no network, or the server did not send it"
        raise OSError(
            f"Could not download {source.file} to {folder} ({cause}). Get {url} and save it as "
            f"{path}, or set VBGP_DATA_DIR to a folder that holds it."
        ) from error
    return path


def _read_rdata(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    import rdata

    content = rdata.read_rda(path, default_encoding="ascii")[path.stem]
    values = content["x"]
    # rdata gives a data frame, a plain array or, for a matrix with names, an xarray.
    names = values.to_pandas() if hasattr(values, "to_pandas") else values
    features = getattr(names, "columns", None)
    return _frame(values, features), np.asarray(content["y"], dtype=str)


def _read_arcene(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    from scipy.io import loadmat

    content = loadmat(path)
    return _frame(content["X"], None), np.where(content["Y"].ravel() > 0, "cancer", "normal")


def _frame(values: np.ndarray, features: pd.Index | None) -> pd.DataFrame:
    """Number the samples from 1, and the features too where they have no names."""
    n_samples, n_features = values.shape
    names = [f"V{number + 1}" for number in range(n_features)] if features is None else features
    return pd.DataFrame(
        np.asarray(values, dtype=np.float64),
        index=[str(number + 1) for number in range(n_samples)],
        columns=[str(name) for name in names],
    )
