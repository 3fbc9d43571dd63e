"""Warnings name their model, appear once, obey filters, and give advice that can be followed."""

import re
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning, InconsistentVersionWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sweeps import GP_SETTINGS, GP_SPLITS, make_data

from vbgp_jax import (
    BlockPreparation,
    Preparation,
    SpikeSlabClassifier,
    VBGPClassifier,
    cross_validate,
)
from vbgp_jax.baselines import PAM, LogisticElasticNet, _paths
from vbgp_jax.catalogue import make_model
from vbgp_jax.cli import main
from vbgp_jax.sweeps._scheduling import _local
from vbgp_jax.sweeps._scheduling._warnings import (
    each_warning_once,
    naming_model,
    warn_again,
    with_warnings,
)

X, Y = make_data()


def sweep(*filters, **options):
    """What two models that warn alike show under these filters, and else Python's default."""

    def complain(X):
        warnings.warn(f"{X.sum():.3g} is odd", ConvergenceWarning, stacklevel=1)
        return X

    model = make_pipeline(FunctionTransformer(complain), GaussianNB())
    with warnings.catch_warnings(record=True, action="default") as caught:
        for settings in filters:
            warnings.filterwarnings(**settings)
        cross_validate({"a": model, "b": model}, X, Y, cv=4, progress=False, **options)
    return sorted(
        re.sub(r": \S+ is", ": N is", str(warning.message))
        for warning in caught
        if warning.category is ConvergenceWarning
    )


@pytest.fixture(
    params=[
        "here",
        *(pytest.param(place, marks=pytest.mark.slow) for place in ("workers", "dask", "threads")),
    ]
)
def place(request, monkeypatch):
    if request.param == "here":
        yield {"n_jobs": 1}
    elif request.param == "workers":
        monkeypatch.setattr(_local, "_SECONDS_TO_JUDGE", 0)
        monkeypatch.setattr(_local, "_SECONDS_WORTH_PROCESSES", 0)
        yield {"n_jobs": 2}
    else:
        distributed = pytest.importorskip("distributed")
        with distributed.Client(
            n_workers=1,
            threads_per_worker=3,
            processes=request.param == "dask",
            host="127.0.0.1",
            protocol="tcp",
            dashboard_address=None,
        ) as client:
            yield {"client": client}


def test_each_model_warns_once_and_filters_are_obeyed(place):
    both = ["Model 'a': N is odd", "Model 'b': N is odd"]
    assert sweep(**place) == both
    assert sweep({"action": "once"}, **place) == both
    assert sweep({"action": "ignore", "category": ConvergenceWarning}, **place) == []
    assert sweep({"action": "ignore", "message": r"\S+ is odd"}, **place) == []
    assert sweep({"action": "ignore", "module": __name__}, **place) == []
    assert sweep({"action": "ignore", "message": "Model 'a'"}, **place) == both[1:]


def test_a_warning_that_is_an_error_fails_its_model():
    with pytest.raises(FitFailedWarning, match=r"Model 'a' has no result.*is odd"):
        sweep({"action": "error", "message": "Model 'a'"}, n_jobs=1)


@pytest.mark.slow
def test_bundled_models_are_named(bundles):
    models = {name: VBGPClassifier(**GP_SETTINGS) for name in "ab"}
    with warnings.catch_warnings(record=True, action="default") as caught:
        cross_validate(models, X[:, :2] * [1, 1e-3], Y, cv=GP_SPLITS, progress=False)
    assert bundles
    assert sorted((str(w.message)[:24], w.category) for w in caught) == [
        (f"Model '{name}': The sampler's", ConvergenceWarning) for name in models
    ]


@pytest.mark.slow
def test_a_table_that_bundled_models_share_warns_for_each(bundles):
    models = {name: VBGPClassifier(**GP_SETTINGS) for name in "ab"}
    with warnings.catch_warnings(record=True, action="default") as caught:
        cross_validate(models, np.where(X.max() == X, 1e7, X), Y, cv=GP_SPLITS, progress=False)
    assert bundles
    found = [str(w.message).partition(":")[0] for w in caught if "extreme value" in str(w.message)]
    assert sorted(found) == ["Model 'a'", "Model 'b'"]


