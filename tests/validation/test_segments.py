import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import oddsmith


@pytest.fixture(scope="module")
def table(loans):
    regions = np.random.default_rng(0).choice(["North", "South", None], 1500, p=[0.6, 0.38, 0.02])
    return loans(1500).assign(region=regions, weight=np.linspace(1, 2, 1500))


@pytest.fixture(scope="module")
def model(table):
    return oddsmith.fit(table, "default", by="region,home", ignore="region", weight="weight")


def test_segments_match_scikit_learn_on_held_out_rows(table, model):
    segments = model.evaluation.segments[:3]
    assert [(each.level, each.is_small) for each in segments] == [
        ("North", False),
        ("South", False),
        (None, True),
    ]
    for segment in segments:
        rows = (table["region"].fillna("") == (segment.level or "")).to_numpy()
        y, p, weight = table["default"][rows] == "Yes", model.held_out[rows], table["weight"][rows]
        assert segment.row_count == rows.sum()
        assert segment.metrics["auc"].value == pytest.approx(
            roc_auc_score(y, p, sample_weight=weight)
        )
        assert segment.metrics["flagged"].value == pytest.approx(
            np.average(p >= 0.5, weights=weight)
        )


def test_ratios_are_relative_to_the_best_segment_that_is_not_small():
    flagged_counts = {"a": (400, 200), "b": (400, 100), "tiny": (10, 9)}
    p = np.concatenate([np.where(np.arange(n) < k, 0.7, 0.2) for n, k in flagged_counts.values()])
    by = np.repeat(list(flagged_counts), [400, 400, 10])
    a, b, tiny = oddsmith.evaluate(np.arange(810) % 2, p, by=by).segments
    assert [each.ratios["flagged"].value for each in (a, b, tiny)] == pytest.approx([1, 0.5, 1.8])
    assert a.ratios["not_flagged"].value == pytest.approx(0.5 / 0.75)
    # Katz's interval for a risk ratio, which the method approaches in large samples.
    margin = 1.96 * np.sqrt(1 / 100 - 1 / 400 + 1 / 200 - 1 / 400)
    ratio = b.ratios["flagged"]
    assert [ratio.low, ratio.high] == pytest.approx(0.5 * np.exp([-margin, margin]), rel=0.005)


def test_segments_survive_saving_and_are_replaced_by_evaluate(table, model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = oddsmith.load(tmp_path / "model.json")
    assert loaded.evaluation.as_dict() == model.evaluation.as_dict()
    assert loaded.evaluate(table).segments == []
    assert sum(each.row_count for each in loaded.evaluate(table[:900], by="home").segments) == 900


def test_by_reads_the_test_table(table):
    train, test = table[:900].drop(columns="region"), table[900:]
    segments = oddsmith.fit(train, "default", test=test, by="region").evaluation.segments
    assert segments[0].row_count == (test["region"] == "North").sum()


def test_too_many_levels_raise(table):
    with pytest.raises(oddsmith.InputError, match="by='loan_id' has more than 200 levels"):
        oddsmith.fit(table, "default", by="loan_id")


def test_multiclass_segments_render_with_escaped_levels():
    p = np.random.default_rng(0).dirichlet([1, 1, 1], 90)
    result = oddsmith.evaluate(np.arange(90) % 3, p, by=pd.DataFrame({"g": ["<b>", "x"] * 45}))
    assert "45 small" in str(result)
    assert "&lt;b&gt;<small>45 rows, small" in result.html()


def test_command_prints_segments_as_json(table, command):
    table.to_csv("loans.csv", index=False)
    status, output, _ = command("fit", "loans.csv", "--target", "default", "--by", "home", "--json")
    segment = json.loads(output)["segments"][0]
    assert (status, segment["column"], segment["rows"]) == (
        0,
        "home",
        table["home"].value_counts().max(),
    )
    assert segment["flagged"] == segment["metrics"]["flagged"]["value"]


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        (["a", None, "a", "a"], {"a": 3, None: 1}),
        (pd.array(["a", pd.NA, "b", pd.NA], "string"), {"a": 1, "b": 1, None: 2}),
        (np.array([1, np.nan, 1, 2.5]), {"1": 2, "2.5": 1, None: 1}),
        (np.full(4, np.nan), {None: 4}),
    ],
)
def test_missing_values_of_an_array_are_a_segment(by, expected):
    segments = oddsmith.evaluate([0, 1, 0, 1], [0.1, 0.8, 0.3, 0.6], by=by).segments
    assert {segment.level: segment.row_count for segment in segments} == expected
