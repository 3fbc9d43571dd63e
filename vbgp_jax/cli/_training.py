"""What `compare` and `fit` both do before their first fit."""

from difflib import get_close_matches

import pandas as pd

from vbgp_jax.cli._blocks import Tables
from vbgp_jax.cli._options import Preparing, Reading, RoleOptions
from vbgp_jax.cli._terminal import read_aloud, say
from vbgp_jax.data import Dataset, read_dataset
from vbgp_jax.data.internal import point_to_response
from vbgp_jax.internal.messages import count, listing, quoted
from vbgp_jax.preparation import Preparation
from vbgp_jax.studies.internal import Classes, refuse_for


def read_training(
    tables: Tables, roles: RoleOptions, reading: Reading, positive: str | None
) -> Dataset:
    """Read the data, and tell the user what was read."""
    files = tables.for_training()
    data = read_aloud(
        read_dataset, files, **vars(roles), **tables.reading(reading.arguments(), files)
    )
    widths = pd.Series({name: len(columns) for name, columns in data.blocks.items()})
    blocks = f" ({_tally(widths)})" if any(widths.index) else ""
    outcome = data.outcome
    samples = f"{len(data.y):,} samples ({outcome.in_words})"
    say(f"Read {samples} x {widths.sum():,} features{blocks}.")
    if covariates := list(data.features.loc[data.covariates, "feature"].unique()):
        say(f"Read {count(len(covariates), 'covariate')}: {listing(covariates, 20)}.")
    if data.batches is not None:
        say(f"Read the batches ({_tally(pd.Series(data.batches).value_counts().sort_index())}).")
    refuse_for(outcome.kind, positive=positive)
    if isinstance(outcome, Classes):
        _check_classes(data, outcome.sizes, positive)
    return data


def _check_classes(data: Dataset, sizes: pd.Series, positive: str | None) -> None:
    title = data.outcome_name
    if lone := sizes.index[sizes == 1].tolist():
        if len(lone) > 1 and (hint := point_to_response(sizes.index, title)):
            raise ValueError(
                f"--label makes a class of each of the {len(sizes):,} values of {quoted(title)}, "
                f"and {len(lone):,} of those have only one sample. {hint}"
            )
        ids = list(data.X.index[pd.Series(data.y).isin(lone)])
        close = get_close_matches(lone[0], sizes.index[sizes > 1], n=1)
        raise ValueError(
            f"Only one sample is labelled {listing(lone)}: {listing(ids)}. "
            + "".join(f"Is {quoted(lone[0])} a typo for {quoted(name)}? " for name in close)
            + "Correct the label, or choose the other classes with --classes."
        )
    if positive is not None and positive not in sizes:
        raise ValueError(
            f"--positive {quoted(positive)} is not one of the classes, {listing(sizes.index, 20)}."
        )


def _tally(sizes: pd.Series) -> str:
    return ", ".join(f"{name}: {size:,}" for name, size in sizes.items())


def preparations(data: Dataset, tables: Tables, preparing: Preparing) -> dict[str, Preparation]:
    """For each block, as the flags ask."""

    def prepare(block: str) -> Preparation:
        settings = vars(preparing) | tables.preparation(block)
        method, impute = (str(settings.pop(name)) for name in ("transform", "impute"))
        kind = "other" if method == "none" else None  # It was asked for, so needs no warning.
        return Preparation(method=method, impute=impute, kind=kind, **settings)

    return {block: prepare(block) for block in data.blocks}
