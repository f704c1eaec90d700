import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from oddsmith.lab import open_sample
from oddsmith.lab.app import render_view


@pytest.fixture(scope="session")
def markup_names():
    """A column name and a class label that contain HTML and Plotly markup."""
    return (
        "<img src=x onerror=alert(1)> 'debt' #1",
        '<b>"late"</b> & %{x}, for more than ninety days',
    )


@pytest.fixture(scope="session")
def table_path(loans, markup_names, tmp_path_factory):
    column, label = markup_names
    path = tmp_path_factory.mktemp("lab") / "it's loans.csv"
    loans(1500).rename(columns={"debt": column}).replace({"Yes": label}).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def user_sample(table_path):
    return open_sample(table_path, "default")


@pytest.fixture(scope="session")
def get_view():
    """Return a function from a chapter and its controls to the decoded response."""

    def get_view(chapter, sample=None, **controls):
        return json.loads(render_view(chapter, json.dumps(controls).encode(), sample))

    return get_view


@pytest.fixture(scope="session")
def start_lab():
    """Return a context manager that runs `oddsmith lab`, and yields its process and URL."""

    @contextmanager
    def start_lab(*arguments):
        with subprocess.Popen(
            [sys.executable, "-m", "oddsmith", "lab", "--no-browser", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A shell's background jobs ignore SIGINT, and their children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                url = process.stdout.readline().strip()
                assert url, process.stderr.read()
                yield process, url
            finally:
                process.kill()

    return start_lab


@pytest.fixture(scope="session")
def lab_url(start_lab, table_path):
    with start_lab(table_path, "--target", "default") as (_, url):
        yield url
