"""What else could explain a result: the audit's findings, look-alike samples, the covariates."""

from typing import NamedTuple

import pandas as pd

from vbgp_jax.auditing import Audit, Finding
from vbgp_jax.internal.messages import count, listing, quoted
from vbgp_jax.report import _wording as wording
from vbgp_jax.report._design import STATISTIC, Scored
from vbgp_jax.scoring import ChanceTest
from vbgp_jax.scoring.internal import LEVEL, SIGNS

_WEAKER = 1.5
# Other splits alone would move a score by this much, or by this many samples.
_FLATTERED, _FLATTERED_SAMPLES = 0.05, 3
_MOST_SETS_NAMED = 3


class Caveat(NamedTuple):
    subject: str
    words: str
    could_explain: bool
    is_caution: bool = True


def weigh_doubts(results: Scored, audit: Audit | None, *, is_real: bool) -> list[Caveat]:
    """A doubt could explain a result that vanishes once it is allowed for. Those come first."""
    findings = _copies(results) if audit is None else audit.findings
    if not is_real:
        return [Caveat(f.subject, f"{f.message} {f.advice}", False) for f in findings]
    # The covariates would carry a result through any doubt about the measurements.
    model = results.headline.measurements_only
    result = results.approximate_test(model=model)
    assert result is not None
    if model is not None and not _survives(result, results.approximate_test()):
        words = (
            f"Without the covariates, the measurements do not clearly beat chance (model {model}). "
            "The result may rest on the covariates alone."
        )
        return [Caveat("the covariates", words, True), *weigh_doubts(results, audit, is_real=False)]
    doubts = [_weigh_finding(results, model, finding, result) for finding in findings]
    # A finding that names the very samples says more than their likeness does.
    is_named = any(
        doubt.could_explain and finding.suspects is not None
        for doubt, finding in zip(doubts, findings, strict=True)
    )
    if results.look_alikes is not None and not is_named:
        doubts.append(_weigh_look_alikes(results, result))
    return sorted(doubts, key=lambda doubt: not doubt.could_explain)


def look_alike_table(results: Scored) -> pd.DataFrame:
    """Each sample's `set`, from 1, and whether that joins it to a sample outside its own group."""
    samples = results.samples
    units = (
        samples["group"] if "group" in samples else pd.Series(range(len(samples)), samples.index)
    )
    sets = pd.factorize(results.look_alikes.sets)[0] + 1
    is_joined = units.groupby(sets).transform("nunique") > 1
    return pd.DataFrame({"set": sets, "has_look_alike": is_joined}).rename_axis("sample")


def _survives(test: ChanceTest | None, result: ChanceTest | None) -> bool:
    """A result that took permutations to show must not fall to a doubt that changes nothing."""
    if test is None or result is None or not test.n_effective:
        return False
    return test.p_value <= max(LEVEL, _WEAKER * result.p_value)


def _why_not(test: ChanceTest | None) -> str:
    if test is None or not test.n_effective:
        return "nothing is left to compare"
    return "too few are left to tell" if test.is_small else "no model clearly beats chance"


def _weigh_finding(
    results: Scored, model: str | None, finding: Finding, result: ChanceTest
) -> Caveat:
    if finding.strata is None and finding.suspects is None:
        return Caveat(finding.subject, f"{finding.message} {finding.advice}", False)
    test = results.approximate_test(model=model, within=finding.strata, without=finding.suspects)
    where = "Without those samples" if finding.strata is None else "Once that is allowed for"
    if could_explain := not _survives(test, result):
        bearing = f"{_why_not(test)}, so it could explain the result"
    else:
        bearing = "the result holds, though the scores may be flattered"
    words = f"{finding.message} {where}, {bearing}. {finding.advice}"
    return Caveat(finding.subject, words, could_explain)


def _weigh_look_alikes(results: Scored, result: ChanceTest) -> Caveat:
    test, table = results.look_alikes.test, look_alike_table(results)
    table = table[table["has_look_alike"]]
    sets = [wording.listing(map(quoted, own.index)) for _, own in table.groupby("set")]
    sets.sort(key=len)
    subject = "look-alike samples"
    # An exact test is not cautious, so it gets none of the approximate one's allowance.
    holds = test.p_value <= LEVEL if results.look_alikes.is_exact else _survives(test, result)
    if holds:
        fall = SIGNS[test.statistic] * (test.observed - result.observed)
        if fall < max(_FLATTERED, _FLATTERED_SAMPLES / result.n_effective):
            words = (
                f"The result holds when look-alike samples, such as {sets[0]}, stay in one fold."
            )
            return Caveat(subject, words, False, is_caution=False)
        bearing = "the result holds, but the scores are worse"
        if test.statistic == STATISTIC:
            bearing = (
                f"the result holds, but the balanced error is {wording.percent(test.observed, 0)}"
            )
    else:
        bearing = f"{_why_not(test)}, so they could explain the result"
    words = (
        f"{count(len(table), 'sample')} form {count(len(sets), 'set')} of look-alikes"
        f"{', such as' if len(sets) > _MOST_SETS_NAMED else ':'} "
        f"{'; '.join(sets[:_MOST_SETS_NAMED])}. When each set stays in one fold, {bearing}. They "
        "may be subtypes, a hidden batch or replicates. If a set is one patient, name it in a "
        "column and use --group. All are in look_alikes.csv (results.look_alikes in Python)."
    )
    return Caveat(subject, words, not holds)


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
