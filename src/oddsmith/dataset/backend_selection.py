"""Selection of the backend that processes a table's partitions."""

from importlib.util import find_spec

from oddsmith.blocks import Backend, MemoryBackend, get_available_memory
from oddsmith.blocks.disk import DiskBackend
from oddsmith.errors import InputError, Parameter
from oddsmith.io import Table

# Encoded, a number has up to 8 float64 columns, and pairs add up to 4 for each and 48 in all.
_ENCODED_CELL_BYTES, _ENCODED_ROW_BYTES = 96, 384


def select_backend(table: Table, memory: int | None, scheduler: str | None) -> Backend:
    if scheduler:
        if not find_spec("distributed"):
            raise InputError(t"{Parameter('scheduler')} needs Oddsmith's `cluster` extra (Dask).")
        from oddsmith.blocks.cluster import ClusterBackend

        return ClusterBackend(scheduler, table.shared_files)
    budget = memory or get_available_memory()
    encoded_bytes = table.row_count * (len(table.names) * _ENCODED_CELL_BYTES + _ENCODED_ROW_BYTES)
    fits = table.fits_in_memory and encoded_bytes <= budget / 2
    return MemoryBackend() if fits else DiskBackend(budget)
