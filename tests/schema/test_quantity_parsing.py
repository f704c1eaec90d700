from datetime import time, timedelta

import pytest

from oddsmith.errors import InputError
from tests.table_helpers import read_table

VALUES = [n * 7 / 4 for n in range(1, 60)]


@pytest.mark.parametrize(
    "template",
    [
        "{} kg",
        "{}kg",
        "{} m2",
        "{} m²",
        "${}K",
        "{} °C",
        "{} km/h",
        "{} sq ft",
        "Rs. {}",
        "{} €/h",
        "R{}",
        "{}‰",
        "{} kWh/100km",
        "{}/10",
        "{} miles per hour",
    ],
)
@pytest.mark.parametrize("decimal", ".,")
def test_number_with_constant_affix_is_number(template, decimal):
    parsed = read_table({"x": [template.format(str(v).replace(".", decimal)) for v in VALUES]})
    assert parsed["x"] == VALUES
    assert parsed.note_codes == ["number_unit"]


def test_unit_matches_regardless_of_case_plural_or_absence():
    trained = read_table({"x": ["1 year", "2 years", "5 years"]})
    assert trained.read_new_rows({"x": ["3 Years", "4", 5, "NA"]})["x"] == [3, 4, 5, None]


@pytest.mark.parametrize(
    ("template", "other"),
    [("{} kg", "154 lb"), ("{} m2", "3 m3"), ("${}K", "$1.2M"), ("${}K", "$950"), ("${}", "€5")],
)
def test_late_second_unit_is_rejected(template, other):
    cells = [template.format(value) for value in VALUES] * 300
    cells[700] = other
    with pytest.raises(InputError, match=r"olumn 'x'.*Convert"):
        read_table({"x": cells})


def test_evenly_mixed_units_are_rejected():
    with pytest.raises(InputError, match="Column 'x' is in 'kg'"):
        read_table({"x": [f"{value} {unit}" for value in VALUES for unit in ("kg", "lb")]})


def test_other_unit_is_rejected_at_scoring():
    with pytest.raises(InputError, match="is in 'kg', but has the value '154 lb'"):
        read_table({"x": [f"{value} kg" for value in VALUES]}).read_new_rows({"x": "154 lb"})


@pytest.mark.parametrize("bound_count", [1, 30])
def test_censored_value_is_its_limit(bound_count):
    parsed = read_table({"x": ["<0.14", "> 7", "≥8", "10+"] * bound_count + list(map(str, VALUES))})
    assert parsed["x"][:4] == [0.14, 7, 8, 10]
    assert parsed.note_codes == ["censored_values"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["19:30", "02:15", "7:30 PM", "12:00:36 am"], [19.5, 2.25, 19.5, 0.01]),
        (["9 am", "5 pm"], [9, 17]),
        (["14h30", "14:30:00Z", "00:30:00+01:00"], [14.5, 14.5, 23.5]),
        ([time(19, 30), time(2, 15)], [19.5, 2.25]),
        (["1h 30m", "45 min", "PT2H15M", "2h"], [1.5, 0.75, 2.25, 2]),
        (["1 days 06:00:00", "0 days 12:00:00", "-1 days +18:00:00"], [1.25, 0.5, -0.25]),
        (["59:30", "1:02:15"], [59.5, 62.25]),
    ],
)
@pytest.mark.parametrize("repeat_count", [1, 20])
def test_times_and_durations_are_numbers(cells, expected, repeat_count):
    assert read_table({"x": cells * repeat_count})["x"] == expected * repeat_count


def test_duration_unit_is_fixed_in_training():
    new_rows = {"x": ["06:00", time(6), timedelta(hours=6)]}
    assert read_table({"x": ["19:30"]}).read_new_rows(new_rows)["x"] == [6] * 3
    assert read_table({"x": [timedelta(1)]}).read_new_rows(new_rows)["x"] == [0.25] * 3
