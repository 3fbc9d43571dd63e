"""Whether the outcome can be predicted: the headline, and the test behind it."""

from vbgp_jax.internal.messages import count
from vbgp_jax.judging.internal import Evidence, Luck, Shuffles
from vbgp_jax.report import _extra_words as extras
from vbgp_jax.report import _forecast_words as forecasts
from vbgp_jax.report import _score_words as scores
from vbgp_jax.report._cautions import cautions, doubt_in_words
from vbgp_jax.report._verdict import Verdict
from vbgp_jax.report._wording import decimal, listing, luck_is, p_is, p_value, sentences
from vbgp_jax.scoring.internal import LEVEL

_SCOPES = {None: "", "batch": " beyond the batch", "site": " at a site that was left out"}
_PLURALS = {"batch": "batches", "site": "sites", "site and batch": "sites and batches"}
_MOST_IN_HEADLINE = 2


def word_sweep(found: Evidence) -> Verdict:
    if (luck := found.luck) is None:
        headline = "No verdict: no model finished every split."
        if found.reason == "no order":
            headline = "No verdict: no two outcomes in a test fold can be put in order."
        return Verdict(
            found.answer, headline, extras.failures(found), cautions(found), evidence=found
        )
    headline, why = (_forecast_headline if found.forecasts else _headline)(
        found, luck.test.n_effective
    )
    gains = extras.added_value(found)
    paragraphs = [
        scores.best_score(found),
        scores.ranking_score(found, is_tested=bool(luck.test.n_effective)),
        _test(found, luck) if luck.test.n_effective else "",
        *(gains if found.forecasts else []),  # With covariates, that is the first question.
        *forecasts.details(found),
        scores.next_site(found),
        scores.class_rates(found),
        scores.operating_point(found),
        why,
        f"One lead: {found.calls.ranks_well} ranks the samples well, so its decision threshold may "
        "be at fault, as often happens with unequal classes." * bool(found.calls.ranks_well),
        extras.standing(found),
        *([] if found.forecasts else gains),
        extras.panels(found),
        extras.learning(found),
        *extras.failures(found),
    ]
    better, rivals, worse = map(list, found.standing)
    words = headline, list(filter(None, paragraphs)), cautions(found)
    return Verdict(found.answer, *words, rivals, luck.basis == "exact", better, worse, found)


def _headline(found: Evidence, n_effective: float) -> tuple[str, str]:
    """With a paragraph on what it does not mean, or on why it could be no other."""
    origin, stratum = found.settings.origin, found.settings.stratum
    n_samples = count(found.settings.n_samples, "sample")
    worth = f"are worth {n_effective:.0f} independent ones in equal classes"
    if found.reason == "signal":
        return _claim(found), _hardest_pair(found)
    if found.reason == "findings":
        return f"The classes look different, but {_causes(found)} could explain it.", ""
    if found.reason == "luck":
        return (
            f"The classes cannot be told apart{_SCOPES[origin]}{',' * bool(origin)} in these data.",
            "That does not show the classes to be alike: a difference may be too small to find "
            f"with {n_samples}.",
        )
    if found.reason == "design":
        why = f"No {stratum} holds samples of two classes that can be compared."
        if n_effective:
            why = f"For comparing classes within a {stratum}, the {n_samples} {worth}."
        return (
            f"This design cannot tell the classes from the {_PLURALS[stratum]}.",
            f"{why} To tell them apart takes {_PLURALS[stratum]} that mix the classes.",
        )
    size = f"With {count(found.n_tested, 'tested sample')}"
    if round(n_effective) < found.n_tested:
        size = f"The {count(found.n_tested, 'tested sample')} {worth}. With so few"
    return (
        "There are too few samples to say whether the classes differ.",
        f"{size}, even a good classifier would often fail this test. That is no evidence that the "
        "classes are alike.",
    )


