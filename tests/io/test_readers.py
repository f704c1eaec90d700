import bz2
import io
import lzma
import subprocess
import sys
import zipfile
from compression import zstd
from datetime import date, timedelta

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddsmith.errors import InputError
from oddsmith.io import open_table
from tests.table_helpers import read_table

KINDS = {
    "amount": "number",
    "count": "number",
    "town": "category",
    "member": "category",
    "joined": "date",
}
ROWS = st.lists(
    st.tuples(
        st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
        st.integers(0, 5000),
        st.sampled_from(["Köln", "New York", "a;b", None]),
        st.booleans(),
        st.none() | st.dates(date(1971, 1, 1), date(2060, 1, 1)),
    ),
    max_size=60,
).map(lambda rows: [(1234.5, 7, "Köln", True, date(2024, 1, 31)), *rows])


def get_expected_columns(rows):
    amount, count, town, member, joined = map(list, zip(*rows, strict=True))
    return {
        "amount": amount,
        "count": count,
        "town": [name and name.lower() for name in town],
        "member": ["yes" if flag else "no" for flag in member],
        "joined": [day and (day - date(1970, 1, 1)) / timedelta(1) for day in joined],
    }


@settings(max_examples=100)
@given(
    rows=ROWS,
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
    money=st.sampled_from(["{:.2f}", "{:,.2f}", "${:,.2f}", "{:,.2f} €", "{:.10e}"]),
    date_format=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y"]),
    boolean_tokens=st.sampled_from([("no", "yes"), ("N", "Y"), ("FALSE", "TRUE")]),
    missing_token=st.sampled_from(["", "NA", "?", "null", "-", "#N/A"]),
    case=st.sampled_from([str, str.upper, " {} ".format]),
    separator=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Members, 2024\n\n"]),
)
def test_text_formats_parse_identically(
    write_file,
    rows,
    marks,
    money,
    date_format,
    boolean_tokens,
    missing_token,
    case,
    separator,
    end,
    encoding,
    title,
):
    local = str.maketrans(",.", marks)
    lines = [map(case, KINDS)]
    for amount, count, town, member, joined in rows:
        lines.append(
            [
                missing_token if amount is None else money.format(amount).translate(local),
                f"{count:,}".translate(local),
                case(town or missing_token),
                boolean_tokens[member],
                joined.strftime(date_format) if joined else missing_token,
            ]
        )
    text = title + end.join(
        separator.join(f'"{cell}"' if separator in cell else cell for cell in line)
        for line in lines
    )
    parsed = read_table(write_file(text.encode(encoding)), KINDS, required_columns=["member"])
    assert parsed == get_expected_columns(rows)
    assert {name: parsed.table.infer_profile(name).kind for name in KINDS} == KINDS


def make_file_writer(name, method, **settings):
    def save(frame, directory):
        getattr(frame, method)(directory / name, **settings)
        return directory / name

    return save


STORAGE_FORMATS = {
    "pandas": lambda frame, _: frame,
    "pandas, nullable": lambda frame, _: frame.convert_dtypes().astype({"town": "category"}),
    "pandas, objects": lambda frame, _: frame.astype(object),
    "pandas, timestamps": lambda frame, _: frame.assign(joined=pd.to_datetime(frame["joined"])),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "polars, categorical": lambda frame, _: pl.from_pandas(frame).cast({"town": pl.Categorical}),
    "arrow": lambda frame, _: pa.table(frame),
    "dict of lists": lambda frame, _: frame.to_dict("list"),
    "dict of arrays": lambda frame, _: {name: frame[name].to_numpy() for name in frame},
    "list of dicts": lambda frame, _: frame.to_dict("records"),
    "parquet": make_file_writer("t.parquet", "to_parquet", row_group_size=7),
    "xlsx": make_file_writer("t.xlsx", "to_excel", index=False, startrow=2, startcol=1),
    "ods": make_file_writer("t.ods", "to_excel", index=False),
    "json": make_file_writer("t.json", "to_json", orient="records", indent=2, date_format="iso"),
    "jsonl": make_file_writer(
        "t.jsonl.gz", "to_json", orient="records", lines=True, date_format="iso"
    ),
}


