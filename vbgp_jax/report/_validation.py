"""The verdict and the page of one fixed model on a new cohort."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbgp_jax.data import Cohort, Dataset
from vbgp_jax.internal.messages import count
from vbgp_jax.report import _sections as shared
from vbgp_jax.report._decisions import predictive_in_words
from vbgp_jax.report._design import STATISTIC, Validated, chance
from vbgp_jax.report._page import render, write_html
from vbgp_jax.report._pictures import picture
from vbgp_jax.report._positive import positive_caution
from vbgp_jax.report._scores_in_words import class_rates
from vbgp_jax.report._sections import Contents, Shown
from vbgp_jax.report._shift import plot_shift, shift_in_words
from vbgp_jax.report._verdict import Answer, Verdict
from vbgp_jax.report._wording import listing, p_value, percent, span
from vbgp_jax.scoring.internal import LEVEL

_MOST_GENES = 25
# The rates in training are estimates too, so a cohort must be clearly below them by this much.
_LEEWAY = 0.05


@dataclass(frozen=True, eq=False)
class JudgedValidation(Shown):
    results: Validated


def judge_validation(results: Validated, data: Cohort | Dataset | None) -> JudgedValidation:
    scores, shift = results.summary().iloc[0], shift_in_words(results)
    answer, headline, evidence = _answer(results)
    paragraphs = [
        f"Model {results.models[0]} got {round(scores['error'] * scores['samples']):,} of "
        f"{count(scores['samples'], 'sample')} wrong: an error of {percent(scores['error'])} (95% "
        f"interval {span(scores, 'error')}). {evidence}",
        " ".join([*class_rates(results), *_aim(results, scores), *predictive_in_words(scores)]),
        _calibration(results, scores),
        shift.words if shift and not shift.is_large else "",
    ]
    cautions = [*results.details["overlap"], *positive_caution(results)]
    cautions += [
        f"The threshold did not carry over. The {rate} was expected to be {percent(expected, 0)}, "
        f"and is {percent(scores[rate], 0)} here. A threshold that you choose on this cohort needs "
        "another cohort to validate it."
        for rate, expected in _fallen_rates(results, scores).items()
    ]
    if shift is None:
        cautions.append(
            "This model has no record of its training samples, so nothing checked that these are "
            "new, or like them. A model from vbgp fit or lock_model has one."
        )
    elif shift.is_large:
        cautions.append(
            f"This cohort has shifted from the training samples. {shift.words} Check the units and "
            "the normalisation. If those are the same, the sites or batches differ. The ranking "
            "often survives that, while the threshold and the probabilities do not."
        )
    if filled := results.details["filled"]:
        cautions.append(f"Typical training values stood in for the absent features {filled}")
    paragraphs = list(filter(None, paragraphs))
    return JudgedValidation(
        results, data, Verdict(answer, headline, paragraphs, cautions, [], True)
    )


def write_validation(judged: JudgedValidation, path: Path) -> Path:
    sections = [
        fixed_scores, shared.confusion, shared.batches, shared.curves, shared.decisions,
        shared.abstention, shift, card,
    ]  # fmt: skip
    return write_html(render(judged, sections, is_validation=True), path)


def fixed_scores(judged: JudgedValidation) -> Contents:
    is_many = len(judged.results.classes) > 2
    return {"by_class": judged.results.by_class().to_dict("records") if is_many else []}


def shift(judged: JudgedValidation) -> Contents:
    return {"plot": picture(plot_shift, judged.results), "shift": shift_in_words(judged.results)}


def card(judged: JudgedValidation) -> Contents:
    own = judged.results.card
    return {"card": own, "genes": own.features.head(_MOST_GENES).dropna(axis=1, how="all")}


def _answer(results: Validated) -> tuple[Answer, str, str]:
    samples, scores = results.samples, results.summary().iloc[0]
    if len(present := np.unique(samples["label"])) == 1:
        answer: Answer = "too few"
        headline = "This cohort has only one class, so it cannot show that the model works."
        evidence = f"That is its error in class {listing(present)} alone."
    else:
        test = results.permutation_test()
        p = "p < 0.001" if test.p_value < 0.001 else f"p = {p_value(test.p_value)}"
        is_real, within = test.p_value <= LEVEL, " within the sites" * ("batch" in samples)
        evidence = (
            f"Its balanced error is {percent(scores[STATISTIC])} ({span(scores, STATISTIC)}), "
            f"where guessing gives {percent(chance(results), 0)}. Its ranking of the samples"
            f"{within} {'is unlikely to be' if is_real else 'could be'} luck ({p})."
        )
        if scores["auc_high"] < 0.5:
            evidence += (
                " It ranks them the wrong way round, so check that the labels are not swapped."
            )
        if is_real:
            answer, headline = "yes", "The model tells the classes apart in this cohort."
            if scores[f"{STATISTIC}_high"] >= chance(results):
                headline = (
                    "The model ranks these samples, but its calls do not clearly beat guessing."
                )
            elif fallen := _fallen_rates(results, scores):
                rates = " and ".join(fallen)
                headline = f"The model ranks these samples, but has a lower {rates} than expected."
        elif not test.n_effective and within:
            answer, headline = "confounded", "This cohort cannot tell the classes from the sites."
        elif test.is_small:
            answer, headline = (
                "too few",
                "There are too few samples to say whether the model works.",
            )
        else:
            answer, headline = "no", "This cohort does not show that the model works."
    if "in_training" in samples and (samples["in_training"] == "same values").any():
        answer = "confounded"
        headline = (
            "This is no independent validation: the model was trained on some of these samples."
        )
    return answer, headline, evidence


def _fallen_rates(results: Validated, scores: pd.Series) -> dict[str, float]:
    """What was expected of each rate at the threshold, if the cohort's is clearly lower."""
    basis = results.details["operating_point"]
    expected = {
        rate: basis.get(rate) or basis.get(f"held_out_{rate}")
        for rate in ("sensitivity", "specificity")
    }
    return {r: e for r, e in expected.items() if e and scores[f"{r}_high"] < e - _LEEWAY}


def _aim(results: Validated, scores: pd.Series) -> list[str]:
    sentences = []
    for rate in "specificity", "sensitivity":
        if (target := results.details["operating_point"].get(rate)) and not np.isnan(scores[rate]):
            outcome = (
                "falls clearly short of" if scores[f"{rate}_high"] < target else "is in line with"
            )
            outcome = "meets" if scores[rate] >= target else outcome
            sentences.append(
                f"That {rate} {outcome} the {100 * target:g}% that the threshold was chosen for."
            )
    return sentences


def _calibration(results: Validated, scores: pd.Series) -> str:
    sentences = []
    for name, ideal, low, high in [
        ("slope", 1, "are too sure", "are too timid"),
        ("intercept", 0, f"overstate {results.positive}", f"understate {results.positive}"),
    ]:
        value, start, end = (scores[f"calibration_{name}{e}"] for e in ("", "_low", "_high"))
        if not np.isnan(value):
            fault = low if end < ideal else high if start > ideal else ""
            sentences.append(
                f"The calibration {name} is {value:.2f} ({start:.2f} to {end:.2f}), where {ideal} "
                f"is ideal{f', so the probabilities {fault}' * bool(fault)}."
            )
    if sentences and (prevalence := results.details["operating_point"].get("prevalence")):
        sentences.append(
            f"The model's probabilities are for a prevalence of {100 * prevalence:g}%, so a cohort "
            "with another mix is expected to move the intercept."
        )
    return " ".join(sentences)
