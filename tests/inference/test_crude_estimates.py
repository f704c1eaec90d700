import numpy as np
import pandas as pd
import pytest
from pytest import approx

from oddsmith import infer
from tests.inference.helpers import infer_with_warning


@pytest.mark.parametrize("target", ["y", "grade"])
def test_crude_odds_ratio_is_cross_product_ratio_of_complete_rows(target, visits):
    table = visits.assign(age=visits.age.where(visits.index > 49))
    result = infer(table, formula=f"{target} ~ ward * age", crude=True)
    counts = pd.crosstab(table.ward[50:], table[target][50:])
    levels = [row for row in result.crude if row.term != "age"]
    for row in levels:
        level, label = row.term[-1], row.label or 1
        assert (row.rows, row.events) == (counts.loc[level].sum(), counts.loc[level, label])
        cells = counts.loc[["a", level], [0, label]].to_numpy()
        assert row.crude_odds_ratio == approx(cells[0, 0] * cells[1, 1] / cells[0, 1] / cells[1, 0])
        if level != "a":  # Woolf's interval
            half_width = 1.959963985 * np.sqrt((1 / cells).sum())
            assert row.crude_odds_high == approx(row.crude_odds_ratio * np.exp(half_width))
    assert len(levels) == 3 * (table[target].nunique() - 1)


def test_table_joins_crude_and_adjusted_estimates(visits):
    result = infer(visits, formula="y ~ ward * age", crude=True, group="clinic")
    table = pd.DataFrame(result.table).set_index("term")
    assert list(table.index) == [
        *("(Intercept)", "ward=a", "ward=b", "ward=c", "age", "ward=b:age", "ward=c:age")
    ]
    assert table.loc["ward=a", ["odds_ratio", "crude_odds_ratio"]].tolist() == [1, 1]
    alone = infer(visits, formula="y ~ age", group="clinic")["age"]
    assert table.loc["age", ["crude_odds_low", "rows"]].tolist() == approx([alone.odds_low, 600])
    assert table.odds_ratio["age"] == result["age"].odds_ratio


def test_redundant_level_keeps_its_crude_odds_ratio(visits):
    table = visits.assign(is_c=(visits.ward == "c") * 1)
    result, _ = infer_with_warning("redundant_terms", table, formula="y ~ is_c + ward", crude=True)
    rows = pd.DataFrame(result.table).set_index("term")
    alone = infer(visits, formula="y ~ ward").table["odds_ratio"][1:]
    assert rows.crude_odds_ratio[["ward=b", "ward=c"]].tolist() == approx(alone)
    assert np.isnan(rows.odds_ratio["ward=c"])
