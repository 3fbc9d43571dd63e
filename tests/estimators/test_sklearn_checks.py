import itertools

import pytest
from sklearn.utils.estimator_checks import check_estimator

from vbgp_jax import VBGPClassifier

pytestmark = pytest.mark.exhaustive

VARIANTS = [
    {"kernel": kernel, "relevance": relevance, "n_draws": 30}
    for kernel, relevance in itertools.product(
        ["linear", "rbf", "linear+rbf"], ["sampling", "gradient", "fixed"]
    )
]
VARIANTS[0] = {}  # the paper's settings, whole
VARIANTS[1] |= {"tol": 0.01, "dtype": "float64"}


@pytest.mark.timeout(900)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_scikit_learns_estimator_checks(settings):
    results = check_estimator(VBGPClassifier(**settings), on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
