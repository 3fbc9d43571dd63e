"""The intervals of one fixed model: against R and SciPy, and against a known truth."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import told
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit

from vbgp_jax.report._wording import decimal, percent, span
from vbgp_jax.scoring import score
from vbgp_jax.scoring._calibration import calibration
from vbgp_jax.scoring._intervals import Curve, auc, delong_variance, mean_of_rates, rate, worth

FROM_R = Path(__file__).parents[1] / "fixtures" / "intervals"
Z = stats.norm.ppf(0.975)
COHORTS = pytest.mark.parametrize("cohort", ["balanced", "rare", "tied", "strong"])


def from_r(cohort):
    samples, expected = (
        pd.read_csv(FROM_R / f"{name}.csv", index_col="cohort").loc[cohort]
        for name in ("cohorts", "expected")
    )
    return samples["p"].to_numpy(), samples["y"].to_numpy(), expected.set_index("score")


@COHORTS
def test_the_scores_are_those_of_r_and_the_calibration_is_no_surer(cohort):
    p, y, expected = from_r(cohort)
    found = told(p, y).summary().iloc[0]
    assert found[expected.index].tolist() == pytest.approx(expected["value"].tolist(), abs=1e-6)
    for name in "calibration_slope", "calibration_intercept":
        _, low, high = expected.loc[name]
        assert found[f"{name}_low"] <= low + 1e-6
        assert high - 1e-6 <= found[f"{name}_high"] < found[f"{name}_low"] + 2 * (high - low)


@COHORTS
def test_delongs_variance_is_that_of_proc(cohort):
    p, y, expected = from_r(cohort)
    area, low, _ = expected.loc["auc"]
    variance = delong_variance([Curve.of(p, y == 1)], np.arange(len(y)))
    assert area - Z * np.sqrt(variance) == pytest.approx(low, abs=1e-9)


@pytest.mark.parametrize(("hits", "size"), [(0, 2000), (1, 10), (19, 29), (15, 15)])
def test_a_rate_has_the_exact_binomial_interval(hits, size):
    expected = stats.binomtest(hits, size).proportion_ci()
    assert rate(np.arange(size) < hits, np.arange(size))[1:] == pytest.approx(tuple(expected))


def test_the_auc_of_parted_classes_has_newcombes_bound():
    """The bound lies 1.96 of its own standard errors below 1, by Hanley and McNeil's formula."""
    rows = np.arange(30)
    _, low, high = auc([Curve.of(rows, rows >= 15)], rows)
    excess = low / (2 - low) + 2 * low**2 / (1 + low) - 2 * low**2
    assert 1 - low == pytest.approx(Z * np.sqrt(low * (1 - low) + 14 * excess) / 15)
    assert high == 1


def test_replicates_are_worth_between_their_patients_and_their_number():
    rng, patients = np.random.default_rng(0), np.arange(2000).repeat(3)
    shared, own = rng.normal(size=2000)[patients], rng.normal(size=6000)
    assert worth(shared, patients) == pytest.approx(2000)
    assert worth(shared + own, patients) == pytest.approx(3000, rel=0.05)
    assert worth(own, patients) == pytest.approx(6000, rel=0.05)


