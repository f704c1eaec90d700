"""`oddsmith monitor`."""

from typing import Annotated, Any

from typer import Exit, Option

import oddsmith
from oddsmith.atomic_write import validate_output_paths
from oddsmith.cli import console
from oddsmith.cli.flags import READING, SCALE, Data, Json, ModelFile, Report, accept_flags

EXIT_ALERT = 1


@accept_flags(READING, SCALE)
def monitor(
    model: ModelFile,
    data: Data,
    time: Annotated[
        str | None, Option(metavar="COL", help="Also report on each period of this column.")
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Exit with status 1 if there is an alert.")
    ] = False,
    report: Report = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Check new rows, labelled or not, for drift from a model's training data."""
    validate_output_paths([report], [model, data])
    with console.suppress_warnings():
        result = oddsmith.load(model).monitor(data, time=time, **options)
    if report:
        result.report(report)
    console.print_result(result, as_json)
    if strict and result.alerts:
        raise Exit(EXIT_ALERT)
