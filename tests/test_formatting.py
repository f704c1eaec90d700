import pytest

from oddsmith import formatting


@pytest.mark.parametrize(
    ("value", "expected_metric", "expected_percent"),
    [
        (0, "0.000", "0%"),
        (0.000123, "0.00012", "0.012%"),
        (0.0672, "0.067", "6.7%"),
        (0.894, "0.894", "89%"),
        (0.99981, "0.9998", "99.98%"),
        (1, "1.000", "100%"),
    ],
)
def test_only_exact_values_round_to_zero_or_one(value, expected_metric, expected_percent):
    assert formatting.format_metric(value) == expected_metric
    assert formatting.format_percent(value) == expected_percent


@pytest.mark.parametrize(
    ("value", "expected"),
    [(1.327, "1.33"), (12345.6, "12,346"), (-0.25, "-0.250"), (-1e-17, "0.000")],
)
def test_format_metric_outside_unit_interval(value, expected):
    assert formatting.format_metric(value) == expected


@pytest.mark.parametrize(
    ("value", "digits", "expected"),
    [(-0.0, 3, "0"), (1999, 10, "1999"), (12345.678, 3, "12,300"), (0.1 + 0.2, 10, "0.3")],
)
def test_format_number_rounds_to_significant_digits(value, digits, expected):
    assert formatting.format_number(value, digits) == expected


def test_truncate_text_keeps_both_ends():
    assert formatting.truncate_text("customer_segment_2024", 12) == "custome…2024"


def test_control_characters_are_escaped():
    assert formatting.escape_control_characters("東\x1b[2J\N{NO-BREAK SPACE}") == "東\\x1b[2J\xa0"
