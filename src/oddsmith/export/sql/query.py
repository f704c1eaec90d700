"""A model as one SELECT: parse the inputs, sum the terms, apply the link, predict the class."""

from collections.abc import Iterable, Sequence

from oddsmith.dataset.label_encoding import LabelEncoding
from oddsmith.decision import DecisionRule
from oddsmith.errors import InputError, Parameter, format_list
from oddsmith.export.scorecard import Scorecard
from oddsmith.export.sql.dialects import Dialect, get_dialect
from oddsmith.export.sql.inputs import InputColumn
from oddsmith.export.sql.prediction import add_link_stages, build_outcomes
from oddsmith.export.sql.reasons import add_ranking_stages, add_support_stages
from oddsmith.export.sql.select import SelectChain, SelectList
from oddsmith.export.sql.syntax import Lines, build_sum
from oddsmith.export.sql.terms import TermExpressions, build_slot_case
from oddsmith.model import AdditiveModel, KnotAxis
from oddsmith.schema import ReadOptions

MAX_REASON_COUNT = 20  # each nests the query one level deeper


def to_sql(
    model: AdditiveModel,
    rule: DecisionRule,
    labels: LabelEncoding,
    read_options: ReadOptions,
    table: str = "data",
    dialect: str = "duckdb",
    keep: Sequence[str] = (),
    reason_count: int = 0,
    scorecard: Scorecard | None = None,
    points: bool = False,
) -> str:
    """Return a SELECT of the columns in `keep`, then those that `predict` writes.

    If the model has a `scorecard`, that gives the reasons, and the points if `points` is true.
    """
    sql, keep = get_dialect(dialect), list(dict.fromkeys(keep))
    _validate_request(model, reason_count, sql)
    output_names = [*keep, *_get_output_names(rule, labels, points, reason_count)]
    _validate_distinct(output_names, "output", sql)

    chain = SelectChain(table, sql, model.kinds)
    columns = {schema.name: InputColumn(schema, read_options, sql) for schema in model.columns}
    kept = {chain.create_alias("kept"): [f"t.{sql.quote_identifier(name)}"] for name in keep}
    readers = {c.identifier: c.build_reader(f"t.{c.identifier}") for c in columns.values()}
    chain.add_stage("inputs", kept | readers)
    chain.carried += kept
    chain.add_stage("parsed", _build_parsers(model, columns))

    total = {"points": _build_points(scorecard, columns)} if scorecard and points else {}
    shortfalls, sentences = (
        _build_shortfalls(scorecard, columns, chain) if scorecard and reason_count else ({}, {})
    )
    is_itemized = bool(reason_count and model.columns and not scorecard)
    logits, contributions = _add_logit_stages(
        model, TermExpressions(columns, chain), total | shortfalls | sentences, is_itemized
    )
    probabilities = add_link_stages(chain, logits)
    chain.carried += probabilities

    values, results = list(shortfalls), list(sentences)
    if is_itemized:
        values = add_support_stages(chain, contributions, logits, probabilities, rule)
        results = list(map(sql.quote_string, model.contribution_names))
    outputs = [
        *([name] for name in kept),
        *build_outcomes(rule, labels, probabilities, sql),
        *([name] for name in (*probabilities, *total)),
        *add_ranking_stages(chain, values, results, reason_count),
    ]
    names = map(sql.quote_identifier, output_names)
    return "\n".join(chain.build_select(dict(zip(names, outputs, strict=True))))


def _get_output_names(
    rule: DecisionRule, labels: LabelEncoding, points: bool, reason_count: int
) -> list[str]:
    return [
        "prediction",
        *["action"] * bool(rule.actions),
        *labels.probability_columns,
        *["points"] * points,
        *(f"reason_{rank + 1}" for rank in range(reason_count)),
    ]


