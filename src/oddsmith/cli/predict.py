"""`oddsmith predict`."""

from typing import Annotated, Any

from typer import Option

import oddsmith
from oddsmith.atomic_write import validate_output_paths
from oddsmith.cli.flags import (
    KEEP,
    POINTS,
    READING,
    SCALE,
    Data,
    ModelFile,
    Threshold,
    accept_flags,
    drop_unset,
)


@accept_flags(KEEP, POINTS, READING, SCALE)
def predict(
    model: ModelFile,
    data: Data,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="OUT", help="Write here, in the extension's format."),
    ] = None,
    reasons: Annotated[int, Option(metavar="N", help="Give N reasons for each prediction.")] = 0,
    threshold: Threshold = None,
    **options: Any,
) -> None:
    """Write a prediction and a probability for each row."""
    validate_output_paths([output], [model])
    oddsmith.load(model).write_predictions(
        data, output, reasons=reasons, threshold=threshold, **drop_unset(options)
    )
