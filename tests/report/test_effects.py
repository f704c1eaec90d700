import numpy as np
import pytest

from oddsmith.model import PairShapeFunction, ShapeFunction
from oddsmith.report.effects import plot_effect
from oddsmith.report.interactions import plot_interaction


def plot_column(kind, x, y, missing=None, classes="ab"):
    y = np.array(y, dtype=float).reshape(len(x), 1 if len(classes) == 2 else len(classes))
    return plot_effect(ShapeFunction("column", kind, 1.0, x, y, missing), classes)


@pytest.mark.parametrize("size", [0.01, 0.6, 2, 5, 12, 400])
def test_odds_axis_ticks_match_log_odds(size):
    axis = plot_column("number", [2.0, 5.0], [-size, size])["layout"]["yaxis"]
    assert 3 <= len(axis["tickvals"]) <= 8
    for log_odds, text in zip(axis["tickvals"], axis["ticktext"], strict=True):
        factor = text[1:].replace("10<sup>", "1e").replace("</sup>", "").replace(",", "")
        assert np.log(float(factor)) == pytest.approx(log_odds, rel=1e-5)


@pytest.mark.parametrize(
    ("kind", "x", "scale"),
    [
        ("number", [18.0, 40.0, 90.0], None),
        ("number", [10.0, 900.0, 1e6], "log"),
        ("date", ["2020-01-01", "2021-01-01", "2022-01-01"], "date"),
    ],
)
def test_curve_uses_original_units(kind, x, scale):
    figure = plot_column(kind, x, [-1, 0, 2])
    assert figure["data"][0]["x"] == x
    assert figure["layout"]["xaxis"].get("type") == scale


def test_skewed_column_with_zeros_gets_square_root_axis():
    figure = plot_column("number", [0.0, 100.0, 400.0, 900.0, 90_000.0], [0, 1, 0, 1, 2])
    [curve], axis = figure["data"], figure["layout"]["xaxis"]
    assert (curve["x"], curve["text"][-1]) == ([0, 10, 20, 30, 300], "90,000")
    tick_values = [float(text.replace(",", "")) for text in axis["ticktext"]]
    assert np.square(axis["tickvals"]) == pytest.approx(tick_values, rel=1e-5)


def test_levels_keep_raw_labels_and_include_missing():
    figure = plot_column("category", ["007", "7"], [1, -1], missing=np.array([0.5]))
    assert figure["layout"]["yaxis"]["ticktext"] == ["007", "7", "(blank)"]
    assert figure["data"][0]["x"] == [1, -1, 0.5]


def test_missing_only_column_has_one_bar():
    assert plot_column("category", [], [], missing=np.array([0.5]))["data"][0]["x"] == [0.5]


def test_multiclass_plots_classes_with_largest_range():
    figure = plot_column("number", [2.0, 5.0], [np.zeros(26), np.arange(26)], classes=range(26))
    assert [trace["name"] for trace in figure["data"]] == list(map(str, range(25, 18, -1)))


def test_band_and_whiskers_span_95_percent_interval():
    y, errors = np.array([[-1.0], [2.0]]), np.array([[0.5], [0.25]])
    curve = ShapeFunction("column", "number", 1.0, [2.0, 5.0], y, standard_errors=errors)
    figure = plot_effect(curve, "ab")
    band = figure["data"][0]
    assert band["x"] == [2, 5, 5, 2]
    assert band["y"] == pytest.approx([-0.02, 2.49, 1.51, -1.98], abs=1e-4)
    low, high = figure["layout"]["yaxis"]["range"]
    assert low < -1.98 and high > 2.49
    levels = ShapeFunction("column", "category", 1.0, ["u", "v"], y, standard_errors=errors)
    [bars] = plot_effect(levels, "ab")["data"]
    assert bars["error_x"]["array"] == pytest.approx([0.98, 0.49], abs=1e-4)


def test_multiclass_token_is_plotted_against_runner_up():
    [bars] = plot_column("text", ["refund"], [[1.0, 3.0, -4.0]], classes="abc")["data"]
    assert (bars["hovertext"], bars["x"]) == (["refund, for b against a"], [2])


@pytest.mark.parametrize("is_swapped", [False, True])
def test_heat_map_cells_match_pair_values(is_swapped):
    axes = [("age", "number", [20.0, 20.001, None]), ("<b>", "category", ["007", "7"])]
    z = np.arange(6.0).reshape(3, 2, 1) - 2
    columns, kinds, values = zip(*(axes[::-1] if is_swapped else axes), strict=True)
    pair = PairShapeFunction("pair", columns, kinds, 1.0, *values, z.swapaxes(0, int(is_swapped)))
    figure = plot_interaction(pair)
    [heat_map] = figure["data"]
    assert heat_map["x"] == ["20", "20\N{ZERO WIDTH SPACE}", "(blank)"]
    assert heat_map["y"] == ["007", "7"]
    assert heat_map["z"] == [[-2, 0, 2], [-1, 1, 3]]
    assert heat_map["zmin"] == -heat_map["zmax"] <= -3
    assert figure["layout"]["yaxis"]["title"]["text"] == "&lt;b&gt;"
