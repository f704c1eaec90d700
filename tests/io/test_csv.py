import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddsmith.errors import InputError
from oddsmith.io import open_table
from oddsmith.schema import ReadOptions
from oddsmith.schema.options import MAX_CELL_BYTES, MAX_COLUMNS
from tests.table_helpers import read_table

RAW = {"a": "raw", "b": "raw", "c": "raw"}
CLEAN = "city,age,income,y\nKöln,30,10.5,yes\nOslo,41,20.25,no\nRome,52,,no\nOslo,63,7,yes\n"
HEADER, BODY = CLEAN.split("\n", 1)


@settings(max_examples=150)
@given(
    rows=st.lists(
        st.lists(st.text("x1é ,;\t|\"'\\\n\r", max_size=5), min_size=2, max_size=2), min_size=1
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    compress=st.sampled_from([bytes, gzip.compress]),
)
def test_cells_round_trip_through_csv_writer(
    write_file, rows, separator, quoting, encoding, compress
):
    rows = [[*row, str(number)] for number, row in enumerate(rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([RAW, *rows])
    parsed = read_table(write_file(compress(text.getvalue().encode(encoding))), RAW)
    assert [list(row) for row in zip(*parsed.values(), strict=True)] == rows


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("stray", ["5 in", '5"'])
def test_quoted_line_breaks_span_block_boundaries(write_file, end, stray):
    texts = [f'say "{n}",{end}' * (n % 5) for n in range(9000)]
    lines = ['{},"{}",{}'.format(n, text.replace('"', '""'), stray) for n, text in enumerate(texts)]
    parsed = read_table(write_file(end.join(["a,b,c", *lines])), RAW, memory=1_000_000)
    assert len(parsed.partitions) > 3
    assert (parsed["b"], set(parsed["c"])) == (texts, {stray})


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), None),
        (CLEAN.replace(",", ", "), None),
        (CLEAN.replace("\n", ",\n"), None),
        (HEADER + "\n" + BODY.replace("\n", ",\n"), None),
        (CLEAN.encode("cp1252"), "assumed_encoding"),
        (CLEAN.encode("utf-16-le"), None),
        ("sep=;\n" + CLEAN.replace(",", ";"), None),
        ("y\n\n" + CLEAN, "title_rows"),
        ("Sales, by region,,\nExported,2024-01-31,,\n,,,\n" + CLEAN, "title_rows"),
        (",Person,,Outcome\n" + CLEAN, "title_rows"),
        (HEADER + "\n,years,EUR,\n" + BODY, "subheader_row"),
        (HEADER + "\n----,---,-,\n" + BODY, "subheader_row"),
        (CLEAN.replace("\nRome", "\n,,,\n  \nRome"), "blank_rows"),
        (CLEAN.replace("\nRome", f"\n{HEADER}\nRome"), "repeated_header"),
        (CLEAN + "Total,186,37.75,\n,,,\n", "total_row"),
        (CLEAN + ",186,37.75,\n", "total_row"),
        (CLEAN + "\nSource: our own books\n", "footnote_row"),
        (f"```csv\n{CLEAN}```\n", "footnote_row"),
    ],
)
@pytest.mark.parametrize("required_columns", [["Y"], []])
def test_export_variants_equal_clean_table(write_file, content, note, required_columns):
    parsed = read_table(write_file(content), required_columns=required_columns)
    assert parsed == read_table(write_file(CLEAN))
    assert note in parsed.note_codes if note else not parsed.note_codes


@pytest.mark.parametrize(
    "last", ["Total,35,12,no", "Total,35,12,", "Bonn,,,", ",35,,", "New York,,,"]
)
def test_last_data_row_is_not_footer(write_file, last):
    assert read_table(write_file(CLEAN + last), required_columns=["y"]).table.row_count == 5


def test_stray_quotes_do_not_merge_rows(write_file):
    path = write_file('y\ttext\nham\t"oh\nham\tfine\nspam\t"win" now\nham\t6" nails\n')
    assert read_table(path, {"text": "raw"})["text"] == ['"oh', "fine", '"win" now', '6" nails']


