import csv
import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import oddsmith

FIT = "fit", "loans.csv", "--target", "default"


@pytest.fixture(autouse=True)
def write_loans(loans, tmp_path):
    loans().to_csv(tmp_path / "loans.csv", index=False)


def test_fit_summary_is_ordered_and_fits_one_screen(command):
    status, text, _ = command(*FIT)
    sections = "default is Yes", "400 rows", "loan_id", "majority", "Threshold 0.5", "Strongest"
    offsets = [text.index(section) for section in sections]
    assert status == 0 and offsets == sorted(offsets)
    assert len(text.splitlines()) <= 45 and max(map(len, text.splitlines())) <= 100


def test_json_is_one_strict_object(command):
    _, text, _ = command(*FIT, "--json", "--threshold", 1, "-o", "model.json")
    for printed in (text, command("evaluate", "model.json", "loans.csv", "--json")[1]):
        result = json.loads(printed, parse_constant=pytest.fail)
        assert (result["classes"], result["positive"], result["rows"]) == (
            ["No", "Yes"],
            "Yes",
            400,
        )
        assert [c["kind"] for c in result["columns"]] == ["ignored", "number", "number", "category"]
        assert result["metrics"]["precision"]["value"] is None


def test_multiclass_predict_writes_each_probability(command):
    command("fit", "loans.csv", "--target", "home", "-o", "model.json")
    _, text, _ = command("predict", "model.json", "loans.csv", "--keep", "loan_id")
    rows = list(csv.reader(io.StringIO(text)))
    probabilities = [f"probability_{home}" for home in ("mortgage", "own", "rent")]
    assert rows[0] == ["loan_id", "prediction", *probabilities] and len(rows) == 401
    assert sum(map(float, rows[1][2:])) == pytest.approx(1)


def test_column_list_flag_is_repeatable(command, loans):
    loans().assign(**{"a, b": [1, 2] * 200}).to_csv("loans.csv", index=False)
    _, text, _ = command(*FIT, "--ignore", 'home,"a, b"', "--ignore", "income", "--json")
    assert [c["name"] for c in json.loads(text)["columns"] if c["kind"] != "ignored"] == ["debt"]


@pytest.mark.parametrize(
    "flags",
    [
        "--linear --C 2 --missing debt=0.5 --ignore home",
        "--pair debt,home --pair income,home --interactions 2",
        "--increasing debt --decreasing income",
    ],
)
def test_saved_command_reproduces_model(command, flags):
    command(*FIT, *flags.split(), "-o", "a.json")
    arguments = shlex.split(oddsmith.load("a.json").evaluation.result.command)[1:]
    command(*arguments, "-o", "b.json")
    assert Path("a.json").read_bytes() == Path("b.json").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.csv --target y -o out", "absent.csv"),
        ("fit empty.csv --target y -o out", "empty"),
        ("fit loans.csv --target defalt -o out", "Did you mean 'default'"),
        ("fit loans.csv --target income -o out", "measurement"),
        ("fit loans.csv --target default --decreasing home -o out", "--decreasing names 'home'"),
        ("fit loans.csv --target default --pair debt,hom -o out", "Did you mean 'home'"),
        ("fit loans.csv --target default -o loans.csv", "also an input"),
        ("fit loans.csv --target default -o out --report no/report.html", "no directory"),
        ("fit loans.csv --target default -o empty.csv", "saved as JSON"),
        ("predict loans.csv model.json -o out.csv", "not an Oddsmith model"),
        ("predict model.json loans.csv -o model.json", "also an input"),
        ("predict model.json loans.csv -o loans.csv", "also an input"),
        ("predict model.json loans.csv -o out.csv --keep nothing", "nothing"),
        ("predict model.json loans.csv -o out.csv --threshold 2", "--threshold"),
        ("evaluate model.json loans.csv --report loans.csv", "also an input"),
    ],
)
def test_bad_input_exits_2_and_changes_no_file(command, tmp_path, arguments, message):
    command(*FIT, "-o", "model.json")
    Path("empty.csv").touch()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, text, errors = command(*arguments.split())
    assert (status, text) == (2, "") and message in errors
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_control_characters_in_names_are_escaped(command, loans):
    loans().rename(columns={"debt": "debt\x1b[2J"}).to_csv("odd.csv", index=False)
    _, text, _ = command("fit", "odd.csv", "--target", "default")
    assert "debt\\x1b[2J" in text and "\x1b" not in text


def test_demo_writes_report(command):
    status, text, _ = command("demo")
    assert status == 0 and "AUC" in text and "S014,malignant" in text
    assert Path("oddsmith-demo/tumours.html").read_text().lower().startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("arguments", "forbidden"),
    [(["--help"], {"numpy"}), (FIT, {"pandas", "sklearn", "plotly", "dask", "scipy.stats"})],
)
def test_slow_libraries_are_imported_lazily(tmp_path, arguments, forbidden):
    call = [sys.executable, "-X", "importtime", "-m", "oddsmith", *arguments]
    process = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "typer" in loaded and not loaded & forbidden
