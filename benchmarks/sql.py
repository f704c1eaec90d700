"""The exported query's CPU time in DuckDB and SQLite: `python -m benchmarks.sql [MODEL]`.

MODEL is a model of `make_customers`, such as one that an earlier release saved. By default it is
fitted here. Each database holds the rows in memory, and uses one thread.
"""

import sqlite3
import sys
import time
from contextlib import closing
from timeit import repeat

import duckdb

import oddsmith
from benchmarks.customers import make_customers

ROW_COUNT = 100_000


def measure_query(database, sql):
    query = f"SELECT SUM(probability) FROM ({sql})"
    return min(
        repeat(
            lambda: database.execute(query).fetchall(), timer=time.process_time, repeat=3, number=1
        )
    )


def main(path=None):
    model = oddsmith.load(path) if path else oddsmith.fit(make_customers(20_000), "y")
    rows = make_customers(ROW_COUNT, seed=1)
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), str))
    with closing(duckdb.connect(config={"threads": 1})) as database:
        database.from_df(rows).create("data")
        print(f"DuckDB: {measure_query(database, model.to_sql(dialect='duckdb')):.3f} s")
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("data", database)
        print(f"SQLite: {measure_query(database, model.to_sql(dialect='sqlite')):.3f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
