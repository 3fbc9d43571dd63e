"""Whether one fixed model works in a new cohort."""

from math import isnan

from vbgp_jax.internal.messages import count
from vbgp_jax.judging.internal import Evidence, Luck, Target
from vbgp_jax.report import _forecast_words as forecasts
from vbgp_jax.report._cautions import cautions, shift_in_words, wanted
from vbgp_jax.report._score_words import area, predictive_values, stated_rates
from vbgp_jax.report._verdict import Verdict
from vbgp_jax.report._wording import listing, luck_is, p_is, percent, sentences, span


def word_cohort(found: Evidence) -> Verdict:
    paragraphs = [
        *(_of_forecasts if found.forecasts else _of_calls)(found),
        "" if found.shift and found.shift.is_large else shift_in_words(found),
    ]
    words = _headline(found), list(filter(None, paragraphs)), cautions(found)
    return Verdict(found.answer, *words, is_exact=True, evidence=found)


def _of_forecasts(found: Evidence) -> list[str]:
    if found.luck is None:
        return forecasts.details(found)
    score = forecasts.main_score(found, count(found.n_tested, "sample"))
    hint = "check the outcome's unit and direction"
    if found.settings.outcome == "survival":
        hint = "check which value stands for the event"
    reversal = f"That is clearly worse than guessing, so {hint}." * found.is_worse_than_guessing
    return [
        sentences(f"Model {found.model} {score}", reversal, _ranking(found, found.luck)),
        forecasts.pooled(found, "site" * bool(found.settings.origins)),
        *forecasts.details(found),
        "Check that these times are in the same unit as in training."
        * (found.reason == "miscalibrated"),
    ]


def _of_calls(found: Evidence) -> list[str]:
    scores = found.scores
    return [
        f"Model {found.model} got {round(scores['error'] * found.n_tested):,} of "
        f"{count(found.n_tested, 'sample')} wrong: an error of {percent(scores['error'])} (95% "
        f"interval {span(scores, 'error')}). {_test(found)}",
        sentences(_rates(found), *(_target(own) for own in found.targets if own.was_asked)),
        _calibration(found),
    ]


def _headline(found: Evidence) -> str:
    ranks, tells = "The model ranks these samples, but", "The model tells the classes apart"
    outcome, calls = "classes", "calls"
    if found.forecasts:
        tells, outcome, calls = "The model predicts the outcome", "outcome", "predictions"
    fall = (
        "are worse than"
        if found.forecasts and found.is_worse_than_guessing
        else "do not clearly beat"
    )
    faults = [
        f"missed its target {own.name} of {wanted(own)}"
        if own.was_asked
        else f"has a lower {own.name} than expected"
        for own in found.targets
        if own.is_missed
    ]
    short = [
        f"{own.name} is below the target of {wanted(own)}" for own in found.targets if own.is_short
    ]
    return {
        "signal": f"{tells} in this cohort.",
        "short rate": f"{tells}, but its {listing(short)}.",
        "missed rate": f"{ranks} {listing(faults)}.",
        "guessing": f"{ranks} its {calls} {fall} guessing.",
        "missed classes": f"{ranks} misses most {listing(found.calls.missed)} samples.",
        "luck": "This cohort does not show that the model works.",
        "small": "There are too few samples to say whether the model works.",
        "one class": "This cohort has only one class, so it cannot show that the model works.",
        "no order": "No two of these outcomes can be put in order, so the cohort cannot show that "
        "the model works.",
        "miscalibrated": f"{ranks} its probabilities do not hold in this cohort.",
        "short follow-up": f"{ranks} the follow-up is too short to check its probabilities.",
        "design": f"This cohort cannot tell the {outcome} from the sites.",
        "overlap": "This is no independent validation: the model was trained on some of these "
        "samples.",
    }[found.reason]


def _test(found: Evidence) -> str:
    scores, calls, luck = found.scores, found.calls, found.luck
    if luck is None:
        present = [own["class"] for own in calls.by_class if own["samples"]]
        return f"That is its error in class {listing(present)} alone."
    mean = ", as the mean of each class against the rest" * (len(calls.classes) > 2)
    return sentences(
        f"Its balanced error is {percent(scores['balanced_error'])} "
        f"({span(scores, 'balanced_error')}), where guessing gives {percent(found.chance, 0)}.",
        not isnan(scores["auc"]) and f"Its AUC is {area(found)}{mean}.",
        _ranking(found, luck),
        calls.is_reversed
        and "It ranks them the wrong way round, so check that the labels are not swapped.",
    )


def _ranking(found: Evidence, luck: Luck) -> str:
    return (
        f"Its ranking of the samples{' within the sites' * bool(found.settings.origins)} "
        f"{luck_is(luck.is_ruled_out)} ({p_is(luck.test.p_value)})."
    )


def _rates(found: Evidence) -> str:
    """Without a stated positive class, nothing tells sensitivity from specificity."""
    if found.calls.positive is not None:
        return sentences(stated_rates(found, "it"), predictive_values(found))
    rates = [
        f"{round(own['sensitivity'] * own['samples']):,} of {own['samples']:,} {own['class']} "
        f"samples ({percent(own['sensitivity'], 0)}; {span(own, 'sensitivity')})"
        for own in found.calls.by_class
        if own["samples"]
    ]
    return f"It found {listing(rates)}."


def _target(target: Target) -> str:
    outcome = "falls clearly short" if target.is_missed else "meets that"
    if target.is_short and not target.is_missed:
        outcome = "falls short, though by no more than chance could explain"
    return (
        f"The threshold was chosen for a {target.name} of {wanted(target)}. This cohort's "
        f"{percent(target.found)} {outcome}."
    )


def _calibration(found: Evidence) -> str:
    pointed, parts = found.scores["positive"], []
    for name, ideal, faults in [
        ("slope", 1, {"low": "are too sure", "high": "are too timid"}),
        ("intercept", 0, {"low": f"overstate {pointed}", "high": f"understate {pointed}"}),
    ]:
        value, start, end = (found.scores[f"calibration_{name}{e}"] for e in ("", "_low", "_high"))
        if not isnan(value):
            side = found.calls.miscalibration.get(f"calibration_{name}")
            parts.append(
                f"The calibration {name} is {value:.2f} ({start:.2f} to {end:.2f}), where {ideal} "
                f"is ideal{f', so the probabilities {faults[side]}' if side else ''}."
            )
    if parts and (prevalence := found.calls.aim.prevalence):
        parts.append(
            f"The model's probabilities are for a prevalence of {100 * prevalence:g}%, so a cohort "
            "with another mix is expected to move the intercept."
        )
    return " ".join(parts)
