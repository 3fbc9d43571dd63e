"""Values such as 1e200, which must not pass in silence, and honest tables, which must."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vbgp_jax import Preparation
from vbgp_jax.baselines import PAM, DefaultSVM
from vbgp_jax.internal.absurd import find_absurd

pytestmark = pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")

rng = np.random.default_rng(0)
COUNTS = rng.poisson(rng.lognormal(1, 2, 600), (40, 600)).astype(float)
X, Y = pd.DataFrame(COUNTS[:, :30]).add_prefix("g").rename(index="s{}".format), np.arange(40) % 2
HONEST = {
    "counts": COUNTS,
    "huge": COUNTS * 1e100,
    "tiny": COUNTS * 1e-100,
    "a dominant gene": COUNTS + 1e13 * (np.arange(600) == 7),
    "sparse intensities": COUNTS * 1e10 * (rng.random(COUNTS.shape) < 0.002),
    "a tiny number for zero": (COUNTS > 20) + 1e-12,
    "a long tail": rng.lognormal(0, 8, COUNTS.shape),
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_tables_pass(name):
    assert find_absurd(HONEST[name], 1e5) is None


@given(
    st.sampled_from(sorted(HONEST.keys() - {"huge"})),
    st.sets(st.tuples(st.integers(0, 39), st.integers(0, 9)), min_size=1, max_size=5),
    st.sampled_from([1e30, -9.97e36, 1e200, 1.7e308]),
)
def test_exactly_the_absurd_cells_are_found(name, cells, value):
    values = HONEST[name].copy()
    values[tuple(zip(*cells, strict=True))] = value
    assert set(map(tuple, np.argwhere(find_absurd(values, 1e8).cells))) == cells


@pytest.mark.parametrize("method", ["none", "log2", "log-cpm", "tmm", "clr"])
def test_a_preparation_refuses_one_and_its_remedies_work(method):
    bad = X.copy()
    bad.loc["s3", "g5"] = 9.97e36
    message = r"9\.97e\+36 in sample 's3', feature 'g5'.*missing.*ceiling"
    fitted = Preparation(method=method).fit(X)
    for step, rows in (Preparation(method=method).fit, bad), (fitted.transform, bad[3:4]):
        with pytest.raises(ValueError, match=message):
            step(rows)
    for remedy in {"missing": 9.97e36}, {"ceiling": 1000}:
        assert Preparation(method=method, **remedy).fit_transform(bad).max() <= 1000


def test_a_whole_feature_of_them_is_refused_where_it_would_swamp_the_totals():
    Preparation(method="log2").fit(X.assign(g5=1e30))
    with pytest.raises(ValueError, match=r"feature 'g5'.*first of 40"):
        Preparation(method="log-cpm").fit(X.assign(g5=1e30))


@pytest.mark.parametrize("kind", [PAM, DefaultSVM])
def test_a_bare_classifier_warns(kind):
    bad = X.copy()
    bad.loc["s3", "g5"] = 1e30
    message = r"extreme value 1e\+30 in feature 'g5'"
    with pytest.warns(UserWarning, match=message):
        kind().fit(bad, Y)
    with pytest.warns(UserWarning, match=message):
        kind().fit(X, Y).predict(bad[3:4])


def test_real_tables_pass(test_data):
    for file in sorted(test_data.glob("panel*/*.npz")):
        values = np.load(file)["X"].astype(float)
        assert find_absurd(2**values if values.max() < 50 else values, 1e5) is None, file.name
