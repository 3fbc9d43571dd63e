"""A small simulated study, written as the files that a laboratory would have."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from vbgp_jax.internal.messages import listing
from vbgp_jax.internal.writing import atomic_write

_CLASSES = np.array(["benign", "cancer"])
# The samples of each class. They are spread unevenly, so that the audit has something to find.
_TRAINING_SITES = {"north": (30, 10), "south": (20, 20), "west": (10, 30)}
_NEW_SITES = {"east": (25, 15), "coast": (25, 15)}
_N_GENES, _N_PROTEINS, _N_PATHWAYS = 1000, 40, 5
_N_MARKER_GENES, _N_MARKER_PROTEINS = 12, 3
_SHARE_UNDETECTED = 0.04
_N_ON_ARRAY, _N_PILOT, _N_KNOWN = 900, 40, 10
_STAGES = np.array(["I", "II", "III"])
_FOLLOW_UP = 36, 84  # months

_READ_ME = f"""\
A SIMULATED STUDY

vbgp_jax made up these files for its tutorial. No patient, gene or site in them is real.
Do not report any result from them as a finding.

counts.tsv        RNA-seq counts of {_N_GENES:,} genes, with a column for each sample.
protein.tsv       Intensities of {_N_PROTEINS} proteins in the same samples. A 0 means not detected.
sheet.csv         Each sample's diagnosis, age, sex, site, stage, liver_fat, months and died.
new_counts.tsv    The same three files for a validation cohort, from two other sites.
new_protein.tsv
new_sheet.csv
pilot.tsv         {_N_PILOT} of those new samples, on an array that has {_N_ON_ARRAY} of the genes.
pilot_sheet.csv   Their sheet, which has the outcomes of only {_N_KNOWN}.
array.tsv         The other new samples on that array, and their sheet.
array_sheet.csv
truth.csv         The {_N_MARKER_GENES} genes and {_N_MARKER_PROTEINS} proteins that really differ.

The patients with cancer are a little older. Each site shifts every gene slightly, and the
sites sent different shares of the two diagnoses.

In the story, each patient had a small nodule removed from a scarred liver. There are three
outcomes to predict:

diagnosis         Whether the nodule was benign or cancer.
liver_fat         The liver's fat, in percent. It follows one pathway of many genes.
months, died      The time to death (1), or to the last visit (0). Survival depends on the stage
                  of the scarring, on age, and on another pathway. The nodule plays no part.
