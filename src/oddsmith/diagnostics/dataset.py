"""Messages about the labels and rows of a dataset, and about saved models."""

from oddsmith.diagnostics.diagnostic import register_message
from oddsmith.errors import Message, Parameter
from oddsmith.formatting import format_count

_MAX_LISTED_CLASSES = 6


@register_message
def describe_stored_text(text: str) -> str:
    return text


@register_message
def describe_unlabeled_rows(column: str, row_count: int) -> str:
    return f"Left out {format_count(row_count, 'row')} with no label in {column!r} (blank, or NA)."


@register_message
def describe_zero_weight_rows(column: str, row_count: int) -> str:
    return f"Left out {format_count(row_count, 'row')} with a weight of 0 in {column!r}."


@register_message
def describe_small_classes(row_counts: dict[str, int], minimum: int, class_count: int) -> str:
    classes = [f"{label!r} has {count}" for label, count in row_counts.items()]
    if (remainder := len(classes) - _MAX_LISTED_CLASSES) > 0:
        classes[_MAX_LISTED_CLASSES:] = [f"and {remainder:,} more have under {minimum}"]
    subject = "the metrics" if class_count == 2 else "the metrics of these classes"
    return f"Too few rows were evaluated, so {subject} are imprecise: class {', '.join(classes)}."


@register_message
def describe_absent_role_column(column: str, role: str) -> str:
    return f"There is no column {column!r}, so these metrics use no {role}s."


@register_message
def describe_training_rows() -> str:
    return "the training rows themselves, so they are optimistic"


@register_message
def describe_role_column(role: str) -> str:
    return f"the {role} column"


@register_message
def describe_ignored_column() -> Message:
    return t"named by {Parameter('ignore')}"


@register_message
def describe_unselected_column() -> Message:
    return t"not in {Parameter('features')}"
