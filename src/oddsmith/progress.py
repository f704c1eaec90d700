"""Progress reporting. Nothing is shown until a front end sets `display`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext

type Advance = Callable[[], None]
type Display = Callable[[str, int | None], AbstractContextManager[Advance]]

display: Display | None = None


def track_task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Show a task while the block runs. Yields a callback to call after each of `total` steps."""
    return display(description, total) if display else nullcontext(lambda: None)


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, advancing a task after each."""
    with track_task(description, total) as advance:
        for item in items:
            yield item
            advance()
