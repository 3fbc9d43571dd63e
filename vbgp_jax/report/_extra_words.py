"""What a sweep shows besides its answer: rivals, added value, panels, learning and failures."""

from itertools import groupby

from vbgp_jax.catalogue import STACKED
from vbgp_jax.internal.messages import count
from vbgp_jax.internal.protocol import ALL_BLOCKS, COVARIATES, LONE_BLOCK
from vbgp_jax.judging.internal import Evidence
from vbgp_jax.report._wording import SCORE_NAMES, gain_in_words, listing, sentences, shown

_MOST_NAMED = 4
# The inputs that are no named block, and what each is added to.
_SUBJECTS = {
    COVARIATES: ("The covariates", "the measurements"),
    ALL_BLOCKS: ("The blocks together", "the covariates"),
    LONE_BLOCK: ("The measurements", "the rest"),
}
_LEARNING = {
    "no signal": "With no signal shown at any size, nothing tells whether more samples would help.",
    "no error left": "More samples would help little, since almost no error is left.",
    "levelled": "More samples would probably help little: the error has levelled off.",
    "improving": "More samples would probably help: the model is still improving.",
    "unclear": "More samples may help, but the improvement so far could be chance.",
}


def standing(found: Evidence) -> str:
    """Without a signal, only a model that does better is worth a word."""
    (better, rivals, worse), is_real, model = found.standing, found.answer == "yes", found.model
    lead = f"higher {SCORE_NAMES[found.settings.main_score]}" if found.forecasts else "lower error"
    return sentences(
        better and f"Model{_some(better)} had a clearly {lead} than {model}.",
        is_real and rivals and f"These data cannot separate {model} from model{_some(rivals)}.",
        is_real and worse and f"Model{_some(worse)} did clearly worse.",
    )


def _some(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return f"{'s' * (len(names) > 1)} {listing(names)}"


def added_value(found: Evidence) -> list[str]:
    """A paragraph for each model that has parts."""
    paragraphs, beyond = [], " beyond the batch" * ("batch" in found.settings.origins)
    for model, group in groupby(found.gains, lambda own: own.model):
        gains = {own.input: own for own in group}
        change = gain_in_words(found.settings.gain_score)
        text = f"What each input adds to {model}{beyond}, as a {change} with a 95% interval."
        for name, own in gains.items():
            subject, rest = _SUBJECTS.get(name, (f"Block {name}", "the rest"))
            if set(gains) - {name} == {COVARIATES}:
                rest = "the covariates"
            s, doubts = "" if name in _SUBJECTS else "s", listing(own.doubts, "or")
            claim = {
                "adds": f"clearly add{s} to {rest}",
                "doubtful": f"seem{s} to add to {rest}, but {doubts} could explain it",
                "harms": f"make{s} the model worse",
                "unclear": f"add{s} nothing clear to {rest}",
            }[own.claim]
            text += f" {subject} {claim}: {own.gain:z.3f} ({own.low:z.3f} to {own.high:z.3f})."
        if sum(gains[name].claim in ("harms", "unclear") for name in gains.keys() - _SUBJECTS) > 1:
            text += (
                " Blocks that carry the same information add little to each other, so see also how "
                "each does alone."
            )
        if found.settings.origin == "site":
            text += f" These intervals rest on only {found.settings.n_splits} sites."
        paragraphs.append(text)
    return paragraphs


def panels(found: Evidence) -> str:
    if not found.panels:
        return ""
    if found.answer != "yes":
        lack = "signal" if found.forecasts else "difference between the classes"
        return f"Since no {lack} was shown, no panel can be recommended."
    if (full := (own := found.panels[0]).full_model) is None:
        return f"To see what a panel loses, compare it with a full model such as {STACKED}."
    subject = f"{own.model}, with {count(own.size, 'feature')}"
    margin = f"{own.at_most:.2f}" if found.forecasts else f"{100 * own.at_most:.0f} points"
    as_good = f"as good as the full model, {full}"
    return sentences(
        f"The smallest panel that is {as_good}, is {subject}."
        if own.is_as_good
        else f"No panel was shown to be {as_good}. The nearest is {subject}.",
        f"Its AUC is {own.score:.1%}, against {own.full_score:.1%}."
        if own.metric == "auc"
        else f"Its {SCORE_NAMES[own.metric]} is {shown(own.score, own.metric)}, against "
        f"{shown(own.full_score, own.metric)}.",
        own.is_as_good
        and own.at_most >= 0.005
        and f"These data allow it to be up to {margin} worse.",
        own.may_be_guessing and "Its own interval does not rule out guessing.",
    )


def learning(found: Evidence) -> str:
    if found.learning is None:
        return ""
    (claim, sizes, scores), name = found.learning, found.settings.main_score
    if claim == "no curve":
        return (
            f"There is no learning curve for {found.model}, since it failed at every smaller size."
        )
    opening = _LEARNING[claim].replace("the error", "the score" if found.forecasts else "the error")
    return (
        f"{opening} From {sizes[0]:.0f} to {sizes[1]:.0f} training samples, the "
        f"{SCORE_NAMES[name]} of {found.model} went from {shown(scores[0], name)} to "
        f"{shown(scores[1], name)}"
        f"{', when it simply calls the likeliest class' * any(found.calls.aim)}."
    )


def failures(found: Evidence) -> list[str]:
    """A sentence for each kind of failure, naming the models that met it."""
    kinds: dict[tuple[str, str], list[str]] = {}
    for name, n_splits, n_fits, cause in found.failures:
        extent = f"{count(n_fits, 'fit')} to shuffled labels"
        if n_splits:
            extent = f"{n_splits:,} of {count(found.settings.n_splits, 'split')}, leaving no score"
        kinds.setdefault((extent, cause.rstrip(".")), []).append(name)
    return [
        f"Model{'s' * (len(names) > 1)} {listing(names)} failed in {extent}. The cause: {cause}."
        for (extent, cause), names in kinds.items()
    ]
