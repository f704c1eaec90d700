"""The thread pool, for work that releases the GIL."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

from oddsmith.blocks.resources import get_core_count

_MIN_PARALLEL_BYTES, _BASE_TASK_BYTES = 2**19, 2**21
_MAX_TASK_COUNT = 64
_TASK_OVERHEAD_NS, _RESULT_ENTRY_NS = 20_000, 2  # dispatching a task; clearing and adding a float
_MIN_WORK_TO_OVERHEAD = 25

_thread_state = threading.local()


@cache
def _get_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(
        get_core_count(), "oddsmith", lambda: setattr(_thread_state, "in_pool", True)
    )


def map_ordered[T](tasks: Iterable[Callable[[], T]], max_pending: int | None = None) -> Iterator[T]:
    """Run `tasks` on the pool and yield their results in order.

    `tasks` is consumed lazily, at most `max_pending` ahead of the consumer (by default, two for
    each core). Tasks submitted from a pool thread run inline, so nesting cannot deadlock.
    """
    if hasattr(_thread_state, "in_pool") or (isinstance(tasks, Sized) and len(tasks) == 1):
        yield from (task() for task in tasks)
        return
    pending: deque[Future[T]] = deque()
    try:
        for task in tasks:
            pending.append(_get_pool().submit(task))
            if len(pending) > (max_pending or 2 * get_core_count()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def reduce_ordered[T](tasks: Sequence[Callable[[], T]], add: Callable[[T, T], T]) -> T:
    """Reduce the results of `tasks` in order, with less latency than `map_ordered`.

    The calling thread takes tasks too, and waits for no worker that has not started, so calls
    may nest.
    """
    if len(tasks) == 1:
        return tasks[0]()
    queue, lock = deque(enumerate(tasks)), threading.Lock()
    unreduced: dict[int, T] = {}
    accumulator: list[T] = []
    next_index = 0

    def drain_queue() -> None:
        nonlocal next_index
        try:
            while True:
                with lock:
                    if not queue:
                        return
                    index, task = queue.popleft()
                unreduced[index] = task()
                with lock:
                    while next_index in unreduced:
                        result = unreduced.pop(next_index)
                        accumulator[:] = [add(accumulator[0], result) if accumulator else result]
                        next_index += 1
        finally:
            with lock:
                queue.clear()

    worker_count = min(get_core_count(), len(tasks)) - 1
    workers = [_get_pool().submit(drain_queue) for _ in range(worker_count)]
    drain_queue()
    for worker in workers:
        if not worker.cancel():
            worker.result()
    return accumulator.pop()


def run_all(tasks: Sequence[Callable[[], None]]) -> None:
    """Run `tasks`, which write their own results, as `reduce_ordered` does."""
    reduce_ordered(tasks, lambda *_: None)


def count_memory_bound_tasks(nbytes: int) -> int:
    """Return the task count for one read of `nbytes`. It grows as the square root of the size."""
    if nbytes < _MIN_PARALLEL_BYTES:
        return 1
    return 2 ** max(1, int(math.log(nbytes / _BASE_TASK_BYTES, 4)))


def count_compute_bound_tasks(duration_ns: float, result_size: int = 0) -> int:
    """Return the largest power of two of tasks whose overhead is small beside `duration_ns`.

    Each task allocates and adds a result of `result_size` floats.
    """
    count = duration_ns / (_TASK_OVERHEAD_NS + _RESULT_ENTRY_NS * result_size)
    return min(2 ** int(math.log2(max(1, count / _MIN_WORK_TO_OVERHEAD))), _MAX_TASK_COUNT)


def split_rows(row_count: int, task_count: int) -> list[slice]:
    """Split `range(row_count)` into at most `task_count` ranges of equal length."""
    count = max(1, min(row_count, task_count))
    return [slice(row_count * i // count, row_count * (i + 1) // count) for i in range(count)]


@cache
def _get_blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (the controller sees only libraries already loaded)

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_threads(thread_counts: list[int]) -> None:
    # Only the thread that last set OpenBLAS's limit may change it, until that claim is cleared.
    OpenBLASController.clear_controlling_thread(force=True)
    for library, thread_count in zip(_get_blas_libraries(), thread_counts, strict=True):
        library.set_num_threads(thread_count)
    OpenBLASController.clear_controlling_thread()


class _BlasLimit:
    """A reference-counted limit: BLAS's thread count is process-wide."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.reference_count = 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.reference_count:
                self.original_counts = [library.num_threads for library in _get_blas_libraries()]
                _set_blas_threads([1] * len(self.original_counts))
            self.reference_count += 1

    def __exit__(self, *exc_info: object) -> None:
        with self.lock:
            self.reference_count -= 1
            if not self.reference_count:
                _set_blas_threads(self.original_counts)


_blas_limit = _BlasLimit()


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, so it neither competes with the pool nor varies its rounding."""
    with _blas_limit:
        yield


def _reset_after_fork() -> None:
    global _blas_limit
    _get_pool.cache_clear()
    _blas_limit = _BlasLimit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
