"""Numbers and names as people read them."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from vbgp_jax.internal.rounding import rounded

_ABSENT = "–"
SCORE_NAMES = {
    "error": "error",
    "balanced_error": "balanced error",
    "auc": "AUC",
    "log_loss": "log loss",
    "brier": "Brier score",
    "r2": "R²",
    "mae": "mean absolute error",
    "rmse": "root mean squared error",
    "bias": "bias",
    "coverage": "coverage",
    "concordance": "concordance",
    "brier_skill": "Brier skill",
    "event_free": "event-free",
    "predicted_event_free": "predicted",
    "rank_correlation": "rank correlation",
}
_PERCENTAGES = "error", "coverage", "event_free"
_IN_UNITS = "mae", "rmse", "bias"

PREVALENCE_ALONE = (
    "With a prevalence alone, each sample is called the class that is likeliest there. "
    "A rare class is then seldom called. To find more of it, add --sensitivity or --specificity."
)
SELECTION_BIAS = (
    "Do not run compare again on the top genes of features.csv. Every sample helped to choose "
    "them, so no test fold is new to them. The error is then biased, and comes out low even on "
    "pure noise. To test a few genes, use --panel, which chooses them inside each fold, or "
    "validate on a new cohort."
)


def percent(share: float, digits: int = 1) -> str:
    """Only exactly 0 and 1 are shown as 0% and 100%."""
    return _ABSENT if math.isnan(share) else rounded(share, digits, "%")


def decimal(value: float, digits: int = 3) -> str:
    """Nothing between 0 and 1, such as an AUC, is shown as either."""
    return _ABSENT if math.isnan(value) else rounded(value, digits, "f")


def span(scores: Any, name: str) -> str:
    """The interval of one of the scores."""
    return f"{percent(scores[f'{name}_low'], 0)} to {percent(scores[f'{name}_high'], 0)}"


def is_percentage(score: str) -> bool:
    return score.endswith(_PERCENTAGES)


def score_title(score: str) -> str:
    return SCORE_NAMES[score][0].upper() + SCORE_NAMES[score][1:]


def gain_in_words(score: str) -> str:
    is_loss = score.endswith(("error", "loss", "mae"))
    return f"{'fall' if is_loss else 'rise'} in {SCORE_NAMES[score]}"


def shown(value: float, score: str) -> str:
    """A value of this score, with the digits that suit it."""
    if is_percentage(score):
        return percent(value, 1 if score.endswith("error") else 0)
    if score in _IN_UNITS and not math.isnan(value):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}".rstrip(".")
    return decimal(value, 3 if score in ("brier", "log_loss") else 2)


def estimate(scores: Any, name: str, lead: str = "") -> str:
    """One of the scores, with any interval."""
    value, low, high = (
        shown(scores.get(name + end, math.nan), name) for end in ("", "_low", "_high")
    )
    return value if low == _ABSENT else f"{value} ({lead}{low} to {high})"


def p_value(p: float) -> str:
    """Two significant digits, and more where those would hide that p is above 0.05."""
    return _ABSENT if math.isnan(p) else f"{p:.{4 if 0.05 < p < 0.0505 else 2}g}"


def p_is(p: float) -> str:
    """Of a test whose shuffles are too few to say how small."""
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def luck_is(is_ruled_out: bool) -> str:
    return "is unlikely to be luck" if is_ruled_out else "could be luck"


def sentences(*parts: Any) -> str:
    """Those that apply. One that does not is false."""
    return " ".join(filter(None, parts))


def listing(names: Iterable[Any], word: str = "and") -> str:
    *first, last = list(map(str, names)) or [""]
    return f"{', '.join(first)} {word} {last}" if first else last


def label(name: Any, width: int, lines: int = 1) -> str:
    """A name cut to fit a plot. The middle goes, since names tend to differ at their ends."""
    # Control characters cannot be written in SVG.
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    n_letters = round(width * len(text) / breadth(text)) if text else width
    keep = n_letters * lines // 2
    short = text
    while len(wrapped := textwrap.wrap(short, n_letters)) > lines:
        keep -= 1
        short = f"{text[:keep]}…{text[-keep:]}"
    return "\n".join(wrapped)


def breadth(text: str) -> float:
    """Roughly how many lower-case letters take the same room."""
    return sum(
        2 if unicodedata.east_asian_width(letter) in "WF" else 1 + 0.4 * letter.isupper()
        for letter in text
    )


def model_labels(names: Sequence[str], width: int, lines: int) -> list[str]:
    """Labels that keep what differs among long names like `grid`'s, "Kind(a=1, b=2)"."""
    calls = {name: call for name in names if (call := re.fullmatch(r"(\w+)\((.+)\)", name))}
    labels = []
    for name in names:
        text = name
        if len(name) > width and name in calls:
            kind, settings = calls[name].groups()
            kin = [set(call[2].split(", ")) for call in calls.values() if call[1] == kind]
            own = [s for s in settings.split(", ") if not all(s in other for other in kin)]
            if own:
                text = ", ".join(own) if len(kin) == len(names) else f"{kind}: {', '.join(own)}"
        labels.append(label(text, width, lines))
    return labels
