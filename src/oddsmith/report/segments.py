"""The metrics of each segment, grouped by `by` column and as terminal tables."""

from collections.abc import Iterator
from itertools import groupby

from oddsmith.formatting import format_metric, truncate_text
from oddsmith.metrics import METRICS, Estimate, Segment
from oddsmith.report.descriptions import format_estimate
from oddsmith.report.text_layout import LINE_WIDTH, format_table, measure_width, wrap_text
from oddsmith.results import EvaluationResult

_MAX_TERMINAL_SEGMENTS = 12
_MAX_LEVEL_LENGTH = 20
_BINARY_SEGMENT_METRICS = ("flagged", "recall", "auc", "calibration_slope")
_MULTICLASS_SEGMENT_METRICS = ("accuracy", "auc", "log_loss")
_MIN_TWO_DECIMAL_VALUE = 0.05


def group_segments(result: EvaluationResult) -> dict[str, list[Segment]]:
    return {name: list(group) for name, group in groupby(result.segments, lambda each: each.column)}


def format_segments(result: EvaluationResult) -> Iterator[list[str]]:
    """Yield a terminal section for each `by` column."""
    names = _MULTICLASS_SEGMENT_METRICS if result.positive is None else _BINARY_SEGMENT_METRICS
    for column, segments in group_segments(result).items():
        titles = [METRICS[name].title for name in names]
        rows = [["", "rows", titles[0], "ratio", *titles[1:]]]
        shown = segments[:_MAX_TERMINAL_SEGMENTS]
        for segment in shown:
            level = truncate_text(segment.level or "(missing)", _MAX_LEVEL_LENGTH)
            cells = [_format_cell(segment.metrics[name]) for name in names]
            ratio = format_metric(segment.ratios.get(names[0], Estimate(None)).value)
            count = f"{segment.row_count:,}" + (" small" if segment.is_small else "")
            rows.append([level, count, cells[0], ratio, *cells[1:]])
        note = (
            f"The ratio is to the highest {titles[0].lower()}{' rate' * (names[0] == 'flagged')}."
        )
        if any(segment.is_small for segment in shown):
            note += " Small segments have too few rows of a class for firm figures."
        if omitted_count := len(segments) - len(shown):
            note += f" The report and the JSON result have {omitted_count} more segments."
        yield [
            f"By {column}, with 95% intervals",
            *_format_narrow_table(rows),
            *wrap_text(note, "  "),
        ]


def _format_narrow_table(rows: list[list[str]]) -> list[str]:
    """Format `rows`, dropping columns from the right until they fit the line."""
    lines = format_table(rows, "left")
    if measure_width(lines) <= LINE_WIDTH or len(rows[0]) <= 2:
        return lines
    return _format_narrow_table([row[:-1] for row in rows])


def _format_cell(estimate: Estimate) -> str:
    """Format a value and its interval to two decimals, for a narrow table."""
    if (
        estimate.low is None
        or estimate.value is None
        or 0 < abs(estimate.high or 0) < _MIN_TWO_DECIMAL_VALUE
    ):
        return format_estimate(estimate).replace(" to ", ", ")
    return f"{estimate.value:.2f} ({estimate.low:.2f}, {estimate.high:.2f})"
