"""Whether the classes can be told apart, in words that claim no more than the sweep shows."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from vbgp_jax.auditing import Audit
from vbgp_jax.internal.messages import count
from vbgp_jax.report import _scores_in_words as words
from vbgp_jax.report._added_value import added_value_in_words
from vbgp_jax.report._decisions import operating_point_in_words
from vbgp_jax.report._design import STATISTIC, Scored, chance, design, headline_scores
from vbgp_jax.report._doubts import weigh_doubts
from vbgp_jax.report._learning import learning_in_words
from vbgp_jax.report._luck import lead, weigh_luck
from vbgp_jax.report._panels import panels_in_words
from vbgp_jax.report._rivals import compare_with_headline, standing_in_words
from vbgp_jax.report._wording import listing
from vbgp_jax.scoring import ChanceTest
from vbgp_jax.scoring.internal import effective_size, exchangeable_pools

Answer = Literal["yes", "no", "too few", "confounded", "unknown", "partly", "missed"]

_SCOPES = {None: "", "batch": " beyond the batch", "site": " at a site that was left out"}
_PLURALS = {"batch": "batches", "site": "sites", "site and batch": "sites and batches"}
_MOST_IN_HEADLINE = 2


@dataclass(frozen=True)
class Verdict:
    """The top of a report, in plain text.

    Attributes
    ----------
    answer : {"yes", "no", "too few", "confounded", "unknown", "partly", "missed"}
        It is "confounded" if the batches, the covariates, look-alike samples or a finding of the
        audit could explain the result, and "unknown" if no model finished. The last two are for a
        validation whose model ranks the samples. It is "missed" if a rate at the threshold is
        clearly too low, and "partly" if the calls fall short in a lesser way.
    headline : str
    paragraphs : list of str
        The scores and the test behind the headline.
    cautions : list of str
        The audit's findings, each with its bearing on the result, and any other warning.
    rivals : list of str
        The models that cannot be told from the one that the verdict is about.
    is_exact : bool
        Whether a permutation test decided, and not the approximate test.
    better, worse : list of str
        The models whose balanced error is clearly lower, or higher, than that one's.
    """

    answer: Answer
    headline: str
    paragraphs: list[str]
    cautions: list[str] = field(default_factory=list)
    rivals: list[str] = field(default_factory=list)
    is_exact: bool = False
    better: list[str] = field(default_factory=list)
    worse: list[str] = field(default_factory=list)

    @property
    def explanation(self) -> str:
        return " ".join(self.paragraphs)

    def __str__(self) -> str:
        return "\n\n".join([self.headline, *self.paragraphs, *self.cautions])


def reach_verdict(results: Scored, audit: Audit | None) -> Verdict:
    """Judge the headline model, allowing for its choice and for what else could explain it."""
    test = results.approximate_test()
    if test is None:
        return Verdict("unknown", "No verdict: no model finished every split.", _failures(results))
    is_real, is_exact, evidence = weigh_luck(results, test)
    is_error = test.statistic == STATISTIC
    if is_real and not (test.observed < chance(results) if is_error else test.observed > 0.5):
        is_real, evidence = False, f"{evidence} Yet that is no better than guessing."
    doubts = weigh_doubts(results, audit, is_real=is_real)
    causes = [doubt.subject for doubt in doubts if doubt.could_explain]
    standing = compare_with_headline(results)

    answer: Answer
    if not is_real:
        answer, headline, reason = _why_not(results, test)
        ending = [reason, *lead(results, test)]
    elif causes:
        answer, ending = "confounded", []
        named = causes[:_MOST_IN_HEADLINE] + ["other findings"] * (len(causes) > _MOST_IN_HEADLINE)
        headline = f"The classes look different, but {listing(named, 'or')} could explain it."
        evidence += " No such test allows for the findings below."
    else:
        answer, headline, ending = "yes", _claim(results), words.closest_pair(results)
        evidence = " ".join([evidence, *(d.words for d in doubts if not d.is_caution)])

    paragraphs = [
        words.best_score(results, is_real=is_real),
        *words.ranking_score(results, test),
        *[evidence] * bool(test.n_effective),
        *words.next_site(results),
        *words.class_rates(results, with_auc=test.statistic != "within_batch_auc"),
        *operating_point_in_words(results),
        *ending,
        *standing_in_words(results.headline.model, standing, is_real=answer == "yes"),
        *added_value_in_words(results, audit, causes),
        *panels_in_words(results, is_real=answer == "yes"),
        *learning_in_words(results, is_real=answer == "yes"),
        *_failures(results),
    ]
    cautions = [*_design_cautions(results, test), *(d.words for d in doubts if d.is_caution)]
    better, rivals, worse = standing
    return Verdict(answer, headline, paragraphs, cautions, rivals, is_exact, better, worse)


def _claim(results: Scored) -> str:
    layout = design(results)
    subject = "Some classes" if len(_never_compared(results)) else "The classes"
    claim = f"{subject} can be told apart{_SCOPES[layout.origin]}"
    if "covariates" in results.details and results.headline.measurements_only is None:
        claim += " by the measurements and the covariates together"
    is_guessing = headline_scores(results)[f"{STATISTIC}_high"] >= chance(results)
    if layout.statistic != STATISTIC and is_guessing:
        return f"{claim}, but the model's calls do not clearly beat guessing."
    return f"{claim}."


def _never_compared(results: Scored) -> np.ndarray:
    """The classes that share no batch with another."""
    layout = design(results)
    if layout.strata is None:
        return results.classes[:0]
    is_present = pd.crosstab(layout.strata, layout.labels) > 0
    return results.classes[~is_present[is_present.sum(axis=1) > 1].any().to_numpy()]


def _design_cautions(results: Scored, test: ChanceTest) -> list[str]:
    layout, cautions = design(results), []
    if 0 < len(lone := _never_compared(results)) < len(results.classes):
        cautions.append(
            f"No {layout.stratum} holds {listing(lone, 'or')} together with another class. The "
            f"scores for {listing(lone)} may come from the {layout.stratum} alone."
        )
    if test.is_small and layout.groups is not None:
        cells = pd.crosstab(layout.groups, layout.labels)
        if ((cells > 0).sum(axis=1).gt(1) & cells.max(axis=1).gt(1)).any():
            cautions.append(
                "A group's samples of one class were counted as one, like a patient's replicates. "
                "If the groups are sites, give them as --leave-out or --batch instead (leave_out= "
                "or batches= in Python)."
            )
    return cautions


def _why_not(results: Scored, test: ChanceTest) -> tuple[Answer, str, str]:
    layout, n_samples = design(results), count(len(results.samples), "sample")
    origin, stratum = layout.origin, layout.stratum
    if not test.is_small:
        return (
            "no",
            f"The classes cannot be told apart{_SCOPES[origin]}{',' * bool(origin)} in these data.",
            "That does not show the classes to be alike: a difference may be too small to find "
            f"with {n_samples}.",
        )
    worth = f"are worth {test.n_effective:.0f} independent ones in equal classes"
    if stratum is not None and _is_confounded(results, test):
        reason = f"No {stratum} holds samples of two classes that can be compared."
        if test.n_effective:
            reason = f"For comparing classes within a {stratum}, the {n_samples} {worth}."
        return (
            "confounded",
            f"This design cannot tell the classes from the {_PLURALS[stratum]}.",
            f"{reason} To tell them apart takes {_PLURALS[stratum]} that mix the classes.",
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
        n_effective=effective_size(labels, exchangeable_pools(labels, groups, None))
    )
    return not test.n_effective or (
        not unbatched.is_small and test.n_effective < 0.75 * unbatched.n_effective
    )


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