@pytest.mark.parametrize("storage", STORAGE_FORMATS)
@settings(max_examples=3)
@given(rows=ROWS)
def test_storage_formats_parse_identically(tmp_path_factory, storage, rows):
    for subset in (rows[:20], rows + rows[:1] * 40):  # short tables have a separate code path
        data = STORAGE_FORMATS[storage](
            pd.DataFrame(subset, columns=list(KINDS)), tmp_path_factory.mktemp("t")
        )
        parsed = read_table(data)
        assert parsed.kinds == KINDS
        assert parsed == get_expected_columns(subset)


def test_glob_aligns_columns_by_name_in_natural_order(tmp_path):
    directory = tmp_path / "export [1]"
    directory.mkdir()
    (directory / "part-10.csv").write_text("B;A;extra\nz;3;0\n")
    (directory / "part-2.csv").write_text("a,b\n1,x\n2,x\n")
    parsed = read_table(directory / "part-*.csv")
    assert parsed == {"a": [1, 2, 3], "b": ["x", "x", "z"]}
    assert parsed.table.notes[0].values == {"names": ["extra"]}
    with pytest.raises(InputError, match=r"part-2\.csv has no column 'extra'"):
        open_table(directory / "*.csv", required_columns=["extra"])


@pytest.mark.parametrize(("memory", "partition_count"), [(None, 3), (8_000_000, 5)])
def test_small_files_share_partitions_in_order(tmp_path, memory, partition_count):
    """Under the memory limit, a partition holds 64 KiB, which is 12 of these files."""
    for number in range(40):
        rows = [("a", "b"), *((100 * number + row, f"{number:040}") for row in range(100))]
        order = -1 if number == 20 else 1  # a file with other column indices ends a run
        lines = (",".join(map(str, row[::order])) for row in rows)
        (tmp_path / f"part-{number}.csv").write_text("\n".join(lines))
    parsed = read_table(tmp_path / "part-*.csv", {"a": "number", "b": "number"}, memory=memory)
    assert parsed == {"a": list(range(4000)), "b": [row // 100 for row in range(4000)]}
    assert len(parsed.partitions) == partition_count


def test_missing_file_error_suggests_similar_name(write_file):
    with pytest.raises(InputError, match=r"No file is named .*Did you mean 'table\.csv'"):
        open_table(write_file("a\n1\n").with_name("tabel.csv"))


def test_shared_extension_is_not_similar_name(write_file):
    with pytest.raises(InputError, match=r"toenail\.csv\.$"):
        open_table(write_file("a\n1\n", "a.csv").with_name("toenail.csv"))


def test_sheet_with_required_columns_is_selected(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["notes"]}).to_excel(book, sheet_name="Cover", index=False)
        table = pd.DataFrame({"who": ["a", "b", "c", "Total"], "x": [1, 2, 3, 6]})
        table.to_excel(book, sheet_name="Data", index=False)
    assert read_table(path, {"x": "number"}) == {"x": [1, 2, 3]}
    assert read_table(path, sheet="cover") == {"About": ["notes"]}
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read_table(path, sheet="Date")


def test_merged_cell_fills_its_rows(tmp_path):
    table = pd.DataFrame({"region": ["east", "east", "west"], "shop": list("abc"), "x": [1, 2, 3]})
    table.set_index(["region", "shop"]).to_excel(tmp_path / "t.xlsx", startrow=1, startcol=2)
    assert read_table(tmp_path / "t.xlsx") == read_table(table)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_column_oriented_json_is_rejected(write_file, orient):
    with pytest.raises(InputError, match='orient="records"'):
        read_table(
            write_file(
                pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}).to_json(orient=orient), "t.json"
            )
        )


