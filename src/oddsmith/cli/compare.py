"""`oddsmith compare`."""

from typing import Annotated, Any

from typer import Argument

import oddsmith
from oddsmith.cli import console
from oddsmith.cli.flags import READING, SCALE, Data, Json, Report, accept_flags, make_panel

COMPARISON = make_panel(
    None,
    ("score", list[str], "COLS", "Columns that hold other models' scores of the positive class."),
    ("target", str, "COL", "The column of labels (default: the first model's)."),
    ("positive", list[str], "LABEL", "The positive class, if no model is given."),
    ("threshold", float, "P", "Use this threshold for every model."),
    ("weight", str, "COL", "Sampling weights (default: the first model's)."),
    ("group", str, "COL", "Rows with equal values are correlated (default: the first model's)."),
)


@accept_flags(COMPARISON, READING, SCALE)
def compare(
    data: Data,
    models: Annotated[
        list[str] | None, Argument(metavar="[MODEL]...", help="Saved models.")
    ] = None,
    report: Report = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Compare models, or columns of scores, on the same labelled rows.

    Each is compared with the first: oddsmith compare test.csv old.json new.json
    """
    with console.suppress_warnings():
        comparison = oddsmith.compare_models(data, models or (), report=report, **options)
    console.print_result(comparison, as_json)
