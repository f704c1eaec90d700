"""Fit a table far larger than --memory, and compare with the same fit in memory.

python -m benchmarks.streaming [MILLIONS_OF_ROWS ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import oddsmith
from benchmarks.customers import make_customers
from benchmarks.workflow import ODDSMITH, measure_process

PARTITION_ROWS = 250_000


def write_customers(path, row_count):
    parts = (
        pa.table(make_customers(PARTITION_ROWS, seed=seed))
        for seed in range(row_count // PARTITION_ROWS)
    )
    first = next(parts)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part)


def run_benchmarks(data):
    jobs = {
        "fit": lambda model: ["fit", data, "--target", "y", "-o", model],
        "predict": lambda model: ["predict", model, data, "-o", data.with_name("out.parquet")],
        "evaluate": lambda model: ["evaluate", model, data],
        "infer": lambda model: ["infer", data, "--target", "y"],
    }
    models = {size: data.with_name(f"{size}.json") for size in ("500MB", "1000GB")}
    for job, make_arguments in jobs.items():
        runs = [
            measure_process(*ODDSMITH, *make_arguments(model), "--memory", size)
            for size, model in models.items()
        ]
        cells = " | ".join(f"{seconds:.1f} s, {peak:,.0f} MB" for seconds, peak, _ in runs)
        print(f"| {job}, {pq.read_metadata(data).num_rows:,} rows | {cells} |", flush=True)
    new = make_customers(10_000, seed=999)
    streamed, in_memory = (oddsmith.load(model).predict_proba(new) for model in models.values())
    print(f"| largest difference in probability | {np.abs(streamed - in_memory).max():.1e} | |")


if __name__ == "__main__":
    print("| Job | --memory 500MB | In memory |\n|---|---|---|")
    for millions in sys.argv[1:] or ["2", "10"]:
        with tempfile.TemporaryDirectory() as directory:
            write_customers(path := Path(directory, "table.parquet"), int(float(millions) * 1e6))
            run_benchmarks(path)
