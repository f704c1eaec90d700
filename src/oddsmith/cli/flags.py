"""Flags that several commands share. Each is passed to the library as the keyword of its name."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A table: CSV, TSV, a workbook, Parquet or JSON Lines; or a quoted glob of them.",
    ),
]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A model saved by `oddsmith fit -o`.")]
Target = Annotated[str, Option(metavar="COL", help="The column that holds the labels.")]
Json = Annotated[
    bool, Option("--json", help="Print one JSON object instead of text.", rich_help_panel="Output")
]
Report = Annotated[str | None, Option(metavar="HTML", help="Write a one-page report here.")]
Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="The port; 0 selects a free one.")]
Threshold = Annotated[float | None, Option(metavar="P", help="Override the model's threshold.")]


def make_panel(
    title: str | None, *flags: tuple[str, Any, str | None, str]
) -> list[inspect.Parameter]:
    """Create optional flags from (keyword, type, metavar, help), under one heading of `--help`.

    A flag that is not given has the value None. Without a title, the flags are listed first.
    """
    parameters = []
    for name, value_type, metavar, help_text in flags:
        option = Option(
            "--" + name.replace("_", "-"),
            metavar=metavar,
            help=help_text,
            rich_help_panel=title,
            callback=_join_column_lists if metavar == "COLS" else None,
        )
        annotation: object = Annotated[value_type | None, option]
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, kind, default=None, annotation=annotation))
    return parameters


def accept_flags[Command: Callable[..., None]](
    *panels: list[inspect.Parameter],
) -> Callable[[Command], Command]:
    """Expose these flags to Typer in place of a command's `**options`, which receives them."""

    def extend_signature(command: Command) -> Command:
        signature = inspect.signature(command)
        *declared, _options = signature.parameters.values()
        added = [parameter for panel in panels for parameter in panel]
        command.__signature__ = signature.replace(parameters=declared + added)  # type: ignore[attr-defined]
        command.__annotations__ |= {parameter.name: parameter.annotation for parameter in added}
        return command

    return extend_signature


def drop_unset(options: dict[str, Any]) -> dict[str, Any]:
    """Return the flags that were given, so that the library's defaults apply to the others."""
    return {name: value for name, value in options.items() if value is not None}


def _join_column_lists(values: list[str] | None) -> list[str] | None:
    """Flatten repeated flags: `--ignore a,b --ignore c` names three columns."""
    if not values:
        return None
    from oddsmith.dataset.options import parse_column_list

    return [name for value in values for name in parse_column_list(value)]


BASIC = make_panel(
    None,
    ("positive", list[str], "LABEL", "The positive class. Repeat it to pool several labels."),
    ("ignore", list[str], "COLS", "Exclude these columns (comma-separated)."),
)
COLUMNS = make_panel(
    "Columns",
    ("features", list[str], "COLS", "Use only these columns."),
    ("numeric", list[str], "COLS", "Read these as numbers."),
    ("categorical", list[str], "COLS", "Read these as categories."),
    ("exact", list[str], "COLS", "Categories whose labels are distinct as written: Aa, AA, NA."),
)
WEIGHT = make_panel("Columns", ("weight", str, "COL", "Sampling weights."))
BY = make_panel("Output", ("by", list[str], "COLS", "Also report on each level of these columns."))
KEEP = make_panel(None, ("keep", list[str], "COLS", "Copy these columns to the output."))
POINTS = make_panel(
    "Scorecard (of a --binned model)",
    ("points", bool, None, "Add the column `points` to the predictions."),
    ("base_points", float, "N", "The points at the base odds (default 600)."),
    ("base_odds", float, "ODDS", "The base odds against the positive class (default 50)."),
    ("pdo", float, "N", "The points that double the odds (default 20)."),
)
READING = make_panel(
    "Reading",
    ("no_header", bool, None, "The first row is data; the columns are then 1, 2, ..."),
    ("sheet", str, "NAME", "The sheet of a workbook."),
    ("encoding", str, "NAME", "The text encoding, such as utf-8 or cp1252."),
    ("separator", str, "CHAR", "The field separator, such as ';' or tab."),
    ("decimal", str, "CHAR", "The decimal mark: '.' or ','."),
    ("date_format", str, "FORMAT", "The date format, such as %d/%m/%Y."),
    ("missing", list[str], "COL=VALUE", "Treat this value as missing. Repeatable."),
)
SCALE = make_panel(
    "Scale",
    ("memory", str, "SIZE", "Stream the table within this memory budget, such as 2GB."),
    ("scheduler", str, "ADDRESS", "Run on this Dask cluster."),
)
