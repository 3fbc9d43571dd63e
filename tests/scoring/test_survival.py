"""The scores of survival times against R's survival package, with ties of every kind."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from vbgp_jax.data import survival_outcome
from vbgp_jax.internal.concordance import concordance
from vbgp_jax.internal.outcomes import KaplanMeier
from vbgp_jax.scoring._metrics import HeldOut
from vbgp_jax.scoring.internal import TimeScorer, event_free

FROM_R = Path(__file__).parents[1] / "fixtures" / "survival"
COHORTS = dict(list(pd.read_csv(FROM_R / "cohorts.csv").groupby("cohort")))


def each_row(name, *keys):
    rows = list(pd.read_csv(FROM_R / f"{name}.csv").itertuples())
    ids = ["-".join(str(getattr(row, key)) for key in ("cohort", *keys)) for row in rows]
    return pytest.mark.parametrize("r", rows, ids=ids)


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-8, atol=0)


def times(cohort):
    return survival_outcome(cohort["event"], cohort["time"])


def measures(cohort, horizon=2, folds=None, batches=None):
    rows, scores = np.arange(len(cohort)), cohort[["risk", f"free_{horizon:g}"]].to_numpy()
    answers = HeldOut(0 * rows if folds is None else folds, rows, rows, rows, scores, scores)
    n_folds = answers.fold.max() + 1
    scorer = TimeScorer(answers, times(cohort), n_folds=n_folds, horizon=horizon, batches=batches)
    return scorer.measures


def test_the_fixture_has_every_kind_of_tie():
    tied = COHORTS["tied"]
    for time in 0, 2, 5:
        events = tied.loc[tied["time"] == time, "event"]
        assert 1 < events.sum() < len(events)
    assert tied[tied["event"] == 1].duplicated(["time", "risk"]).any()


@each_row("concordances", "strata", "clusters")
@pytest.mark.parametrize("strata_as", ["folds", "batches"])
def test_the_concordance_and_its_variance(r, strata_as):
    cohort = COHORTS[r.cohort]
    strata = cohort["batch"].to_numpy() if r.strata else None
    found = measures(cohort, **{strata_as: strata})["concordance"]
    sums = np.bincount(cohort["patient"], found.influences) if r.clusters else found.influences
    assert_close([found.value, sums @ sums], [r.value, r.variance])
    assert_close(concordance(times(cohort), cohort["risk"].to_numpy(), strata), r.value)


@each_row("curves", "time")
def test_the_kaplan_meier_curve_and_its_numbers_at_risk(r):
    y = times(COHORTS[r.cohort])
    assert_close(event_free(y, r.time)[:, 0], [r.event_free, r.low, r.high])
    curve = KaplanMeier.of(y["event"], y["time"])
    assert curve.at_risk[curve.times >= r.time][0] == r.at_risk


@each_row("curves", "time")
def test_the_brier_score_and_its_skill(r):
    found = measures(COHORTS[r.cohort], r.time)
    assert_close([found["brier"].value, found["brier_skill"].value], [r.brier, r.brier_skill])
