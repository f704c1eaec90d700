"""Single-row requests to `oddsmith serve`, and to FastAPI with a pickled scikit-learn pipeline.

python -m benchmarks.service [SECONDS]

Each server is one uvicorn process with the same HTTP parser and no access log. The client shares
their cores, sends 1,000 distinct rows in turn over keep-alive connections, and checks every status.
"""

import asyncio
import itertools
import json
import pickle
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil

import oddsmith
from benchmarks.customers import make_baseline_pipeline, make_customers

MEMORY_REQUEST_COUNT = 100_000

# `async def` skips the thread pool, and a plain dict skips field validation: both favour FastAPI.
FASTAPI_SERVER = """
import pickle, sys
import pandas as pd
from fastapi import FastAPI
from oddsmith.serving.server import format_url, open_listener, run_server

pipeline, app = pickle.load(open(sys.argv[1], "rb")), FastAPI()

@app.post("/predict")
async def predict(row: dict):
    probability = float(pipeline.predict_proba(pd.DataFrame([row]))[0, 1])
    return {"prediction": pipeline.classes_[int(probability >= 0.5)], "probability": probability}

listener = open_listener("127.0.0.1", 0)
print(format_url(listener), flush=True)
run_server(app, listener, 1)
"""


@contextmanager
def start_server(*arguments):
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, urlsplit(process.stdout.readline().strip())
        finally:
            process.terminate()


def encode_request(row):
    body = json.dumps(row)
    headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"POST /predict HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode()


async def send_requests(url, requests, connection_count):
    """Send the requests of an iterator. Return the requests per second and each one's latency."""
    latencies = []

    async def use_connection():
        reader, writer = await asyncio.open_connection(url.hostname, url.port)
        for request in requests:
            start = time.perf_counter()
            writer.write(request)
            headers = await reader.readuntil(b"\r\n\r\n")
            assert headers.startswith(b"HTTP/1.1 200"), headers
            await reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))
            latencies.append(time.perf_counter() - start)
        writer.close()

    start = time.perf_counter()
    await asyncio.gather(*(use_connection() for _ in range(connection_count)))
    return len(latencies) / (time.perf_counter() - start), latencies


def measure_throughput(url, requests, connection_count, seconds):
    deadline = time.perf_counter() + seconds
    timed = itertools.takewhile(lambda _: time.perf_counter() < deadline, itertools.cycle(requests))
    return asyncio.run(send_requests(url, timed, connection_count))


def measure_memory(process, url, requests):
    """Return the resident megabytes before and after MEMORY_REQUEST_COUNT requests."""
    before = psutil.Process(process.pid).memory_info().rss
    asyncio.run(
        send_requests(url, itertools.islice(itertools.cycle(requests), MEMORY_REQUEST_COUNT), 8)
    )
    return before / 1e6, psutil.Process(process.pid).memory_info().rss / 1e6


def main(directory, seconds):
    table = make_customers(20_000)
    X = table.drop(columns="y")
    model = oddsmith.fit(table, "y", output=directory / "model.json")
    pipeline = make_baseline_pipeline(X).fit(X, table["y"])
    (directory / "pipeline.pickle").write_bytes(pickle.dumps(pipeline))
    rows = json.loads(make_customers(1000, seed=1).drop(columns="y").to_json(orient="records"))
    requests = list(map(encode_request, rows))
    servers = {
        "FastAPI": ["-c", FASTAPI_SERVER, directory / "pipeline.pickle"],
        "Oddsmith": ["-m", "oddsmith", "serve", directory / "model.json"],
    }
    print(f"{len(model.contributions(rows[0])) - 1} columns and pairs\n")
    print("| Server | Connections | Requests/s | Median | 99th percentile |\n|---|---|---|---|---|")
    for name, arguments in servers.items():
        with start_server(*arguments) as (process, url):
            measure_throughput(url, requests, 1, seconds / 5)
            for connection_count in (1, 8):
                rate, latencies = measure_throughput(url, requests, connection_count, seconds)
                cells = (f"{1000 * x:.2f} ms" for x in np.percentile(latencies, [50, 99]))
                print(f"| {name} | {connection_count} | {rate:,.0f} | {' | '.join(cells)} |")
            if name == "Oddsmith":
                before, after = measure_memory(process, url, requests)
    print(f"\nMemory over {MEMORY_REQUEST_COUNT:,} requests: {before:.1f} MB to {after:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory), float(sys.argv[1]) if sys.argv[1:] else 5)
