"""Parallel work whose result does not depend on the number of threads."""

import logging
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, TypeVar

from threadpoolctl import ThreadpoolController

Key = TypeVar("Key")
Value = TypeVar("Value", covariant=True)
Result = TypeVar("Result")
_PROGRESS_SECONDS = 15


def serial_algebra() -> AbstractContextManager[object]:
    """BLAS rounds differently on different numbers of threads, so it gets one."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(1)
def _thread_pools(imported_modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


def in_order(work: Callable[[Key], Result], keys: Sequence[Key], threads: int) -> Iterator[Result]:
    """Like `map`, holding only a few results at a time. Long runs log their progress."""
    ahead, reported = threads + 1, time.monotonic()
    with serial_algebra(), ThreadPoolExecutor(threads) as pool:
        pending = deque(pool.submit(work, key) for key in keys[:ahead])
        for done in range(len(keys)):
            pending.extend(pool.submit(work, key) for key in keys[done + ahead : done + ahead + 1])
            yield pending.popleft().result()
            if time.monotonic() - reported > _PROGRESS_SECONDS:
                logging.getLogger(__name__).info("%d %%", 100 * (done + 1) // len(keys))
                reported = time.monotonic()


@dataclass(frozen=True)
class Lazy(Generic[Key, Value]):
    """Work per key, not yet done: stream it to a file, or collect it in memory."""

    work: Callable[[Key], Value]
    keys: Sequence[Key]

    def then(self, step: Callable[[Value], Result]) -> "Lazy[Key, Result]":
        return Lazy(lambda key: step(self.work(key)), self.keys)

    def stream(self, threads: int = 1) -> Iterator[tuple[Key, Value]]:
        return zip(self.keys, in_order(self.work, self.keys, threads), strict=True)

    def collect(self, threads: int = 1) -> dict[Key, Value]:
        return dict(self.stream(threads))