def test_threads_that_overlap_keep_their_own_warnings():
    second_began, first_ended = threading.Event(), threading.Event()

    def fit(name, after):
        with naming_model(name):
            assert after.wait(60)
            warnings.warn(f"from {name}", stacklevel=1)

    def second():
        second_began.set()
        fit("b", first_ended)

    state = warnings.showwarning, list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        futures = (
            pool.submit(with_warnings, fit, "a", second_began),
            pool.submit(with_warnings, second),
        )
        futures[0].add_done_callback(lambda _: first_ended.set())
    found = [[caught[:2] for caught in future.result()[1]] for future in futures]
    assert found == [[("a", "from a")], [("b", "from b")]]
    assert (warnings.showwarning, warnings.filters) == state


def test_a_category_that_is_not_made_from_its_text():
    versions = {"current_sklearn_version": "2", "original_sklearn_version": "1"}
    odd = InconsistentVersionWarning(estimator_name="X", **versions)
    with naming_model("a"):
        _, caught = with_warnings(warnings.warn, odd)
    with pytest.warns(UserWarning, match="^Model 'a': Trying to"), each_warning_once():
        warn_again(caught)


def vbgp(capsys, tmp_path, command, X, y, *flags):
    frame = pd.DataFrame(X).add_prefix("g").rename("S{}".format).rename_axis("sample")
    frame.assign(dx=np.array(["a", "b"])[y]).to_csv(table := tmp_path / "table.csv")
    with pytest.raises(SystemExit, match="0"):
        main([command, str(table), "--label", "dx", "--out", str(tmp_path / "out"), *flags])
    return [line for line in capsys.readouterr().err.splitlines() if "Warning" in line]


def test_slda_keeps_a_small_table_whole():
    X, y = make_data(1080, 15, shift=0)
    X += 0.9 * y[:, None]
    assert make_model("slda").fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.93


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["slda", "sdda"])
@pytest.mark.parametrize("n_features", [1, 150, 2000])
def test_selection_is_silent_on_a_wide_table_or_if_nothing_is_lost(name, n_features):
    for shift in 0, 1, 10:
        make_model(name).fit(*make_data(40, n_features, shift=shift))


def test_fit_warns_of_a_model_without_features(capsys, tmp_path):
    X, _ = make_data(20)
    twins = np.repeat(X, 2, axis=0) + 0.01 * make_data(40, shift=0, seed=1)[0]
    (warning,) = vbgp(capsys, tmp_path, "fit", twins, Y, "--model", "elastic-net")
    assert warning.startswith("Warning: Model 'elastic-net': It uses no feature")


def test_advice_serves_both_the_command_line_and_python(monkeypatch):
    monkeypatch.setattr(_paths, "_MAX_STEPS", 0)
    raw, one = np.exp(X + 8), np.ones(1)
    with warnings.catch_warnings(record=True, action="always") as caught:
        SpikeSlabClassifier()._warn_about(SimpleNamespace(n_iter=one, last_change=one))
        for n_failed in 0, 8:
            health = SimpleNamespace(most_failed_draws=n_failed * one, median_sample_size=one)
            VBGPClassifier(n_draws=8)._warn_about(health)
        LogisticElasticNet(penalty=10).fit(X, Y)
        PAM(threshold=1).fit(np.where(X.max() == X, 1e7, X), Y)
        Preparation().fit(raw)
        Preparation(method="log2").fit(X + 8)
        BlockPreparation({"rna": (Preparation(), list(range(12)))}).fit(raw)
    advice = [str(warning.message) for warning in caught]
    assert len(set(advice)) == 8
    for text in advice:
        assert re.search(r"--(transform|missing).* in Python", text)
    assert "NAME=FILE:log2" in advice[-1]