def test_json_lines_with_late_keys_and_invalid_line(write_file):
    text = '{"a": 1}\n' * 9000 + '{"a": NaN, "b": "x"}\n'
    parsed = read_table(write_file(text, "t.jsonl"), memory=1_000_000)
    assert (parsed["a"][-2:], parsed["b"][-2:]) == ([1, None], [None, "x"])
    with pytest.raises(InputError, match="line 9,002"):
        read_table(write_file(text + "[1]\n", "t.jsonl"), memory=1_000_000)


@pytest.mark.parametrize(
    ("data", "message"),
    [({"a": [1, 2], "b": [1]}, "'b' has 1 value"), (np.zeros((3, 2)), "LogisticRegression")],
)
def test_invalid_in_memory_table_is_rejected(data, message):
    with pytest.raises(InputError, match=message):
        open_table(data)


def test_files_are_read_and_written_without_importing_pandas(write_file):
    path = write_file("when,x,y\n" + "".join(f"31/01/2024 10:{n:02},${n},=a\n" for n in range(60)))
    script = """if True:
        import sys
        from oddsmith.io import open_table, write_table
        for source, target in ("table.csv", "t.parquet"), ("t.parquet", "t.csv"):
            with open_table(source, required_columns=["y"]) as table:
                kinds = {name: table.infer_profile(name).kind for name in table.names}
                table.create_partitions(kinds)[0].read()
                (partition,) = table.create_partitions(dict.fromkeys(table.names, "raw"))
                write_table(target, [partition.read().columns])
        assert "pandas" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], cwd=path.parent, check=True)


@pytest.mark.parametrize(
    ("file", "target", "rows", "other_kinds"),
    [
        ("adult.data", "15", 32_561, {}),
        ("adult.test", "15", 16_281, {}),
        ("german.data", "21", 1000, {}),
        ("pima-indians-diabetes.csv", "9", 768, {}),
        ("SMSSpamCollection", "1", 5574, {"2": "text"}),
        ("bank-additional.csv", "y", 4119, {}),
        ("winequality-red.csv", "quality", 1599, {}),
        (
            "titanic.csv",
            "Survived",
            891,
            dict.fromkeys(["PassengerId", "Name", "Ticket", "Cabin"], "identifier"),
        ),
        ("Telco-Customer-Churn.csv", "Churn", 7043, {"customerID": "identifier"}),
        ("SAheart.data", "chd", 462, {"row.names": "identifier"}),
        ("Default.csv", "default", 10_000, {}),
        ("endometrial.csv", "HG", 79, {}),
        ("penguins.csv", "species", 344, {}),
        (
            "penguins_raw.csv",
            "Species",
            344,
            {"Date Egg": "date", "Individual ID": "identifier", "Sample Number": "identifier"},
        ),
    ],
)
def test_public_tables(data, file, target, rows, other_kinds):
    parsed = read_table(data / file, required_columns=[target], no_header=target.isdigit())
    assert parsed.table.row_count == rows
    assert {
        n: kind for n, kind in parsed.kinds.items() if kind not in ("number", "category")
    } == other_kinds
    assert not any(getattr(column, "failure_count", 0) for column in parsed.frame.columns.values())
    for name in (target, "1", "label") if target.isdigit() else ():
        with pytest.raises(InputError, match="no_header=True"):
            open_table(data / file, required_columns=[name])


def make_zip(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in names:
            archive.writestr(name, "a,b\n1,x\n")
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        make_zip("data/t.csv", "__MACOSX/._t.csv"),
        b'{"a": 1, "b": "x"}\n',
        *(module.compress(b"a,b\n1,x\n") for module in (bz2, lzma, zstd)),
    ],
    ids=["zip", "json", "bz2", "xz", "zstd"],
)
def test_format_is_detected_in_file_and_standard_input(write_file, monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    for path in (write_file(content, "table"), "-"):
        assert read_table(path, required_columns=["b"]) == {"a": [1], "b": ["x"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_zip("a.csv", "b.csv"), "zip archive of 2 files"),
        (b"% Iris\n\n@RELATION iris\n@ATTRIBUTE class {a,b}\n", "ARFF"),
        (b"$FL2@(#) SPSS DATA FILE", "SPSS"),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD", "SAS"),
        (lzma.compress(b"a,b\n1,x\n")[:20] + bytes(40), "Cannot read"),
    ],
    ids=range(5),
)
def test_unsupported_format_is_named(write_file, content, message):
    with pytest.raises(InputError, match=message):
        open_table(write_file(content))


@pytest.mark.parametrize("version", [114, 118])
def test_stata_file_is_named(tmp_path, version):
    pd.DataFrame({"a": [1]}).to_stata(tmp_path / "t.dta", version=version)
    with pytest.raises(InputError, match="Stata"):
        open_table(tmp_path / "t.dta")


def test_formula_without_saved_value_is_reported(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "twice"], [1, "=A2*2"], [2, "=A3*2"]]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    (note,) = read_table(tmp_path / "t.xlsx").table.notes
    assert (note.code, note.column, note.values) == ("uncached_formulas", "twice", {"cell": "B2"})
    with pytest.raises(InputError, match="'twice' has formulas with no saved value"):
        open_table(tmp_path / "t.xlsx", required_columns=["twice"])


@pytest.mark.parametrize("row_count", [2, 40])
@pytest.mark.parametrize("column_type", ["DATE", "TIMESTAMP"])
def test_duckdb_relation_and_its_infinite_dates(tmp_path, row_count, column_type):
    day = f"(CASE WHEN n = 0 THEN 'infinity' ELSE '1970-01-03' END)::{column_type}"
    relation = duckdb.sql(f"SELECT n, {day} AS day FROM range({row_count}) AS t(n)")
    relation.write_parquet(str(tmp_path / "t.parquet"))
    expected = {"n": list(range(row_count)), "day": [None, *[2] * (row_count - 1)]}
    for data in (relation, tmp_path / "t.parquet"):
        assert read_table(data, {"n": "number", "day": "date"}) == expected


@pytest.mark.parametrize("row_count", [1, 20])
def test_dictionary_of_string_views_and_polars_objects(row_count):
    texts = ["a", "b"] * row_count
    table = pa.table(pl.DataFrame({"x": texts}, {"x": pl.Categorical}))
    assert read_table(table) == {"x": texts}
    frame = pl.DataFrame([pl.Series("x", texts, pl.Object)])
    assert read_table(frame, {"x": "raw"}) == {"x": texts}


def test_pandas_types_parse_identically_through_parquet(tmp_path):
    frame = pd.DataFrame(
        {
            "month": pd.period_range("2020-01", periods=40, freq="M"),
            "band": pd.arrays.IntervalArray.from_tuples([(0, 1), (1, 2)] * 20),
            "grade": pd.Categorical([3, 1] * 20),
        }
    )
    frame.to_parquet(tmp_path / "t.parquet")
    parsed = read_table(tmp_path / "t.parquet")
    assert parsed.kinds == {"month": "date", "band": "category", "grade": "category"}
    assert parsed == read_table(frame)


def test_ordered_categorical_exposes_level_order(tmp_path):
    levels, cells = ["low", "mid", "high"], ["high", "low", "mid"]
    pandas_frame = pd.DataFrame({"x": pd.Categorical(cells, levels, True), "y": cells})
    polars_frame = pl.DataFrame({"x": pl.Series(cells, dtype=pl.Enum(levels)), "y": cells})
    pandas_frame.to_parquet(tmp_path / "pandas.parquet")
    polars_frame.write_parquet(tmp_path / "polars.parquet")
    for data in (pandas_frame, polars_frame, *tmp_path.iterdir()):
        with open_table(data) as table:
            assert (table.get_level_order("X"), table.get_level_order("y")) == (levels, None)
