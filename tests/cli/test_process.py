"""The command as a process: redirection, encodings and signals."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import oddsmith
from oddsmith.atomic_write import write_atomically

ODDSMITH = [sys.executable, "-m", "oddsmith"]

INTERRUPT_ON_IMPORT = """
import signal, sys
from oddsmith.cli import main

class Finalizer:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def interrupt(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        {statement}

sys.addaudithook(interrupt)
main()
"""


@pytest.fixture
def model_path(loans, tmp_path):
    table = loans().replace({"home": {"own": "café"}})
    oddsmith.fit(table, "default", output=tmp_path / "model.json")
    return tmp_path / "model.json"


def test_dev_stdout_appends(model_path, loans, tmp_path):
    loans(3).drop(columns="home").assign(home="rent").to_csv(tmp_path / "new.csv", index=False)
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as output:
        arguments = ["predict", model_path, tmp_path / "new.csv", "-o", "/dev/stdout"]
        subprocess.run([*ODDSMITH, *arguments], stdout=output, check=True)
    assert log.read_text().splitlines()[:2] == ["earlier", "prediction,probability"]


def test_descriptor_keeps_its_offset(tmp_path):
    with (tmp_path / "log").open("wb", buffering=0) as log:
        log.write(b"one ")
        with write_atomically(f"/dev/fd/{log.fileno()}") as path:
            path.write_text("two ")
        log.write(b"three")
    assert (tmp_path / "log").read_text() == "one two three"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_full_standard_output_gives_one_line(flag):
    with Path("/dev/full").open("w") as full:
        process = subprocess.run([*ODDSMITH, flag], stdout=full, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 1
    assert process.stderr == "Error: [Errno 28] No space left on device\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_is_not_an_input_error(model_path):
    with pytest.raises(oddsmith.OddsmithError, match="No space left") as caught:
        oddsmith.load(model_path).save("/dev/full")
    assert not isinstance(caught.value, oddsmith.InputError)


@pytest.mark.parametrize(
    ("module", "statement"),
    [
        ("typer", "signal.raise_signal(signal.SIGINT)"),
        ("numpy", "signal.raise_signal(signal.SIGTERM)"),
        ("numpy", "Finalizer()"),
    ],
)
def test_interrupt_during_import_gives_one_line(module, statement, tmp_path):
    script = INTERRUPT_ON_IMPORT.format(module=module, statement=statement)
    arguments = [sys.executable, "-c", script, "demo"]
    process = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (130, "Interrupted.\n")


def test_redirected_output_is_utf8_under_legacy_code_page(model_path):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    sql = subprocess.check_output([*ODDSMITH, "export", model_path, "--sql"], env=environment)
    assert "café" in sql.decode()


def test_glob_is_not_expanded_on_windows(command, loans, monkeypatch):
    for seed in (0, 1):
        loans(seed=seed).to_csv(f"part{seed}.csv", index=False)
    # Only Typer's view of the platform changes: pathlib must still work.
    monkeypatch.setattr("typer.core.os", type("Windows", (), vars(os) | {"name": "nt"}))
    status, text, _ = command("fit", "part*.csv", "--target", "default")
    assert status == 0 and "800 rows" in text
