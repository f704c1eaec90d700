"""A temporary file for objects that exceed the memory budget."""

import mmap
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from oddsmith.errors import OddsmithError, Parameter

_ALIGNMENT = 64  # a cache line


class SpillRecord(NamedTuple):
    """The byte range of one object, and within it the ranges of its pickle and its buffers."""

    start: int
    size: int
    segments: list[slice]


class SpillFile:
    """An append-only, thread-safe store of pickled objects.

    The file has no name, so the operating system frees it however the process ends.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._size = 0
        with _translate_os_errors():
            self._file = tempfile.TemporaryFile(buffering=0, prefix="oddsmith-")  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)

    def write(self, value: object) -> SpillRecord:
        """Append `value`. Its arrays are written out of band, without a copy."""
        buffers: list[pickle.PickleBuffer] = []
        header = memoryview(pickle.dumps(value, protocol=5, buffer_callback=buffers.append))
        segments, size = [], 0
        with self._lock, _translate_os_errors():
            start = _align_offset(self._size)
            for data in (header, *(buffer.raw() for buffer in buffers)):
                offset = _align_offset(size) if len(data) else size
                size = offset + len(data)
                segments.append(slice(offset, size))
                self._file.seek(start + offset)
                while len(data):
                    data = data[self._file.write(data) :]
            self._size = start + size
        return SpillRecord(start, size, segments)

    def read(self, record: SpillRecord) -> Any:
        """Return a copy of a stored object."""
        return _unpickle_record(memoryview(bytearray(self._map(record))), record)

    def read_mapped(self, record: SpillRecord) -> Any:
        """Return a stored object whose arrays are memory-mapped. It holds a file descriptor."""
        return _unpickle_record(self._map(record), record)

    def _map(self, record: SpillRecord) -> memoryview:
        padding = record.start % mmap.ALLOCATIONGRANULARITY
        length, offset = padding + record.size, record.start - padding
        pages = mmap.mmap(self._file.fileno(), length, access=mmap.ACCESS_COPY, offset=offset)
        return memoryview(pages)[padding:]


def _unpickle_record(data: memoryview, record: SpillRecord) -> Any:
    header, *buffers = (data[segment] for segment in record.segments)
    return pickle.loads(header, buffers=buffers)


def _align_offset(offset: int) -> int:
    return offset + -offset % _ALIGNMENT


@contextmanager
def _translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OddsmithError(
            t"Cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}. "
            t"Free disk space, set TMPDIR to a larger disk, or raise {Parameter('memory')}."
        ) from error
