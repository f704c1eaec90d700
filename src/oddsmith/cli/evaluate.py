"""`oddsmith evaluate`."""

from typing import Any

import oddsmith
from oddsmith.atomic_write import validate_output_paths
from oddsmith.cli import console
from oddsmith.cli.flags import (
    BY,
    READING,
    SCALE,
    Data,
    Json,
    ModelFile,
    Report,
    Threshold,
    accept_flags,
)


@accept_flags(BY, READING, SCALE)
def evaluate(
    model: ModelFile,
    data: Data,
    report: Report = None,
    threshold: Threshold = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Evaluate a saved model on a labelled table."""
    validate_output_paths([report], [model, data])
    with console.suppress_warnings():
        evaluation = oddsmith.load(model).evaluate(data, threshold, **options)
    if report:
        evaluation.report(report)
    console.print_result(evaluation, as_json)
