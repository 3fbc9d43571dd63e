"""Each doubt about a sweep or a validation, with its bearing on the result."""

from vbgp_jax.internal import messages
from vbgp_jax.internal.messages import count, quoted
from vbgp_jax.judging.internal import Doubt, Evidence, Target
from vbgp_jax.report._wording import listing, percent

_MOST_SETS_NAMED = 3
_LOSSES = {
    "nothing left": "nothing is left to compare",
    "too few left": "too few are left to tell",
    "vanishes": "no model clearly beats chance",
}
_STATED = {
    "classes": "the threshold and the probabilities",
    "numbers": "the values and their intervals",
    "survival": "the risk groups and the probabilities",
}
_WORDS = {
    "overlap": "{message}",
    "aligned": "{message}",
    "filled": "Typical training values stood in for the absent features {message}",
    "covariates": "Without the covariates, the measurements do not clearly beat chance (model "
    "{any}). The result may rest on the covariates alone.",
    "lone classes": "No {stratum} holds {any} together with another class. The scores for {all} "
    "may come from the {stratum} alone.",
    "large groups": "A group's samples of one class were counted as one, like a patient's "
    "replicates. If the groups are sites, give them as --leave-out or --batch instead (leave_out= "
    "or batches= in Python).",
    "no record": "This model has no record of its training samples, so nothing checked that these "
    "are new, or like them. A model from vbgp fit or lock_model has one.",
    "shift": "This cohort has shifted from the training samples. {shift} Check the units and the "
    "normalisation. If those are the same, the sites or batches differ. The ranking often survives "
    "that, while {stated} do not. To allow for the shift, use vbgp "
    "align (align_model in Python).",
}


def cautions(found: Evidence) -> list[str]:
    return [doubt_in_words(found, own) for own in found.findings if own.bearing != "harmless"]


def doubt_in_words(found: Evidence, doubt: Doubt) -> str:
    if doubt.kind in _WORDS:
        names = {"any": listing(doubt.names, "or"), "all": listing(doubt.names)}
        others = {"stratum": found.settings.stratum, "shift": shift_in_words(found)}
        others["stated"] = _STATED[found.settings.outcome]
        return _WORDS[doubt.kind].format(message=doubt.message, **names, **others)
    if doubt.kind == "look-alikes":
        return _look_alikes(found, doubt)
    if doubt.kind == "threshold":
        own = next(own for own in found.targets if own.name == doubt.subject)
        return (
            f"The threshold did not carry over. The {own.name} was expected to be {wanted(own)}, "
            f"and is {percent(own.found, 0)} here. A threshold that you choose on this cohort "
            "needs another cohort to validate it."
        )
    message, advice = doubt.message, doubt.advice
    if doubt.kind == "copies":
        message = (
            f"{count(len(doubt.names), 'sample')} are exact copies of one another, in pairs or "
            f"more: {messages.listing(doubt.names, 4)}."
        )
        advice = "Keep one of each, or give the copies one value of groups."
    if doubt.retest is None:
        return f"{message} {advice}"
    where = "Without those samples" if doubt.retest == "without" else "Once that is allowed for"
    bearing = "the result holds, though the scores may be flattered"
    if doubt.could_explain:
        bearing = f"{_LOSSES[doubt.bearing]}, so it could explain the result"
    return f"{message} {where}, {bearing}. {advice}"


def _look_alikes(found: Evidence, doubt: Doubt) -> str:
    sets = sorted((listing(map(quoted, own)) for own in doubt.names), key=len)
    if doubt.bearing == "harmless":
        return f"The result holds when look-alike samples, such as {sets[0]}, stay in one fold."
    bearing = "the result holds, but the scores are worse"
    if doubt.could_explain:
        bearing = f"{_LOSSES[doubt.bearing]}, so they could explain the result"
    elif found.settings.statistic == "balanced_error":
        bearing = f"the result holds, but the balanced error is {percent(doubt.score, 0)}"
    return (
        f"{count(sum(map(len, doubt.names)), 'sample')} form {count(len(sets), 'set')} of "
        f"look-alikes{', such as' if len(sets) > _MOST_SETS_NAMED else ':'} "
        f"{'; '.join(sets[:_MOST_SETS_NAMED])}. When each set stays in one fold, {bearing}. They "
        "may be subtypes, a hidden batch or replicates. If a set is one patient, name it in a "
        "column and use --group. All are in look_alikes.csv (results.look_alikes in Python)."
    )


def shift_in_words(found: Evidence) -> str:
    if found.shift is None:
        return ""
    words = (
        f"The model's features lie {found.shift.size:.2f} standard deviations from their training "
        f"means, where chance gives about {found.shift.chance:.2f}."
    )
    if (n := found.shift.n_unlike) is not None:
        words += (
            f" Of the {count(found.n_tested, 'sample')}, {f'{n:,}' if n else 'none'} "
            f"{'is' if n <= 1 else 'are'} unlike the training samples, where about 3% would be."
        )
    return words


def wanted(target: Target) -> str:
    return f"{100 * target.expected:g}%" if target.was_asked else percent(target.expected, 0)
