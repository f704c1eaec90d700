"""The confusion matrix for a terminal, and its largest errors."""

import numpy as np

from oddsmith.formatting import truncate_text
from oddsmith.report.text_layout import LINE_WIDTH, format_table, measure_width
from oddsmith.results import EvaluationResult

_MAX_MATRIX_CLASSES = 12
_MAX_LABEL_LENGTH = 32
_MAX_CONFUSIONS = 5


def format_confusion(result: EvaluationResult) -> list[str]:
    """Return the first layout that fits the line: labelled, numbered, or the largest errors."""
    confusion = result.confusion
    labels = [truncate_text(label, _MAX_LABEL_LENGTH) for label in result.classes]
    if len(labels) <= _MAX_MATRIX_CLASSES:
        numbers = [f"({number})" for number in range(1, len(labels) + 1)]
        numbered = list(map("{} {}".format, numbers, labels, strict=True))
        for row_labels, column_labels in ((labels, labels), (numbered, numbers)):
            rows = [
                [label, *(f"{count:,.0f}" for count in counts)]
                for label, counts in zip(row_labels, confusion, strict=True)
            ]
            lines = format_table([["truth \\ predicted", *column_labels], *rows])
            if measure_width(lines) <= LINE_WIDTH:
                return ["  Confusion matrix", *lines]
    lines = ["  Commonest mistakes (the JSON result has the whole confusion matrix)"]
    for actual, predicted in find_top_confusions(confusion, _MAX_CONFUSIONS):
        count = confusion[actual, predicted]
        lines.append(f"  {count:,.0f} x {labels[actual]} taken for {labels[predicted]}")
    return lines


def find_top_confusions(confusion: np.ndarray, max_count: int) -> list[tuple[int, int]]:
    """Return (actual, predicted) for the largest non-zero entries off the diagonal."""
    errors = confusion * ~np.eye(len(confusion), dtype=bool)
    indices = np.flatnonzero(errors)
    largest = indices[np.argsort(-errors.flat[indices], kind="stable")[:max_count]]
    return [divmod(index, len(confusion)) for index in largest.tolist()]
