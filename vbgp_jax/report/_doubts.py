"""What the audit's findings mean for the result."""

from typing import NamedTuple

from vbgp_jax.auditing import Audit, Finding
from vbgp_jax.internal.messages import count, listing
from vbgp_jax.report._design import Scored
from vbgp_jax.report._wording import decimal, percent
from vbgp_jax.scoring import ChanceTest
from vbgp_jax.scoring.internal import LEVEL

_WEAKER = 1.5


class Caveat(NamedTuple):
    subject: str
    words: str
    could_explain: bool


def weigh_findings(results: Scored, audit: Audit | None, result: ChanceTest | None) -> list[Caveat]:
    """A finding could explain a `result` that vanishes once the finding is allowed for."""
    doubts = []
    for finding in _copies(results) if audit is None else audit.findings:
        bearing, could_explain = _bearing(results, finding, result) if result else ("", False)
        words = " ".join(filter(None, [finding.message, bearing, finding.advice]))
        doubts.append(Caveat(finding.subject, words, could_explain))
    return sorted(doubts, key=lambda doubt: not doubt.could_explain)


def _bearing(results: Scored, finding: Finding, result: ChanceTest) -> tuple[str, bool]:
    if finding.strata is None and finding.suspects is None:
        return "", False
    test = results.approximate_test(within=finding.strata, without=finding.suspects)
    where = "Without those samples" if finding.strata is None else "Once that is allowed for"
    if test is None or not test.n_effective:
        return f"{where}, nothing is left to compare, so it could explain the result.", True
    # A result that took permutations to show must not fall to a finding that changes nothing.
    if test.p_value > max(LEVEL, _WEAKER * result.p_value):
        reason = "too few are left to tell" if test.is_small else "no model clearly beats chance"
        return f"{where}, {reason}, so it could explain the result.", True
    finds = (
        "the classes still differ" if test.p_value <= LEVEL else "the evidence is about as strong"
    )
    score = f"AUC {decimal(test.observed, 2)}"
    if test.statistic == "balanced_error":
        score = f"balanced error {percent(test.observed, 0)}"
    return f"{where}, {finds} ({score}), though the scores may be flattered.", False


def _copies(results: Scored) -> list[Finding]:
    """The one finding that needs no data, since a sweep notes it."""
    has_copy = results.samples["has_copy"]
    if not has_copy.any():
        return []
    message = (
        f"{count(int(has_copy.sum()), 'sample')} are exact copies of one another, in pairs or "
        f"more: {listing(has_copy.index[has_copy], 4)}."
    )
    advice = "Keep one of each, or give the copies one value of groups."
    return [Finding("duplicates", "duplicate samples", message, advice, None, has_copy.to_numpy())]