def test_rows_between_stray_quotes_are_reported(write_file):
    parsed = read_table(write_file('a,b,c\n1,2,"x\n3,4,y\n5,6,z"\n7,8,w\n'), RAW)
    (note,) = parsed.table.notes
    assert (note.code, note.values["count"]) == ("quoted_rows", 2)


def test_multiline_text_is_not_reported_as_rows(write_file):
    text = 'a,b,c\n1,2,"Hello,\nthanks, Jo"\n3,4,"Hi\nthere"\n'
    assert not read_table(write_file(text), RAW).table.notes


@pytest.mark.parametrize(
    "text", ['a, b, c\n1, "x,\\"y", 3\n', "'a','b','c'\n1,'x,\"y',3\n", 'a  b c\n 1 "x,""y"  3 \n']
)
def test_alternative_quoting_styles(write_file, text):
    assert read_table(write_file(text), {"b": "raw", "c": "number"}) == {"b": ['x,"y'], "c": [3]}


@pytest.mark.parametrize(("row", "cells"), [("1,2,3,4", 4), ("1,2", 2)])
def test_ragged_row_error_names_line(write_file, row, cells):
    path = write_file("a,b,c\n" + "1,2,3\n" * 30_000 + row + "\n1,2,3\n")
    with pytest.raises(InputError, match=f"line 30,002, has {cells} cells where the table has 3"):
        read_table(path, RAW, memory=1_000_000)


def test_consistently_omitted_trailing_cells_are_missing(write_file):
    parsed = read_table(write_file("a,b,c\n1,2,3\n4,5\n6,7,8\n9,10\n"))
    assert parsed["c"] == [3, None, 8, None]
    (note,) = parsed.table.notes
    assert (note.code, note.values["count"]) == ("short_rows", 2)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_blank_line_in_single_column_is_missing(write_file, end):
    path = write_file(end.join(["x", "1", "", "3", '""', "", ""]))
    assert read_table(path, {"x": "number"})["x"] == [1, None, 3, None]


def test_r_row_names_become_first_column(write_file):
    parsed = read_table(
        write_file('"a" "b"\n"1" 5 "x"\n"2" 6 "y"\n"3" 7 "x"\n'), required_columns=["b"]
    )
    assert (parsed["a"], parsed.kinds["column 1"]) == ([5, 6, 7], "identifier")


def test_encoding_is_detected_in_late_block(write_file):
    path = write_file(("a,b,c\n" + "1,2,Oslo\n" * 50_000 + "1,2,Köln\n").encode("cp1252"))
    assert read_table(path, RAW, memory=1_000_000)["c"][-1] == "Köln"


def test_training_encoding_is_only_a_candidate(write_file):
    text = "a,b,c\n1,2,Москва и Санкт-Петербург\n"
    trained = read_table(write_file(text.encode("cp1251")), RAW, encoding="cp1251")
    for encoding in ("cp1251", "utf-8"):
        assert (
            read_table(write_file(text.encode(encoding)), RAW, options=trained.fitted_options)
            == trained
        )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        ("income,chrun\n1,2\n", "no column 'churn'. Did you mean 'chrun'"),
        ("churn,churn\n1,2\n", "more than one column named 'churn'"),
        ("1,2.5,yes\n3,4.5,no\n", "no_header=True"),
        (gzip.compress(b"a,churn\n1,2\n")[:-9], "Cannot read"),
        (b"PAR1 cut short", "as Parquet"),
        (b"PK\x03\x04 cut short", "as a workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
        ("a,churn\n1," + "x" * (MAX_CELL_BYTES + 1), "1,000,000 bytes"),
        ("x," * MAX_COLUMNS + "churn\n", "20,001 columns"),
    ],
    ids=range(11),
)
def test_invalid_file_error_names_cause(write_file, content, message):
    with pytest.raises(InputError, match=message):
        open_table(write_file(content), required_columns=["churn"])


def test_header_only_file_has_no_rows(write_file):
    with open_table(write_file("a,b,c"), required_columns=["a"]) as table:
        assert (table.names, table.row_count, table.create_partitions(RAW)) == (
            ["a", "b", "c"],
            0,
            [],
        )


