"""Predicted numbers and survival times, as sentences."""

from math import isnan

from vbgp_jax.internal.messages import count
from vbgp_jax.internal.outcomes import COVERAGE
from vbgp_jax.judging.internal import Evidence, Forecasts
from vbgp_jax.report._wording import SCORE_NAMES, estimate, percent, sentences, shown


def subject(found: Evidence) -> str:
    """What is predicted, to start a sentence with."""
    assert found.forecasts is not None
    if found.settings.outcome == "survival":
        return "The time to the event"
    return f"The value of {found.forecasts.name}" if found.forecasts.name else "The outcome"


def main_score(found: Evidence, tested: str) -> str:
    """To follow the model's name."""
    name = found.settings.main_score
    score = estimate(found.scores, name, "95% interval ")
    if name == "r2":
        return f"has an R² of {score} on {tested}, where always guessing the mean gives 0."
    return f"has a concordance of {score} on {tested}, where guessing gives 0.5."


def pooled(found: Evidence, stratum: str) -> str:
    return bool(stratum) * (
        f"Scores of all the samples together also count the differences from {stratum} to "
        f"{stratum}, which can flatter them."
    )


def order_score(found: Evidence, *, is_tested: bool) -> str:
    """What the batch alone achieves, and the score that is tested."""
    settings, stratum = found.settings, found.settings.stratum
    alone = found.scores.get(f"batch_alone_{settings.main_score}")
    return sentences(
        pooled(found, stratum),
        stratum == "batch"
        and alone is not None
        and f"The batch alone, with no measurements, gives {shown(alone, settings.main_score)}.",
        is_tested
        and f"The verdict rests on how well the samples{f' of each {stratum}' * bool(stratum)} are "
        f"put in order: a rank correlation of {estimate(found.scores, settings.statistic)} with "
        "the outcome, where chance gives 0.",
        found.reason == "luck"
        and not (stratum or found.may_be_guessing)
        and "The interval above rules out guessing, but the more cautious test decides.",
    )


def details(found: Evidence) -> list[str]:
    """Paragraphs on how near the predictions come."""
    if (own := found.forecasts) is None:
        return []
    if found.settings.outcome == "numbers":
        return [_sites(found, own), _errors(found, own)]
    return [_sites(found, own), _at_horizon(found, own), _risk_groups(own)]


def _errors(found: Evidence, own: Forecasts) -> str:
    scores, faults = found.scores, own.miscalibration
    width = {"low": ", so they are too narrow", "high": ", so they are wider than they need be"}
    fault = "" if "predictions" in faults else width.get(faults.get("coverage", ""), "")
    return sentences(
        f"The mean absolute error is {estimate(scores, 'mae')}, against "
        f"{shown(scores['guess_mae'], 'mae')} for guessing the mean.",
        "predictions" in faults
        and f"The predictions are too {faults['predictions']}: their mean is off by "
        f"{estimate(scores, 'bias')}.",
        not isnan(scores["coverage"])
        and f"The {COVERAGE:.0%} prediction intervals hold {estimate(scores, 'coverage')} of the "
        f"true values{fault}.",
        own.is_skewed
        and "A few very large values sway these scores, so try predicting the logarithm instead.",
    )


def _at_horizon(found: Evidence, own: Forecasts) -> str:
    scores, fault = found.scores, own.miscalibration.get("predictions")
    if isnan(scores["event_free"]):
        return (
            f"Nobody was followed until the horizon, time {own.horizon:g}, so the probabilities "
            "cannot be checked. Check the unit of the times, or give an earlier --horizon."
        )
    if isnan(scores["brier"]):
        return "The model gives no probabilities, so it has no Brier score."
    return sentences(
        f"At the horizon, time {own.horizon:g}, the Brier score is {estimate(scores, 'brier')}.",
        not isnan(scores["brier_skill"])
        and f"That is a skill of {estimate(scores, 'brier_skill')}, where giving everyone the same "
        "probability has 0.",
        f"The model expects {percent(scores['predicted_event_free'], 0)} to be free of the event "
        f"then, and {estimate(scores, 'event_free')} are"
        f"{f', so its probabilities are too {fault}' * bool(fault)}.",
    )


def _risk_groups(own: Forecasts) -> str:
    if len(own.risk_groups) < 2:
        return f"Every sample is in the {own.risk_groups[0].name}-risk group."
    if any(isnan(group.event_free) for group in own.risk_groups):
        return ""
    low, high = (
        f"{percent(group.event_free, 0)} ({percent(group.low, 0)} to {percent(group.high, 0)}) of "
        f"the {count(group.n_samples, 'sample')} at {group.name} risk"
        for group in own.risk_groups
    )
    return (
        f"By then, {low} are free of the event, and {high}. The groups were cut at the median "
        "risk of the training samples."
    )


def _sites(found: Evidence, own: Forecasts) -> str:
    if not (sites := {site: score for site, score in own.sites.items() if not isnan(score)}):
        return ""
    name = own.part_score
    ends = (pick(sites, key=sites.__getitem__) for pick in (min, max))
    lowest, highest = (f"{shown(sites[site], name)} at site {site}" for site in ends)
    before = [own.unaligned[site] for site in sites if site in own.unaligned]
    means = [shown(sum(scores) / len(sites), name) for scores in (before, sites.values())]
    return sentences(
        f"Those figures are for these sites. How well {found.model} works at another must be "
        f"judged from only {count(found.settings.n_splits, 'site')}, however many samples they "
        f"sent. The {SCORE_NAMES[name]} ranges from {lowest} to {highest}.",
        before
        and "The model was aligned to each site, without that site's outcomes. That took the "
        f"{SCORE_NAMES[name]}, on average over the sites, from {means[0]} to {means[1]}.",
        before
        and (sum(sites.values()) > sum(before)) == (name == "mae")
        and means[0] != means[1]
        and "So aligning did harm, as it can if the sites' outcomes really differ.",
    )
