"""Threads over blocks of data.

BLAS spreads a thin matrix product poorly, and NumPy's elementwise work not at all. So we take
over the threads that BLAS was allowed, and give each of them whole blocks.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from math import inf
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from .linalg import Array

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 8
_LEAST_VALUES = 2**15
_LIMITS = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_local = threading.local()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _allowed_threads() -> int:
    """Ask BLAS or, where threadpoolctl cannot see it, as with Accelerate, the environment."""
    if libraries := _blas().lib_controllers:
        return min(library.num_threads for library in libraries)
    # joblib and Dask set these in their workers. The OpenMP one may list nested levels.
    words = [os.environ.get(name, "").split(",")[0].strip() for name in _LIMITS]
    limits = [int(word) for word in words if word.isdecimal()]
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(filter(None, [n_cores or 1, *limits]))


@contextmanager
def block_threads() -> Iterator[None]:
    """Hold BLAS to one thread and lend its threads to :func:`map_blocks`.

    Wrap a whole computation in this: between two maps, a BLAS thread that was woken would
    spin on a core that the next map needs. A BLAS that cannot be held is left as it is.
    """
    allowed = _allowed_threads()
    if allowed == 1 or hasattr(_local, "pool"):
        yield
        return
    n_threads = min(allowed, _MAX_THREADS)
    with _blas().limit(limits=1), ThreadPoolExecutor(n_threads - 1) as pool:
        _local.pool = pool, n_threads
        try:
            yield
        finally:
            del _local.pool


@contextmanager
def in_this_thread() -> Iterator[None]:
    """Keep every map in the calling thread, which may hold a lock that the others would need."""
    was_busy, _local.busy = getattr(_local, "busy", False), True
    try:
        yield
    finally:
        _local.busy = was_busy


def map_blocks(
    function: Callable[[Item], Result], items: Sequence[Item], n_values: float = inf
) -> list[Result]:
    """Call ``function`` on every item, side by side, and return the results in order.

    ``n_values`` is the size of the data behind one item, where it may be too small for a thread.
    """
    if len(items) < 2 or n_values < _LEAST_VALUES or getattr(_local, "busy", False):
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(range(len(items)))[::-1]

    def work() -> None:
        _local.busy = True
        try:
            while (index := _take(waiting)) is not None:
                results[index] = function(items[index])
        finally:
            waiting.clear()  # after an error or an interrupt, the other threads stop too
            _local.busy = False

    with block_threads():
        pool, n_threads = getattr(_local, "pool", (None, 1))
        others = [pool.submit(work) for _ in range(min(n_threads, len(items)) - 1) if pool]
        work()
        for other in others:
            other.result()
    return results


def _take(waiting: list[int]) -> int | None:
    try:
        return waiting.pop()
    except IndexError:
        return None


def sum_blocks(function: Callable[[Item], Sequence[Array]], items: Sequence[Item]) -> list[Array]:
    """Add up, in double precision, the arrays that ``function`` returns for each item.

    The order of the additions is fixed, so the number of threads cannot change the result.
    """

    def add(parts: Iterator[Sequence[Array]]) -> list[Array]:
        totals = [part.astype(complex if part.dtype.kind == "c" else float) for part in next(parts)]
        for arrays in parts:
            for total, array in zip(totals, arrays, strict=True):
                total += array
        return totals

    if len(items) == 1:
        return add(map(function, items))
    shares = [items[first::_MAX_THREADS] for first in range(min(_MAX_THREADS, len(items)))]
    return add(iter(map_blocks(lambda share: add(map(function, share)), shares)))
