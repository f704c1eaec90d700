"""Row-wise access to the partitions of Dask arrays and data frames."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
from distributed import Client, default_client

from oddsmith.blocks.block import Block
from oddsmith.blocks.cluster import ClusterSource
from oddsmith.blocks.dask_client import get_result, validate_workers
from oddsmith.blocks.memory import MemorySource
from oddsmith.blocks.source import BlockSource
from oddsmith.errors import InputError


@dataclass(frozen=True)
class PersistedPartitions:
    """One value for each partition: futures if there is a `client`, otherwise local values."""

    client: Client | None
    values: list[Any]

    @classmethod
    def from_collections(cls, function: Callable[..., Any], X: Any, *row_data: Any) -> Self:
        """Call `function` on each partition of `X` and the same rows of each of `row_data`."""
        tasks, _ = _build_tasks(function, X, row_data)
        try:
            client = default_client()
        except ValueError:
            return cls(None, list(dask.compute(*tasks)))
        validate_workers(client)
        return cls(client, client.compute(tasks))

    def gather_results(self, function: Callable[[Any], Any]) -> list[Any]:
        if self.client is None:
            return list(map(function, self.values))
        futures = self.client.map(function, self.values, pure=False)
        return get_result(self.client, self.client.submit(list, futures, pure=False))

    def to_source(self, make_block: Callable[[Any], Block]) -> BlockSource:
        if self.client is None:
            return MemorySource(list(map(make_block, self.values)))
        return ClusterSource(self.client, make_block, self.values)


def map_rows(
    function: Callable[..., np.ndarray], template: np.ndarray, X: Any, *row_data: Any
) -> da.Array:
    """Return `function`'s results as a lazy array with the dtype and row shape of `template`."""
    tasks, lengths = _build_tasks(function, X, row_data)
    return da.concatenate(
        [
            da.from_delayed(task, (length, *template.shape[1:]), template.dtype)
            for task, length in zip(tasks, lengths, strict=True)
        ]
    )


def _build_tasks(
    function: Callable[..., Any], X: Any, row_data: tuple[Any, ...]
) -> tuple[list[Any], tuple[float, ...]]:
    """Return a delayed call for each partition, and the partitions' lengths (NaN if unknown)."""
    if X.ndim != 2:
        raise InputError(f"X must have 2 dimensions, but it has {X.ndim}.")
    lengths = _get_lengths(X)
    if not all(_is_scalar(values) or _is_aligned(values, lengths) for values in row_data):
        lengths = _to_dask_array(X).chunks[0]
        row_data = tuple(_rechunk_rows(values, lengths) for values in row_data)
    arguments = [_to_delayed_partitions(values, len(lengths)) for values in (X, *row_data)]
    call = dask.delayed(function)
    return [call(*partitions) for partitions in zip(*arguments, strict=True)], lengths


def _is_scalar(values: Any) -> bool:
    return not np.ndim(getattr(values, "_meta", values))


def _get_lengths(collection: Any) -> tuple[float, ...]:
    if isinstance(collection, da.Array):
        return collection.chunks[0]
    return (np.nan,) * collection.npartitions


def _is_aligned(values: Any, lengths: tuple[float, ...]) -> bool:
    """Partitions of unknown length count as aligned; their lengths are validated when read."""
    return dask.is_dask_collection(values) and np.array_equal(
        lengths, _get_lengths(values), equal_nan=True
    )


def _to_dask_array(values: Any) -> da.Array:
    if not dask.is_dask_collection(values):
        return da.from_array(np.asarray(values), chunks=-1)
    if not isinstance(values, da.Array):
        return values.to_dask_array(lengths=True)
    return values.copy().compute_chunk_sizes() if np.isnan(values.shape[0]) else values


def _rechunk_rows(values: Any, lengths: tuple[float, ...]) -> Any:
    if _is_scalar(values):
        return values
    array = _to_dask_array(values)
    if len(array) != sum(lengths):
        raise InputError(
            f"X has {sum(lengths):,} rows, but y, sample_weight or offset has {len(array):,}."
        )
    return array.rechunk({0: lengths})


def _to_delayed_partitions(values: Any, partition_count: int) -> list[Any]:
    if not dask.is_dask_collection(values):
        return [values] * partition_count
    if not isinstance(values, da.Array):
        return values.to_delayed()
    row_chunked = values.rechunk({1: -1}) if values.ndim == 2 else values
    return list(row_chunked.to_delayed().ravel())
