"""From logits to probabilities, and from probabilities to a class."""

from collections.abc import Sequence

import numpy as np

from oddsmith.dataset.label_encoding import LabelEncoding
from oddsmith.decision import DecisionRule
from oddsmith.export.sql.dialects import Dialect
from oddsmith.export.sql.select import SelectChain
from oddsmith.export.sql.syntax import Lines, build_case, build_inline_sum, build_switch, wrap_lines

MAX_LOGIT = 600.0  # logits are clipped here, since an underflow is an error in PostgreSQL


def add_link_stages(chain: SelectChain, logits: Sequence[str]) -> list[str]:
    """Apply the sigmoid or the softmax, and return the names of the probabilities."""
    sql = chain.dialect
    if len(logits) == 1:
        probabilities = {"probability": [f"1 / (1 + EXP(-{sql.build_clip(logits[0], MAX_LOGIT)}))"]}
    else:
        floor = sql.format_double(-MAX_LOGIT)
        odds = {
            f"odds_{k}": [f"EXP({sql.build_greatest([f'{logit} - max_logit', floor])})"]
            for k, logit in enumerate(logits, 1)
        }
        chain.add_stage("maxima", {"max_logit": [sql.build_greatest(logits)]}, logits)
        chain.add_stage("odds", odds)
        chain.add_stage("totals", {"total": [build_inline_sum(odds)]}, odds)
        probabilities = {f"p_{k}": [f"{name} / total"] for k, name in enumerate(odds, 1)}
    chain.add_stage("probabilities", probabilities)
    return list(probabilities)


def build_outcomes(
    rule: DecisionRule, labels: LabelEncoding, probabilities: list[str], sql: Dialect
) -> list[Lines]:
    """Return `prediction`, which is NULL where the rule abstains, and `action` if it has any."""
    prediction = build_decision(rule, probabilities, _format_class_literals(labels, sql), sql)
    by_class = probabilities if len(probabilities) > 1 else ["(1 - probability)", "probability"]
    if rule.min_confidence is not None:
        is_decided = f"{sql.build_greatest(by_class)} >= {sql.format_double(rule.min_confidence)}"
        actions = []
    elif rule.actions and (cost_matrix := rule.cost_matrix) is not None:
        costs = [_build_expected_cost(column, by_class, sql) for column in cost_matrix.T]
        is_decided = f"{sql.build_least(costs[: len(by_class)])} <= {sql.build_least(costs)}"
        results = [*["NULL"] * len(by_class), *map(sql.quote_string, rule.actions)]
        actions = [build_switch(sql.build_least(costs), costs, results)]
    else:
        return [prediction]
    return [build_case(wrap_lines(f"WHEN {is_decided} THEN ", prediction)), *actions]


def _format_class_literals(labels: LabelEncoding, sql: Dialect) -> list[str]:
    """Return integers if every label is written as one, and strings otherwise."""
    classes, raw_labels = labels.classes_by_code, labels.raw_labels
    are_integers = all(type(label) is int and abs(label) < 2**63 for label in classes)
    if are_integers and list(map(str, classes)) == raw_labels:
        return raw_labels
    return list(map(sql.quote_string, raw_labels))


def build_decision(
    rule: DecisionRule, probabilities: list[str], results: Sequence[str], sql: Dialect
) -> Lines:
    """Return the entry of `results` for the predicted class code, ignoring any abstention."""
    if rule.threshold is not None:
        is_positive = f"{probabilities[0]} >= {sql.format_double(rule.threshold)}"
        return [f"CASE WHEN {is_positive} THEN {results[1]} ELSE {results[0]} END"]
    if rule.costs is None:
        return build_switch(sql.build_greatest(probabilities), probabilities, results)
    costs = [_build_expected_cost(column, probabilities, sql) for column in rule.costs.T]
    return build_switch(sql.build_least(costs), costs, results)


def _build_expected_cost(costs: np.ndarray, probabilities: list[str], sql: Dialect) -> str:
    pairs = zip(costs, probabilities, strict=True)
    return build_inline_sum([f"{sql.format_double(c)} * {p}" for c, p in pairs if c] or ["0"])
