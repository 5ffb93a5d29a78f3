"""Timing, peak memory and tables.

A benchmark module has a dict ``SECTIONS`` of functions by name. Each yields :class:`Table`.
"""

import multiprocessing
import time
import tracemalloc
from dataclasses import dataclass, field

from threadpoolctl import threadpool_limits


@dataclass
class Table:
    """A titled table that prints as Markdown."""

    title: str
    columns: list
    rows: list = field(default_factory=list)

    def add(self, *cells):
        """Append a row; floats are shown with three significant digits."""
        self.rows.append([f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells])

    def __str__(self):
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        return "\n".join([f"### {self.title}\n", *(f"| {' | '.join(line)} |" for line in lines)])


def timed(function, budget=1.5, most=7):
    """Return the median seconds of a call, and its result. Quick calls repeat within ``budget``."""
    seconds = []
    while not seconds or (len(seconds) < most and sum(seconds) + seconds[-1] < budget):
        began = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - began)
    return sorted(seconds)[(len(seconds) - 1) // 2], result


def peak_megabytes(function):
    """Return the most memory that a call allocates at once, NumPy's arrays included."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def in_parallel(function, items):
    """Map a function on all cores, with one thread each. This is for accuracy, never for timing."""
    with multiprocessing.get_context("fork").Pool(
        initializer=threadpool_limits, initargs=(1,)
    ) as pool:
        return pool.map(function, items, chunksize=2)
