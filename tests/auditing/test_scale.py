"""Sequencing depth, in the audit and in the verdict."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from vbgp_jax import Dataset, Preparation, StackedGPClassifier, audit, cross_validate

Y = np.repeat([0, 1], 30)


def study(seed, median=1, ratio=1.0, spread=0.15, change=1.0):
    rng = np.random.default_rng(seed)
    depths = ratio ** (Y - 0.5) * rng.lognormal(0, spread, 60)
    means = np.outer(depths, median * rng.lognormal(0, 1.5, 400))
    means[Y == 1, :30] *= change
    return pd.DataFrame(rng.poisson(means * rng.gamma(5, 0.2, means.shape))).rename("s{}".format)


def findings(X):
    return {finding.subject: finding for finding in audit(Dataset(X, Y)).findings}


@pytest.mark.parametrize("seed", range(3))
def test_a_small_difference_in_depth_is_found_but_not_a_few_genes_that_move_the_total(seed):
    assert findings(study(seed, ratio=1.25))["library size"].strata is not None
    assert not findings(study(seed, median=50, spread=0, change=4))


def test_a_small_difference_in_loading_is_found():
    assert list(findings(1234.5 * (1 + study(0, median=500, ratio=1.25)))) == ["total intensity"]


def test_depth_is_found_in_proportions_but_fewer_species_are_not_taken_for_it():
    def proportions(X):
        return X.div(X.sum(axis=1), axis=0)

    assert list(findings(proportions(study(0, ratio=2)))) == ["detection limit"]
    poorer = study(0)
    poorer.loc[Y == 1, poorer.mean() < 0.4] = 0
    assert not findings(proportions(poorer))


@pytest.mark.parametrize("n_reads", [0, 1300])
def test_a_library_with_hardly_any_reads_is_named_once(n_reads):
    X = study(0, median=2000, spread=0.5)
    X.iloc[7] = np.random.default_rng(0).multinomial(n_reads, X.iloc[7] / X.iloc[7].sum())
    (finding,) = findings(X).values()
    assert f"'s7' has {n_reads:,}" in finding.message


def test_without_a_preparation_the_audit_makes_the_automatic_choice():
    X = study(0, median=50)
    expected = Preparation(method="auto").fit_transform(X)
    np.testing.assert_allclose(audit(Dataset(X, Y)).values, expected)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")
def test_depth_alone_is_never_a_yes_and_does_not_hide_a_real_difference():
    def answer(X):
        model = make_pipeline(Preparation(method="auto"), StackedGPClassifier())
        return cross_validate(model, X, Y, cv=5, progress=False).verdict(data=Dataset(X, Y)).answer

    assert answer(study(0, median=50, ratio=1.3)) == "no"
    assert "yes" not in [answer(study(1, ratio=ratio)) for ratio in (1.3, 2, 3)]
    assert answer(study(2, median=50, ratio=1.3, change=2)) == "yes"
