"""Keeping BLAS to one thread while JAX computes on a CPU.

XLA has threads of its own, and calls SciPy's LAPACK on one small matrix after another. BLAS's
threads then gain nothing. They wait by spinning, so on a busy machine they slow a fit many times.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  It loads the library that is to be found.
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_n_holders = 0


@cache
def _libraries() -> ThreadpoolController:
    """Finding them takes longer than a prediction."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so only the last block to end may lift it."""
    global _n_holders
    with _lock:
        if _n_holders == 0:
            _limit.enter_context(_libraries().limit(limits=1))
        _n_holders += 1
    try:
        yield
    finally:
        with _lock:
            _n_holders -= 1
            if _n_holders == 0:
                _limit.close()
