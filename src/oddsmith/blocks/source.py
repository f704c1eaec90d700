"""The interfaces between the solver and the storage of its data."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, Self

from oddsmith.blocks.block import Block


class BlockSource(Protocol):
    """One or more blocks of rows that can be reduced repeatedly."""

    @property
    def row_count(self) -> int: ...

    @property
    def column_count(self) -> int: ...

    def map_reduce[T](self, function: Callable[[Block], T]) -> T:
        """Apply a picklable `function` to every block, and reduce in order with `add_results`.

        A result must not be a view of its block, which would keep a streamed block in memory.
        """


class Backend(Protocol):
    """Runs tasks on a table's partitions and stores its blocks: in memory, on disk or on Dask."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *exc_info: object) -> None: ...

    def run_tasks[T](self, tasks: Sequence[Callable[[], T]]) -> Iterator[T]:
        """Yield each task's result in order, with a bounded number pending."""

    def persist_blocks(self, factories: Sequence[Callable[[], Block]]) -> BlockSource:
        """Call each factory once and store its block."""


class MappedSource:
    """The blocks of `source`, with `transform` applied on every read."""

    def __init__(self, source: BlockSource, transform: Callable[[Block], Block]) -> None:
        self.source, self.transform = source, transform
        self.row_count, self.column_count = source.row_count, source.column_count

    def map_reduce[T](self, function: Callable[[Block], T]) -> T:
        return self.source.map_reduce(partial(_apply_composed, function, self.transform))


def _apply_composed[T](
    function: Callable[[Block], T], transform: Callable[[Block], Block], block: Block
) -> T:
    return function(transform(block))


def add_results(left: Any, right: Any) -> Any:
    """Add tuples elementwise and everything else with `+`, which concatenates lists of samples."""
    if isinstance(left, tuple):
        return tuple(map(add_results, left, right, strict=True))
    return left + right
