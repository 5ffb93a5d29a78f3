"""Quicker starts and exits for the processes that are ours: the command and its workers."""

import atexit
import gc
from functools import cache


@cache
def spare_the_collector() -> None:
    """Keep the garbage collector from walking SciPy's and MNE's modules time and again.

    That takes a sixth of the time of a short run, mostly during the imports and at the exit.
    """
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
