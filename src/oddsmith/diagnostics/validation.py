"""Messages about held-out metrics and decision rules."""

from oddsmith.diagnostics.diagnostic import register_message
from oddsmith.errors import Message, Parameter, format_list
from oddsmith.formatting import format_count, format_percent

# Validation methods complete "Figures from ...". Their `column` is the group column.


@register_message
def describe_cross_validation(fold_count: int, column: str | None = None) -> Message:
    return f"{fold_count}-fold cross-validation{_format_grouping(column)}"


@register_message
def describe_holdout(fraction: float, column: str | None = None) -> Message:
    return f"a held-out {fraction:.0%} of the rows{_format_grouping(column)}"


@register_message
def describe_temporal_holdout(
    fraction: float, time: str, column: str | None = None, **_: object
) -> Message:
    return (
        f"the latest {fraction:.0%} of the rows by {time}, scored by a model of the earlier ones"
        + _format_grouping(column)
    )


@register_message
def describe_test_table(table: str | None) -> Message:
    return f"the test table {table}" if table else "the test table"


@register_message
def describe_given_rows(table: str | None) -> Message:
    return f"the rows of {table}" if table else "the rows given"


@register_message
def describe_given_scores() -> Message:
    return "the scores given"


def _format_grouping(column: str | None) -> str:
    return f", with each {column} on one side only" if column else ""


@register_message
def describe_zero_weight_scores(row_count: int) -> Message:
    return f"Left out {format_count(row_count, 'row')} with a weight of 0."


@register_message
def describe_missing_times(column: str, rate: float) -> Message:
    return (
        f"Column {column!r} is missing in {format_percent(rate, 2)} of the rows. They are in the "
        "final model, but on neither side of the held-out split."
    )


@register_message
def describe_overlapping_test_rows(column: str, role: str, row_count: int) -> Message:
    relation = "is also in" if role == "group" else "does not follow"
    return (
        f"{row_count:,} test rows have a {column!r} that {relation} the training table, and were "
        "left out of the figures."
    )


@register_message
def describe_test_table_exclusion(table: str, exclusion: str) -> Message:
    return f"{table}: {exclusion}"


@register_message
def describe_subsampled_evaluation(table: str, fraction: float) -> Message:
    return (
        t"The figures come from a random {fraction:.1%} of the rows of {table}, as many as fit in "
        t"memory. A larger {Parameter('memory')} uses more."
    )


@register_message
def describe_merged_case_variants(column: str, variants: list[str]) -> Message:
    return (
        t"Column {column!r}: {format_list(variants)} were read as one level. If case matters "
        t"there, pass {Parameter('exact', column)}."
    )


@register_message
def describe_numeric_classes(column: str, class_count: int) -> Message:
    return (
        f"Each of the {class_count:,} values of {column!r} is taken as a class, in no order. "
        "If it is a measurement, it needs regression instead."
    )


@register_message
def describe_target_leakage(columns: list[str]) -> Message:
    subject = "Column {} alone predicts" if len(columns) == 1 else "Columns {} each predict"
    return (
        t"{subject.format(format_list(columns))} the target almost perfectly. A value that is "
        t"known only after the outcome is a leak, and makes the figures too good: exclude it with "
        t"{Parameter('ignore', columns)}."
    )


@register_message
def describe_duplicate_rows(duplicate_count: int, row_count: int) -> Message:
    return (
        t"{duplicate_count:,} of {row_count:,} rows repeat another row, label included. Duplicates "
        t"on both sides of a split make the figures too good: remove them, or use "
        t"{Parameter('group')}."
    )


@register_message
def describe_repeated_identifier(column: str) -> Message:
    return (
        t"Column {column!r} looks like an identifier, but repeats. If its rows belong together, "
        t"give {Parameter('group', column)}, or the figures will be too good."
    )


@register_message
def describe_nothing_flagged(target: float, lowest_rate: float) -> Message:
    return (
        t"{Parameter('max_flagged', target)} flags no row: the smallest share of rows that a "
        t"threshold can flag is {format_percent(lowest_rate, 3)}."
    )


@register_message
def describe_infeasible_precision(target: float, precision: float, recall: float) -> Message:
    return (
        t"{Parameter('min_precision', target)} cannot be met. The best precision of any threshold "
        t"is {format_percent(precision, 3)}, with a recall of {format_percent(recall, 3)}; that "
        t"one is used."
    )


@register_message
def describe_target_missed(option: str, target: float, actual: float) -> Message:
    return (
        t"{Parameter(option, target)} was met on the rows that chose the rule, but these rows "
        t"give {format_percent(actual, 3)}."
    )


@register_message
def describe_refit_shift(option: str, cutoff: float, saved_rate: float, rate: float) -> Message:
    verb = "flags" if option == "threshold" else "decides"
    return (
        t"The saved model also learned from the latest rows, which changed its probabilities. It "
        t"{verb} {format_percent(saved_rate, 3)} of them, not the {format_percent(rate, 3)} of the "
        t"model that tuned its rule. {Parameter(option, cutoff)} restores that share."
    )


@register_message
def describe_infeasible_accuracy(target: float, accuracy: float, coverage: float) -> Message:
    return (
        t"{Parameter('min_accuracy', target)} cannot be met. The best accuracy at any confidence "
        t"is {format_percent(accuracy, 3)}, with a coverage of {format_percent(coverage, 3)}; that "
        t"one is used."
    )


@register_message
def describe_small_effective_sample(label: str, row_count: int, size: float) -> Message:
    return (
        f"The effective sample is too small for the intervals to hold: the weights are so unequal "
        f"that the {row_count:,} rows of class {label!r} count as about {size:,.0f}. The figures "
        "are less certain than the intervals say. Consider capping the largest weights."
    )


@register_message
def describe_optimistic_split(column: str, role: str, auc: float, reported_auc: float) -> Message:
    rows = f"the latest rows by {column!r}" if role == "time" else f"rows with an unseen {column!r}"
    return (
        t"On {rows}, AUC is {auc:.3f}, not {reported_auc:.3f}. If the rows "
        t"to be scored are like that, give {Parameter(role, column)}."
    )


@register_message
def describe_ranking_only_score(column: str, is_reversed: bool) -> Message:
    direction = " Its lower values are taken to mean the positive class." if is_reversed else ""
    return f"{column!r} is not a probability, so it gets only the ranking metrics.{direction}"


@register_message
def describe_training_period_rows(column: str, model: str, row_count: int) -> Message:
    count = format_count(row_count, "row")
    return (
        t"By {column!r}, the training period of {model} includes {count} of this table. If it was "
        t"trained on them, its metrics are optimistic: fit it with {Parameter('test')} instead."
    )


@register_message
def describe_missing_scores(column: str, row_count: int) -> Message:
    return (
        f"Left out {format_count(row_count, 'row')} with no score in {column!r}, for every model."
    )