def test_pairs_that_fail_together_are_worth_one_sample_each():
    is_wrong, classes = np.arange(200) < 40, np.arange(200) % 2
    pairs = mean_of_rates(is_wrong, classes, np.arange(200) // 2)
    assert pairs == pytest.approx(rate(is_wrong[::2], np.arange(100)))


@pytest.mark.parametrize(
    ("n_patients", "area", "counts"),
    [(20, 0.99, [1]), (30, 0.96, [1]), (20, 0.96, [3]), (30, 0.9, [1, 1, 2, 6])],
)
@pytest.mark.slow
def test_every_interval_covers_the_truth_in_the_hardest_designs(n_patients, area, counts):
    """The classes' log odds are normal and calibrated, so each truth is a number or an integral."""
    gap, rng = np.sqrt(2) * stats.norm.ppf(area), np.random.default_rng(0)
    of_cases, miss = stats.norm(gap**2 / 2, gap), stats.norm.cdf(-gap / 2)
    truth = pd.Series(
        {
            **dict.fromkeys(["error", "balanced_error"], miss),
            **dict.fromkeys(["sensitivity", "specificity"], 1 - miss),
            "auc": area,
            "log_loss": of_cases.expect(lambda odds: np.logaddexp(0, -odds)),
            "brier": of_cases.expect(lambda odds: expit(-odds) ** 2),
            "calibration_slope": 1,
            "calibration_intercept": 0,
        }
    )
    rows = []
    for _ in range(600):
        patients = np.arange(n_patients).repeat(rng.choice(counts, n_patients))
        noise = 0.8 * rng.normal(size=n_patients)[patients] + 0.6 * rng.normal(size=len(patients))
        y = patients % 2
        odds = gap * (noise + gap * (y - 0.5))
        p = expit(np.column_stack([-odds, odds]))
        found = score(y, (odds > 0).astype(int), p, groups=patients)
        rows.append({**found, **calibration(odds, y == 1, patients)})
    table = pd.DataFrame(rows)
    for name, value in truth.items():
        low, high = table[[f"{name}_low", f"{name}_high"]].dropna().to_numpy().T
        assert np.mean((low <= value) & (value <= high)) >= 0.93, name


def test_in_a_large_cohort_the_intervals_are_the_textbook_ones():
    rng, y = np.random.default_rng(0), np.arange(4000) % 2
    p = expit(1.5 * (rng.normal(size=4000) + 1.5 * (y - 0.5)))
    found = told(p, y).summary().iloc[0]
    design = np.column_stack([logit(p), np.ones(4000)])
    errors = {
        "error": stats.sem((p > 0.5) != y),
        "log_loss": stats.sem(np.log(np.where(y, p, 1 - p))),
        "brier": stats.sem((p - y) ** 2),
        "auc": np.sqrt(delong_variance([Curve.of(p, y == 1)], np.arange(4000))),
        "calibration_slope": np.sqrt(np.linalg.inv(design.T * (p * (1 - p)) @ design)[0, 0]),
    }
    for name, error in errors.items():
        width = found[f"{name}_high"] - found[f"{name}_low"]
        assert width == pytest.approx(2 * Z * error, rel=0.1), name


@given(st.integers(0, 9999), st.integers(2, 12), st.sampled_from([0, 1, 10, 1000]))
def test_any_cohort_gets_bounds_around_its_scores(seed, size, sureness):
    rng = np.random.default_rng(seed)
    p = expit(sureness * rng.normal(size=size).round(1))
    y, groups = rng.integers(0, 2, size), rng.integers(0, size, size)
    found = told(p, y, groups=groups).summary().iloc[0]
    for low in found.filter(regex="_low$").dropna().index:
        name = low.removesuffix("_low")
        assert found[low] - 1e-9 <= found[name] <= found[f"{name}_high"] + 1e-9, name


def test_no_errors_in_2000_still_leave_doubt_in_print():
    y = np.arange(2000) % 2
    found = told(0.1 + 0.8 * y, y).summary().iloc[0]
    assert (span(found, "error"), span(found, "sensitivity")) == ("0% to 0.2%", "99.6% to 100%")
    assert decimal(found["auc_low"], 2) == "0.998"


@given(st.floats(1e-11, 1 - 1e-11), st.integers(0, 3))
def test_no_share_is_rounded_to_none_or_all(share, digits):
    for text, whole in (percent(share, digits), 100), (decimal(share, digits), 1):
        number = float(text.strip("<>%"))
        assert 0 < number < whole
        if text[0] in "<>":
            assert min(share, 1 - share) < 1e-5
            assert (whole * share < number) == (text[0] == "<")
        else:
            assert number == pytest.approx(whole * share, abs=0.51 * 10.0**-digits)
