"""Worker processes, Dask, Ctrl-C and kill -9."""

import os
import signal
import threading

import psutil
import pytest
from sklearn.exceptions import FitFailedWarning
from sweeps import (
    GP_SETTINGS,
    GP_SPLITS,
    Crashes,
    Logged,
    assert_same,
    make_data,
    start_log,
    start_python,
    wait_until,
)

from vbgp_jax import VBGPClassifier, cross_validate, load_results

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals"),
]
X, Y = make_data()

SLOW_SWEEP = """
import sys, sweeps, vbgp_jax
vbgp_jax.cross_validate({"m": sweeps.Logged(0.05)}, *sweeps.make_data(), permutations=40, n_jobs=2,
                        store=sys.argv[1])
"""
GP_SWEEP = """
import signal, sys, time, sweeps, vbgp_jax
signal.signal(signal.SIGINT, signal.default_int_handler)
solve = vbgp_jax.VBGPClassifier._solve
vbgp_jax.VBGPClassifier._solve = lambda *arguments: time.sleep(0.1) or solve(*arguments)
vbgp_jax.cross_validate(vbgp_jax.VBGPClassifier(**sweeps.GP_SETTINGS), *sweeps.make_data(),
                        cv=sweeps.GP_SPLITS, permutations=9, n_jobs=2, store=sys.argv[1])
"""


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_stopped_sweep_leaves_no_workers_and_keeps_their_results(stop, tmp_path, monkeypatch):
    fits, store = start_log(tmp_path / "log", monkeypatch), tmp_path / "store"
    handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with start_python(handler + SLOW_SWEEP, store) as job:
        try:
            wait_until(lambda: len(set(fits())) == 3 and sum(p != job.pid for p in fits()) > 50)
            workers = psutil.Process(job.pid).children(recursive=True)
        finally:
            # A terminal's Ctrl-C reaches the whole group, and a kill only the parent.
            (os.killpg if stop == signal.SIGINT else os.kill)(job.pid, stop)
        assert job.wait(60) == -stop
        wait_until(lambda: all(map(is_gone, workers)), 30)
        assert job.stderr.read().count("Traceback") == (stop == signal.SIGINT)

    with pytest.warns(FitFailedWarning, match="sweep was stopped"):
        kept = load_results(store)
    n_kept = 41 * 50 - len(kept.failures)
    assert n_kept > fits().count(job.pid)
    assert len(fits()) - n_kept <= 5 / 0.05
    expected = cross_validate({"m": Logged()}, X, Y, n_jobs=1, progress=False).predictions
    assert len(kept.predictions.merge(expected)) == len(kept.predictions)


def test_the_gp_resumes_after_ctrl_c_and_after_a_kill_with_the_same_result(tmp_path, monkeypatch):
    def sweep(**options):
        options |= {"cv": GP_SPLITS, "permutations": 9, "progress": False}
        return cross_validate(VBGPClassifier(**GP_SETTINGS), X, Y, **options)

    def n_pieces():
        return len(list(tmp_path.glob("fits/*/*.npz")))

    for stop in (signal.SIGINT, signal.SIGKILL):
        before = n_pieces()
        with start_python(GP_SWEEP, tmp_path) as job:
            try:
                wait_until(lambda before=before: n_pieces() > before + 1)
            finally:
                job.send_signal(stop)
            assert job.wait(60) == -stop  # An abort in JAX's threads would give another signal.
    with pytest.warns(FitFailedWarning):
        n_missing = len(load_results(tmp_path).failures)
    assert 0 < n_missing <= 56

    expected, solve, solved = sweep(), VBGPClassifier._solve, []
    monkeypatch.setattr(VBGPClassifier, "_solve", lambda *a: solved.append(1) or solve(*a))
    assert_same(sweep(store=tmp_path, batch_size=1), expected)
    assert len(solved) == n_missing


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A client of two worker processes, and their log of fits."""
    distributed, dask = pytest.importorskip("distributed"), pytest.importorskip("dask")
    folder = tmp_path_factory.mktemp("dask")
    settings = {"distributed.scheduler.allowed-failures": 1, "temporary-directory": str(folder)}
    with pytest.MonkeyPatch.context() as monkeypatch, dask.config.set(settings):
        fits = start_log(folder / "log", monkeypatch)
        with (
            distributed.LocalCluster(
                n_workers=2,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            ) as workers,
            distributed.Client(workers) as client,
        ):
            yield client, fits


def test_dask_gives_the_same_result_and_gets_the_data_once(cluster, monkeypatch):
    client, fits = cluster
    models = {"gp": VBGPClassifier(**GP_SETTINGS), "random": Logged()}
    options = {"cv": GP_SPLITS, "permutations": 4, "progress": False}
    sent, submit = [], client.submit

    def recording(function, *arguments, **more):
        sent.extend(type(argument).__name__ for argument in arguments)
        return submit(function, *arguments, **more)

    monkeypatch.setattr(client, "submit", recording)
    before = fits().count(os.getpid())
    results = cross_validate(models, X, Y, client=client, **options)
    assert fits().count(os.getpid()) == before
    assert sent.count("Problem") == 1
    assert 2 <= sent.count("Batch") < 60
    assert_same(results, cross_validate(models, X, Y, **options))


def test_a_killed_dask_worker_costs_only_its_task(cluster):
    client, fits = cluster
    victim, before = min(client.run(os.getpid).values()), len(fits())
    n_own = fits().count(victim)

    def kill():
        wait_until(lambda: fits().count(victim) > n_own + 3)
        os.kill(victim, signal.SIGKILL)

    killer = threading.Thread(target=kill)
    killer.start()
    results = cross_validate(Logged(0.05), X, Y, client=client, progress=False)
    killer.join()
    assert victim not in client.run(os.getpid).values()
    assert 50 <= len(fits()) - before <= 70
    assert_same(results, cross_validate(Logged(), X, Y, progress=False))


def test_a_model_that_kills_its_workers_is_reported(cluster):
    client, _ = cluster
    models, cv = {"crash": Crashes()}, [next(GP_SPLITS.split(X, Y))]
    with pytest.raises(ValueError, match=r"'crash'.*KilledWorker"):
        cross_validate(models, X, Y, cv=cv, client=client, progress=False)
