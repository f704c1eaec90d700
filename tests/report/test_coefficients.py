import json

import numpy as np
import pytest
from rich.cells import cell_len

from oddsmith import infer

X, Y = np.repeat([0, 1], 5), [1, 0, 0, 0, 0, 1, 1, 1, 0, 0]


def line_of(result, term):
    return next(line for line in str(result).splitlines() if line.startswith(term)).split()


def test_a_row_of_the_table():
    expected = ["x", "1.792", "1.443", "1.24", "0.2145", "6.000", "0.3544", "101.6"]
    assert line_of(infer({"x": X, "y": Y}, "y"), "x") == expected


def test_an_odds_ratio_near_one_shows_its_digits():
    assert line_of(infer({"x": X * 1e6, "y": Y}, "y"), "x")[5] == "1.0000018"


def test_odds_beyond_a_float_are_still_strict_json():
    result = infer({"x": X * 1e-6, "y": Y}, "y")
    assert (
        json.loads(json.dumps(result.as_dict(), allow_nan=False))["terms"][1]["odds_ratio"] is None
    )
    assert line_of(result, "x")[5] == ">1e+99"


def test_names_stay_text_and_columns_stay_aligned():
    result = infer({"<b>地域</b>": np.where(X, "東\x1b[2J京", "a"), "y": Y}, "y")
    assert "<b>地域" not in result._repr_html_()
    assert "&lt;b&gt;地域" in result._repr_html_()
    assert "\x1b" not in str(result)
    assert len({cell_len(line) for line in str(result).split("\n\n")[1].splitlines()}) == 1


def test_an_unknown_term_suggests_the_nearest():
    with pytest.raises(KeyError, match="Did you mean 'dose'"):
        infer({"dose": X, "y": Y}, "y")["doses"]
