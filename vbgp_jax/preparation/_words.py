"""A preparation as a methods section would describe it."""

from typing import Any

import numpy as np

from vbgp_jax.internal.messages import count, quoted
from vbgp_jax.preparation._blocks import BlockPreparation
from vbgp_jax.preparation._transformer import Preparation

_METHODS = {
    "none": "Values were not transformed.",
    "log2": "Values were transformed to log2, after adding an offset of at most 1.",
    "log-cpm": "Counts were transformed to log2(1 + counts per million).",
    "tmm": "Counts were transformed to log2(1 + counts per million), with TMM library sizes.",
    "clr": "Each sample's proportions were transformed to centred log ratios.",
}
_FILLS = {"median": "its feature's median", "half-min": "half its feature's smallest value"}


def in_words(step: Any) -> str:
    """Whole sentences for one of the package's preparations, and none for any other step."""
    try:
        if isinstance(step, BlockPreparation):
            return _of_blocks(step)
        return _of_one(step) if isinstance(step, Preparation) else ""
    except (AttributeError, LookupError, TypeError, ValueError):  # Its fit names the bad setting.
        return ""


def _of_blocks(step: BlockPreparation) -> str:
    parts: dict[str, list[str]] = {}
    for name, (preparation, _) in step.blocks.items():
        parts.setdefault(_of_one(preparation), []).append(quoted(name))
    if len(parts) == 1:
        sentences = ["Each block was prepared on its own."] * (len(step.blocks) > 1) + [*parts]
    else:
        sentences = [f"In {' and '.join(names)}: {text}" for text, names in parts.items()]
    if n_covariates := len(step.covariates):
        sentences.append(f"The covariates ({count(n_covariates, 'column')}) kept their own units.")
    return " ".join(sentences)


def _of_one(step: Preparation) -> str:
    sentences = [f"A value of {code:g} was taken as missing." for code in np.ravel(step.missing)]
    if step.floor is not None:
        sentences.append(f"Values below {step.floor:g} were raised to it.")
    if step.ceiling is not None:
        sentences.append(f"Values above {step.ceiling:g} were lowered to it.")
    sentences += [_METHODS[step.method], f"Any missing value became {_FILLS[step.impute]}."]
    if step.detected is not None:
        sentences.append(
            f"Features were kept if detected in {100 * step.detected:g}% of the training samples."
        )
    if step.top is not None:
        sentences.append(f"At most {count(step.top, 'feature')}, of highest variance, were kept.")
    return " ".join(sentences)
