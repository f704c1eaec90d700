"""Connecting to a Dask cluster and waiting on it, with timeouts where Dask would hang."""

import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker, Security
from distributed.comm import get_address_host_port
from distributed.versions import VersionMismatchWarning

import oddsmith
from oddsmith.errors import InputError, OddsmithError, Parameter

CONNECT_TIMEOUT_SECONDS = 5
NO_WORKERS_TIMEOUT_SECONDS = 15


def connect_client(address: str) -> Client:
    # Validate first: a client that fails on the address or on TLS settings delays process exit.
    if address.startswith("tls:") and not Security().get_connection_args("client")["ssl_context"]:
        raise InputError(
            f"{address} requires a certificate. Set DASK_DISTRIBUTED__COMM__TLS__CA_FILE, "
            "..._TLS__CLIENT__CERT and ..._TLS__CLIENT__KEY."
        )
    try:
        get_address_host_port(address)
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            t"Cannot reach a Dask scheduler at {address}. Set {Parameter('scheduler')} to the "
            t"address that `dask scheduler` printed, such as tcp://127.0.0.1:8786."
        ) from error


def close_client(client: Client) -> None:
    # A client that has lost its scheduler also closes itself, and the two calls can race.
    # That exception must not replace the caller's result or error.
    with suppress(Exception):
        client.close()


def get_result(client: Client, future: Future) -> Any:
    wait_for_future(client, future)
    with translate_dask_errors():
        return future.result()


def wait_for_future(client: Client, future: Future) -> None:
    """Wait for `future` and raise its exception. Time out if the cluster has no workers."""
    with translate_dask_errors():
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=1)  # waits without fetching the result
                break
            wait_for_workers(client)
        if future.status in ("error", "cancelled"):
            future.result()


def wait_for_workers(client: Client) -> dict[str, int]:
    """Wait until the cluster has a worker, and return the thread counts by worker address."""
    deadline = time.monotonic() + NO_WORKERS_TIMEOUT_SECONDS
    with translate_dask_errors():
        while not (thread_counts := client.nthreads()):
            if time.monotonic() > deadline:
                address = client.scheduler_info()["address"]
                raise InputError(f"The cluster has no workers. Start one: dask worker {address}")
            time.sleep(0.1)
    return thread_counts


@contextmanager
def translate_dask_errors() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise OddsmithError(
            "Dask workers died repeatedly on one partition of the table, probably out of memory. "
            "Add workers, or raise the memory limit of `dask worker`."
        ) from error
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"A worker cannot read {error.filename}: {error.strerror}.") from error
    except (CancelledError, OSError) as error:
        raise OddsmithError(f"A Dask task or connection failed: {error}") from error


def validate_workers(client: Client, files: Sequence[str] = ()) -> None:
    """Raise InputError if a machine has another Oddsmith version, or a worker other `files`."""

    # Nested, so that it is pickled by value and runs on a machine without this module.
    def inspect_machine(paths: Sequence[str]) -> tuple[str | None, list[int | None]]:
        try:
            from oddsmith import __version__ as version
        except ImportError:
            return None, []
        return version, [p.stat().st_size if p.is_file() else None for p in map(Path, paths)]

    wait_for_workers(client)
    _, expected_sizes = inspect_machine(files)
    with translate_dask_errors():
        replies = client.run(inspect_machine, files, on_error="ignore")
        machines = {f"Worker {address}": reply for address, reply in replies.items()}
        machines["The scheduler"] = client.run_on_scheduler(inspect_machine, ())
    for machine, (version, sizes) in machines.items():
        if version != oddsmith.__version__:
            problem = f"has Oddsmith {version}" if version else "lacks Oddsmith"
            raise InputError(f"{machine} {problem}. Install version {oddsmith.__version__} there.")
        for file, expected_size, size in zip(files, expected_sizes, sizes, strict=False):
            if size != expected_size:
                problem = "cannot find" if size is None else "has a different"
                raise InputError(
                    f"{machine} {problem} {file}. Every worker needs the same files at the same "
                    "paths, as on a shared drive."
                )
