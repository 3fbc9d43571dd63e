"""A panel's formula, in lines that a reader can apply by hand."""

from typing import Any

import numpy as np

from vbgp_jax.internal.messages import quoted
from vbgp_jax.internal.outcomes import COVERAGE
from vbgp_jax.locking._model import LockedModel
from vbgp_jax.locking._survival import follow_up, round_times
from vbgp_jax.scoring.internal import prediction_interval

_MOST_STEPS = 10


def directions(locked: LockedModel) -> tuple[int, np.ndarray]:
    """The sign that turns the scores toward these classes. A number or a risk has no class."""
    if locked.kind != "classes":
        return 1, np.array([None])
    if len(locked.classes_) > 2:
        return 1, locked.classes_
    return (-1, locked.classes_[:1]) if locked.positive == 0 else (1, locked.classes_[1:])


def formula(locked: LockedModel) -> list[str]:
    """The last line tells how to read the others."""
    panel, names = locked._panel, locked.inputs
    if panel is None:
        return []
    (sign, labels), lines = directions(locked), []
    subjects, link = _WORDS[locked.kind](locked)
    shifts = np.zeros(len(labels))
    if point := locked.operating_point:
        shifts += point.shift * (labels == locked.classes_[point.positive])
    order = [j for j in np.argsort(-panel.feature_importances_) if panel.coef_[:, j].any()]
    factor = sign * locked._confidence
    for subject, weights, intercept in zip(
        subjects,
        factor * panel.coef_ / locked._units,
        factor * panel.intercept_ + shifts,
        strict=True,
    ):
        lines.append(f"{subject} = {intercept:.6g}")
        for j in order:
            reference = panel.references_[j]
            value = names[j] if reference < 0 else f"{names[j]} - {names[reference]}"
            low, high = panel.clip_range_[:, j] * locked._units[j]
            limits = f", kept from {low:.6g} to {high:.6g}" * bool(np.isfinite([low, high]).any())
            if panel._are_paired[j]:
                value, limits = (
                    f"{names[j]} above {names[reference]}",
                    limits * bool(locked.alignment),
                )
            if (step := locked.alignment) and not np.allclose(
                [step.gains_[j] - 1, step.shifts_[j]], 0
            ):
                gain, shift = step.gains_[j], step.shifts_[j] * locked._units[j]
                value = f"{gain:.6g} x ({value}) {'-' if shift < 0 else '+'} {abs(shift):.6g}"
            term = f"{'-' if weights[j] < 0 else '+'} {abs(weights[j]):.6g} x [{value}{limits}]"
            lines.append(f"    {term}")
    are_paired = panel._are_paired[order]
    keys = [
        "[A above B] is 1 if A is the higher in the sample, -1 if B is, and 0 if they are equal. "
        * bool(are_paired.any()),
        "Each [value] is taken after the preparation, which the gene table gives. A value beyond a "
        "limit is replaced by that limit. " * bool(not are_paired.all()),
    ]
    return [*lines, "".join([*keys, link])]


def _of_classes(locked: LockedModel) -> tuple[list[str], str]:
    if len(labels := directions(locked)[1]) == 1:
        return [f"Log odds of {quoted(labels[0])}"], "The probability is 1 / (1 + exp(-log odds))."
    link = "The probability is exp(score) over the sum for all classes."
    return [f"Score of {quoted(label)}" for label in labels], link


def _of_numbers(locked: LockedModel) -> tuple[list[str], str]:
    reach = prediction_interval(np.array([[0, locked.classifier.noise_sd_]]))[0, -1]
    return [
        "Prediction"
    ], f"The {COVERAGE:.0%} interval is the prediction plus or minus {reach:.6g}."


def _of_survival(locked: LockedModel) -> tuple[list[str], str]:
    times: Any = round_times(follow_up(locked), _MOST_STEPS)[1:]
    times = np.union1d(times, [locked.horizon] if locked.horizon else [])
    levels, slope = locked.classifier._link(times)
    listed = ", ".join(f"{a:.5g} at {time:g}" for a, time in zip(levels, times, strict=True))
    return ["Risk"], (
        "A risk above 0 is high. The probability of being event-free at a time is "
        f"Phi(a - {slope:.6g} x risk). Phi is the standard normal distribution function, which a "
        f"spreadsheet has as NORM.S.DIST(x, TRUE). By time, a is {listed}."
    )


_WORDS = {"classes": _of_classes, "numbers": _of_numbers, "survival": _of_survival}
