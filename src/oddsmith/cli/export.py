"""`oddsmith export`."""

from typing import Annotated, Any

from typer import Option

import oddsmith
from oddsmith.atomic_write import validate_output_paths
from oddsmith.cli.flags import KEEP, POINTS, ModelFile, accept_flags, drop_unset
from oddsmith.errors import InputError


@accept_flags(KEEP, POINTS)
def export(
    model: ModelFile,
    sql: Annotated[bool, Option("--sql", help="Print one SELECT that scores a table.")] = False,
    scorecard: Annotated[
        str | None, Option(metavar="TABLE", help="Write a binned model's points, as CSV or .xlsx.")
    ] = None,
    dialect: Annotated[str, Option(metavar="NAME", help="duckdb, postgres or sqlite.")] = "duckdb",
    table: Annotated[str, Option(metavar="NAME", help="The table, or schema.table.")] = "data",
    reasons: Annotated[int, Option(metavar="N", help="Give N reasons for each prediction.")] = 0,
    **options: Any,
) -> None:
    """Export a saved model as SQL, to score rows inside a database, or as a scorecard."""
    if not (sql or scorecard):
        raise InputError("Say what to export: add --sql or --scorecard TABLE.")
    validate_output_paths([scorecard], [model])
    loaded, options = oddsmith.load(model), drop_unset(options)
    query = sql and loaded.to_sql(table, dialect, reasons=reasons, **options)
    if scorecard:
        scale = {name: value for name, value in options.items() if name not in ("keep", "points")}
        loaded.scorecard(scorecard, **scale)
    if query:
        print(query)
