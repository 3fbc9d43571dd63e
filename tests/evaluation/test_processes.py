"""Worker processes, Dask, Ctrl-C and kill -9."""

import os
import signal
import threading
import warnings
from functools import partial

import pandas as pd
import psutil
import pytest
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sweeps import (
    GP_SETTINGS,
    GP_SPLITS,
    Crashes,
    Logged,
    assert_same,
    count_folds,
    make_data,
    start_log,
    start_python,
    wait_until,
)

from vbgp_jax import VBGPClassifier, cross_validate, load_results
from vbgp_jax.sweeps._scheduling import _local

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals"),
]
X, Y = make_data()
ON_FREE_PORTS = {
    "protocol": "tcp",
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
}

SLOW_SWEEP = """
import sys, sweeps, vbgp_jax
vbgp_jax.cross_validate({"m": sweeps.Logged(0.05)}, *sweeps.make_data(), permutations=40, n_jobs=2,
                        store=sys.argv[1])
"""
GP_SWEEP = """
import signal, sys, time, sweeps, vbgp_jax
signal.signal(signal.SIGINT, signal.default_int_handler)
with sweeps.watching_bundles(lambda call: time.sleep(0.1 * call.n_folds)):
    vbgp_jax.cross_validate(vbgp_jax.VBGPClassifier(**sweeps.GP_SETTINGS), *sweeps.make_data(),
                            cv=sweeps.GP_SPLITS, permutations=9, n_jobs=2, batch_size=1,
                            store=sys.argv[1])
"""
HELD_SWEEP = """
import signal, sys, sweeps, vbgp_jax
signal.signal(signal.SIGINT, signal.default_int_handler)
vbgp_jax.cross_validate(sweeps.Logged(float(sys.argv[2])), *sweeps.make_data(), progress=False,
                        n_jobs=1, store=sys.argv[1])
"""


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=str)
def test_a_stopped_sweep_leaves_no_workers_and_keeps_their_results(stop, tmp_path, monkeypatch):
    fits, store = start_log(tmp_path / "log", monkeypatch), tmp_path / "store"
    (scratch := tmp_path / "scratch").mkdir()
    handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with start_python(handler + SLOW_SWEEP, store, TMPDIR=str(scratch)) as job:
        try:
            wait_until(lambda: len(set(fits())) == 3 and sum(p != job.pid for p in fits()) > 50)
            workers = psutil.Process(job.pid).children(recursive=True)
            assert list(scratch.iterdir())
        finally:
            # A terminal's Ctrl-C and Slurm's time limit reach the whole group.
            (os.kill if stop == signal.SIGKILL else os.killpg)(job.pid, stop)
        wait_until(lambda: all(map(is_gone, workers)), 60)  # even before their parent is reaped
        assert job.wait(60) == -stop
        assert job.stderr.read().count("Traceback") == (stop == signal.SIGINT)
    assert not list(scratch.iterdir())

    with pytest.warns(FitFailedWarning, match="sweep was stopped"):
        kept = load_results(store)
    n_kept = 41 * 50 - len(kept.failures)
    assert n_kept > fits().count(job.pid)
    assert len(fits()) - n_kept <= (0 if stop == signal.SIGINT else 5 / 0.05)
    expected = cross_validate({"m": Logged()}, X, Y, n_jobs=1, progress=False).predictions
    assert len(kept.predictions.merge(expected)) == len(kept.predictions)


def test_the_gp_resumes_after_ctrl_c_and_after_a_kill_with_the_same_result(tmp_path, bundles):
    def sweep(**options):
        # A CPU's own batch size. A GPU would take all 60 folds at once, and leave none to resume.
        options |= {"cv": GP_SPLITS, "permutations": 9, "batch_size": 1, "progress": False}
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

    resumed = sweep(store=tmp_path)
    assert count_folds(bundles) == n_missing
    assert_same(resumed, sweep())


