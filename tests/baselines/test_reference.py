"""The competitors against what their R originals return on simulated and public data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from vbgp_jax.baselines import PAM, PLSLDA, DefaultSVM, LogisticElasticNet, ShrinkageDA

FROM_R = Path(__file__).parents[1] / "fixtures" / "baselines"
OWN_CASES = ["balanced", "unequal", "four_classes"]
LARGE_CASES = {"sim_plain": None, "sim_alternating": None, "colon_log2": "colon", "srbct": "srbct"}
PANEL = [
    "arcene",
    "breast_gravier",
    "breast_sorlie",
    "breast_west",
    "colon",
    "leukemia",
    "lymphoma",
    "prostate",
    "srbct",
]
both_variants = pytest.mark.parametrize("variant", ["slda", "sdda"])


def assert_close(actual, expected, tolerance=1e-8):
    assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.fixture(
    scope="module",
    params=[*OWN_CASES, *(pytest.param(name, marks=pytest.mark.real_data) for name in LARGE_CASES)],
)
def case(request):
    """R's outputs, the training data and the test rows."""
    if request.param in OWN_CASES:
        stored = json.loads((FROM_R / f"{request.param}.json").read_text())
        r, source = {key: np.array(value)[()] for key, value in stored.items()}, None
    else:
        folder, source = request.getfixturevalue("test_data"), LARGE_CASES[request.param]
        r = dict(np.load(folder / "reference" / f"{request.param}.npz"))
    X = np.load(folder / "panel" / f"{source}.npz")["X"] if source else r["X"]
    return r, (X[r["train"]], r["y"][r["train"]]), X[r["test"]]


@both_variants
def test_shrinkage_fit(case, variant):
    r, train, X_test = case
    model = ShrinkageDA(diagonal=variant == "sdda").fit(*train)
    assert_close(model.correlation_shrinkage_, r[f"{variant}_lambda"])
    assert_close(model.variance_shrinkage_, r[f"{variant}_lambda_var"])
    assert_close(model.prior_shrinkage_, r[f"{variant}_lambda_freqs"])
    assert_close(model.priors_, r[f"{variant}_freqs"])
    assert_close(model.cat_scores_.T, r["slda_cat" if variant == "slda" else "sdda_t"])
    assert_close(model.scores_, r[f"{variant}_score"])
    assert_close(model.predict_proba(X_test), r[f"{variant}_posterior"])
    assert_array_equal(model.predict(X_test), r["classes"][r[f"{variant}_class"]])
    # Most posteriors are 0 or 1, so the log-odds are the sharper test.
    scores = X_test @ r[f"{variant}_beta"].T + r[f"{variant}_alpha"]
    assert_close(np.diff(model.predict_log_proba(X_test)), np.diff(scores))


@both_variants
def test_selection(case, variant):
    r, train, X_test = case
    # R stops 1e-5 short of the null's best spread. With few features, that moves a rate further.
    tolerance = 1e-3 if X_test.shape[1] >= 1000 else 2e-3
    by_hc = ShrinkageDA(diagonal=variant == "sdda", selection="hc").fit(*train)
    by_fndr = ShrinkageDA(diagonal=variant == "sdda", selection="fndr").fit(*train)
    assert by_hc.support_.sum() == r[f"{variant}_n_hc"]
    assert_close(by_fndr.local_fdr_, r[f"{variant}_lfdr"], tolerance)
    assert_array_equal(np.flatnonzero(by_fndr.support_), np.sort(r[f"{variant}_fndr_features"]))
    assert_close(by_fndr.predict_proba(X_test), r[f"{variant}_fndr_posterior"])


@pytest.mark.parametrize("step", range(3))
def test_pam(case, step):
    r, train, X_test = case
    model = PAM(threshold=r["pam_thresholds"][step]).fit(*train)
    assert model.support_.sum() == r["pam_n_genes"][step]
    assert_close(model.predict_proba(X_test), r["pam_posterior"][step])
    assert_array_equal(model.predict(X_test), r["classes"][r["pam_class"][step]])


@pytest.mark.parametrize("n_components", [2, 3])
def test_pls_lda(case, n_components):
    r, train, X_test = case
    model = PLSLDA(n_components=n_components).fit(*train)
    assert_close(model.predict_proba(X_test), r[f"plslda{n_components}_posterior"])
    assert_array_equal(model.predict(X_test), r["classes"][r[f"plslda{n_components}_class"]])


def test_svm(case):
    r, train, X_test = case
    model = DefaultSVM().fit(*train)
    assert_array_equal(model.predict(X_test), r["classes"][r["svm_class"]])
    if len(r["classes"]) == 2:
        sign = 1 if r["svm_pairs"][0, 0] == 1 else -1
        # Both solvers stop within 1e-3 of the optimum.
        assert_close(model.decision_function(X_test), sign * r["svm_decision"][:, 0], 1e-3)


@pytest.mark.parametrize("case", OWN_CASES, indirect=True)
def test_the_elastic_net_is_glmnets(case):
    r, train, X_test = case
    model = LogisticElasticNet(penalty=r["glmnet_penalty"]).fit(*train)
    # Ours stops within 1% of the conditions for a minimum. Run to the end, the gap is 2e-6.
    assert_close(model.predict_proba(X_test), r["glmnet_posterior"], 2e-3)


@both_variants
@pytest.mark.parametrize("name", PANEL)
def test_panel_errors(test_data, name, variant):
    data = np.load(test_data / "panel" / f"{name}.npz")
    X, y = data["X"], data["y"]
    model = ShrinkageDA(diagonal=variant == "sdda")
    wrong = [
        model.fit(X[~test], y[~test]).predict(X[test]) != y[test]
        for folds in data["folds"]
        for test in folds == np.unique(folds)[:, None]
    ]
    peers = pd.read_csv(test_data / "panel" / "peers.csv", index_col=["data", "method"])
    assert_close(np.concatenate(wrong).mean(), peers.loc[(name, variant), "error"], 5e-5)
