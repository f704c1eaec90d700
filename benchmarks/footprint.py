"""python -m benchmarks.footprint: first-fit latency, extra memory, and scaling with rows."""

import os
import subprocess
import sys
import tempfile
import timeit
import tracemalloc
from functools import partial

import numpy as np

from benchmarks.engine.problems import make_dense
from oddsmith import LogisticRegression

FIRST_FIT = """
import time
from benchmarks.engine.problems import make_dense
problem = make_dense(200_000, 50, 0.9)
start = time.perf_counter()
from oddsmith import LogisticRegression
LogisticRegression().fit(problem.X, problem.y)
print(f"{time.perf_counter() - start:.1f} s")
"""


def measure_first_fit():
    with tempfile.TemporaryDirectory() as cache:
        for title in ("First fit, compiling", "First fit of a later process"):
            print(title, end=": ", flush=True)
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", FIRST_FIT], env=environment, check=True)


def measure_extra_memory():
    problem = make_dense(1_000_000, 50, 0.9)
    for dtype, order in [(np.float64, "C"), (np.float64, "F"), (np.float32, "C")]:
        X = np.asarray(problem.X, dtype, order)
        LogisticRegression().fit(X, problem.y)
        tracemalloc.start()
        LogisticRegression().fit(X, problem.y)
        fraction = tracemalloc.get_traced_memory()[1] / X.nbytes
        tracemalloc.stop()
        print(f"Extra memory, 1M x 50, {X.dtype}, order {order}: {fraction:.1%} of X")


def measure_row_scaling():
    problem = make_dense(4_000_000, 50, 0.9)
    for rows in (250_000, 500_000, 1_000_000, 2_000_000, 4_000_000):
        fit = partial(LogisticRegression().fit, problem.X[:rows], problem.y[:rows])
        print(f"{rows:,} x 50: {min(timeit.repeat(fit, number=1, repeat=3)) * 1e3:.0f} ms")


if __name__ == "__main__":
    measure_first_fit()
    measure_extra_memory()
    measure_row_scaling()
