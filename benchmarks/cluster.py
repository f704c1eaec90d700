"""python -m benchmarks.cluster [oddsmith] [dask-ml] [spark] [traffic]

One problem on two cores: two Dask workers of one thread each, or Spark in local mode. The data is
cached beforehand. A peer's tolerance is tightened until it reaches our objective.
"""

import os
import pickle
import sys
import tempfile
import time
import warnings
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client, wait

from benchmarks.engine.problems import make_dense
from benchmarks.loopback import LoopbackCluster
from oddsmith import LogisticRegression

ROW_COUNT, COLUMN_COUNT, PARTITION_COUNT = 900_000, 48, 8
MAX_RELATIVE_GAP = 1e-7
REPEAT_COUNT = 4  # after a first fit, which warms the library up


def scatter_problem(client, problem):
    """Return X and y as Dask arrays whose corresponding partitions share a worker."""
    workers = list(client.nthreads())
    arrays = []
    for values in (problem.X, problem.y):
        partitions = [
            da.from_delayed(
                client.scatter(
                    partition, workers[index * len(workers) // PARTITION_COUNT], hash=False
                ),
                partition.shape,
                partition.dtype,
            )
            for index, partition in enumerate(np.array_split(values, PARTITION_COUNT))
        ]
        arrays.append(da.concatenate(partitions).persist())
    wait(arrays)
    return arrays


def time_fit(name, fit, problem, optimum):
    """Print the fit's time, and return whether it reached the optimum."""
    start = time.perf_counter()
    coef = fit()
    seconds = time.perf_counter() - start
    gap = problem.compute_objectives(coef)[0] / optimum - 1
    print(f"{name}: {seconds:.3f} s, gap {gap:.0e}", flush=True)
    return gap <= MAX_RELATIVE_GAP


def search_tolerance(name, fit, initial_tol, problem, optimum):
    for tol in initial_tol / 10.0 ** np.arange(12):
        attempt = partial(time_fit, f"{name}, tol {tol:.0e}", partial(fit, tol), problem, optimum)
        if attempt():
            for _ in range(REPEAT_COUNT):
                attempt()
            return


def get_coefficients(model):
    return np.append(model.coef_, model.intercept_)


def benchmark_oddsmith(X, y, problem, optimum):
    for _ in range(1 + REPEAT_COUNT):
        time_fit(
            "oddsmith", lambda: get_coefficients(LogisticRegression().fit(X, y)), problem, optimum
        )


def benchmark_dask_ml(X, y, problem, optimum):
    from dask_ml import linear_model

    def fit(tol):
        model = linear_model.LogisticRegression(solver="newton", tol=tol, max_iter=1000)
        return get_coefficients(model.fit(X, y))

    # Its Newton solver takes no penalty, which at this size moves the objective by under 1e-7.
    # Its L-BFGS fails on SciPy 1.18, and was ten times slower than this on earlier releases.
    search_tolerance("dask-ml newton", fit, 1, problem, optimum)


def benchmark_spark(problem, optimum):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.ml import classification, feature
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "6g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    names = [f"x{column}" for column in range(COLUMN_COUNT)]
    builder = SparkSession.builder.master("local[2]").config(map=settings)
    with tempfile.TemporaryDirectory() as directory, builder.getOrCreate() as spark:
        table = pd.DataFrame(problem.X, columns=names).assign(label=problem.y)
        table.to_parquet(f"{directory}/rows.parquet", row_group_size=ROW_COUNT // PARTITION_COUNT)
        assembler = feature.VectorAssembler(inputCols=names, outputCol="features")
        rows = assembler.transform(spark.read.parquet(f"{directory}/rows.parquet"))
        rows = rows.select("features", "label").cache()
        rows.count()

        def fit(tol):
            options = {"regParam": 1 / ROW_COUNT, "standardization": False, "maxIter": 1000}
            model = classification.LogisticRegression(tol=tol, **options).fit(rows)
            return np.append(model.coefficients.toArray(), model.intercept)

        search_tolerance("Spark MLlib", fit, 1e-6, problem, optimum)


def measure_traffic(X, y, problem, optimum):
    """Count the solver's calls to the workers, and the bytes of each request and its replies."""
    calls, run = [], Client.run

    def run_and_count(client, function, *arguments, **keywords):
        replies = run(client, function, *arguments, **keywords)
        sent = len(pickle.dumps(arguments)) * len(replies)
        calls.append(
            (getattr(arguments[0], "func", arguments[0]), sent, len(pickle.dumps(replies)))
        )
        return replies

    Client.run = run_and_count
    try:
        LogisticRegression().fit(X, y)
    finally:
        Client.run = run
    for function, sent, received in calls:
        print(f"{getattr(function, '__name__', 'check')}: {sent:,} bytes out, {received:,} back")
    print(f"{len(calls)} calls, {sum(sent + received for _, sent, received in calls):,} bytes")


def main(selected):
    warnings.simplefilter("ignore")
    problem = make_dense(ROW_COUNT, COLUMN_COUNT, 0.9)
    exact = LogisticRegression(tol=0).fit(problem.X, problem.y)
    optimum = problem.compute_objectives(get_coefficients(exact))[0]
    dask_benchmarks = {
        "oddsmith": benchmark_oddsmith,
        "traffic": measure_traffic,
        "dask-ml": benchmark_dask_ml,
    }
    if benchmarks := [benchmark for name, benchmark in dask_benchmarks.items() if name in selected]:
        with LoopbackCluster() as cluster, Client(cluster.address) as client:
            client.wait_for_workers(2)
            X, y = scatter_problem(client, problem)
            for benchmark in benchmarks:
                benchmark(X, y, problem, optimum)
    if "spark" in selected:
        benchmark_spark(problem, optimum)


if __name__ == "__main__":
    main(sys.argv[1:] or ["oddsmith", "traffic", "dask-ml", "spark"])