def _forecast_headline(found: Evidence, n_effective: float) -> tuple[str, str]:
    what, scope = forecasts.subject(found), _SCOPES[found.settings.origin]
    stratum, n_samples = found.settings.stratum, count(found.n_tested, "tested sample")
    worth = f"the {n_samples} are worth {n_effective:.0f} independent ones"
    n_tested = count(n, "group") if (n := found.settings.n_groups) else n_samples
    if found.reason == "signal":
        claim = f"{what} can be predicted{scope}"
        claim += " by the measurements and the covariates together" * found.may_need_covariates
        if found.may_be_guessing and found.settings.outcome == "numbers":
            claim += ", but only the order of the samples clearly beats guessing"
        return f"{claim}.", ""
    if found.reason == "findings":
        return f"{what} looks predictable, but {_causes(found)} could explain it.", ""
    if found.reason == "luck":
        return (
            f"{what} cannot be predicted{scope}{',' * bool(scope)} from these data.",
            f"That does not rule out a signal: it may be too weak to find with {n_tested}.",
        )
    if found.reason == "design":
        return (
            f"This design cannot tell the outcome from the {_PLURALS[stratum]}.",
            f"For comparing samples within a {stratum}, {worth}. It takes {_PLURALS[stratum]} "
            "within which the outcome varies.",
        )
    units = "events" if found.settings.outcome == "survival" else "samples"
    return (
        f"There are too few {units} to say whether the outcome can be predicted.",
        f"For this test, {worth}. " * (round(n_effective) < found.n_tested)
        + "With so few, even a good model would often fail the test.",
    )


def _causes(found: Evidence) -> str:
    causes = [doubt.subject for doubt in found.findings if doubt.could_explain]
    named = causes[:_MOST_IN_HEADLINE] + ["other findings"] * (len(causes) > _MOST_IN_HEADLINE)
    return listing(named, "or")


def _claim(found: Evidence) -> str:
    are_some = any(doubt.kind == "lone classes" for doubt in found.findings)
    claim = (
        f"{'Some' if are_some else 'The'} classes can be told apart{_SCOPES[found.settings.origin]}"
    )
    if found.may_need_covariates:
        claim += " by the measurements and the covariates together"
    if found.settings.statistic != "balanced_error" and found.may_be_guessing:
        claim += ", but the model's calls do not clearly beat guessing"
    return f"{claim}."


def _hardest_pair(found: Evidence) -> str:
    calls, stratum = found.calls, found.settings.stratum
    if not calls.hardest_pair:
        return ""
    return (
        f"Not every two classes need differ. For {found.model} the hardest pair is "
        f"{listing(calls.hardest_pair)}, with an AUC of {decimal(calls.hardest_auc, 2)}"
        f"{f' within a {stratum}' * bool(stratum)}."
    )


def _test(found: Evidence, luck: Luck) -> str:
    ending = [doubt_in_words(found, own) for own in found.findings if own.bearing == "harmless"]
    if found.reason == "findings":
        ending = ["No such test allows for the findings below."]
    elif luck.is_ruled_out and found.reason != "signal":
        ending = ["Yet that is no better than guessing."]
    test, other, is_clear = luck.test, luck.other_test, luck.is_ruled_out
    if luck.basis == "exact" and other:
        finding = "The score is unlikely to be luck" if is_clear else "Chance could give that"
        if left_out := sorted(set(other.models) - set(test.models)):
            ending.insert(0, f"To be quick, it left out {listing(left_out)}.")
        return sentences(f"{finding}: in a permutation test, {_runs(found, test)}", *ending)
    aside = ""
    if luck.basis == "left out":
        aside = f"A short permutation test did not confirm it, but left out {test.models[0]}."
    elif other:
        lack = (
            "Too few permutations finished" if other.n_lost else "There were too few permutations"
        )
        aside = (
            f"{lack} to reach p = {LEVEL}, which takes at least {round(1 / LEVEL) - 1}: "
            f"{_runs(found, other)}"
        )
    elif is_clear or luck.basis == "in doubt":
        aim = "For an exact p-value" if is_clear else "An exact test finds more. To settle it"
        aside = f"{aim}, run --permutations 99 (permutations=99 in Python)."
    p = p_is(test.p_value) + _tries(test)
    opening = f"By an approximate test, the score {luck_is(is_clear)} ({p})."
    return sentences(opening, aside, *ending)


def _runs(found: Evidence, test: Shuffles) -> str:
    stratum = found.settings.stratum
    noun = "outcomes" if found.forecasts else "labels"
    labels = f"{noun} shuffled within each {stratum}" if stratum else f"shuffled {noun}"
    return sentences(
        f"{test.n_as_good or 'none'} of {count(test.n_runs - test.n_lost, 'run')} on {labels} did "
        f"as well (p = {p_value(test.p_value)}{_tries(test)}).",
        test.n_lost
        and f"The p-value counts {count(test.n_lost, 'unfinished run')} against the result.",
        test.n_unshuffled
        and not test.can_pass
        and f"No score could have passed, since {count(test.n_unshuffled, 'shuffle')} gave the "
        f"true {noun if found.forecasts else 'classes'} again.",
    )


def _tries(test: Shuffles) -> str:
    return f", allowing for the {len(test.models)} models tried" * (len(test.models) > 1)
