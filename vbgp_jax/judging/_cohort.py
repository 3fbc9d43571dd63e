"""Judging one fixed model on a new cohort."""

from dataclasses import replace

import numpy as np

from vbgp_jax.cohorts.internal import CohortScores
from vbgp_jax.internal.groups import typical_size
from vbgp_jax.judging._classes import Calls, asked_for
from vbgp_jax.judging._doubts import Doubt
from vbgp_jax.judging._evidence import Evidence, Settings
from vbgp_jax.judging._forecasts import side_of, weigh_forecasts
from vbgp_jax.judging._luck import Luck, Shuffles, chance, margins
from vbgp_jax.judging._shift import Shift, weigh_shift
from vbgp_jax.judging._targets import Target, weigh_targets
from vbgp_jax.scoring import ChanceTest
from vbgp_jax.scoring.internal import LEVEL, Aim


def judge_cohort(results: CohortScores) -> Evidence:
    scores, main_score = results.summary().iloc[0], results.outcome.main_score
    forecasts = weigh_forecasts(results, results.models[0], scores)
    is_unlike, replicates = (
        results.samples.get("unlike_training"),
        typical_size(results.design.groups),
    )
    targets, shift = weigh_targets(results), weigh_shift(results.shift, is_unlike, replicates)
    findings = _findings(results, targets, shift)
    can_test = len(np.unique(results.outcome.codes)) > 1 and not np.isnan(scores[main_score])
    test = results.permutation_test() if can_test else None
    least, most = margins(results, scores).tolist() if test else (np.nan, np.nan)
    statistic = test.statistic if test else main_score if forecasts else "auc"
    evidence = Evidence(
        reason="no order" if forecasts else "one class",
        model=results.models[0],
        scores=results.summary().to_dict("records")[0],
        findings=findings,
        settings=Settings.of(results, statistic, results.trial.versions),
        luck=test and Luck(test.p_value <= LEVEL, "exact", Shuffles.of(test)),
        chance=chance(results) if test else np.nan,
        may_be_guessing=least <= 0,
        is_worse_than_guessing=most < 0,
        n_tested=len(results.samples),
        calls=Calls() if forecasts else _calls(results),
        forecasts=forecasts,
        targets=targets,
        shift=shift,
    )
    if any(doubt.could_explain for doubt in findings):
        return replace(evidence, reason="overlap")
    return replace(evidence, reason=_reason(evidence, test)) if test else evidence


def _reason(evidence: Evidence, test: ChanceTest) -> str:
    """A model that ranks the samples is a success only if its calls are one too."""
    if test.p_value > LEVEL:
        if evidence.settings.origins and not test.n_effective:
            return "design"
        return "small" if test.is_small else "luck"
    if any(own.is_missed for own in evidence.targets):
        return "missed rate"
    if evidence.may_be_guessing:
        return "guessing"
    if evidence.forecasts and evidence.forecasts.horizon is not None:
        if np.isnan(evidence.scores["event_free"]):
            return "short follow-up"
        if evidence.forecasts.miscalibration and not evidence.scores["brier_skill"] > 0:
            return "miscalibrated"
    if any(own.is_short for own in evidence.targets):
        return "short rate"
    # A threshold may give up most of one class on purpose.
    return "missed classes" if evidence.calls.missed and not evidence.targets else "signal"


def _calls(results: CohortScores) -> Calls:
    scores, by_class = results.summary().iloc[0], results.by_class()
    ideals = {"calibration_slope": 1, "calibration_intercept": 0}
    return asked_for(results)._replace(
        aim=Aim(*map(results.trial.basis.get, Aim._fields)),
        missed=by_class.query("sensitivity < 0.5")["class"].tolist(),
        is_reversed=bool(margins(results, scores, "auc")[1] < 0),
        miscalibration={
            name: side for name, to in ideals.items() if (side := side_of(scores, name, to))
        },
        by_class=by_class.to_dict("records"),
    )


def _findings(results: CohortScores, targets: list[Target], shift: Shift | None) -> list[Doubt]:
    trial, is_copied = results.trial, "same values" in list(results.samples.get("in_training", ()))
    doubts = [Doubt("overlap", "training samples", is_copied, message=m) for m in trial.overlap]
    doubts += [Doubt("threshold", own.name) for own in targets if own.is_missed]
    if shift is None or shift.is_large:
        doubts.append(Doubt("shift" if shift else "no record", "training samples"))
    doubts += [Doubt("aligned", "aligning samples", message=own) for own in trial.reuse]
    if trial.filled:
        doubts.append(Doubt("filled", "absent features", message=trial.filled))
    return doubts
