"""Handing batches of folds to threads, processes or Dask, and collecting them as they finish."""

import itertools
import math
import os
import signal
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

import joblib
import psutil
from sklearn import get_config
from threadpoolctl import threadpool_limits

from vbgp_jax.evaluation._fitting import (
    Batch,
    Finished,
    can_stack,
    inner_stacker,
    plan_stacks,
    run_batch,
    run_batch_remotely,
)
from vbgp_jax.evaluation._outcomes import Failure
from vbgp_jax.evaluation._plan import Fold
from vbgp_jax.evaluation._problem import Problem

# Long enough to hide the cost of sending and storing a batch, short enough to lose in a kill.
_BATCH_SECONDS = 0.5
_MAX_GROWTH = 4
# Starting processes takes about half this long, so a shorter sweep goes without them.
_SECONDS_WORTH_PROCESSES = 4.0


@dataclass
class Backlog:
    """The folds that one model has yet to fit, dealt out in batches sized by its speed so far."""

    name: str
    model: Any
    folds: list[Fold]
    numbers: list[int]
    shape: tuple[int, int, int]  # the most training rows, the features and the classes
    batch_size: int | None
    width: int = 1
    n_stacks: int = 1
    config: dict[str, Any] = field(default_factory=get_config)

    def set_width(self, best: int) -> None:
        """The least padding for the whole sweep, so that resuming it needs no other shape."""
        if can_stack(self.model):
            n_stacks = math.ceil(len(self.folds) / (self.batch_size or best))
            self.width = math.ceil(len(self.folds) / n_stacks)

    def batches(self, n_workers: int) -> Iterator[Batch]:
        while self.numbers:
            fair_share = math.ceil(len(self.numbers) / self.width / (2 * n_workers))
            size = self.width * min(self.n_stacks, fair_share)
            numbers, self.numbers = self.numbers[:size], self.numbers[size:]
            folds = [self.folds[number] for number in numbers]
            yield Batch(
                self.name, self.model, numbers, folds, self.shape[0], self.width, self.config
            )

    def learn_speed(self, finished: Finished) -> None:
        if finished.seconds > 0:
            n_stacks = math.ceil(len(finished.outcomes) / self.width)
            growth = min(_BATCH_SECONDS / finished.seconds, _MAX_GROWTH)
            self.n_stacks = max(1, int(n_stacks * growth))


def run_locally(
    problem: Problem, backlogs: list[Backlog], n_jobs: int
) -> Generator[Finished, None, None]:
    """JAX models share this process's devices and compiled code; the others get processes."""
    plain, by_lanes = [], defaultdict(list)
    for backlog in backlogs:
        if inner_stacker(backlog.model) is None:
            plain.append(backlog)
        else:
            width, n_lanes = plan_stacks(backlog.model, *backlog.shape)
            backlog.set_width(width)
            if n_jobs != -1:
                n_lanes = min(n_lanes, joblib.effective_n_jobs(n_jobs))
            by_lanes[n_lanes].append(backlog)
    if plain:
        yield from _run_on_processes(problem, plain, joblib.effective_n_jobs(n_jobs))
    for n_lanes, alike in by_lanes.items():
        yield from _run_on_threads(problem, alike, n_lanes)


def run_on_dask(
    problem: Problem, backlogs: list[Backlog], client: Any
) -> Generator[Finished, None, None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # As a task, unlike scattered data, it outlives any worker: the scheduler can make it again.
        data = client.submit(_identity, problem, pure=False)
    for backlog in backlogs:
        if inner_stacker(backlog.model) is not None:
            plan = client.submit(plan_stacks, backlog.model, *backlog.shape, pure=False)
            backlog.set_width(plan.result()[0])

    def n_in_flight() -> int:
        return 2 * max(1, sum(client.nthreads().values()))

    executor = client.get_executor(pure=False)
    batches = _in_turn(backlogs, n_in_flight())
    yield from _as_finished(
        lambda batch: executor.submit(run_batch_remotely, data, batch), batches, n_in_flight
    )


def _run_on_processes(
    problem: Problem, backlogs: list[Backlog], n_workers: int
) -> Iterator[Finished]:
    """Start in this process, and move to others once the rest looks long enough to gain by it."""
    batches = _in_turn(backlogs, n_workers)
    started, n_done = time.monotonic(), 0
    for batch in batches:
        yield run_batch(problem, batch)
        n_done += len(batch.folds)
        n_left = sum(len(backlog.numbers) for backlog in backlogs)
        seconds = time.monotonic() - started
        is_long = seconds > _BATCH_SECONDS and seconds * n_left / n_done > _SECONDS_WORTH_PROCESSES
        if is_long and min(n_workers, n_left) > 1:
            parallel = joblib.Parallel(
                n_workers,
                backend="loky",
                batch_size=1,
                return_as="generator_unordered",
                initializer=_follow_parent,
                initargs=(os.getpid(),),
            )
            yield from parallel(joblib.delayed(run_batch_remotely)(problem, b) for b in batches)
            return


def _follow_parent(parent: int) -> None:
    """Make a worker leave Ctrl-C to its parent, and end with it even after `kill -9`."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _run_on_threads(problem: Problem, backlogs: list[Backlog], n_lanes: int) -> Iterator[Finished]:
    import jax  # A sweep of other models does without it.

    callers_device = jax.default_device.value  # which new threads do not inherit
    free_lanes: SimpleQueue[int] = SimpleQueue()
    for lane in range(n_lanes):
        free_lanes.put(lane)

    def run(batch: Batch) -> Finished:
        lane = free_lanes.get()
        try:
            with jax.default_device(callers_device):
                return run_batch(problem, batch, lane)
        finally:
            free_lanes.put(lane)

    # Threads of BLAS's own would multiply with these.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(n_lanes) as pool:
        yield from _as_finished(
            lambda batch: pool.submit(run, batch), _in_turn(backlogs, n_lanes), lambda: n_lanes + 1
        )


def _as_finished(
    submit: Callable[[Batch], Future], batches: Iterator[Batch], n_in_flight: Callable[[], int]
) -> Iterator[Finished]:
    """Submit only a few batches ahead, so that later ones can be sized by the speed of earlier."""
    running: dict[Future, Batch] = {}
    try:
        while True:
            for batch in itertools.islice(batches, max(0, n_in_flight() - len(running))):
                running[submit(batch)] = batch
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                batch = running.pop(future)
                error = future.exception()
                if isinstance(error, Exception):  # as when a batch kills every worker it meets
                    yield Finished(batch.name, dict.fromkeys(batch.numbers, Failure.of(error)), 0)
                else:
                    yield future.result()
    finally:
        for future in running:
            future.cancel()


def _in_turn(backlogs: Iterable[Backlog], n_workers: int) -> Iterator[Batch]:
    """A batch of each model in turn, so that one that cannot be fitted shows early."""
    rounds = itertools.zip_longest(*(backlog.batches(n_workers) for backlog in backlogs))
    return (batch for batches in rounds for batch in batches if batch is not None)


def _identity(problem: Problem) -> Problem:
    return problem