def test_no_header_numbers_all_columns(write_file):
    assert read_table(
        write_file("1,,x,\n2,,z,\n"),
        {"2": "number", "3": "category", "4": "number"},
        no_header=True,
    ) == {"2": [None, None], "3": ["x", "z"], "4": [None, None]}


@pytest.mark.parametrize(
    "keywords", [{"separator": "ab"}, {"decimal": ";"}, {"encoding": "nope"}, {"date_format": "x"}]
)
def test_invalid_option_error_names_parameter(keywords):
    with pytest.raises(InputError, match=next(iter(keywords))):
        ReadOptions(**keywords)


def test_list_in_cell_is_not_header(write_file):
    path = write_file("uses,age,sql\n" + "c;sql;go;r,30,yes\nc;r;sql;go,41,no\n" * 3)
    assert read_table(path, required_columns=["sql"]).table.names == ["uses", "age", "sql"]


@pytest.mark.parametrize(
    "content",
    [
        "a,b,c\n1,2,Москва\n".encode("cp1251"),
        "a,b,c\n1,2,Łódź\n".encode("cp1250"),
        "a,b,c\n1,2,Köln\n".encode() + b"3,4,caf\xe9\n",
    ],
)
def test_assumed_encoding_is_reported(write_file, content):
    (note,) = read_table(write_file(content), RAW).table.notes
    assert note.code == "assumed_encoding"
    assert "`encoding`" in str(note)


def test_training_encoding_is_not_reported_again(write_file):
    path = write_file(CLEAN.encode("cp1252"))
    assert not read_table(path).read_new_rows(path).note_codes


def test_declared_separator_may_be_any_character(write_file):
    assert read_table(write_file("sep=~\n" + CLEAN.replace(",", "~"))) == read_table(
        write_file(CLEAN)
    )


def test_r_row_names_may_be_strings(write_file):
    path = write_file('"a"\t"b"\n"s1"\t5\t0\n"s2"\t6\t1\n"s3"\t7\t0\n')
    assert read_table(path, {"a": "number"}) == {"a": [5, 6, 7]}


SURVEY_BODY = "".join(f"r{n},{n / 4},{'ny'[n % 2]},{'ab'[n % 3 > 0]}\n" for n in range(30))


@pytest.mark.parametrize(
    "header",
    [
        "id,score,renew,arm\n,Open-Ended Response,Response,Response\n",
        'id,score,renew,arm\nID,How satisfied were you?,Again?,arm\n"{""i"":1}",{s},{r},{a}\n',
        "id,score,renew,\n,Open-Ended Response,Response,arm\n",
    ],
)
@pytest.mark.parametrize("required_columns", [["renew"], ["arm"], ["score", "renew", "arm"]])
def test_subheader_rows_are_not_data(write_file, header, required_columns):
    parsed = read_table(write_file(header + SURVEY_BODY), required_columns=required_columns)
    assert parsed == read_table(write_file("id,score,renew,arm\n" + SURVEY_BODY))


def test_first_data_row_with_word_among_numbers_is_kept(write_file):
    path = write_file("id,score,renew,arm\nr99,refused,y,c\n" + SURVEY_BODY)
    assert read_table(path, required_columns=["renew"]).table.row_count == 31


def test_first_row_of_bounds_is_not_subheader(write_file):
    assert read_table(write_file("a,b\n<1,>9\n2,3\n4,5\n6,7\n"))["a"] == [1, 2, 4, 6]


@pytest.mark.parametrize("padding", range(10))
def test_quoted_crlf_survives_at_every_offset_of_a_batch_boundary(write_file, padding):
    content = f"a,b\r\n1,x{'x' * padding}\r\n" + '1,"p\r\nq"\r\n' * 60_000
    parsed = read_table(write_file(content), {"a": "raw", "b": "raw"})
    assert set(parsed["b"][1:]) == {"p\r\nq"}


def test_row_longer_than_a_batch_is_read(write_file):
    long_row = ["x" * 900_000, "y" * 900_000, "z"]
    content = "a,b,c\n" + "1,2,3\n" * 5000 + ",".join(long_row) + "\n4,5,6\n"
    parsed = read_table(write_file(content), RAW)
    assert [parsed[name][-2:] for name in RAW] == [
        list(p) for p in zip(long_row, "456", strict=True)
    ]
