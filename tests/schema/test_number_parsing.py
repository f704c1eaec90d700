import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddsmith.errors import InputError
from oddsmith.schema import arrow_utils
from oddsmith.schema.column_parser import ColumnParser
from oddsmith.schema.number_parsing import parse_number
from oddsmith.schema.options import ColumnFormat
from tests.table_helpers import read_table

NUMBER = {"x": "number"}


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        ("$1,234.50", ".", 1234.5),
        ("-$5", ".", -5),
        ("$-5", ".", -5),
        ("($1,200)", ".", -1200),
        ("(1.234,50 €)", ",", -1234.5),
        ("12-", ".", -12),
        ("\N{MINUS SIGN}3", ".", -3),
        ("1\N{NARROW NO-BREAK SPACE}234,5", ",", 1234.5),
        ("CHF 1'234.5", ".", 1234.5),
        ("12,34,567", ".", 1234567),
        ("12.5 %", ".", 12.5),
        ("1,5E+03", ",", 1500),
        ("\uff11\uff12", ".", 12),
        (".5", ".", 0.5),
    ],
)
def test_formatted_numbers_parse(cell, decimal, value):
    assert parse_number(cell, decimal) == value


@pytest.mark.parametrize(
    "cell", ["A11", "1,5", "0,123", "1.2.3", "(5", "-5-", "1-2", "inf", "1e999", "1_0", ".", "$"]
)
def test_malformed_numbers_are_nan(cell):
    assert np.isnan(parse_number(cell, "."))


@settings(max_examples=300)
@given(
    st.lists(
        st.text("0012789.,-+e $%()", max_size=7) | st.floats().map(repr) | st.none(), max_size=12
    ),
    st.sampled_from(".,"),
)
def test_bulk_parsing_matches_scalar_parsing(cells, decimal):
    reader = ColumnParser("x", "number", ColumnFormat(decimal))
    bulk, single = reader(arrow_utils.from_strings(["9", *cells])[1:]), reader(cells)
    np.testing.assert_array_equal(bulk.values, single.values)
    assert bulk.failure_count == single.failure_count


def test_word_among_numbers_is_parse_failure():
    table = read_table({"x": ["1", "2.5", "about 3", "4", "none", ""]})
    assert table["x"] == [1, 2.5, None, 4, None, None]
    assert (table.frame["x"].failure_count, table.frame["x"].failure_examples) == (1, ("about 3",))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x;z\n1.234;a\n2,5;b\n", [1234, 2.5]),
        ("x;z\n1.234;1,5\n2.000;2,5\n", [1234, 2000]),
        ("x;z\n1.234;1.5\n2.000;2.5\n", [1.234, 2]),
        ('x,z\n"1,234",a\n5,b\n', [1234, 5]),
        ("x\tz\n$1,234\ta\n", [1234]),
        ("x\tz\n1.234\ta\n", [1.234]),
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
    ],
)
def test_decimal_mark_is_inferred_from_column_or_table(write_file, text, values):
    assert read_table(write_file(text), NUMBER)["x"] == values


def test_ambiguous_decimal_error_names_column_and_option(write_file):
    path = write_file("x;z\n7.254;a\n2.500;b\n")
    with pytest.raises(InputError, match=r"column 'x' has '7\.254'.*decimal="):
        read_table(path, NUMBER)
    assert read_table(path, NUMBER, decimal=",")["x"] == [7254, 2500]


def test_mixed_decimal_marks_are_rejected():
    with pytest.raises(InputError, match=r"mixes.*'2\.5' and '3,5'"):
        read_table({"x": ["2.5", "3,5"] * 5})


def test_decimal_mark_is_inferred_outside_sample():
    cells = ["5"] * 20_000
    cells[700], cells[800] = "1.234", "2,5"
    assert sorted(set(read_table({"x": cells})["x"])) == [2.5, 5, 1234]


def test_training_decimal_only_breaks_ties(write_file):
    options = read_table(write_file("x;z\n1.234;a\n"), NUMBER, decimal=",").fitted_options
    for data, value in [
        (write_file("x;z\n2.500;a\n"), 2500),
        (write_file("x;z\n2.5;a\n"), 2.5),
        (write_file("x,z\n2.500,a\n"), 2.5),
        ({"x": "2.500"}, 2.5),
    ]:
        assert read_table(data, NUMBER, options=options)["x"] == [value]


def test_single_decimal_comma_does_not_imply_thousands():
    with pytest.raises(InputError, match="decimal="):
        read_table({"x": ["1.234"] * 50 + ["2,5"]})


