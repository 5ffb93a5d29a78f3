"""Running tasks one by one, side by side through joblib, or on a Dask cluster."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import nullcontext
from typing import Any

from mne.utils import logger
from threadpoolctl import threadpool_info, threadpool_limits

from ...core.data.checks import check_integer
from .settings import require
from .startup import spare_the_collector
from .tasks import Outcome, Task

Results = Generator[list[Outcome], None, None]
_DIED = "The worker process died, perhaps for lack of memory."


def choose_runner(n_jobs: int | None, scheduler: Any) -> Callable[[Sequence[Task]], Results]:
    """Return a function that runs tasks, and yields the outcomes of each as it ends."""
    n_jobs = 1 if n_jobs is None else check_integer("n_jobs", n_jobs, least=-1)
    if n_jobs == 0:
        raise ValueError("n_jobs must be at least 1, or -1 for every core, got 0.")
    if scheduler is not None:
        if n_jobs != 1:
            raise ValueError("Give n_jobs or a scheduler, not both: a cluster has its own workers.")
        require("distributed", "dask", "A scheduler")
        return lambda tasks: _on_cluster(tasks, scheduler)
    if n_jobs != 1:
        require("joblib", "parallel", "More than one job")
    return lambda tasks: _in_turn(tasks) if 1 in (n_jobs, len(tasks)) else _in_pool(tasks, n_jobs)


def _in_turn(tasks: Sequence[Task]) -> Results:
    return (task() for task in tasks)


def _in_pool(tasks: Sequence[Task], n_jobs: int) -> Results:
    from joblib import Parallel, cpu_count, delayed, parallel_config

    size = min(cpu_count() if n_jobs == -1 else n_jobs, len(tasks))
    allowed = [library["num_threads"] for library in threadpool_info()]
    n_threads = max(min([cpu_count() // size, *allowed]), 1)
    waiting = dict(enumerate(tasks))

    def run(indices: list[int]) -> Results:
        with parallel_config("loky", inner_max_num_threads=n_threads):
            pool = Parallel(size, return_as="generator_unordered", batch_size=1)
            results = pool(delayed(_numbered)(index, tasks[index]) for index in indices)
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


def _numbered(index: int, task: Task) -> tuple[int, list[Outcome]]:
    spare_the_collector()
    return index, task()


def _on_cluster(tasks: Sequence[Task], scheduler: Any) -> Results:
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
        futures = {client.submit(_on_worker, task.__call__, pure=False): task for task in tasks}
        for future in as_completed(futures, loop=client.loop):
            try:
                outcomes = future.result()
            except KilledWorker:  # Dask has tried it on several workers by now
                outcomes = futures[future].failed(RuntimeError(_DIED))
            except Exception as error:
                outcomes = futures[future].failed(error)
            future.release()  # or the death of the worker that holds the result would rerun it
            yield outcomes


def _on_worker(work: Callable[[], list[Outcome]]) -> list[Outcome]:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
    from distributed import get_worker

    # The limit stays, since lifting it would do so for a task on another thread too.
    threadpool_limits(get_worker().state.nthreads, "blas")
    return work()