def _build_parsers(model: AdditiveModel, columns: dict[str, InputColumn]) -> SelectList:
    axes = (axis for term in model.terms for axis in term.axes)
    extrapolated = {axis.column for axis in axes if isinstance(axis, KnotAxis) and axis.extrapolate}
    return {
        column.identifier: column.build_parser(name in extrapolated)
        for name, column in columns.items()
    }


def _add_logit_stages(
    model: AdditiveModel, expressions: TermExpressions, extras: SelectList, is_itemized: bool
) -> tuple[list[str], list[list[str]]]:
    """Return the names of the logits and, if `is_itemized`, of each contribution to each.

    `extras` are further expressions of the inputs. They, and anything itemised, are carried on.
    """
    chain, outputs = expressions.chain, range(len(model.intercept))
    effects = [
        [[expressions.build_effect(term, k) for term in terms] for k in outputs]
        for terms in model.terms_by_columns.values()
    ]
    expressions.add_position_stage()
    names = []
    if is_itemized:
        names = [[chain.create_alias("contribution") for _ in outputs] for _ in effects]
        select_list = {
            row[k]: build_sum(operands[k] or [["0"]])
            for row, operands in zip(names, effects, strict=True)
            for k in outputs
        }
        chain.add_stage("contributions", select_list)
        chain.carried += select_list
        effects = [[[[name]] for name in row] for row in names]
    logits = {
        chain.create_alias("logit"): build_sum(
            [[chain.dialect.format_double(intercept)], *(e for each in effects for e in each[k])]
        )
        for k, intercept in enumerate(model.intercept)
    }
    chain.add_stage("logits", logits | extras)
    chain.carried += logits if is_itemized else []
    chain.carried += extras
    return list(logits), names


def _build_points(scorecard: Scorecard, columns: dict[str, InputColumn]) -> Lines:
    return build_sum(
        [
            build_slot_case(each.axis, columns[each.axis.column], list(map(str, each.points)))
            for each in scorecard.characteristics
        ]
    )


def _build_shortfalls(
    scorecard: Scorecard, columns: dict[str, InputColumn], chain: SelectChain
) -> tuple[SelectList, SelectList]:
    """Return the points that each characteristic loses against its best bin, and its reason."""
    shortfalls, reasons = {}, {}
    for each in scorecard.characteristics:
        axis, column = each.axis, columns[each.axis.column]
        losses = list(map(str, each.shortfalls))
        sentences = list(map(chain.dialect.quote_string, each.describe_shortfalls()))
        shortfalls[chain.create_alias("shortfall")] = build_slot_case(axis, column, losses)
        reasons[chain.create_alias("sentence")] = build_slot_case(axis, column, sentences)
    return shortfalls, reasons


def _validate_request(model: AdditiveModel, reason_count: int, sql: Dialect) -> None:
    if texts := [name for name, kind in model.kinds.items() if kind == "text"]:
        raise InputError(
            t"This model cannot be written as SQL: it reads {format_list(texts)} as free text, "
            t"which SQL cannot tokenise as the model does. Use `predict`, or fit again with "
            t"{Parameter('ignore', texts)}."
        )
    if not 0 <= reason_count <= MAX_REASON_COUNT:
        raise InputError(
            t"{Parameter('reasons')} must be from 0 to {MAX_REASON_COUNT} in SQL, "
            t"not {reason_count}."
        )
    _validate_distinct(model.kinds, "input", sql)


def _validate_distinct(names: Iterable[str], role: str, sql: Dialect) -> None:
    names_by_key: dict[bytes, str] = {}
    for name in names:
        if (key := sql.get_identifier_key(name)) in names_by_key:
            remedy = (
                "one and fit again"
                if role == "input"
                else t"the column in {Parameter('keep')}, or the class"
            )
            raise InputError(
                t"The {role} columns {names_by_key[key]!r} and {name!r} would have the same name "
                t"in {sql.name}. Rename {remedy}."
            )
        names_by_key[key] = name
