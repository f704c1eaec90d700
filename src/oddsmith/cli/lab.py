"""`oddsmith lab`: the interactive lesson."""

from typing import Annotated, Any

from typer import Argument, Option

from oddsmith.cli.flags import BASIC, COLUMNS, READING, Port, accept_flags


@accept_flags(READING, BASIC, COLUMNS)
def lab(
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="A table of your own to explore.")
    ] = None,
    target: Annotated[
        str | None, Option(metavar="COL", help="The column of DATA that holds the labels.")
    ] = None,
    port: Port = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    **options: Any,
) -> None:
    """See how logistic regression works, in your browser, on your own table too."""
    from oddsmith.errors import InputError
    from oddsmith.lab import open_sample
    from oddsmith.lab.server import serve

    if data is not None and target is not None:
        sample = open_sample(data, target, **options)
    elif data is None and target is None and not any(options.values()):
        sample = None
    else:
        raise InputError("To explore a table, give both it and its labels: lab DATA --target COL.")
    serve(sample, port, open_browser=not no_browser)
