"""Results go to standard output; progress, warnings and errors to standard error."""

import json
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from oddsmith.errors import OddsmithWarning
from oddsmith.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress

    from oddsmith.api.inference_result import InferenceResult
    from oddsmith.api.reportable import Reportable

PROGRESS_DELAY_SECONDS = 0.5  # a task that ends sooner is never shown
_lock = threading.RLock()


def print_warning(message: object) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def print_error(message: object) -> None:
    print(f"Error: {message}", file=sys.stderr)


def suppress_warnings() -> warnings.catch_warnings:
    """Suppress the warnings that a result also carries, which `print_result` prints."""
    return warnings.catch_warnings(action="ignore", category=OddsmithWarning)


def print_result(result: Reportable | InferenceResult, as_json: bool) -> None:
    print(json.dumps(result.as_dict(), allow_nan=False) if as_json else result, flush=True)
    # The text includes the warnings, so do not repeat them if both streams are the same file.
    if as_json or not os.path.sameopenfile(1, 2):
        for message in result.warnings:
            print_warning(message)


@cache
def _get_progress_bars() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    return Progress(*columns, console=console, transient=True, redirect_stdout=False)


@contextmanager
def show_progress(description: str, total: int | None) -> Iterator[Advance]:
    """After PROGRESS_DELAY_SECONDS, show a bar on a terminal, or one line in a log."""
    completed, task_id, finished = 0, None, False

    def start_display() -> None:
        nonlocal task_id
        with _lock:
            if finished:
                return
            if sys.stderr.isatty():
                task_id = _get_progress_bars().add_task(
                    description, total=total, completed=completed
                )
                _get_progress_bars().start()
            else:
                _log_once(description)

    def advance() -> None:
        nonlocal completed
        completed += 1
        if task_id is not None:
            _get_progress_bars().update(task_id, completed=completed)

    timer = threading.Timer(PROGRESS_DELAY_SECONDS, start_display)
    timer.start()
    try:
        yield advance
    finally:
        timer.cancel()
        with _lock:
            finished = True
            if task_id is not None:
                _get_progress_bars().remove_task(task_id)
                if not _get_progress_bars().tasks:
                    _get_progress_bars().stop()


@cache
def _log_once(description: str) -> None:
    print(f"{description} ...", file=sys.stderr, flush=True)
