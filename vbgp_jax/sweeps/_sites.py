"""Splits that leave out one site at a time, and what it takes to align the sites."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from vbgp_jax.internal.messages import quoted
from vbgp_jax.studies.internal import Design, Study


def splits_by_site(study: Study, sites: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    names = np.unique(sites)
    if len(names) < 2:
        raise ValueError(
            f"All samples are from one site, {quoted(names[0])}, so none can be left out. "
            "Choose a column with several values, or cross-validate without leaving one out."
        )
    if len(names) == len(sites):
        raise ValueError(
            "Every sample has a site of its own. Choose the column that names the site or study."
        )
    _check_groups(study.design)
    for name in names:
        study.outcome.check_without(name, study.design)
    return [(np.flatnonzero(sites != name), np.flatnonzero(sites == name)) for name in names]


def check_sites(study: Study, fewest: int) -> None:
    """That each has enough patients to be aligned, and that aligning would erase no class."""
    if (design := study.design).sites is None:
        raise ValueError("Aligning needs each sample's site. Give --leave-out (leave_out=) too.")
    sizes = pd.Series(design.units).groupby(design.sites).nunique()
    if len(small := sizes[sizes < fewest]):
        raise ValueError(
            f"Aligning needs at least {fewest} independent samples from each site, but "
            f"{quoted(small.index[0])} has {small.iloc[0]}. Leave its samples out, or join it to a "
            "site that measures in the same way."
        )
    meetings = pd.crosstab(study.outcome.captions, design.sites).to_numpy()
    if connected_components(meetings @ meetings.T)[0] > 1:
        kinds = "classes" if study.outcome.kind == "classes" else "outcomes"
        raise ValueError(
            f"Some {kinds} never share a site with the others, so aligning the sites would erase "
            "the difference between them. Add a site that has both."
        )


def _check_groups(design: Design) -> None:
    if (names := design.group_names) is None:
        return
    n_sites = pd.Series(design.sites).groupby(design.groups).nunique()
    if len(spread := n_sites.index[n_sites > 1]):
        raise ValueError(
            f"Group {quoted(names[spread[0]])} has samples at several sites, so it "
            "would be in both training and test. Keep its samples of one site, or if these are "
            "different patients with one ID, give each an ID of its own."
        )
