"""The audit of numbers and of survival times."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from vbgp_jax.auditing import audit
from vbgp_jax.data import Dataset, read_dataset, survival_outcome, write_example

pytestmark = pytest.mark.filterwarnings("error")

N = 80
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(N, 60))).add_prefix("g")
TIMES, ENDS = np.exp(RNG.normal(3, 1, (2, N)) + np.array([[0], [0.5]]))
OUTCOMES = {"numbers": TIMES, "survival": survival_outcome(TIMES < ENDS, np.fmin(TIMES, ENDS))}
IS_EARLY = np.median(TIMES) > TIMES
KINDS = pytest.mark.parametrize("y", OUTCOMES.values(), ids=OUTCOMES)


def findings(y, X=X, **columns):
    found = audit(Dataset(X, y, samples=pd.DataFrame(columns, X.index))).findings
    assert not any("class" in own.message + own.advice for own in found)
    return found


@KINDS
def test_a_clean_study_has_no_finding(y):
    assert findings(y) == findings(y, sex=["F", "M"] * 40, run=np.arange(N)) == ()


@KINDS
def test_a_site_that_goes_with_the_outcome_is_found(y):
    is_west = IS_EARLY ^ (np.arange(N) % 8 == 0)
    (found,) = findings(y, X + np.outer(is_west, X.iloc[0]), site=np.where(is_west, "west", "east"))
    assert found.subject == "column 'site'"
    assert found.strata.tolist() == is_west.tolist()


def test_the_association_with_a_number_is_spearmans():
    y, drift = TIMES[:20], np.log(TIMES * ENDS)[:20]
    table = audit(Dataset(X[:20], y, samples=pd.DataFrame({"drift": drift}))).columns
    squared, chance = stats.spearmanr(drift, y)[0] ** 2, 1 / 19
    assert_allclose(table["association"], np.sqrt((squared - chance) / (1 - chance)))


def test_a_batch_that_was_only_followed_briefly_is_no_fault():
    is_late = np.arange(N) % 2 == 0
    ends = np.where(is_late, 10, 200)
    y = survival_outcome(ends > TIMES, np.fmin(TIMES, ends))
    assert stats.mannwhitneyu(y["time"][is_late], y["time"][~is_late]).pvalue < 1e-4
    assert findings(y, batch=is_late) == ()


@KINDS
def test_depth_and_gaps_that_go_with_the_outcome_are_found(y):
    rng = np.random.default_rng(1)
    counts = rng.poisson(np.outer((TIMES * ENDS) ** 0.3, rng.lognormal(4, 1.5, 300)))
    assert [own.kind for own in findings(y, pd.DataFrame(counts))] == ["library-size"]
    gaps = rng.random(X.shape) < 0.25 * IS_EARLY[:, None]
    assert [own.kind for own in findings(y, X.mask(gaps))] == ["missingness"]


@KINDS
def test_copies_outliers_and_patients_are_found(y):
    rows = np.r_[:N, 0]
    faulty = X.iloc[rows].reset_index(drop=True)
    faulty.iloc[5] *= 4
    assert [own.kind for own in findings(y[rows], faulty)] == ["duplicates", "outliers"]
    rows = np.arange(N) // 2
    visits = X + X.iloc[rows, ::-1].to_numpy()
    (found,) = findings(y[rows], visits, patient=[f"P{row}" for row in rows])
    assert "--group 'patient'" in found.advice


def test_a_feature_that_repeats_the_outcome_is_a_leak():
    y = OUTCOMES["survival"]
    leaky = X.assign(days=np.where(y["event"], 30 * y["time"], np.nan), alive=1 - y["event"])
    time, event = (own for own in findings(y, leaky) if own.kind == "leak")
    assert (time.subject, event.subject) == ("a copy of the time", "a copy of the event")
    assert ("'days'" in time.message, "'alive'" in event.message) == (True, True)
    assert findings(TIMES, X.assign(log=-np.log(TIMES)))[0].subject == "a copy of the response"


def test_the_outcome_in_other_words_is_no_batch():
    y = OUTCOMES["survival"]
    again = {"t": y["time"] / 12, "state": np.where(y["event"], "x", "y")}
    assert findings(y, **again, PFS_MONTHS=np.fmin(y["time"], 20)) == ()
    (found,) = findings(TIMES, run=stats.rankdata(TIMES))
    assert found.subject == "column 'run'"


def test_very_few_events():
    (found,) = findings(survival_outcome(np.arange(N) < 9, TIMES))
    assert (found.kind, found.strata) == ("events", None)
    assert "Only 9 samples" in found.message


@pytest.mark.slow
def test_an_event_that_is_taken_for_classes(tmp_path):
    write_example(tmp_path)
    sheet = pd.read_csv(tmp_path / "sheet.csv")

    def advice(sheet, label):
        sheet.to_csv(tmp_path / "own.csv", index=False)
        data = read_dataset(tmp_path / "protein.tsv", samples=tmp_path / "own.csv", label=label)
        return [own.advice for own in audit(data).findings if own.kind == "censoring"]

    assert "--time months --event died" in advice(sheet, "died")[0]
    assert not advice(sheet, "diagnosis")
    assert not advice(sheet.assign(died=sheet["months"] < 24), "died")
