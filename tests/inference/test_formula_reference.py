"""Formulas against R's glm, splines, car and sandwich. formula_reference.R made the answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from oddsmith import infer
from tests.inference.helpers import approx_array

CASES = json.loads(Path(__file__).with_name("formula_reference.json").read_text())["cases"]
TOLERANCE = 1e-6


@pytest.mark.parametrize("name", CASES)
def test_formula_matches_r(name, data):
    expected = CASES[name]
    path = data / expected["file"]
    result = infer(path, margins=True, **expected["options"])
    assert result.rows == expected["rows"]
    assert result.deviance == pytest.approx(expected["deviance"], rel=1e-9)
    if "cr(" not in result.formula:  # R fits the same span in another basis
        assert result.table["coef"] == approx_array(list(expected["coef"].values()), TOLERANCE)
        errors = np.sqrt(np.diagonal(expected["covariance"]))
        scaled_difference = (result.covariance - expected["covariance"]) / np.outer(errors, errors)
        assert np.abs(scaled_difference).max() < TOLERANCE

    assert [test.df for test in result.tests] == expected["test_df"]
    statistics = [test.statistic for test in result.tests]
    assert statistics == approx_array(expected["test_statistics"], TOLERANCE)

    assert {row.term for row in result.margins} == expected["margins"].keys()
    for row in result.margins:
        assert [row.effect, row.se] == approx_array(expected["margins"][row.term], TOLERANCE)

    table = pd.read_csv(path)
    used = [column for column in table if column in expected["r_formula"]]
    predictions = result.predict(table.dropna(subset=used).head())
    assert np.array(list(predictions.values())) == approx_array(expected["predictions"], TOLERANCE)
