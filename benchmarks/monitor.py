"""`Model.monitor` against Evidently's drift report: `python -m benchmarks.monitor [PYTHON]`.

Both get data frames in memory. PYTHON is an interpreter that has Evidently, whose dependencies
may conflict with ours. Imports are not timed.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

REFERENCE_ROW_COUNT, ROW_COUNT = 50_000, 1_000_000
NUMERIC_COLUMN_COUNT, CATEGORICAL_COLUMN_COUNT = 24, 6


def make_features(row_count, seed):
    rng = np.random.default_rng(seed)
    numbers = {f"x{k}": rng.normal(size=row_count) for k in range(NUMERIC_COLUMN_COUNT)}
    categories = {
        f"c{k}": pd.Categorical.from_codes(rng.integers(8, size=row_count), list("abcdefgh"))
        for k in range(CATEGORICAL_COLUMN_COUNT)
    }
    return pd.DataFrame(numbers | categories)


def fit_model(reference):
    import oddsmith

    noise = np.random.default_rng(2).logistic(size=len(reference))
    y = reference.iloc[:, :NUMERIC_COLUMN_COUNT].sum(axis=1) / 3 + noise > 0
    return oddsmith.fit(reference.assign(y=y), "y")


def prepare_evidently(reference):
    from evidently import Report
    from evidently.presets import DataDriftPreset

    return lambda current: Report([DataDriftPreset()]).run(current, reference)


def print_time(name, monitor, current):
    monitor(current[:1000])  # loads what is loaded lazily
    start = time.perf_counter()
    monitor(current)
    print(f"{name}: {time.perf_counter() - start:.3g} s", flush=True)


def measure_command(model, current):
    """Print the time and the peak memory of `oddsmith monitor` on a Parquet file."""
    from benchmarks.workflow import ODDSMITH, measure_process

    with tempfile.TemporaryDirectory() as directory:
        path, data = Path(directory, "model.json"), Path(directory, "current.parquet")
        model.save(path)
        current.to_parquet(data)
        for options in ([], ["--memory", "500MB"]):
            seconds, megabytes, _ = measure_process(*ODDSMITH, "monitor", path, data, *options)
            print("oddsmith monitor", *options, f"{seconds:.3g} s, {megabytes:,.0f} MB", flush=True)


def main():
    reference, current = make_features(REFERENCE_ROW_COUNT, 0), make_features(ROW_COUNT, 1)
    if sys.argv[1:] == ["--evidently"]:
        print_time("Evidently", prepare_evidently(reference), current)
        return
    model = fit_model(reference)
    print_time("Oddsmith", model.monitor, current)
    measure_command(model, current)
    if sys.argv[1:]:
        subprocess.run([sys.argv[1], "-m", "benchmarks.monitor", "--evidently"], check=True)


if __name__ == "__main__":
    main()