"""


def write_example(folder: str | PathLike[str]) -> list[Path]:
    """Write the simulated study of the tutorial, as ``vbgp example`` does.

    It has RNA-seq counts, protein intensities, a sample sheet and a validation cohort, which is
    also measured on arrays. Its outcomes are a class, a number and a survival time. Its README.txt
    describes each file. The study is the same every time.

    Parameters
    ----------
    folder : path
        It is made if it does not exist.

    Returns
    -------
    list of Path
        The files.

    Raises
    ------
    FileExistsError
        If the folder has another file of one of those names. Nothing is written then.
    """
    place = Path(folder).expanduser()
    if place.exists() and not place.is_dir():
        raise FileExistsError(f"{place} is a file, not a folder. Choose another name.")
    files = {place / name: text.encode() for name, text in _simulate_files().items()}
    if taken := [path.name for path, own in files.items() if _holds_other(path, own)]:
        raise FileExistsError(
            f"{place} already has {listing(taken)}, which the example would replace. Choose "
            "another folder."
        )
    place.mkdir(parents=True, exist_ok=True)
    for path, contents in files.items():
        with atomic_write(path) as file:
            file.write(contents)
    return list(files)


def _holds_other(path: Path, contents: bytes) -> bool:
    if not path.is_file():
        return path.exists()
    return path.stat().st_size != len(contents) or path.read_bytes() != contents


def _simulate_files() -> dict[str, str]:
    rng = np.random.RandomState(0)  # Unlike a Generator's, its numbers are the same in every NumPy.
    sheet = pd.concat([_patients(rng, _TRAINING_SITES), _patients(rng, _NEW_SITES)])
    sheet.index = pd.Index([f"SIM{n:03}" for n in range(1, len(sheet) + 1)], name="sample")
    counts, gene_changes, pathways = _counts(rng, sheet)
    protein, protein_changes = _intensities(rng, sheet)
    sheet = _with_outcomes(np.random.RandomState(2), sheet, pathways)

    files = {"README.txt": _READ_ME}
    is_new = sheet["site"].isin(_NEW_SITES)
    for prefix, rows in ("", ~is_new), ("new_", is_new):
        for name, table in ("counts", counts), ("protein", protein):
            files[f"{prefix}{name}.tsv"] = table[rows].T.to_csv(sep="\t", lineterminator="\n")
        files[f"{prefix}sheet.csv"] = sheet[rows].to_csv(lineterminator="\n")
    array = _on_array(rng, counts[is_new])
    is_pilot = array.index.isin(rng.choice(array.index, _N_PILOT, replace=False))
    known = sheet.loc[is_new, ["diagnosis", "liver_fat", "months", "died"]].astype({"died": "Int8"})
    known = known.mask(pd.Series(is_pilot & (is_pilot.cumsum() > _N_KNOWN), known.index), axis=0)
    for name, rows in ("pilot", is_pilot), ("array", ~is_pilot):
        files[f"{name}.tsv"] = array[rows].T.to_csv(sep="\t", lineterminator="\n")
        files[f"{name}_sheet.csv"] = known[rows].to_csv(lineterminator="\n")
    changes = pd.concat([gene_changes, protein_changes]).rename_axis("feature")
    truth = changes[changes != 0].rename("log2_fold_change_in_cancer")
    return files | {"truth.csv": truth.to_csv(lineterminator="\n")}


def _patients(rng: np.random.RandomState, sites: dict[str, tuple[int, int]]) -> pd.DataFrame:
    pairs = [(site, c) for site, sizes in sites.items() for c in _CLASSES.repeat(sizes)]
    site, diagnosis = rng.permutation(pairs).T
    age = rng.normal(58 + 7 * (diagnosis == _CLASSES[1]), 10).round().astype(int)
    sex = rng.choice(["F", "M"], len(pairs))
    return pd.DataFrame({"diagnosis": diagnosis, "age": age, "sex": sex, "site": site})


def _with_outcomes(
    rng: np.random.RandomState, sheet: pd.DataFrame, pathways: np.ndarray
) -> pd.DataFrame:
    """None depends on the diagnosis itself, whose audit would otherwise report them."""
    n = len(sheet)
    stages = rng.choice(len(_STAGES), n, p=[0.35, 0.35, 0.3])
    log_hazards = 0.8 * (stages - 1) + 0.035 * (sheet["age"].to_numpy() - 60) + 1.2 * pathways[:, 0]
    deaths = 60 * (rng.exponential(size=n) / np.exp(log_hazards)) ** (1 / 1.3)
    last_visits = np.minimum(rng.uniform(*_FOLLOW_UP, n), rng.exponential(400, n))
    return sheet.assign(
        stage=_STAGES[stages],
        liver_fat=(15 + 3.5 * pathways[:, 1] + rng.normal(0, 2.2, n)).round(1),
        months=np.ceil(10 * np.minimum(deaths, last_visits)) / 10,
        died=(deaths <= last_visits).astype(int),
    )


def _counts(
    rng: np.random.RandomState, sheet: pd.DataFrame
) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
    genes = pd.Index([f"simgene{n:04}" for n in range(1, _N_GENES + 1)], name="gene")
    levels, changes, pathways = _log2_levels(rng, sheet, genes, _N_MARKER_GENES, change=0.43)
    depths = rng.lognormal(0, 0.3, (len(sheet), 1))
    counts = rng.poisson(depths * 2 ** (7 + levels))
    return pd.DataFrame(counts, sheet.index, genes), changes, pathways


def _on_array(rng: np.random.RandomState, counts: pd.DataFrame) -> pd.DataFrame:
    """Logged intensities. Each probe has its own level, and its own response to its gene."""
    levels = np.log2(1 + 1e5 * counts.div(counts.sum(axis=1), axis=0))
    gains, shifts = rng.uniform(0.5, 1, _N_GENES), rng.normal(4, 0.7, _N_GENES)
    values = levels * gains + shifts + rng.normal(0, 0.1, levels.shape)
    return values.iloc[:, np.sort(rng.choice(_N_GENES, _N_ON_ARRAY, replace=False))].round(2)


def _intensities(rng: np.random.RandomState, sheet: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    proteins = pd.Index([f"simprotein{n:02}" for n in range(1, _N_PROTEINS + 1)], name="protein")
    levels, changes, _ = _log2_levels(rng, sheet, proteins, _N_MARKER_PROTEINS, change=0.6)
    values = np.where(levels < np.quantile(levels, _SHARE_UNDETECTED), 0, 2 ** (16 + levels))
    return pd.DataFrame(values.round().astype(int), sheet.index, proteins), changes


def _log2_levels(
    rng: np.random.RandomState, sheet: pd.DataFrame, names: pd.Index, n_markers: int, change: float
) -> tuple[np.ndarray, pd.Series, np.ndarray]:
    """Samples x features, what cancer adds to each feature, and samples x pathways."""
    n_samples, n_features = len(sheet), len(names)
    changes = np.zeros(n_features)
    sizes = change * np.linspace(1.4, 0.6, n_markers) * (-1) ** np.arange(n_markers)
    changes[rng.choice(n_features, n_markers, replace=False)] = sizes.round(2)
    sites, site_names = pd.factorize(sheet["site"])
    levels = (
        rng.normal(0, 1.5, n_features)
        + np.outer(sheet["diagnosis"] == _CLASSES[1], changes)
        + rng.normal(0, 0.12, (len(site_names), n_features))[sites]
    )
    pathways = rng.normal(size=(n_samples, _N_PATHWAYS))
    levels += pathways @ rng.normal(0, 0.1, (_N_PATHWAYS, n_features))
    levels += rng.normal(size=(n_samples, n_features)) * rng.uniform(0.3, 0.8, n_features)
    return levels, pd.Series(changes, names), pathways
