import csv
import errno
import io
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddsmith.errors import InputError, OddsmithError
from oddsmith.io import open_table, write_table
from oddsmith.schema import CategoricalColumn, RawColumn


def read_csv_rows(path, separator=","):
    return list(
        csv.reader(io.StringIO(path.read_bytes().decode(), newline=""), delimiter=separator)
    )


@given(
    st.lists(st.tuples(st.text('0x é,;\t"\n\r', max_size=6).map("0{}".format), st.floats(0, 1))),
    st.sampled_from([(".csv", ","), (".tsv", "\t")]),
)
def test_text_and_probabilities_round_trip(write_file, rows, file_format):
    path = write_file("", "out" + file_format[0])
    batch = {"id": RawColumn([text for text, _ in rows]), "p": np.array([p for _, p in rows])}
    assert write_table(path, [batch, batch]) == []
    header, *parsed = read_csv_rows(path, file_format[1])
    assert header == ["id", "p"]
    assert [(text, float(p)) for text, p in parsed] == rows * 2


def test_formulas_are_escaped_and_counted_but_signed_numbers_are_not(tmp_path):
    formulas = ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\tx", " =x", "-cmd|x"]
    non_formulas = ["-5", "+5", "-1.5e3", "-1,234.50", "-5%", "-", "007", "a=b", "<=50K", ""]
    (warning,) = write_table(tmp_path / "o.csv", [{"=name": RawColumn(formulas + non_formulas)}])
    escaped = ["'" + cell for cell in ["=name", *formulas]]
    assert read_csv_rows(tmp_path / "o.csv") == [[cell] for cell in escaped + non_formulas]
    assert (warning.code, warning.values) == ("escaped_formulas", {"count": 8})


def test_standard_output(capsys):
    labels = CategoricalColumn(np.array([1, -1, 0], np.int32), ["no", "yes"], ["No", "Yes"])
    write_table(None, [{"account": np.array([123456789012.0, np.nan, 2.5]), "prediction": labels}])
    assert capsys.readouterr().out == "account,prediction\n123456789012,Yes\n,\n2.5,No\n"


def test_kept_columns_keep_their_types_in_parquet(tmp_path):
    source = pa.table({"id": pa.array([2**60, None], pa.int64()), "day": [date(2024, 1, 31), None]})
    pq.write_table(source, tmp_path / "in.parquet")
    with open_table(tmp_path / "in.parquet") as table:
        partitions = table.create_partitions({"id": "raw", "day": "raw"})
        write_table(
            tmp_path / "out.parquet", (partition.read().columns for partition in partitions)
        )
    assert pq.read_table(tmp_path / "out.parquet") == source


def test_workbook_stores_formula_text_as_string(tmp_path):
    write_table(tmp_path / "o.xlsx", [{"a": RawColumn(["=1+1", "007"]), "p": np.array([0.25, 1])}])
    sheet = openpyxl.load_workbook(tmp_path / "o.xlsx").active
    assert list(sheet.values) == [("a", "p"), ("=1+1", 0.25), ("007", 1)]
    assert sheet["A2"].data_type == "s"


def test_gzipped_json_lines(tmp_path):
    write_table(tmp_path / "o.jsonl.gz", [{"a": ["=x", "y"], "p": np.array([0.5, 0.25])}])
    parsed = pd.read_json(tmp_path / "o.jsonl.gz", lines=True)
    assert parsed.to_dict("list") == {"a": ["=x", "y"], "p": [0.5, 0.25]}


@pytest.mark.parametrize("name", ["o.csv", "o.parquet", "o.xlsx", "o.jsonl"])
def test_interrupted_write_preserves_existing_file(write_file, name):
    def generate_batches():
        yield {"p": np.zeros(3)}
        raise KeyboardInterrupt

    path = write_file("old", name)
    with pytest.raises(KeyboardInterrupt):
        write_table(path, generate_batches())
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_full_standard_output_error_names_cause(monkeypatch):
    class FullFile(io.StringIO):
        def write(self, text):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OddsmithError, match="No space left"):
        patch.setattr("sys.stdout", FullFile())
        write_table(None, [{"p": np.zeros(3)}])


def test_unknown_output_format_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"\.csv"):
        write_table(tmp_path / "o.xls", [])


def test_workbook_shows_time_of_timestamps(tmp_path):
    columns = {"at": pa.array([datetime(2024, 1, 31, 10, 30)]), "on": pa.array([date(2024, 1, 31)])}
    write_table(tmp_path / "o.xlsx", [columns])
    timestamp, day = openpyxl.load_workbook(tmp_path / "o.xlsx").active[2]
    assert timestamp.value == datetime(2024, 1, 31, 10, 30)
    assert (timestamp.number_format, day.number_format) == ("yyyy-mm-dd hh:mm:ss", "yyyy-mm-dd")


def test_workbook_with_too_many_columns_is_rejected(tmp_path):
    with pytest.raises(InputError, match="16,384 columns"):
        write_table(tmp_path / "o.xlsx", [dict.fromkeys(map(str, range(16_385)), pa.array([1]))])
    assert not list(tmp_path.iterdir())