@pytest.mark.parametrize(("seconds", "n_presses", "n_kept"), [(2, 1, 1), (600, 2, 0)])
def test_ctrl_c_says_that_it_waits_and_a_second_does_not(
    seconds, n_presses, n_kept, tmp_path, monkeypatch
):
    fits, store = start_log(tmp_path / "log", monkeypatch), tmp_path / "store"
    with start_python(HELD_SWEEP, store, seconds) as job:
        try:
            wait_until(fits)
            job.send_signal(signal.SIGINT)
            assert "Press Ctrl-C again" in job.stderr.readline()
            if n_presses == 2:
                job.send_signal(signal.SIGINT)
            assert job.wait(60) == -signal.SIGINT
        finally:
            job.kill()
    with pytest.warns(FitFailedWarning):
        assert len(load_results(store).fold_scores) == n_kept


def test_a_fold_that_kills_its_process_fails_alone(monkeypatch):
    monkeypatch.setattr(_local, "_SECONDS_TO_JUDGE", 0)
    monkeypatch.setattr(_local, "_SECONDS_WORTH_PROCESSES", 0)
    # The first job runs in this process, so it must not be the one that crashes.
    models, cv = {"healthy": Logged(), "crash": Crashes(X[0, 0])}, KFold(4)
    with pytest.warns(FitFailedWarning, match="'crash'.*1 of 4.*TerminatedWorker"):
        results = cross_validate(models, X, Y, cv=cv, n_jobs=2, progress=False)
    assert results.failures[["model", "split"]].to_numpy().tolist() == [["crash", 0]]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A client of two worker processes, and their log of fits."""
    distributed, dask = pytest.importorskip("distributed"), pytest.importorskip("dask")
    folder = tmp_path_factory.mktemp("dask")
    settings = {
        "distributed.scheduler.allowed-failures": 1,
        "distributed.deploy.lost-worker-timeout": "5 minutes",
        "temporary-directory": str(folder),
    }
    with pytest.MonkeyPatch.context() as monkeypatch, dask.config.set(settings):
        fits = start_log(folder / "log", monkeypatch)
        with (
            distributed.LocalCluster(n_workers=2, threads_per_worker=1, **ON_FREE_PORTS) as workers,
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
    assert sent.count("Study") == 1
    assert 2 <= sent.count("Job") < 60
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


def test_a_model_that_kills_its_workers_is_reported_and_fails_no_other(cluster):
    client, _ = cluster
    models = {"before": Logged(0.05), "crash": Crashes(), "after": Logged(0.05)}
    with pytest.warns(FitFailedWarning, match=r"'crash'.*6 of 6.*KilledWorker"):
        results = cross_validate(models, X, Y, cv=GP_SPLITS, client=client, progress=False)
    assert results.summary()["failed_fits"].tolist() == [0, 6, 0]


@pytest.fixture
def small_cluster():
    """A scheduler and a worker within this process."""
    distributed, dask = pytest.importorskip("distributed"), pytest.importorskip("dask")
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
        distributed.LocalCluster(n_workers=1, processes=False, **ON_FREE_PORTS) as cluster,
    ):
        yield cluster


@pytest.mark.parametrize("n_losses", [1, 1000])
def test_a_result_that_cannot_be_fetched_does_not_hang_the_sweep(
    n_losses, small_cluster, monkeypatch
):
    from distributed import Future

    fetch, losses = Future.result, iter(range(n_losses))

    def lose(future, *arguments):
        if next(losses, None) is not None:
            raise OSError("the worker that held it has gone")
        return fetch(future, *arguments)

    monkeypatch.setattr(Future, "result", lose)
    with small_cluster.get_client() as client:
        sweep = partial(cross_validate, Logged(), X, Y, cv=GP_SPLITS, progress=False)
        if n_losses == 1:
            assert_same(sweep(client=client), sweep())
        else:
            with pytest.raises(ValueError, match=r"Every fit failed.*has gone"):
                sweep(client=client)


def test_without_workers_the_sweep_says_so_and_ctrl_c_does_not_wait(
    small_cluster, tmp_path, monkeypatch
):
    shown = []

    def press_ctrl_c(message, *_):
        shown.append(str(message))
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("vbgp_jax.sweeps._scheduling._dask._PATIENCE_SECONDS", 0.5)
    small_cluster.scale(0)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with small_cluster.get_client() as client, warnings.catch_warnings(action="always"):
        wait_until(lambda: not client.nthreads())
        warnings.showwarning = press_ctrl_c
        with pytest.raises(KeyboardInterrupt):
            cross_validate(Logged(), X, Y, client=client, store=tmp_path, progress=False)
    signal.signal(signal.SIGINT, previous)
    assert ["has no workers" in message for message in shown] == [True]


ON_A_SCHEDULER = """
import sys, vbgp_jax.cli
vbgp_jax.cli.main(["compare", sys.argv[1], "--label", "class", "--models", "pam", "--out",
                   sys.argv[2], "--permutations", "999", "--scheduler", sys.argv[3]])
