"""python -m benchmarks.limits [NAME ...]: `fit` at each stated limit, and at a tenth of it."""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pyarrow as pa

import oddsmith


def make_wide_table(rng, column_count):
    X = rng.normal(size=(column_count - 1, 500))
    y = X[0] - X[1] + rng.logistic(size=500) > 0
    return {f"x{index}": x for index, x in enumerate(X)} | {"y": y}, {}


def make_level_table(rng, level_count):
    """Each level has three rows on average."""
    codes = rng.integers(0, level_count, 3 * level_count)
    x = rng.normal(size=len(codes))
    y = x + rng.normal(size=level_count)[codes] + rng.logistic(size=len(codes)) > 0
    return {"level": pa.array(codes).cast("string"), "x": x, "y": y}, {"categorical": "level"}


def make_class_table(rng, class_count):
    """Each class has ten rows."""
    y = np.arange(10 * class_count) % class_count
    X = rng.normal(size=(10, class_count))[:, y] + 0.5 * rng.normal(size=(10, len(y)))
    return {f"x{index}": x for index, x in enumerate(X)} | {"y": y}, {}


LIMITS = {
    "columns": (make_wide_table, 20_000),
    "levels": (make_level_table, 1_000_000),
    "classes": (make_class_table, 5_000),
}


def measure_fit(make_table, size):
    warnings.simplefilter("ignore")
    table, options = make_table(np.random.default_rng(0), size)
    start = time.perf_counter()
    oddsmith.fit(table, "y", **options)
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
    return f"{len(table['y']):,} | {seconds:.0f} s | {usage.ru_maxrss // 1024:,} MB"


if __name__ == "__main__":
    print("| Table | Rows | Time | Peak memory |\n|---|--:|--:|--:|")
    for name in sys.argv[1:] or LIMITS:
        make_table, limit = LIMITS[name]
        for size in (limit // 10, limit):
            with ProcessPoolExecutor(1) as process:
                cells = process.submit(measure_fit, make_table, size).result()
            print(f"| {size:,} {name} | {cells} |", flush=True)
