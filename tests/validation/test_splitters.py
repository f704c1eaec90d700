import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oddsmith
from oddsmith import InputError
from oddsmith.dataset.dataset import open_dataset
from oddsmith.dataset.options import DatasetOptions
from oddsmith.diagnostics import Diagnostic
from oddsmith.validation.folds import assign_stratified_folds
from oddsmith.validation.splitters import plan_splits


@given(st.lists(st.integers(0, 3), min_size=5, max_size=200), st.integers(0, 99))
def test_folds_are_stratified(labels, seed):
    y = np.array(labels)
    folds = assign_stratified_folds(y, None, seed)
    for label in set(labels):
        assert np.ptp(np.bincount(folds[y == label], minlength=5)) <= 1


def get_split_indices(table, **options):
    with open_dataset(table, DatasetOptions.from_keywords(target="y", **options)) as dataset:
        rows = dataset.load_rows({})
        return [
            [
                np.concatenate(list(rows.filter(side).map(lambda batch: batch.frame.index)))
                for side in sides
            ]
            for sides in ((s.train, s.test) for s in plan_splits(dataset).splits)
        ]


@pytest.mark.parametrize("rows", [500, 200_001])
@pytest.mark.parametrize("roles", [[], ["group"], ["time"], ["group", "time"]])
def test_splits_are_disjoint_in_rows_groups_and_time(rows, roles):
    rng = np.random.default_rng(0)
    table = {
        name: rng.integers(n, size=rows) for name, n in {"y": 2, "group": 40, "time": 90}.items()
    }
    splits = get_split_indices(table, **{role: role for role in roles})
    assert len(splits) == (5 if rows == 500 and roles != ["time"] else 1)
    for train, test in splits:
        assert len(test) and not np.intersect1d(train, test).size
        if "group" in roles:
            assert not np.intersect1d(table["group"][train], table["group"][test]).size
        if "time" in roles:
            assert table["time"][train].max() < table["time"][test].min()
        else:
            assert len(train) + len(test) == rows
            assert len(test) / rows == pytest.approx(0.2, abs=0.04)


def test_grouped_folds_remove_credit_for_memorization():
    rng = np.random.default_rng(1)
    patient = np.repeat(np.arange(150), 8)
    table = {
        "patient": [f"P{number}" for number in patient],
        "street": [f"street {number}" for number in patient],
        "ill": rng.integers(2, size=150)[patient],
    }
    options = {"categorical": "street", "features": "street"}
    with pytest.warns(oddsmith.OddsmithWarning):
        assert oddsmith.fit(table, "ill", **options).evaluation.metrics["auc"].value > 0.9
    assert (
        oddsmith.fit(table, "ill", group="patient", **options).evaluation.metrics["auc"].value < 0.6
    )


def test_overlapping_test_rows_are_excluded(loans):
    table = loans(300).assign(branch=np.arange(300) // 10, day=np.arange(300))
    for role, column in (("group", "branch"), ("time", "day")):
        with pytest.warns(oddsmith.OddsmithWarning):
            model = oddsmith.fit(table[:200], "default", test=table[180:], **{role: column})
        assert model.evaluation.confusion.sum() == 100
        assert (
            Diagnostic("overlapping_test_rows", column, {"role": role, "row_count": 20})
            in model.evaluation.diagnostics
        )
        with pytest.raises(InputError, match="All 50 test rows"):
            oddsmith.fit(table[:200], "default", test=table[:50], **{role: column})


@pytest.mark.parametrize("role", ["group", "time"])
def test_constant_group_or_time_raises(loans, role):
    with pytest.raises(InputError, match=f"{role}='same'"):
        oddsmith.fit(loans().assign(same=1), "default", **{role: "same"})
