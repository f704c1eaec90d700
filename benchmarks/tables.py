"""Reading and writing tables, compared with pandas: `python -m benchmarks.tables [--rows N]`."""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from oddsmith.blocks import map_ordered
from oddsmith.io import open_table, write_table
from oddsmith.schema import CategoricalColumn

READ_SCRIPT = """
import sys
from oddsmith.io import open_table
with open_table(sys.argv[1], required_columns=["y"]) as table:
    kinds = {name: table.infer_profile(name).kind for name in table.names}
    frames = [partition.read() for partition in table.create_partitions(kinds)]
"""


def make_mixed_table(row_count: int) -> pl.DataFrame:
    """Make 30 columns: decimals with missing values, counts, categories, a date, id and label."""
    rng = np.random.default_rng(0)
    columns = {"id": np.arange(row_count)}
    for n in range(14):
        values = rng.lognormal(n % 7, 1, row_count).round(2 + n % 3)
        columns[f"amount_{n}"] = np.where(rng.random(row_count) < 0.03 * (n % 2), np.nan, values)
    for n in range(5):
        columns[f"count_{n}"] = rng.poisson(3**n, row_count)
    for n, levels in enumerate((2, 3, 5, 8, 12, 30, 50, 500)):
        columns[f"group_{n}"] = rng.choice([f"level {k}" for k in range(levels)], row_count)
    columns["joined"] = np.datetime64("2015-01-01") + rng.integers(0, 3000, row_count)
    columns["y"] = rng.choice(["no", "yes"], row_count)
    return pl.DataFrame(columns).fill_nan(None)


def read_table(data: object) -> list:
    with open_table(data, required_columns=["y"]) as table:
        kinds = {name: table.infer_profile(name).kind for name in table.names}
        used = {name: kind for name, kind in kinds.items() if kind != "identifier"}
        return list(map_ordered(partition.read for partition in table.create_partitions(used)))


def compare_with_pandas(label: str, run_oddsmith, run_pandas, repeat: int = 2) -> None:
    times = [
        min(timeit.repeat(function, number=1, repeat=repeat, timer=time.perf_counter))
        for function in (run_oddsmith, run_pandas)
    ]
    print(f"{label:34} {times[0]:7.3f} s   pandas {times[1]:7.3f} s   {times[1] / times[0]:5.1f}x")


def time_single_row(frame: pl.DataFrame) -> None:
    frame = frame.select(frame.columns[8:28])
    with open_table(frame) as table:
        kinds = {name: table.infer_profile(name).kind for name in table.names}
        options = table.get_fitted_read_options(kinds)

    def parse_row(row: object) -> None:
        with open_table(row, options, list(kinds)) as table:
            table.create_partitions(kinds)[0].read()

    first = frame.head(1)
    for label, row in (
        ("dict", first.row(0, named=True)),
        ("Polars", first),
        ("pandas", first.to_pandas()),
    ):
        best = min(timeit.repeat(lambda row=row: parse_row(row), number=200, repeat=5)) / 200
        print(f"{'one row of 20 columns, ' + label:34} {best * 1e6:7.0f} us")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    frame = make_mixed_table(parser.parse_args().rows)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        for label, write_options, pandas_options in (
            ("read CSV", {}, {}),
            ("read CSV, every cell quoted", {"quote_style": "always"}, {}),
            (
                "read CSV, decimal commas",
                {"separator": ";", "decimal_comma": True},
                {"sep": ";", "decimal": ","},
            ),
        ):
            frame.write_csv(path, **write_options)
            compare_with_pandas(
                label,
                lambda: read_table(path),
                lambda options=pandas_options: pd.read_csv(path, **options),
            )

        parts = [Path(directory, f"part-{number}.csv") for number in range(200)]
        for part, rows in zip(parts, frame.iter_slices(100), strict=False):
            rows.write_csv(part)
        compare_with_pandas(
            "read 200 files of 100 rows",
            lambda: read_table(Path(directory, "part-*.csv")),
            lambda: pd.concat(map(pd.read_csv, Path(directory).glob("part-*.csv"))),
        )
        frame.head(100_000).write_ndjson(json_path := Path(directory, "table.jsonl"))
        compare_with_pandas(
            "read JSON Lines, 100,000 rows",
            lambda: read_table(json_path),
            lambda: pd.read_json(json_path, lines=True),
        )

        probability = np.random.default_rng(1).random(len(frame))
        predictions = CategoricalColumn(
            (probability > 0.5).astype(np.int32), ["no", "yes"], ["no", "yes"]
        )
        ids = frame["id"].to_numpy()
        batches = [
            {
                "id": ids[rows],
                "prediction": predictions.take(rows),
                "probability": probability[rows],
            }
            for rows in (slice(start, start + 100_000) for start in range(0, len(frame), 100_000))
        ]
        scored = pd.DataFrame(
            {
                "id": ids,
                "prediction": np.array(predictions.raw_labels)[predictions.codes],
                "probability": probability,
            }
        )
        compare_with_pandas(
            "write predictions",
            lambda: write_table(path, batches),
            lambda: scored.to_csv(path, index=False),
        )

        frame.head(1000).write_csv(path)
        pandas_script = "import sys, pandas; pandas.read_csv(sys.argv[1])"
        compare_with_pandas(
            "1,000 rows in a new process",
            lambda: subprocess.run([sys.executable, "-c", READ_SCRIPT, path], check=True),
            lambda: subprocess.run([sys.executable, "-c", pandas_script, path], check=True),
            repeat=3,
        )
    time_single_row(frame.head(1000))


if __name__ == "__main__":
    main()
