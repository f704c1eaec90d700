"""`oddsmith fit`."""

from typing import Annotated, Any

from typer import Option

import oddsmith
from oddsmith.cli import console
from oddsmith.cli.flags import (
    BASIC,
    BY,
    COLUMNS,
    READING,
    SCALE,
    WEIGHT,
    Data,
    Json,
    Report,
    Target,
    accept_flags,
    make_panel,
)

TEXT = make_panel("Columns", ("text", list[str], "COLS", "Read these as free text."))
DECISION = make_panel(
    "Decision",
    ("threshold", float, "P", "The lowest probability classified as positive (default 0.5)."),
    ("miss_cost", float, "C", "The cost of a false negative (default 1)."),
    ("false_alarm_cost", float, "C", "The cost of a false positive (default 1)."),
    ("costs", str, "FILE", "A cost matrix: true classes by predicted classes."),
    ("min_recall", float, "R", "Tune the threshold to at least this recall."),
    ("min_precision", float, "P", "Tune the threshold to at least this precision."),
    ("max_flagged", float, "SHARE", "Classify at most this fraction of rows as positive."),
    ("min_confidence", float, "P", "Abstain where the likeliest class has a lower probability."),
    ("min_accuracy", float, "A", "Abstain on as few rows as give the rest this accuracy."),
)
VALIDATION = make_panel(
    "Validation (cross-validation by default)",
    ("test", str, "FILE", "Evaluate on this table."),
    ("group", str, "COL", "Keep rows with equal values on one side of each split."),
    ("time", str, "COL", "Train on earlier rows, and evaluate on later ones."),
    ("seed", int, "N", "The seed of the split (default 0)."),
)
MODEL = make_panel(
    "Model",
    ("interactions", int, "N", "At most N pairwise terms (default: as the data supports)."),
    ("pair", list[str], "A,B", "Always include this pair's interaction. Repeatable."),
    ("increasing", list[str], "COLS", "The probability never falls as these columns rise."),
    ("decreasing", list[str], "COLS", "The probability never rises as these columns rise."),
    ("linear", bool, None, "One slope for each number, instead of a spline."),
    ("binned", bool, None, "A few bins for each column, instead of a spline: for a scorecard."),
    ("l1_ratio", float, "R", "From 0 (ridge) to 1 (lasso): more gives a sparser model."),
    ("C", float, "C", "The inverse of the penalty strength (default: tuned)."),
)


@accept_flags(BASIC, DECISION, VALIDATION, BY, COLUMNS, TEXT, WEIGHT, MODEL, READING, SCALE)
def fit(
    data: Data,
    target: Target,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="MODEL", help="Save the model here.")
    ] = None,
    report: Report = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Train a model to predict a column, and evaluate it on held-out rows.

    Only --target is required: oddsmith fit customers.csv --target churned -o model.json
    """
    with console.suppress_warnings():
        model = oddsmith.fit(data, target, output=output, report=report, **options)
    console.print_result(model.evaluation, as_json)
