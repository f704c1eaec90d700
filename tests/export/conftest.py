"""DuckDB, SQLite and a PostgreSQL server behind one interface."""

import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import psycopg
import pytest

TYPES = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE PRECISION",
    np.float32: "REAL",
    str: "TEXT",
    Decimal: "DECIMAL(12, 3)",
    date: "DATE",
    datetime: "TIMESTAMP",
}


@pytest.fixture(scope="session")
def postgres(program):
    """The connection settings of a temporary server."""
    initdb = program(str(max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default="initdb")))
    owner = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    password = secrets.token_hex()

    with tempfile.TemporaryDirectory() as directory:  # pytest's own is closed to other users

        def run_as_owner(*arguments):
            subprocess.run(
                arguments, user=owner, cwd=directory, check=True, stdout=subprocess.DEVNULL
            )

        Path(directory, "password").write_text(password)
        for path in (directory, Path(directory, "password")) if owner else ():
            shutil.chown(path, owner)
        authentication = "--username=tester", "--pwfile=password", "--auth=scram-sha-256"
        run_as_owner(
            initdb, "--pgdata=data", "--no-sync", "--encoding=UTF8", "--no-locale", *authentication
        )
        pg_ctl = Path(initdb).with_name("pg_ctl"), "--pgdata=data", "--wait"
        run_as_owner(*pg_ctl, "--log=log", f"--options=-h 127.0.0.1 -p {port} -k '' -F", "start")
        try:
            yield f"host=127.0.0.1 port={port} user=tester password={password} dbname=postgres"
        finally:
            run_as_owner(*pg_ctl, "--mode=immediate", "stop")


def quote_name(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    quote_name = staticmethod(quote_name)
    errors = duckdb.Error, sqlite3.Error, psycopg.Error

    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, columns, table="data"):
        """A typed table of these Python values, with the rows numbered in `id`."""
        columns = {"id": list(range(len(next(iter(columns.values())))))} | columns
        definitions = []
        for name, cells in columns.items():
            cell = next((cell for cell in cells if cell is not None), 0.0)
            zone = "TZ" if getattr(cell, "tzinfo", None) else ""
            definitions.append(f"{quote_name(name)} {TYPES[type(cell)]}{zone}")
        rows = list(zip(*columns.values(), strict=True))
        self.connection.execute(f"DROP TABLE IF EXISTS {table}")
        self.connection.execute(f"CREATE TABLE {table} ({', '.join(definitions)})")
        rows = [[float(c) if isinstance(c, np.float32) else c for c in row] for row in rows]
        if self.dialect == "postgres":
            with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return
        if self.dialect == "sqlite":
            rows = [[str(c) if isinstance(c, date | Decimal) else c for c in row] for row in rows]
        placeholders = ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
        cells = [cell for row in rows for cell in row]
        self.connection.execute(f"INSERT INTO {table} VALUES {placeholders}", cells)

    def query(self, sql):
        cursor = self.connection.execute(sql)
        names = [column[0] for column in cursor.description]
        return dict(zip(names, zip(*sorted(cursor.fetchall()), strict=True), strict=True))

    def assert_matches_predict(self, model, columns):
        self.load(columns)
        result = self.query(model.to_sql(dialect=self.dialect, keep="id"))
        _, predictions, *probabilities = result.values()
        expected = model.predict_proba(columns)
        if len(probabilities) == 1:
            expected = expected[:, [list(model.classes).index(model.evaluation.result.positive)]]
        assert np.transpose(probabilities) == pytest.approx(expected, abs=1e-9, rel=0)
        assert list(predictions) == model.predict(columns).tolist()
        return result


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def database(request):
    if request.param == "postgres":
        connection = psycopg.connect(request.getfixturevalue("postgres"))  # never committed
        connection.execute("SET standard_conforming_strings = off; SET DateStyle = German")
    else:
        connection = {"duckdb": duckdb, "sqlite": sqlite3}[request.param].connect(":memory:")
    if request.param != "sqlite":
        connection.execute("SET TimeZone = 'America/New_York'")
    with closing(connection):
        yield Database(request.param, connection)