"""


def test_a_lost_scheduler_is_one_line_and_the_store_survives(small_cluster, tmp_path):
    table, out = tmp_path / "table.csv", tmp_path / "out"
    pd.DataFrame(X).add_prefix("g").assign(**{"class": Y}).to_csv(table, index=False)
    with start_python(ON_A_SCHEDULER, table, out, small_cluster.scheduler_address) as job:
        try:
            wait_until(lambda: list(out.glob("store/fits/*/*.npz")))
            small_cluster.sync(small_cluster.scheduler.close)
            _, errors = job.communicate(timeout=60)
        finally:
            job.kill()
    assert job.returncode == 1
    assert "Traceback" not in errors
    assert errors.splitlines()[-1].startswith(
        "Error: The connection to the Dask scheduler was lost"
    )
    with pytest.warns(FitFailedWarning, match="sweep was stopped"):
        assert len(load_results(out / "store").fold_scores)


def test_the_workers_shared_copy_of_the_data_ends_with_the_sweep(tmp_path):
    script = """
import os, pathlib, psutil, sys, sweeps, vbgp_jax
from vbgp_jax.sweeps._scheduling import _local
_local._SECONDS_TO_JUDGE = _local._SECONDS_WORTH_PROCESSES = 0
parent, folder = os.getpid(), pathlib.Path(sys.argv[1])
class Looks(sweeps.Logged):
    def fit(self, X, y):
        assert len(list(folder.iterdir())) == (os.getpid() != parent)
        return super().fit(X, y)
results = vbgp_jax.cross_validate(Looks(), *sweeps.make_data(n_features=5000), n_jobs=2)
assert results.failures.empty
assert psutil.Process().children()
assert not list(folder.iterdir())
"""
    with start_python(script, tmp_path, TMPDIR=str(tmp_path)) as job:
        assert job.wait() == 0, job.stderr.read()


def test_a_script_with_its_own_class_reuses_its_fits_until_it_is_edited(tmp_path, monkeypatch):
    script = """
import sys, sweeps, vbgp_jax
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from vbgp_jax.sweeps._scheduling import _local
_local._SECONDS_TO_JUDGE = _local._SECONDS_WORTH_PROCESSES = 0
class Own(sweeps.Logged):
    def fit(self, X, y):
        return super().fit(X + 1, y)
model = make_pipeline(FunctionTransformer(lambda X: -X), Own())
vbgp_jax.cross_validate(model, *sweeps.make_data(), cv=5, n_jobs=2, store=sys.argv[1])
"""
    fits, counts = start_log(tmp_path / "log", monkeypatch), []
    for version in script, "# a comment" + script, script.replace("X + 1", "X + 2"):
        with start_python(version, tmp_path / "store") as job:
            assert job.wait() == 0, job.stderr.read()
        counts.append(len(fits()))
    assert counts == [5, 5, 10]


def test_a_short_sweep_starts_no_process():
    script = """
import psutil, sweeps, vbgp_jax
vbgp_jax.cross_validate(sweeps.Logged(), *sweeps.make_data(), cv=5, n_jobs=2)
assert not psutil.Process().children()
"""
    with start_python(script) as job:
        assert job.wait() == 0, job.stderr.read()


def test_a_model_may_start_processes_of_its_own(monkeypatch):
    monkeypatch.setattr(_local, "_SECONDS_TO_JUDGE", 0)
    monkeypatch.setattr(_local, "_SECONDS_WORTH_PROCESSES", 0)
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [0.1, 1]}, cv=2)
    sweep = partial(cross_validate, X=X, y=Y, cv=4, progress=False)
    expected = sweep(search, n_jobs=1).predictions
    pd.testing.assert_frame_equal(
        sweep(search.set_params(n_jobs=2), n_jobs=2).predictions, expected
    )
