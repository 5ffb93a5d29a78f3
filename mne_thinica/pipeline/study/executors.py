"""Running tasks one by one, side by side through joblib, or on a Dask cluster."""

import pickle
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import nullcontext
from functools import partial
from typing import Any

from mne.utils import logger
from threadpoolctl import threadpool_info, threadpool_limits

from ...core.data.checks import is_integer
from .settings import require
from .tasks import Outcome, Task

Work = Callable[[Task], list[Outcome]]
Results = Generator[list[Outcome], None, None]
_DIED = "The worker process died, perhaps for lack of memory."


def choose_runner(
    work: Work, n_jobs: int | None, scheduler: Any
) -> Callable[[Sequence[Task]], Results]:
    """Return a function that does the work of each task, and yields its outcomes as it ends."""
    n_jobs = 1 if n_jobs is None else n_jobs
    if not is_integer(n_jobs):
        raise TypeError(f"n_jobs must be an integer or None, got {n_jobs!r}.")
    if n_jobs == 0:
        raise ValueError(
            "n_jobs must be at least 1, or -1 for every core, -2 for all but one, and so on, got 0."
        )
    if scheduler is not None:
        if n_jobs != 1:
            raise ValueError("Give n_jobs or a scheduler, not both: a cluster has its own workers.")
        require("distributed", "dask", "A scheduler")
        return lambda tasks: _on_cluster(work, tasks, scheduler)
    if n_jobs != 1:
        require("joblib", "parallel", "More than one job")
    return lambda tasks: _on_this_machine(work, tasks, n_jobs)


def _on_this_machine(work: Work, tasks: Sequence[Task], n_jobs: int) -> Results:
    if n_jobs < 0:
        from joblib import effective_n_jobs

        n_jobs = effective_n_jobs(n_jobs)
    size = min(n_jobs, len(tasks))
    return (work(task) for task in tasks) if size == 1 else _in_pool(work, tasks, size)


def _in_pool(work: Work, tasks: Sequence[Task], size: int) -> Results:
    from joblib import Parallel, cpu_count, delayed, parallel_config

    allowed = [library["num_threads"] for library in threadpool_info()]
    n_threads = max(min([cpu_count() // size, *allowed]), 1)
    waiting = dict(enumerate(tasks))
    numbered = delayed(lambda index, task: (index, work(task)))

    def run(indices: list[int]) -> Results:
        with parallel_config("loky", inner_max_num_threads=n_threads):
            pool = Parallel(size, return_as="generator_unordered", batch_size=1)
            results = pool(numbered(index, tasks[index]) for index in indices)
        for index, outcomes in results:
            del waiting[index]
            yield outcomes

    while waiting:
        try:
            yield from run(list(waiting))
        except BrokenExecutor:
            # One death ends the whole pool. Those that were running get a second chance alone.
            for index in list(waiting)[:size]:
                try:
                    yield from run([index])
                except BrokenExecutor:
                    yield waiting.pop(index).failed(RuntimeError(_DIED))


def _on_cluster(work: Work, tasks: Sequence[Task], scheduler: Any) -> Results:
    import cloudpickle
    from distributed import Client, KilledWorker, as_completed

    is_client = isinstance(scheduler, Client)
    try:
        connection = (
            nullcontext(scheduler) if is_client else Client(scheduler, set_as_default=False)
        )
    except (OSError, ValueError) as error:
        raise OSError(f"Cannot reach the Dask scheduler at {scheduler}: {error}") from error
    with connection as client:
        if not client.nthreads():
            logger.info("Waiting for the cluster's first worker")
        futures = {}
        for task in tasks:
            # A scheduler unpickles what it is sent, and may lack this package. So it only gets
            # bytes, and a lambda, which is pickled by value.
            call = cloudpickle.dumps(partial(_on_worker, work, task))
            futures[client.submit(lambda call: pickle.loads(call)(), call, pure=False)] = task
        for future in as_completed(futures, loop=client.loop):
            try:
                outcomes = future.result()
            except KilledWorker:  # Dask has tried it on several workers by now
                outcomes = futures[future].failed(RuntimeError(_DIED))
            except ModuleNotFoundError as error:
                lack = ImportError(f"Install {error.name} where the cluster's workers run.")
                outcomes = futures[future].failed(lack)
            except Exception as error:
                outcomes = futures[future].failed(error)
            future.release()  # or the death of the worker that holds the result would rerun it
            yield outcomes


def _on_worker(work: Work, task: Task) -> list[Outcome]:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
    from distributed import get_worker

    # The limit stays, since lifting it would do so for a task on another thread too.
    threadpool_limits(get_worker().state.nthreads, "blas")
    return work(task)