def test_declared_missing_codes():
    table = {"Days Off": [1, 999, 3, "999.0", "refused"], "job": ["a", "Unknown", "b", "a", "a"]}
    parsed = read_table(table, missing={"days_off": ["999", "refused"], "job": ["unknown"]})
    assert parsed == {"Days Off": [1, None, 3, None, None], "job": ["a", None, "b", "a", "a"]}
    assert parsed.frame["Days Off"].failure_count == 0


@pytest.mark.parametrize("late_cells", [["1,120"] * 50, ["7,5"] * 2, ["1.234,5"] * 2])
@pytest.mark.parametrize("is_scoring", [False, True])
def test_late_decimal_commas_are_rejected(late_cells, is_scoring):
    cells = [f"{n / 100:.2f}" for n in range(20_000)]
    options = read_table({"x": cells}).fitted_options if is_scoring else None
    cells[700 : 700 + len(late_cells)] = late_cells
    with pytest.raises(InputError, match=rf"column 'x' mixes.*'{late_cells[0]}'.*decimal="):
        read_table({"x": cells}, NUMBER, options=options)


def test_late_decimal_commas_among_grouped_numbers_are_rejected():
    cells = ["1,234.50"] * 20_000
    cells[700:702] = ["7,5", "12,25"]
    with pytest.raises(InputError, match="column 'x' mixes"):
        read_table({"x": cells})


@pytest.mark.parametrize("cells", [["9.5", "1,120", "2,500.25"], ["9.5", "1,120", *["40"] * 99]])
def test_thousands_marks_consistent_with_column_are_accepted(cells):
    assert read_table({"x": cells * 20}, NUMBER)["x"][:2] == [9.5, 1120]


@pytest.mark.parametrize(
    ("training_cells", "cell", "expected"),
    [
        ([0.1, 0.5], "25%", 0.25),
        ([0.2, 0.37, 1.4], "50%", 0.5),
        ([10, 50], "25%", 25),
        (["10%", "50%"], 25, 25),
        (["10%", "50%"], "0.5%", 0.5),
    ],
)
@pytest.mark.parametrize("row_count", [1, 40])
def test_percent_scale_is_fixed_in_training(training_cells, cell, expected, row_count):
    trained = read_table({"x": training_cells})
    assert trained.read_new_rows({"x": [cell] * row_count})["x"] == [expected] * row_count


def test_percent_scale_applies_per_cell():
    trained = read_table({"x": [0.1, 0.5]})
    assert trained.read_new_rows({"x": ["25%", "0.5"] * 20})["x"][:2] == [0.25, 0.5]


@pytest.mark.parametrize(("training_cells", "cell"), [(["10%", "50%"], 0.5), ([0.4, 0.6], "0.5%")])
@pytest.mark.parametrize("row_count", [1, 40])
def test_values_near_other_percent_scale_are_rejected(training_cells, cell, row_count):
    with pytest.raises(InputError, match=r"column 'x'.*0\.5% or 50%"):
        read_table({"x": training_cells}).read_new_rows({"x": [cell] * row_count})


def test_late_fractions_among_percentages_are_rejected():
    cells = ["45%"] * 20_000
    cells[700] = "0.45"
    with pytest.raises(InputError, match=r"column 'x'.*0\.5% or 50%"):
        read_table({"x": cells})


def test_workbook_fractions_match_training_percentages(tmp_path):
    pd.DataFrame({"x": [0.25]}).to_excel(tmp_path / "new.xlsx", index=False)
    assert read_table({"x": ["10%", "50%"]}).read_new_rows(tmp_path / "new.xlsx")["x"] == [25]


def test_version_1_model_infers_percent_scale_from_table():
    trained = read_table({"x": ["10%", "50%"]})
    trained.fitted_options.training_format.is_version_1 = True
    assert trained.read_new_rows({"x": [0.25] * 10})["x"] == [25] * 10


@pytest.mark.parametrize("row_count", [1, 20])
@pytest.mark.parametrize("make_table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_float32_matches_missing_codes_and_levels(make_table, row_count):
    values = np.array([-99.9, 0.1] * row_count, np.float32)
    kinds = {"x": "number", "level": "category"}
    parsed = read_table(make_table({"x": values, "level": values}), kinds, missing={"x": ["-99.9"]})
    assert parsed["x"][:2] == [None, pytest.approx(0.1)]
    assert parsed["level"][:2] == ["-99.9", "0.1"]


@pytest.mark.parametrize("other", ["7", "1.234", "1.234,5", "1,2,3", "1,5e3"])
def test_decimal_commas_parse_alike_in_bulk(other):
    cells = ["1,234", "-0,5", ",25", "", "NA"] * 10 + [other]
    parser = ColumnParser("x", "number", ColumnFormat(decimal=","))
    expected = [parse_number(cell, ",") for cell in cells]
    np.testing.assert_array_equal(parser(arrow_utils.from_strings(cells)).values, expected)
