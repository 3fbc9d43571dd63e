"""A preparation as a methods section would describe it."""

from typing import Any

from vbgp_jax.internal.messages import count, quoted
from vbgp_jax.preparation._blocks import BlockPreparation
from vbgp_jax.preparation._recognition import TREATMENTS
from vbgp_jax.preparation._transformer import Preparation

_METHODS = {
    "auto": "The transform was chosen from the kind of values.",
    "none": "Values were not transformed.",
    "log2": "Values were transformed to log2, after adding an offset of at most 1.",
    "log-share": "Counts were divided by each sample's total and transformed to log2, after adding "
    "the lower quartile of the positive shares.",
    "log-cpm": "Counts were transformed to log2(1 + counts per million).",
    "tmm": "Counts were transformed to log2(1 + counts per million), with TMM library sizes.",
    "clr": "Each sample's proportions were transformed to centred log ratios.",
    "rank": "Each sample's values were replaced by their ranks within that sample.",
}
_DEEDS = {
    "auto": "prepared as their kind needs",
    "none": "used as they are",
    "log2": "logged",
    "log-share": "divided by each sample's total and logged",
    "log-cpm": "turned into log counts per million",
    "tmm": "normalised by TMM and logged",
    "clr": "turned into centred log ratios",
    "rank": "ranked within each sample",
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


def choice_in_words(step: Any) -> str:
    """What the values were taken for, and what was done: a sentence for each block.

    An "auto" step must be fitted or `settled`. Any other library's step has no sentence.
    """
    if isinstance(step, BlockPreparation):
        return " ".join(
            _choice(own, f" of {quoted(name)}" * (len(step.blocks) > 1))
            for name, own in _preparations(step).items()
        )
    return _choice(step, "") if isinstance(step, Preparation) else ""


def _choice(step: Preparation, place: str) -> str:
    deed = _DEEDS[step.method_]
    if (step.kind_, step.method_) == ("counts", "log2"):  # as for a panel, which has no totals
        deed += ", for ratios to a reference"
    if step.floor_ is not None and step.method_ != "none":
        deed = f"raised to at least {step.floor_:g} and {deed}"
    if 0 in step.missing_:
        deed += ", with 0 as a missing value"
    if looks := TREATMENTS[step.kind_ or "other"].looks:
        return f"The values{place} look {looks}, so they were {deed}."
    return f"The values{place} were {deed}."


def _preparations(step: BlockPreparation) -> dict[str, Preparation]:
    return getattr(step, "preparations_", step._by_block())


def _of_blocks(step: BlockPreparation) -> str:
    parts: dict[str, list[str]] = {}
    for name, preparation in _preparations(step).items():
        parts.setdefault(_of_one(preparation), []).append(quoted(name))
    if len(parts) == 1:
        sentences = ["Each block was prepared on its own."] * (len(step.blocks) > 1) + [*parts]
    else:
        sentences = [f"In {' and '.join(names)}: {text}" for text, names in parts.items()]
    if n_covariates := len(step.covariates):
        columns = count(n_covariates, "column")
        sentences.append(
            f"The covariates ({columns}) were scaled to the spread of a typical feature."
        )
    return " ".join(sentences)


def _of_one(step: Preparation) -> str:
    looks = TREATMENTS[step.kind_ or "other"].looks
    sentences = [f"The values looked {looks}."] * bool(looks)
    sentences += [f"A value of {code:g} was taken as missing." for code in step.missing_]
    if step.floor_ is not None:
        sentences.append(f"Values below {step.floor_:g} were raised to it.")
    if step.ceiling is not None:
        sentences.append(f"Values above {step.ceiling:g} were lowered to it.")
    fill = "its feature's usual rank" if step.method_ == "rank" else _FILLS[step.impute]
    sentences += [_METHODS[step.method_], f"Any missing value became {fill}."]
    if step.detected is not None:
        sentences.append(
            f"Features were kept if detected in {100 * step.detected:g}% of the training samples."
        )
    if step.top is not None:
        sentences.append(f"At most {count(step.top, 'feature')}, of highest variance, were kept.")
    return " ".join(sentences)
