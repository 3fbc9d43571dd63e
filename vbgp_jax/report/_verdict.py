"""Whether the classes can be told apart, in words that claim no more than the sweep shows."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from vbgp_jax._messages import count
from vbgp_jax.auditing import Audit
from vbgp_jax.report import _scores_in_words as words
from vbgp_jax.report._design import STATISTIC, Scored, chance, design, ranking
from vbgp_jax.report._doubts import weigh_findings
from vbgp_jax.report._luck import lead, weigh_luck
from vbgp_jax.report._positive import positive_warning
from vbgp_jax.report._rivals import choice_in_words, rivals
from vbgp_jax.report._wording import listing
from vbgp_jax.scoring import ChanceTest
from vbgp_jax.scoring._shuffling import effective_size, exchangeable_blocks

Answer = Literal["yes", "no", "too few", "confounded", "unknown"]

_SCOPES = {None: "", "batch": " beyond the batch", "site": " at a site that was left out"}
_PLURALS = {"batch": "batches", "site": "sites"}
_MOST_IN_HEADLINE = 2


@dataclass(frozen=True)
class Verdict:
    """The top of a report, in plain text.

    Attributes
    ----------
    answer : {"yes", "no", "too few", "confounded", "unknown"}
        It is "confounded" if the batches or a finding of the audit could explain the result, and
        "unknown" if no model finished.
    headline : str
    paragraphs : list of str
        The scores and the test behind the headline.
    cautions : list of str
        The audit's findings, each with its bearing on the result, and any other warning.
    rivals : list of str
        The models that cannot be told from the best.
    """

    answer: Answer
    headline: str
    paragraphs: list[str]
    cautions: list[str] = field(default_factory=list)
    rivals: list[str] = field(default_factory=list)

    @property
    def explanation(self) -> str:
        return " ".join(self.paragraphs)

    def __str__(self) -> str:
        return "\n\n".join([self.headline, *self.paragraphs, *self.cautions])


def reach_verdict(results: Scored, audit: Audit | None) -> Verdict:
    """Judge the best model, allowing for how many were tried and for what the audit found."""
    test = results.approximate_test()
    if test is None:
        return Verdict("unknown", "No verdict: no model finished every split.", _failures(results))
    table, origin = ranking(results), design(results).origin
    models = table.index.tolist()
    is_real, evidence = weigh_luck(results, test)
    if is_real and origin is None and table[STATISTIC].iloc[0] >= chance(results):
        is_real, evidence = False, f"{evidence} Yet that is no better than guessing."
    doubts = weigh_findings(results, audit, test if is_real else None)
    alike = rivals(results, models)

    answer: Answer
    if not is_real:
        answer, headline, reason = _why_not(results, test)
        ending = [reason, *lead(results, test)]
    elif causes := [doubt.subject for doubt in doubts if doubt.could_explain]:
        answer, ending = "confounded", []
        named = causes[:_MOST_IN_HEADLINE] + ["other findings"] * (len(causes) > _MOST_IN_HEADLINE)
        headline = f"The classes look different, but {listing(named, 'or')} could explain it."
        evidence += " That test knows nothing of the findings below."
    else:
        answer, headline = "yes", f"The classes can be told apart{_SCOPES[origin]}."
        ending = [choice_in_words(models, alike)] * (len(models) > 1)

    paragraphs = [
        words.best_score(results, is_real=is_real),
        *words.against_the_batch(results, test),
        *[evidence] * bool(test.n_effective),
        *words.next_site(results),
        *words.class_rates(results),
        *ending,
        *_failures(results),
    ]
    cautions = [doubt.words for doubt in doubts] + _positive_caution(results)
    return Verdict(answer, headline, paragraphs, cautions, alike)


def _why_not(results: Scored, test: ChanceTest) -> tuple[Answer, str, str]:
    origin, n_samples = design(results).origin, count(len(results.samples), "sample")
    if not test.is_small:
        return (
            "no",
            f"The classes cannot be told apart{_SCOPES[origin]}{',' * bool(origin)} in these data.",
            "That does not show the classes to be alike: a difference may be too small to find "
            f"with {n_samples}.",
        )
    worth = f"are worth {test.n_effective:.0f} independent ones in equal classes"
    if origin is not None and _is_confounded(results, test):
        reason = f"No {origin} holds samples of two classes that can be compared."
        if test.n_effective:
            reason = f"For comparing classes within a {origin}, the {n_samples} {worth}."
        return (
            "confounded",
            f"This design cannot tell the classes from the {_PLURALS[origin]}.",
            f"{reason} To tell them apart takes {_PLURALS[origin]} that mix the classes.",
        )
    n_tested = len(np.unique(results.held_out(test.models[0]).row))
    size = f"The {count(n_tested, 'tested sample')} {worth}. With so few"
    if round(test.n_effective) >= n_tested:
        size = f"With {count(n_tested, 'tested sample')}"
    return (
        "too few",
        "There are too few samples to say whether the classes differ.",
        f"{size}, even a good classifier would often fail this test. That is no evidence that the "
        "classes are alike.",
    )


def _is_confounded(results: Scored, test: ChanceTest) -> bool:
    """Whether it is the batches that leave the test so little."""
    labels, _, groups, *_ = design(results)
    unbatched = test._replace(
        n_effective=effective_size(labels, exchangeable_blocks(labels, groups))
    )
    return not test.n_effective or (
        not unbatched.is_small and test.n_effective < 0.75 * unbatched.n_effective
    )


def _positive_caution(results: Scored) -> list[str]:
    if results.details.get("positive_was_named") or results.positive != results.classes[-1]:
        return []
    return list(filter(None, [positive_warning(results.classes.tolist())]))


def _failures(results: Scored) -> list[str]:
    """A sentence for each kind of failure, naming the models that met it."""
    n_splits = design(results).n_splits
    kinds: dict[tuple[str, str], list[str]] = {}
    for name, failed in results.failures.groupby("model", sort=False):
        if n_observed := np.count_nonzero(failed["permutation"] == 0):
            extent = f"{n_observed:,} of {count(n_splits, 'split')}, leaving no score"
        else:
            extent = f"{count(len(failed), 'fit')} to shuffled labels"
        cause = failed["cause"].iloc[0].strip().splitlines()[0].rstrip(".")
        kinds.setdefault((extent, cause), []).append(name)
    return [
        f"Model{'s' * (len(names) > 1)} {listing(names)} failed in {extent}. The cause: {cause}."
        for (extent, cause), names in kinds.items()
    ]
