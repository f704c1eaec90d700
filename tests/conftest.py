import json
import os
import shutil
import signal
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import oddsmith
from oddsmith import OddsmithWarning
from oddsmith.blocks.resources import get_core_count
from oddsmith.dataset.demo import TARGET, load_tumours
from oddsmith.io import write_table

DATA = Path(os.environ.get("ODDSMITH_DATA", Path(__file__).parents[2] / "shared" / "data"))
MAX_WORKER_COUNT = 8  # each has its own browsers and servers, and about 1 GB of memory

pytest_plugins = ["tests.firefox_fixtures", "tests.model_fixtures"]

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Unlike the default, this respects a container's CPU quota."""
    return min(get_core_count(), MAX_WORKER_COUNT)


@contextmanager
def allow_marked_warnings(item):
    """Permit the diagnostics whose codes `allow_warnings` markers list. Any other is a failure."""
    codes = {code for marker in item.iter_markers("allow_warnings") for code in marker.args}
    if not codes:
        yield
        return
    with warnings.catch_warnings(record=True, action="always", category=OddsmithWarning) as caught:
        yield
    diagnostics = [warning.message.args[0] for warning in caught]
    assert [item for item in diagnostics if getattr(item, "code", None) not in codes] == []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    with allow_marked_warnings(item):
        return (yield)


pytest_runtest_call = pytest_runtest_setup


def skip_or_fail(reason):
    """A developer's machine may lack outside data or a program; CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """The directory of public data sets."""
    if not DATA.is_dir():
        skip_or_fail("the public data sets are absent: set ODDSMITH_DATA to their directory")
    return DATA


@pytest.fixture(scope="session")
def reference(data):
    """Answers computed in R."""
    return json.loads((data / "reference.json").read_text())


@pytest.fixture(scope="session")
def program():
    """Find a system program by name."""
    return lambda name: shutil.which(name) or skip_or_fail(f"{name} is not installed")


@pytest.fixture(scope="module")
def browser(program):
    """Chromium. While it is open, Playwright's event loop keeps any other from running."""
    from playwright.sync_api import sync_playwright

    # The shell needs a third of the CPU time of the whole browser.
    path = shutil.which("chromium-headless-shell") or program("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def loans():
    """Make a table of simulated loans: numbers, some missing, a category and an identifier."""

    def make_loans(rows=400, seed=0):
        random = np.random.default_rng(seed)
        income = random.lognormal(10.5, 0.5, rows).round()
        debt = random.uniform(0, 1, rows).round(3)
        home = random.choice(["own", "rent", "mortgage"], rows)
        log_odds = 4 * debt - 1.5 * (np.log(income) - 10.5) + (home == "rent") - 3.5
        default = random.uniform(size=rows) < 1 / (1 + np.exp(-log_odds))
        income[random.uniform(size=rows) < 0.05] = np.nan
        return pd.DataFrame(
            {
                "loan_id": [f"L{number:06}" for number in range(rows)],
                "income": income,
                "debt": debt,
                "home": home,
                "default": np.where(default, "Yes", "No"),
            }
        )

    return make_loans


@pytest.fixture
def command(capfd, monkeypatch, tmp_path):
    """Run `oddsmith` in this process, in a temporary directory: (exit status, output, errors)."""
    from oddsmith import cli, progress

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(progress, "display", progress.display)
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("oddsmith.cli.console.PROGRESS_DELAY_SECONDS", 600)  # no timing in output

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["oddsmith", *map(str, arguments)])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as exit_info:
            cli.main()
        return exit_info.value.code, *capfd.readouterr()

    return run_command


@pytest.fixture(scope="session")
def example_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("examples")
    write_table(directory / "tumours.csv", [load_tumours()])
    oddsmith.fit(directory / "tumours.csv", TARGET, output=directory / "tumours.json")
    return directory


@pytest.fixture
def example_files(example_directory, monkeypatch, tmp_path):
    """Change to a temporary directory with the files that the manual's examples use."""
    shutil.copytree(example_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
