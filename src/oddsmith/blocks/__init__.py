"""Blocks of rows, their storage backends, and ordered map-reduce over them."""

from oddsmith.blocks.block import Block
from oddsmith.blocks.matrix import Matrix
from oddsmith.blocks.memory import MemoryBackend, MemorySource
from oddsmith.blocks.parallel import map_ordered, single_blas_thread
from oddsmith.blocks.resources import get_available_memory
from oddsmith.blocks.source import Backend, BlockSource, add_results
from oddsmith.blocks.spill import SpillFile, SpillRecord

__all__ = [
    "Backend",
    "Block",
    "BlockSource",
    "Matrix",
    "MemoryBackend",
    "MemorySource",
    "SpillFile",
    "SpillRecord",
    "add_results",
    "get_available_memory",
    "map_ordered",
    "single_blas_thread",
]
