"""Notes on how a model treats a column. Each is a clause in a list under the column's name."""

from oddsmith.diagnostics.diagnostic import register_message
from oddsmith.formatting import format_count


@register_message
def describe_empty_column() -> str:
    return "empty, so no effect"


@register_message
def describe_constant_column() -> str:
    return "always the same"


@register_message
def describe_no_effect() -> str:
    return "no effect found"


@register_message
def describe_binary_effect() -> str:
    return "two values"


@register_message
def describe_linear_effect() -> str:
    return "a straight line"


@register_message
def describe_clipped_linear_effect() -> str:
    return "a straight line with a flat end"


@register_message
def describe_curved_effect() -> str:
    return "a curve"


@register_message
def describe_seasonal_effect(period: str) -> str:
    return f"by {period}"


@register_message
def describe_has_interaction() -> str:
    return "in a pair"


@register_message
def describe_missing_value_effect() -> str:
    return "missing values have their own effect"


@register_message
def describe_missing_value_is_typical() -> str:
    return "missing values count as typical"


@register_message
def describe_bin_count(count: int) -> str:
    return format_count(count, "bin")


@register_message
def describe_level_count(count: int) -> str:
    return format_count(count, "level")


@register_message
def describe_pooled_levels(count: int) -> str:
    return f"{count:,} rare ones pooled"


@register_message
def describe_token_count(count: int) -> str:
    return f"{count:,} words and word pairs"
