"""Reading of files and data frames, and writing of predictions."""

from oddsmith.io.partitions import Partition
from oddsmith.io.readers import open_table
from oddsmith.io.table import Table
from oddsmith.io.writers import infer_output_format, write_table

__all__ = [
    "Partition",
    "Table",
    "infer_output_format",
    "open_table",
    "write_table",
]
