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
from vbgp_jax.report._sections import Contents, Shown
from vbgp_jax.report._shift import plot_shift, shift_in_words
from vbgp_jax.report._targets import Expectation, expectations
from vbgp_jax.report._verdict import Answer, Verdict
from vbgp_jax.report._wording import decimal, listing, p_value, percent, span
from vbgp_jax.scoring.internal import CLASS_RATES, LEVEL

_MOST_GENES = 25


@dataclass(frozen=True, eq=False)
class JudgedValidation(Shown):
    results: Validated


def judge_validation(results: Validated, data: Cohort | Dataset | None) -> JudgedValidation:
    scores, shift = results.summary().iloc[0], shift_in_words(results)
    expected = expectations(results)
    answer, headline, evidence = _answer(results, expected)
    paragraphs = [
        f"Model {results.models[0]} got {round(scores['error'] * scores['samples']):,} of "
        f"{count(scores['samples'], 'sample')} wrong: an error of {percent(scores['error'])} (95% "
        f"interval {span(scores, 'error')}). {evidence}",
        " ".join(
            [*_rates(results, scores), *(own.in_words() for own in expected if own.is_target)]
        ),
        _calibration(results, scores),
        shift.words if shift and not shift.is_large else "",
    ]
    cautions = list(results.details["overlap"])
    cautions += [
        f"The threshold did not carry over. The {own.name} was expected to be {own.wanted}, and is "
        f"{percent(own.found, 0)} here. A threshold that you choose on this cohort needs another "
        "cohort to validate it."
        for own in expected
        if own.is_missed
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
    return {"by_class": judged.results.by_class().to_dict("records")}


def shift(judged: JudgedValidation) -> Contents:
    return {"plot": picture(plot_shift, judged.results), "shift": shift_in_words(judged.results)}


def card(judged: JudgedValidation) -> Contents:
    own = judged.results.card
    genes = own.features.groupby("role").head(_MOST_GENES)
    return {"card": own, "genes": genes.dropna(axis=1, how="all")}


def _answer(results: Validated, expected: list[Expectation]) -> tuple[Answer, str, str]:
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
            f"where guessing gives {percent(chance(results), 0)}. {_area(results, scores)}"
            f"Its ranking of the samples{within} "
            f"{'is unlikely to be' if is_real else 'could be'} luck ({p})."
        )
        if scores["auc_high"] < 0.5:
            evidence += (
                " It ranks them the wrong way round, so check that the labels are not swapped."
            )
        if is_real:
            answer, headline = _judge_calls(results, scores, expected)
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


def _judge_calls(
    results: Validated, scores: pd.Series, expected: list[Expectation]
) -> tuple[Answer, str]:
    """A model that ranks the samples is a success only if its calls are one too."""
    ranks, tells = "The model ranks these samples, but", "The model tells the classes apart"
    if missed := [own for own in expected if own.is_missed]:
        faults = [
            f"missed its target {own.name} of {own.wanted}"
            if own.is_target
            else f"has a lower {own.name} than expected"
            for own in missed
        ]
        return "missed", f"{ranks} {listing(faults)}."
    if scores[f"{STATISTIC}_high"] >= chance(results):
        return "partly", f"{ranks} its calls do not clearly beat guessing."
    for own in expected:
        if own.is_short:
            return "partly", f"{tells}, but its {own.name} is below the target of {own.wanted}."
    # A threshold may give up most of one class on purpose.
    if not expected and len(lost := results.by_class().query("sensitivity < 0.5")):
        return "partly", f"{ranks} misses most {listing(lost['class'])} samples."
    return "yes", f"{tells} in this cohort."


def _area(results: Validated, scores: pd.Series) -> str:
    if np.isnan(scores["auc"]):
        return ""
    area, low, high = (decimal(scores[f"auc{end}"], 2) for end in ("", "_low", "_high"))
    mean = ", as the mean of each class against the rest" * (len(results.classes) > 2)
    return f"Its AUC is {area} ({low} to {high}){mean}. "


def _rates(results: Validated, scores: pd.Series) -> list[str]:
    """Without a stated positive class, nothing tells sensitivity from specificity."""
    if not results.details["positive_was_named"]:
        found = [
            f"{round(own['sensitivity'] * own['samples']):,} of {own['samples']:,} {own['class']} "
            f"samples ({percent(own['sensitivity'], 0)}; {span(own, 'sensitivity')})"
            for own in results.by_class().to_dict("records")
            if own["samples"]
        ]
        return [f"It found {listing(found)}."]
    rates = [
        f"a {name} of {percent(scores[name], 0)} ({span(scores, name)})"
        for name in CLASS_RATES
        if not np.isnan(scores[name])
    ]
    opening = f"With {results.positive} as the positive class, it has {listing(rates)}."
    return [opening, *predictive_in_words(scores)]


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
