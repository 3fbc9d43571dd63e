"""The headline model's scores, as sentences."""

from math import isnan
from statistics import fmean

from vbgp_jax.internal.messages import count
from vbgp_jax.judging.internal import Evidence
from vbgp_jax.report._forecast_words import main_score, order_score
from vbgp_jax.report._wording import (
    PREVALENCE_ALONE,
    decimal,
    estimate,
    listing,
    percent,
    sentences,
    shown,
    span,
)
from vbgp_jax.scoring.internal import CLASS_RATES

# With fewer groups than this, an interval that counts each as one sample needs explaining.
_FEW_GROUPS = 10


def best_score(found: Evidence) -> str:
    name, n_tried = found.settings.main_score, len(found.chosen_from)
    score, is_by_site = shown(found.scores[name], name), found.settings.origin == "site"
    subject = (
        f"The best of {n_tried} models, {found.model}," if n_tried > 1 else f"Model {found.model}"
    )
    tested = "the sites that it had not seen" if is_by_site else "held-out samples"
    text = f"{subject} {(main_score if found.forecasts else _balanced_error)(found, tested)}"
    if n_tried > 1:
        text += " Its scores here are corrected for that choice."
        if (raw := shown(found.uncorrected, name)) != score:
            noun = "score" if found.forecasts else "error"
            text += f" Uncorrected, as in the tables, that {noun} is {raw}."
    if found.is_worse_than_guessing and not (
        found.forecasts and (is_by_site or found.answer != "no")
    ):
        return (
            f"{text} Without signal, cross-validation can do worse than guessing, since holding a "
            f"sample out tilts the rest against {'it' if found.forecasts else 'its class'}."
        )
    if found.may_be_guessing and found.reason in ("signal", "findings"):
        text += f" {_why_so_wide(found)}"
    if weak := found.calls.missed:
        text += f" It still misses half or more of class{'es' * (len(weak) > 1)} {listing(weak)}."
    return text


def _balanced_error(found: Evidence, tested: str) -> str:
    return (
        f"has a balanced error of {percent(found.scores['balanced_error'])} on {tested} (95% "
        f"interval {span(found.scores, 'balanced_error')}), where guessing gives "
        f"{percent(found.chance, 0)}."
    )


def _why_so_wide(found: Evidence) -> str:
    if found.settings.statistic != "balanced_error" and found.settings.outcome != "survival":
        own = "values" if found.forecasts else "calls"
        return (
            f"So its {own} are not clearly better than guessing, and the verdict is about ranking."
        )
    if (n := found.settings.n_groups) and n < _FEW_GROUPS:
        return f"That interval is wide because it is for a new group, and there are only {n}."
    return "That interval is more cautious than the test below, and does not rule out guessing."


def ranking_score(found: Evidence, *, is_tested: bool) -> str:
    """If the verdict rests on the ranking: why, and what the batch alone achieves."""
    stratum, statistic, batch = found.settings.stratum, found.settings.statistic, ""
    if found.forecasts:
        return order_score(found, is_tested=is_tested)
    if stratum == "batch":
        batch = "The batch alone, with no measurements, does no better than guessing."
        if found.calls.beats_batch is not None:
            level = percent(found.scores["batch_alone_balanced_error"])
            batch = f"The batch alone, with no measurements, has a balanced error of {level}. "
            batch += (
                "That is the level to beat."
                if found.calls.beats_batch
                else "The model does not beat that."
            )
    if statistic == "balanced_error" or not is_tested:
        return batch
    if stratum:
        return sentences(
            batch,
            f"Among samples of the same {stratum}, {found.model} ranks the classes with an AUC of "
            f"{decimal(found.scores[statistic], 2)}, where chance gives 0.5. The verdict rests on "
            "that score.",
        )
    cause = "Very small or unequal classes tilt a model's calls"
    if any(found.calls.aim):
        cause = "An operating point moves the calls"
    return f"{cause}, so the verdict rests on how well the samples are ranked."


def class_rates(found: Evidence) -> str:
    """How often the model is right about each class, and its AUC unless another was tested."""
    if found.forecasts:
        return ""
    pointed = found.scores["positive"]
    has_area = not (found.settings.origins or isnan(found.scores["auc"]))
    areas = [f"an AUC of {area(found)}"] * has_area
    if not (rates := _rates(found)) and not areas:
        return ""
    if pointed is None:
        return f"For each class against the rest, {found.model} has {areas[0]} on average."
    if found.calls.positive is not None:
        return stated_rates(found, str(found.model), *areas)
    owners = dict(zip(CLASS_RATES, found.calls.classes[::-1], strict=True))
    parts = [f"{rate} of the {owners[name]} samples" for name, rate in rates.items()]
    return f"Model {found.model} is right for {', with '.join([listing(parts), *areas])}."


def stated_rates(found: Evidence, subject: str, *others: str) -> str:
    parts = [*(f"a {name} of {rate}" for name, rate in _rates(found).items()), *others]
    return f"With {found.calls.positive} as the positive class, {subject} has {listing(parts)}."


def _rates(found: Evidence, names: list[str] = CLASS_RATES, digits: int = 0) -> dict[str, str]:
    known = [name for name in names if not isnan(found.scores[name])]
    return {n: f"{percent(found.scores[n], digits)} ({span(found.scores, n)})" for n in known}


def area(found: Evidence) -> str:
    return estimate(found.scores, "auc")


def operating_point(found: Evidence) -> str:
    """How the calls were made, if not by the likeliest class, and what they then predict."""
    if not any(aim := found.calls.aim):
        return ""
    if aim.rate is None:
        return sentences(PREVALENCE_ALONE, predictive_values(found))
    return sentences(
        f"Each split chose its threshold for a {aim.rate} of {100 * getattr(aim, aim.rate):g}%, "
        "from held-out predictions of its own training samples.",
        predictive_values(found),
    )


def predictive_values(found: Evidence) -> str:
    parts = [f"the {n.upper()} is {rate}" for n, rate in _rates(found, ["ppv", "npv"], 1).items()]
    prevalence = f"{100 * found.scores['prevalence']:.3g}%"
    return f"At a prevalence of {prevalence}, {listing(parts)}." if parts else ""


def next_site(found: Evidence) -> str:
    if found.sites is None:
        return ""
    errors, low, high, unaligned = found.sites
    best, worst = (pick(errors, key=errors.__getitem__) for pick in (min, max))
    spread = f"The error is {percent(errors[best], 0)} at each."
    if best != worst:
        spread = (
            f"The error ranges from {percent(errors[best], 0)} at site {best} to "
            f"{percent(errors[worst], 0)} at site {worst}."
        )
    return (
        f"Those figures are for these sites. How well {found.model} works at another must be "
        f"judged from only {count(len(errors), 'site')}, however many samples they sent. {spread} "
        f"At other sites, the mean error could be {percent(low, 0)} to {percent(high, 0)} (95% "
        f"interval).{_aligning(errors, unaligned)}"
    )


def _aligning(errors: dict[str, float], unaligned: dict[str, float] | None) -> str:
    if unaligned is None:
        return ""
    changes = [errors[site] - unaligned[site] for site in errors]
    return (
        " The model was aligned to each site, without that site's labels. That took the mean of "
        f"the sites' errors from {percent(fmean(unaligned.values()))} to "
        f"{percent(fmean(errors.values()))}. It helped at {sum(c < 0 for c in changes)} of them, "
        f"and hurt at {sum(c > 0 for c in changes)}."
    )
