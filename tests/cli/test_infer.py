import json

import pandas as pd
import pytest
from pytest import approx


@pytest.fixture
def arguments(tmp_path):
    (tmp_path / "t.csv").write_text("x,y,n\nlow,1,1\nlow,0,4\nhigh,1,3\nhigh,0,2\n")
    return "infer", "t.csv", "--target", "y"


def test_json_output(command, arguments):
    status, out, err = command(*arguments, "--count", "n", "--baseline", "x=low", "--json")
    result = json.loads(out)
    assert (status, err, result["method"], result["separated"]) == (0, "", "mle", [])
    assert (result["rows"], result["observations"]) == (4, 10)
    assert [term["term"] for term in result["terms"]] == ["(Intercept)", "x=high"]
    assert [term["se"] for term in result["terms"]] == approx([1.1180340, 1.4433757])
    assert result["terms"][1]["odds_ratio"] == approx(6)
    assert "class" not in result["terms"][1]


def test_output_table_is_written_in_full_precision(command, arguments):
    status, out, _ = command(*arguments, "--count", "n", "-o", "terms.csv")
    assert (status, "x=low" in out) == (0, True)
    assert pd.read_csv("terms.csv").odds_ratio.tolist() == approx([1.5, 1 / 6], rel=1e-12)


def test_multinomial_terms_have_class(command, loans):
    loans().to_csv("loans.csv", index=False)
    flags = "infer", "loans.csv", "--target", "home", "--features", "debt", "--json"
    terms = json.loads(command(*flags, "-o", "terms.parquet")[1])["terms"]
    assert [term["class"] for term in terms] == ["own", "own", "rent", "rent"]
    assert pd.read_parquet("terms.parquet").to_dict("records") == terms


def test_warning_is_printed_to_stderr_once(command, arguments):
    status, out, err = command(*arguments, "--features", "n", "--categorical", "n", "--json")
    assert (status, json.loads(out)["method"], err.count("separated")) == (0, "firth", 1)


@pytest.mark.parametrize("flags", [("-o", "t.csv"), ("--robust", "--profile", "-o", "new.csv")])
def test_bad_input_exits_2_and_writes_nothing(command, arguments, flags, tmp_path):
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    assert command(*arguments, *flags)[:2] == (2, "")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before


@pytest.fixture
def formula_arguments(loans, tmp_path):
    loans().dropna().to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "new.csv").write_text("id,debt,home,income\n007,0.5,rent,30000\n008,0.5,own,\n")
    return "infer", "loans.csv", "--formula", "default ~ debt * home + ns(income, df=2)"


def test_json_holds_margins_and_predictions(command, formula_arguments):
    status, out, _ = command(*formula_arguments, "--margins", "--predict", "new.csv", "--json")
    result = json.loads(out)
    assert status == 0
    assert [row["term"] for row in result["margins"]] == ["debt", "home=own", "home=rent", "income"]
    assert list(result["margins"][0]) == ["term", "effect", "se", "low", "high", "p"]
    first, second = result["predictions"]
    assert 0 < first["low"] < first["probability"] < first["high"] < 1
    assert second == {"probability": None, "low": None, "high": None}
    assert result["diagnostics"][-1]["code"] == "rows_not_predicted"


def test_every_output_is_written(command, formula_arguments, tmp_path):
    flags = "--crude -o terms.csv --report page.html --predict new.csv --predict-output risks.csv"
    status, out, _ = command(*formula_arguments, *flags.split(), "--keep", "id")
    assert (status, "1 (baseline)" in out) == (0, True)
    assert pd.read_csv("risks.csv", dtype=str).id.tolist() == ["007", "008"]
    rows = pd.read_csv("terms.csv").set_index("term").rows
    assert rows.filter(regex="^home").sum() == rows["debt"] == len(pd.read_csv("loans.csv"))
    assert '<table class="figures forest"' in (tmp_path / "page.html").read_text()


def test_unseen_level_exits_2_and_writes_nothing(command, formula_arguments, tmp_path):
    (tmp_path / "new.csv").write_text("debt,home,income\n0.5,boat,30000\n")
    status, out, err = command(*formula_arguments, "--predict", "new.csv", "-o", "terms.csv")
    assert (status, out, "'boat'" in err) == (2, "", True)
    assert not (tmp_path / "terms.csv").exists()
