"""Spreading work over cores, with the results in order."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

from hacasdm_runtime.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def count_jobs(asked: int | None) -> int:
    """What `--jobs` means: by default, one for each core that this process may use."""
    if asked is not None and asked < 1:
        raise InputError(f"--jobs must be 1 or more, not {asked}")
    return asked or (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)


def map_ahead(pool: Executor, work: Callable[[Item], Result], items: Iterable[Item], ahead: int) -> Iterator[Result]:
    """`pool.map` that holds at most `ahead` items at a time, so that there may be any number of them."""
    under_way: deque[Future[Result]] = deque()
    for item in items:
        under_way.append(pool.submit(work, item))
        if len(under_way) >= ahead:
            yield under_way.popleft().result()
    while under_way:
        yield under_way.popleft().result()
