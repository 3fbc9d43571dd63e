"""The order statistics that a compiled program finds without sorting, against NumPy and SciPy."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

from vbgp_jax.core._either import column_medians, positive_quantile
from vbgp_jax.core._preparation import Steps, tabulate
from vbgp_jax.core._sorting import _merge_exchange, run_starts, sort_columns
from vbgp_jax.core._tmm import _is_central

TIED = st.sampled_from([-1e300, -1.5, 0, 1e-300, 1e-9, 2, np.nextafter(2, 3), 7, np.inf])
is_central = jax.jit(_is_central)


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


@pytest.mark.parametrize("n_rows", [*range(1, 14), 64, 65, 344])
def test_the_network_sorts(n_rows):
    """One that sorts all columns of 0s and 1s sorts anything."""
    rng = np.random.default_rng(0)
    is_small = n_rows < 14
    rows = np.arange(n_rows)[:, None]
    table = np.arange(2**n_rows) >> rows & 1 if is_small else rng.random((n_rows, 200))
    expected = np.sort(table, axis=0)
    for partners in _merge_exchange(n_rows):
        low, high = np.minimum(table, table[partners]), np.maximum(table, table[partners])
        table = np.where(partners[:, None] > rows, low, high)
    assert_array_equal(table, expected)


@given(arrays(float, (11, 3), elements=TIED))
def test_sorted_columns_and_their_runs_give_mid_ranks(table):
    ordered = jax.jit(sort_columns)(table)
    assert_array_equal(ordered, np.sort(table, axis=0))
    first, last = jax.jit(lambda t: (run_starts(t), run_starts(t, reverse=True)))(ordered)
    assert_array_equal((first + last) / 2 + 1, rankdata(ordered, axis=0))


@given(
    arrays(float, 40, elements=TIED | st.floats(-9, 9, allow_subnormal=False)), st.floats(0, 0.45)
)
def test_trimming_goes_by_mean_ranks(values, trim):
    n_values = np.isfinite(values).sum()
    ranks, n_trimmed = rankdata(values), int(n_values * trim)
    expected = (ranks >= n_trimmed + 1) & (ranks <= n_values - n_trimmed)
    assert_array_equal(is_central(values, n_values, trim), expected)
    assert_array_equal(_is_central(values, n_values, trim), expected)


@given(arrays(float, 30, elements=st.sampled_from([np.nan, -1, 0, 1e-9, 0.3, 0.4, 5, 1e60])))
def test_the_quantile_of_the_positive_values_is_numpys(values):
    expected = np.quantile(values[values > 0], 0.25) if (values > 0).any() else np.nan
    assert_allclose(jax.jit(positive_quantile)(values, 0.25), expected)


@pytest.mark.filterwarnings("ignore:All-NaN", "ignore:Mean of empty")
@given(arrays(float, (9, 4), elements=st.sampled_from([np.nan, 0, 1, 2.5, 7])), arrays(bool, 9))
def test_a_folds_medians_are_numpys_with_or_without_the_tables_order(table, mask):
    expected = np.nanmedian(np.where(mask[:, None], table, np.nan), axis=0)
    for order in None, tabulate(table, Steps(impute="median"))[0].order:
        assert_array_equal(jax.jit(column_medians)(table, mask, order), expected)
