"""`oddsmith infer`."""

from typing import Annotated, Any

from typer import Option

import oddsmith
from oddsmith.cli import console
from oddsmith.cli.flags import (
    BASIC,
    COLUMNS,
    READING,
    SCALE,
    Data,
    Json,
    accept_flags,
    make_panel,
)

MODEL = make_panel(
    None,
    ("target", str, "COL", "The column that holds the labels."),
    ("formula", str, "TEXT", "Instead of --target: a model such as 'y ~ a * b + bs(x, df=4)'."),
    ("baseline", list[str], "COL=LEVEL", "The reference level or class. Repeatable."),
)
UNCERTAINTY = make_panel(
    "Standard errors, intervals and tests",
    ("robust", bool, None, "Robust (HC0) standard errors, with Wald tests."),
    ("group", str, "COL", "Cluster the standard errors on this column, with Wald tests."),
    ("weight", str, "COL", "Sampling weights."),
    ("count", str, "COL", "The number of observations that each row represents."),
    ("profile", bool, None, "Profile-likelihood intervals."),
    ("wald", bool, None, "Wald tests instead of likelihood ratios, which take a refit each."),
)
OUTPUT = make_panel(
    "Output",
    ("margins", bool, None, "Average marginal effects on the probability."),
    ("crude", bool, None, "Each level's rows and events, and its unadjusted odds ratio."),
    ("report", str, "HTML", "Write a page with a forest plot and each spline here."),
    ("predict", str, "DATA", "Give these rows' probabilities, with 95% intervals."),
    ("predict_output", str, "TABLE", "Write those probabilities to this file."),
    ("keep", list[str], "COLS", "Copy these columns to that file."),
)


@accept_flags(MODEL, BASIC, UNCERTAINTY, OUTPUT, COLUMNS, READING, SCALE)
def infer(
    data: Data,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="TABLE", help="Also write the terms to this file."),
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Coefficients, standard errors, odds ratios and tests, from a fit with no penalty."""
    with console.suppress_warnings():
        result = oddsmith.infer(data, output=output, **options)
    console.print_result(result, as_json)
