import pytest

import oddsmith
from tests.table_helpers import read_table

DISTINCT_LEVELS = [
    ("genotype", ["AA", "Aa", "aa"]),
    ("unit", ["mW", "MW", "kW"]),
    ("region", ["NA", "EU", "AS"]),
    ("version", ["1.1", "1.10", "1.2"]),
    ("x", ["1.1", "1.10", "1.x"]),
    ("x", ["9104209900000000001", "9104209900000000002", "9104209900000000003"]),
]


@pytest.mark.parametrize(("name", "levels"), DISTINCT_LEVELS)
def test_distinct_levels_stay_distinct(name, levels):
    trained = read_table({name: levels * 20})
    keys = trained[name][:3]
    assert len(set(keys) - {None}) == 3
    assert [trained.read_new_rows({name: level})[name][0] for level in levels] == keys


@pytest.mark.parametrize(("name", "levels"), DISTINCT_LEVELS)
def test_distinct_levels_are_learned_as_features_and_as_classes(name, levels, tmp_path):
    noisy = [level for shift in (0, 0, 0, 0, 0, 0, 1, 2) for level in (levels * 2)[shift:][:3]]
    table = {name: noisy * 10, "y": ["a", "b", "c"] * 80}
    oddsmith.fit(table, target="y").save(tmp_path / "model.json")
    assert oddsmith.load(tmp_path / "model.json").predict({name: levels}).tolist() == [
        "a",
        "b",
        "c",
    ]
    assert oddsmith.fit(table, target=name).predict({"y": ["a", "b", "c"]}).tolist() == levels


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["YES", "yes", "Yes", "no"], ["yes", "yes", "yes", "no"]),
        (["M", "m", "F", "f"], ["m", "m", "f", "f"]),
        (["NA", "north", "south"], [None, "north", "south"]),
        (["1", "1.0", "other"], ["1", "1", "other"]),
    ],
)
def test_equivalent_labels_are_merged_without_note(cells, expected):
    parsed = read_table({"x": cells * 20})
    assert (parsed["x"], parsed.note_codes) == (expected * 20, [])


@pytest.mark.parametrize(
    ("levels", "code"),
    [(["NA", "US", "DE"], "ambiguous_na"), (["1.1", "1.10", "1.2"], "merged_numbers")],
)
def test_ambiguous_levels_are_reported_and_exact_separates_them(levels, code):
    (note,) = read_table({"x": levels * 20}).table.notes
    assert (note.code, note.column) == (code, "x")
    assert "exact='x'" in str(note)
    *keys, blank = read_table({"x": [*levels * 20, ""]}, exact=("x",))["x"]
    assert (len(set(keys) - {None}), blank) == (3, None)


def test_na_is_level_beside_another_missing_marker():
    assert read_table({"x": ["NA", "US", "DE", ""] * 5})["x"][:4] == ["NA", "us", "de", None]


def test_declared_missing_code_overrides_detection():
    assert read_table({"x": ["NA", "EU", "AS"] * 5}, missing={"x": ["NA"]})["x"][0] is None


def test_infinite_label_is_missing_only_among_numbers():
    kinds = {"y": "label"}
    assert read_table({"y": [0.0, 1.0, float("inf"), "-Inf"]}, kinds)["y"] == ["0", "1", None, None]
    assert read_table({"y": ["INF", "OF"]}, kinds)["y"] == ["inf", "of"]
