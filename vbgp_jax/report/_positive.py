"""Noticing that the class which sensitivity refers to is probably the controls."""

import re
from collections.abc import Sequence
from typing import Any

from vbgp_jax.internal.messages import quoted
from vbgp_jax.report._design import Tested

_CONTROLS = re.compile(
    r"controls?|ctrls?|ctr|ctl|cntl|con|healthy|hc|hd|hv|normals?|wt|wild|wildtype|neg|negative"
    r"|no|not|non\w*|benign|untreated|uninfected|unaffected|placebo|vehicle|dmso|mock|sham"
    r"|baseline|reference|ref"
)
# "Non-small cell" names a disease, and "non-responder" is as often the class to find.
_EXCEPTIONS = re.compile(r"non\W*(small|hodgkin|respon)")


def positive_warning(classes: Sequence[Any]) -> str | None:
    """For a sweep that names no positive class, and so takes the later of two."""
    if len(classes) != 2 or [_looks_like_controls(name) for name in classes] != [False, True]:
        return None
    other, default = map(quoted, classes)
    return (
        f"The positive class is {default}, only because it sorts last, and it looks like the "
        f"controls. Sensitivity and specificity would then be swapped. To find {other}, give it "
        "as --positive (positive= in Python)."
    )


def positive_caution(results: Tested) -> list[str]:
    if results.details.get("positive_was_named", True):
        return []
    return list(filter(None, [positive_warning(results.classes.tolist())]))


def _looks_like_controls(name: Any) -> bool:
    text = str(name).casefold()
    words = re.findall(r"[^\W\d_]+", text)
    return any(map(_CONTROLS.fullmatch, words)) and not _EXCEPTIONS.search(text)
