import numpy as np
import pandas as pd
import pytest

from tests.table_helpers import read_table


def make_sales(rows_per_region):
    rng = np.random.default_rng(0)
    regions = np.repeat(["North", "South", "East"], rows_per_region)
    amounts = rng.uniform(10, 90, len(regions)).round(2)
    return pd.DataFrame(
        {"region": regions, "amount": amounts, "y": rng.integers(0, 2, len(regions))}
    )


def add_subtotals(sales, label):
    rows = []
    for region, group in sales.groupby("region", sort=False):
        rows += [*group.to_numpy(), [label.format(region), group["amount"].sum(), group["y"].sum()]]
    rows.append(["Grand Total", sales["amount"].sum(), sales["y"].sum()])
    return pd.DataFrame(rows, columns=sales.columns)


@pytest.mark.parametrize("label", ["{} Total", "Total {}", "Subtotal", "Zwischensumme"])
@pytest.mark.parametrize("rows_per_region", [5, 4000])
def test_subtotals_are_skipped(write_file, label, rows_per_region):
    sales = make_sales(rows_per_region)
    text = add_subtotals(sales, label).to_csv(sep=";", decimal=",", index=False)
    parsed = read_table(write_file(text + "Source: our books\n"), None, ["y"], memory=1_000_000)
    assert parsed == read_table(sales)
    assert parsed.note_codes == ["subtotal_rows", "footnote_row"]


def test_workbook_subtotals_are_skipped(tmp_path):
    add_subtotals(make_sales(20), "{} Total").to_excel(tmp_path / "t.xlsx", index=False)
    assert read_table(tmp_path / "t.xlsx") == read_table(make_sales(20))


def test_level_named_total_is_data(write_file):
    sales = make_sales(20)
    sales.loc[1::2, "region"] = "Total"
    assert read_table(write_file(sales.to_csv(index=False)), None, ["y"]) == read_table(sales)
