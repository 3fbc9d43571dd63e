"""The scorer and the approximate test, against scikit-learn and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from vbgp_jax.scoring import HeldOut, score
from vbgp_jax.scoring._chance import approximate_test, balanced_errors, within_stratum_aucs
from vbgp_jax.scoring._inference import sign_flip_p_value

RNG = np.random.default_rng(0)
TRUE = np.repeat(["case", "control"], [14, 26])
P_CASE = np.clip(RNG.normal(np.where(TRUE == "case", 0.6, 0.4), 0.2), 0.01, 0.99)
PROBABILITIES = np.column_stack([P_CASE, 1 - P_CASE])
PREDICTED = np.where(P_CASE > 0.5, "case", "control")


def one_fold(true, scores):
    rows = np.arange(len(true))
    return HeldOut(0 * rows, rows, true, scores.argmax(axis=1), scores, np.zeros(len(true), bool))


def test_scores_of_one_fixed_model():
    found = score(TRUE, PREDICTED, PROBABILITIES, positive="case")
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(TRUE == "case", P_CASE))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(TRUE, PROBABILITIES))
    for name, label in ("sensitivity", "case"), ("specificity", "control"):
        right = PREDICTED[label == TRUE] == label
        expected = stats.binomtest(right.sum(), len(right)).proportion_ci(method="exact")
        assert found[name] == pytest.approx(right.mean())
        assert found[[f"{name}_low", f"{name}_high"]].tolist() == pytest.approx(list(expected))


def test_copies_in_one_group_do_not_narrow_an_interval():
    rows = np.arange(40).repeat(3)
    found = score(TRUE[rows], PREDICTED[rows], PROBABILITIES[rows], groups=rows)
    np.testing.assert_allclose(found, score(TRUE, PREDICTED, PROBABILITIES))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probabilities": P_CASE}, r"shape \(40, 2\)"),
        ({"probabilities": 2 * PROBABILITIES}, "add up to 1"),
        ({"classes": ["case", "other"]}, "not among the classes"),
        ({"groups": [1, 2]}, "one value for every sample"),
        ({"positive": "typo"}, "not one of"),
    ],
)
def test_what_cannot_be_scored_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        score(TRUE, PREDICTED, **options)


@given(st.integers(0, 999), st.integers(2, 4))
def test_statistics_under_any_labelling(seed, n_classes):
    rng = np.random.default_rng(seed)
    labellings = rng.permuted(np.tile(np.arange(24) % n_classes, (3, 1)), axis=1)
    scores, strata = rng.integers(0, 5, (24, n_classes)).astype(float), rng.integers(0, 3, 24)
    answers = one_fold(labellings[0], scores)
    errors = [1 - metrics.balanced_accuracy_score(y, answers.predicted) for y in labellings]
    np.testing.assert_allclose(balanced_errors([answers], labellings)[:, 0], errors)

    for y, found in zip(
        labellings, within_stratum_aucs([answers], labellings, strata), strict=True
    ):
        areas, weights = [], []
        for stratum, label in np.ndindex(3, n_classes):
            is_own = y[strata == stratum] == label
            if is_own.any() and not is_own.all():
                areas.append(metrics.roc_auc_score(is_own, scores[strata == stratum, label]))
                weights.append(is_own.sum() * (~is_own).mean())
        assert found.item() == pytest.approx(np.average(areas, weights=weights))


def test_for_a_fixed_model_the_approximate_test_is_fishers():
    true = (TRUE == "control").astype(int)
    answers = one_fold(true, np.roll(PROBABILITIES, 5, axis=0))
    table = metrics.confusion_matrix(true, answers.predicted)
    expected = stats.fisher_exact(table, alternative="greater").pvalue
    fixed, overlapping = (
        approximate_test({"m": answers}, true, None, None, inflation=factor) for factor in (1, 3)
    )
    assert 0.01 < expected < 0.5
    assert fixed.p_value == pytest.approx(expected, abs=0.005)
    assert overlapping.null.var() == pytest.approx(3 * fixed.null.var(), rel=0.1)


def test_sign_flips_of_one_size_are_mcnemars_test():
    differences = np.repeat([1.0, -1, 0], [9, 3, 20])
    assert sign_flip_p_value(differences) == pytest.approx(stats.binomtest(9, 12).pvalue, abs=0.015)
    assert sign_flip_p_value(np.zeros(5)) == 1
