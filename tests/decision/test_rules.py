import json

import msgspec
import numpy as np
import pytest

from oddsmith.decision import DecisionOptions, DecisionRule
from oddsmith.errors import InputError
from oddsmith.metrics import MAX_THRESHOLD


@pytest.mark.parametrize(
    ("options", "threshold"),
    [
        (DecisionOptions(), 0.5),
        (DecisionOptions(miss_cost=5), 1 / 6),
        (DecisionOptions(false_alarm_cost=3), 0.75),
        (DecisionOptions(false_alarm_cost=0), 0),
        (DecisionOptions(miss_cost=0), MAX_THRESHOLD),
        (DecisionOptions(costs=np.array([[1, 3], [10, 2.0]])), 0.2),
        (DecisionOptions(threshold=0.3, miss_cost=5), 0.3),
    ],
)
def test_threshold_follows_from_options(options, threshold):
    assert options.build_rule(2).threshold == threshold


def test_threshold_is_inclusive():
    assert DecisionRule(0.5).predict_classes(np.array([0.49, 0.5, 0.51])).tolist() == [0, 1, 1]


def test_max_threshold_round_trips_through_json():
    saved = json.loads(msgspec.json.encode(DecisionRule(MAX_THRESHOLD)))
    assert DecisionRule(**saved).predict_classes(np.array([[0.0, 1.0]])).tolist() == [0]


def test_multiclass_rule_minimizes_expected_cost():
    p = np.array([[0.6, 0.3, 0.1], [0.98, 0.01, 0.01]])
    costs = np.array([[0, 1, 1], [1, 0, 1], [20, 20, 0.0]])
    assert DecisionOptions().build_rule(3).predict_classes(p).tolist() == [0, 0]
    assert DecisionOptions(costs=costs).build_rule(3).predict_classes(p).tolist() == [2, 0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"miss_cost": -1}, "miss_cost.* not negative"),
        ({"false_alarm_cost": float("inf")}, "false_alarm_cost"),
        ({"miss_cost": "5"}, "miss_cost"),
        ({"threshold": float("nan")}, "threshold"),
        ({"min_recall": 80}, "0.8 for 80%"),
        ({"miss_cost": 0, "false_alarm_cost": 0}, "costs the same"),
        ({"min_recall": 0.5, "min_precision": 0.5}, "min_recall.* and .*min_precision.* conflict"),
        ({"threshold": 0.5, "max_flagged": 0.5}, "conflict"),
        ({"miss_cost": 5, "min_recall": 0.5}, "conflict"),
        ({"miss_cost": 5, "costs": 1 - np.eye(2)}, "conflict"),
        ({"costs": np.eye(2)}, "cheaper than the correct prediction"),
    ],
)
def test_invalid_options_raise(given, message):
    with pytest.raises(InputError, match=message):
        DecisionOptions(**given)


@pytest.mark.parametrize(
    "options",
    [DecisionOptions(threshold=0.2), DecisionOptions(miss_cost=2), DecisionOptions(min_recall=0.9)],
)
def test_binary_options_reject_three_classes(options):
    with pytest.raises(InputError, match="needs two classes"):
        options.validate_class_count(3)
