"""Judging a sweep's headline model, allowing for its choice and for what else could explain it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from vbgp_jax.auditing import Audit
from vbgp_jax.data import Dataset
from vbgp_jax.judging._added_value import weigh_gains
from vbgp_jax.judging._audited import Audited, match_study
from vbgp_jax.judging._classes import asked_for, design_doubts, weigh_calls, weigh_sites
from vbgp_jax.judging._doubts import weigh_doubts
from vbgp_jax.judging._evidence import Evidence, Failure, Settings
from vbgp_jax.judging._forecasts import weigh_forecasts
from vbgp_jax.judging._learning import weigh_learning
from vbgp_jax.judging._luck import chance, is_confounded, margins, weigh_luck
from vbgp_jax.judging._panels import weigh_panels
from vbgp_jax.judging._rivals import compare_with_headline
from vbgp_jax.sweeps.internal import Record, SweepScores


@dataclass(frozen=True, eq=False)
class Case:
    """A sweep with any data behind it. They are audited once, on the `preparation`'s scale."""

    results: SweepScores
    data: Dataset | None
    audit: Audit | None
    preparation: Any

    @cached_property
    def study(self) -> Audited | None:
        return match_study(self.results, self.data, self.audit, self.preparation)

    @cached_property
    def evidence(self) -> Evidence:
        return _judge(self.results, self.study.audit if self.study else None)


class JudgedSweep(SweepScores):
    """A sweep that keeps its last `Case`. Its first holds for all that a caller leaves out."""

    def __init__(
        self,
        record: Record,
        data: Dataset | None = None,
        preparation: Any = None,
        audit: Audit | None = None,
    ) -> None:
        super().__init__(record)
        self._first = self._case = Case(self, data, audit, preparation)

    def case(self, data: Dataset | None, audit: Audit | None) -> Case:
        if data is None or data is self._first.data:
            data, audit = self._first.data, audit or self._first.audit
        last = self._case
        if data is not last.data or audit is not last.audit:
            self._case = Case(self, data, audit, last.preparation)
        return self._case


def _judge(results: SweepScores, audit: Audit | None) -> Evidence:
    settings, failures = _settings(results), _failures(results)
    test, headline, outcome = results.approximate_test(), results.headline, results.outcome
    if test is None or headline is None or np.isnan(headline.scores[outcome.main_score]):
        return Evidence(
            reason="no model" if headline is None else "no order",
            findings=weigh_doubts(results, audit, is_real=False),
            settings=settings,
            calls=asked_for(results),
            forecasts=weigh_forecasts(results),
            failures=failures,
        )
    model, luck = headline.model, weigh_luck(results, test)
    lead = outcome.signs[test.statistic] * (chance(results, test.statistic) - test.observed)
    is_real = luck.is_ruled_out and lead > 0
    doubts = weigh_doubts(results, audit, is_real=is_real)
    if is_real:
        reason = "findings" if any(doubt.could_explain for doubt in doubts) else "signal"
    elif test.is_small:
        reason = "design" if is_confounded(results, test) else "small"
    else:
        reason = "luck"
    least, most = margins(results, headline.scores).tolist()
    row = results.summary().to_dict("index")[model]  # A Series would make its counts floats.
    evidence = Evidence(
        reason=reason,
        model=model,
        scores=row | {name: own for name, own in headline.scores.items() if own != row[name]},
        findings=doubts,
        settings=settings,
        luck=luck,
        chance=chance(results),
        may_be_guessing=least <= 0,
        is_worse_than_guessing=most < 0,
        chosen_from=headline.chosen_from,
        uncorrected=row[outcome.main_score],
        n_tested=len(np.unique(results.held_out(model).row)),
        may_need_covariates=bool(settings.covariates) and headline.measurements_only is None,
        forecasts=weigh_forecasts(results, model, row),
        standing=compare_with_headline(results),
        gains=weigh_gains(results, audit, doubts),
        panels=weigh_panels(results),
        learning=weigh_learning(results, model, is_real=reason == "signal"),
        failures=failures,
    )
    if evidence.forecasts:
        return evidence
    return replace(
        evidence,
        findings=[*design_doubts(results, test), *doubts],
        calls=weigh_calls(results, headline.scores, test, is_real=is_real),
        sites=weigh_sites(results, model),
    )


def _settings(results: SweepScores) -> Settings:
    return Settings.of(
        results,
        results.outcome.statistic(results.design),
        results.provenance.versions,
        primary=results.spec.primary,
        covariates=list(results.roles.covariates),
        permutations=results.spec.permutations,
        seed=results.spec.seed,
        data_sha256=results.provenance.data_sha256,
    )


def _failures(results: SweepScores) -> list[Failure]:
    failures = []
    for name, own in results.failures.groupby("model", sort=False):
        cause = own["cause"].iloc[0].strip().splitlines()[0]
        failures.append(Failure(name, int(own["permutation"].eq(0).sum()), len(own), cause))
    return failures
