"""Blocks stored on the workers of a Dask cluster. Only sums and samples cross the network.

Dask computes the blocks, and recomputes them if a worker is lost. A data pass is one call to each
worker, not one task for each block: that has less overhead, and work stealing moves no block.
"""

import asyncio
import operator
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple, Self
from uuid import uuid4

import numpy as np
from dask.sizeof import sizeof
from distributed import Client, Future, Status, Worker

from oddsmith import progress
from oddsmith.blocks.block import Block
from oddsmith.blocks.dask_client import (
    close_client,
    connect_client,
    get_result,
    translate_dask_errors,
    validate_workers,
    wait_for_future,
    wait_for_workers,
)
from oddsmith.blocks.parallel import single_blas_thread
from oddsmith.blocks.source import add_results
from oddsmith.errors import OddsmithError

MAX_ATTEMPTS = 6  # for each worker, in one pass
RETRY_DELAY_SECONDS = 0.1  # doubles with each failure


class ClusterBackend:
    """The backend for a table whose `files` every worker can read at the same paths."""

    def __init__(self, address: str, files: Sequence[str | Path] = ()) -> None:
        self.address, self.files = address, [str(Path(file).absolute()) for file in files]

    def __enter__(self) -> Self:
        self.client = connect_client(self.address)
        try:
            validate_workers(self.client, self.files)
        except BaseException:
            close_client(self.client)
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        is_disconnected = self.client.status != "running"
        close_client(self.client)
        if is_disconnected and isinstance(exc_info[1], Exception):
            raise OddsmithError(f"Lost the Dask scheduler at {self.address}.") from exc_info[1]

    def run_tasks[T](self, tasks: Sequence[Callable[[], T]]) -> Iterator[T]:
        max_pending = 2 * sum(wait_for_workers(self.client).values())
        pending: deque[Future] = deque()
        for task in tasks:
            pending.append(self.client.submit(_run_task, operator.call, task, pure=False))
            if len(pending) > max_pending:
                yield get_result(self.client, pending.popleft())
        while pending:
            yield get_result(self.client, pending.popleft())

    def persist_blocks(self, factories: Sequence[Callable[[], Block]]) -> ClusterSource:
        return ClusterSource(self.client, operator.call, factories)


class ClusterSource:
    """Block i is `make_block(inputs[i])`. An input that is a future stays on its worker."""

    def __init__(
        self, client: Client, make_block: Callable[[Any], Block], inputs: Sequence[Any]
    ) -> None:
        self.client, self.key_prefix = client, f"block-{uuid4().hex}"
        self.blocks: list[Future] = []
        # Adjacent blocks go to the same worker, which reduces their results before sending them.
        workers = [None] if isinstance(inputs[0], Future) else list[Any](wait_for_workers(client))
        assignments = np.array_split(np.arange(len(inputs)), len(workers))
        for worker, indices in zip(workers, map(np.ndarray.tolist, assignments), strict=True):
            self.blocks += client.map(
                _run_task,
                [make_block] * len(indices),
                [inputs[index] for index in indices],
                key=[_format_key(self.key_prefix, index) for index in indices],
                pure=False,  # Dask would hash the inputs, and fail on an open table.
                workers=worker,
                allow_other_workers=worker is not None,
            )
        for block in progress.track(self.blocks, "Encoding rows on the workers", len(inputs)):
            wait_for_future(client, block)
        self.row_count, (self.column_count, *_) = self.map_reduce(_get_shape)

    def map_reduce[T](self, function: Callable[[Block], T]) -> T:
        block_count, failures = len(self.blocks), Counter[str]()
        while True:
            with translate_dask_errors():
                replies = self.client.run(
                    _reduce_local_blocks, function, self.key_prefix, block_count, on_error="return"
                )
            received: list[_PartialSum] = []
            for worker, reply in replies.items():
                if isinstance(reply, list):
                    received += reply
                    continue
                if not isinstance(reply, OSError):  # An OSError may only mean a lost worker.
                    raise reply
                failures[worker] += 1
                if failures[worker] == MAX_ATTEMPTS:
                    message = f"Dask worker {worker} failed {MAX_ATTEMPTS} times: {reply}"
                    raise OddsmithError(message) from reply
            stack: list[_PartialSum] = []
            for part in sorted(received, key=lambda part: (part.start, -part.stop)):
                if part.start == (stack[-1].stop if stack else 0):  # Skip replicated blocks.
                    _push_partial_sum(stack, part)
            if stack and stack[-1].stop == block_count:
                return reduce(add_results, (part.value for part in stack))
            time.sleep(RETRY_DELAY_SECONDS * 2 ** max(failures.values(), default=0))
            for block in self.blocks:
                wait_for_future(self.client, block)


class _PartialSum(NamedTuple):
    """The reduced results of the blocks in `range(start, stop)`."""

    start: int
    stop: int
    value: Any


def _push_partial_sum(stack: list[_PartialSum], part: _PartialSum) -> None:
    """Reduce along a fixed binary tree, so that rounding does not depend on block placement."""
    while stack:
        left, size = stack[-1], part.stop - part.start
        if (left.start, left.stop) != (part.start - size, part.start) or left.start % (2 * size):
            break
        part = _PartialSum(left.start, part.stop, add_results(stack.pop().value, part.value))
    stack.append(part)


async def _reduce_local_blocks(
    function: Callable[[Block], Any], key_prefix: str, block_count: int, dask_worker: Worker
) -> list[_PartialSum]:
    """On a worker's event loop, apply `function` to its blocks, using its executor."""
    loop = asyncio.get_running_loop()
    stack: list[_PartialSum] = []
    pending: deque[tuple[int, asyncio.Future[Any]]] = deque()

    async def collect_results(max_pending: int) -> None:
        while len(pending) > max_pending:
            index, future = pending.popleft()
            _push_partial_sum(stack, _PartialSum(index, index + 1, await future))

    for index in range(block_count):
        if dask_worker.status in (Status.closing, Status.closed):
            return stack  # The executor has shut down. Dask recomputes these blocks elsewhere.
        if (block := dask_worker.data.get(_format_key(key_prefix, index))) is not None:
            future = loop.run_in_executor(dask_worker.executor, _run_task, function, block)
            pending.append((index, future))
            await collect_results(max_pending=dask_worker.state.nthreads)
    await collect_results(max_pending=0)
    return stack


def _format_key(prefix: str, index: int) -> str:
    return f"{prefix}-{index}"


def _run_task[T](function: Callable[[Any], T], argument: Any) -> T:
    with single_blas_thread():
        return function(argument)


def _get_shape(block: Block) -> tuple[int, list[int]]:
    return len(block), [block.matrix.shape[1]]


@sizeof.register(Block)
def _get_block_nbytes(block: Block) -> int:
    """Report a block's size to Dask, which spills blocks when a worker is low on memory."""
    return block.matrix.nbytes + block.y.nbytes
