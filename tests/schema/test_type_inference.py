import numpy as np
import pandas as pd
import pytest

from oddsmith.io import open_table
from tests.table_helpers import read_table

RNG = np.random.default_rng(0)
SENTENCE = "the order came late and was damaged but support sent another one quickly"
WORDS = SENTENCE.split()


def infer_profile(name, cells):
    return open_table({name: cells}).infer_profile(name)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("income", range(1000, 1100), "number"),
        ("paid", range(100), "number"),
        ("BOOKINGID", range(100), "identifier"),
        ("POSTALCODE", [10001, 94110, 60601] * 30, "category"),
        ("PassengerId", range(100), "identifier"),
        ("Unnamed: 0", range(100), "identifier"),
        ("account_number", range(100), "identifier"),
        ("number_of_calls", range(100), "number"),
        ("key_rate", range(100), "number"),
        ("phone_calls", [*range(50)] * 2, "number"),
        ("lines_of_code", range(100), "number"),
        ("store_id", [1, 2, 3, 4] * 25, "category"),
        ("zip", [10001, 94110, 60601] * 30, "category"),
        ("branch", ["007", "012", "130"] * 30, "category"),
        ("x", [f"{n:05}" for n in range(100)], "identifier"),
        ("x", [f"C-{n}" for n in range(100)], "identifier"),
        ("x", [*map(str, range(99)), "oops"], "number"),
        ("x", [*map(str, range(80)), *["refused"] * 20], "number"),
        ("children", ["0", "1", "2", "0", "1"] * 19 + ["3+"] * 5, "category"),
        ("x", ["", "NA", None], "empty"),
        ("Sl. No", range(1, 101), "identifier"),
        ("S.No.", range(1, 101), "identifier"),
        ("#", range(100), "identifier"),
        ("minutes_on_phone", range(300, 3000, 7), "number"),
        ("phone", range(5_550_100_000, 5_550_900_000, 7919), "identifier"),
        ("x", ["050", *map(str, range(300, 3000, 7))], "number"),
        ("x", [f"{n:05}" for n in range(300, 3000, 7)], "number"),
        ("x", ["250.01", "401.9", "428"] * 40 + ["V57", "E888"] * 2, "category"),
        ("icd_code", ["250.01", "401.9", "428"] * 40, "category"),
        ("x", ["1", "2", "3", "1,3", "2,3"] * 20, "category"),
        ("x", ["4", "4,5", "5", "3,5"] * 20, "number"),
        ("x", ["1,3", "1,7", "2", "2,3"] * 20, "number"),
        ("n", [1, 4, 3, 2], "number"),
        ("day_no", range(1, 101), "number"),
        ("x", [*(f"{n / 2} kg" for n in range(80)), *["refused"] * 20], "number"),
        (
            "x",
            [f"{n} {street}" for n in range(30) for street in ("Elm Rd", "Oak Av")] * 9,
            "category",
        ),
        ("x", ["3G", "4G", "5G"] * 20, "category"),
        ("x", ["<=50K", ">50K"] * 20, "category"),
        ("x", [f"Store {n}" for n in range(30)] * 5, "category"),
        ("x", [f"{n}{letter}" for n in range(10) for letter in "ABC"] * 5, "category"),
        ("x", [f"INV{n}" for n in range(10_000, 90_000, 911)], "identifier"),
        ("x", [f"Rs {n}" for n in range(100, 9000, 91)], "number"),
        ("x", [" ".join(RNG.choice(WORDS, 5)) for _ in range(100)] * 2, "text"),
        ("subject", [" ".join(RNG.choice(WORDS, 2)) for _ in range(200)], "text"),
        ("x", [True, False], "category"),
        ("x", [20240101 + n for n in range(28)], "date"),
        ("order_date", range(45000, 45100), "date"),
        ("salary", range(45000, 45100), "number"),
        ("x", ["Bank transfer (made automatically)", "Cheque sent by post"] * 50, "category"),
        ("x", [" ".join(RNG.choice(WORDS, 6)) for _ in range(100)], "text"),
    ],
)
def test_column_kind_inference(name, cells, kind):
    assert infer_profile(name, cells).kind == kind


@pytest.mark.parametrize("arrange", [np.sort, RNG.permutation])
@pytest.mark.parametrize("rows", [400, 100_000])
def test_shared_identifier_is_marked_repeated(arrange, rows):
    parsed = infer_profile("patient_id", arrange(np.arange(rows) // 4))
    assert (parsed.kind, parsed.is_repeated) == ("identifier", True)


def test_integers_with_person_name_are_identifier():
    parsed = infer_profile("Subject", np.arange(400) // 4)
    assert (parsed.kind, parsed.is_repeated) == ("identifier", True)
    assert infer_profile("patient", np.arange(400) % 2).kind == "number"


def test_numeric_pandas_categorical_is_category():
    table = open_table(pd.DataFrame({"x": pd.Categorical([1, 2, 3])}))
    assert table.infer_profile("x").kind == "category"


def test_high_cardinality_category_is_not_identifier():
    assert (
        infer_profile("x", [f"L{n}" for n in RNG.integers(0, 20_000, 200_000)]).kind == "category"
    )


def test_value_outside_sample_makes_column_nonempty():
    values = np.full(50_000, np.nan)
    values[1000] = 2.5
    assert infer_profile("x", values).kind == "number"


@pytest.mark.parametrize("rows", [5, 100])
def test_durations_are_numbers_of_days(rows):
    hours = [None, *range(0, 6 * rows, 6)]
    table = read_table(pd.DataFrame({"stay": pd.to_timedelta(hours, unit="h")}))
    assert table["stay"] == [None, *(hour / 24 for hour in hours[1:])]


def test_amount_to_date_is_number():
    assert (
        read_table({"Paid to date": list(range(40_000, 41_000, 10))}).kinds["Paid to date"]
        == "number"
    )
