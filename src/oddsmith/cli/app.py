"""The subcommands and their error handling. Each imports the library only when it runs."""

import io
import logging
import os
import sys
import warnings

import typer

from oddsmith import __version__, progress
from oddsmith.cli import console
from oddsmith.cli.compare import compare
from oddsmith.cli.demo import demo
from oddsmith.cli.evaluate import evaluate
from oddsmith.cli.export import export
from oddsmith.cli.fit import fit
from oddsmith.cli.infer import infer
from oddsmith.cli.lab import lab
from oddsmith.cli.monitor import monitor
from oddsmith.cli.predict import predict
from oddsmith.cli.serve import serve
from oddsmith.errors import InputError, OddsmithError, OddsmithWarning, interface

EXIT_FAILURE, EXIT_BAD_INPUT = 1, 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (demo, fit, predict, evaluate, compare, monitor, infer, export, serve, lab):
    app.command()(command)


@app.callback(invoke_without_command=True)
def handle_global_options(
    version: bool = typer.Option(False, "--version", help="Show the version."),
) -> None:
    """From a labelled table to probabilities you can trust and decisions you can defend."""
    if version:
        print(f"oddsmith {__version__}")
        raise typer.Exit


def run_app() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows redirects in a legacy code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    progress.display = console.show_progress
    warnings.simplefilter("always", OddsmithWarning)
    warnings.showwarning = lambda message, *_, **__: console.print_warning(message)
    logging.getLogger("distributed.client").disabled = True  # its tracebacks would hide the error
    with interface.set("cli"):
        try:
            try:
                app(windows_expand_args=False)  # a glob is one argument, expanded by the reader
            finally:
                sys.stdout.flush()
        except OddsmithError as error:
            console.print_error(error)
            sys.exit(EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILURE)
        except OSError as error:
            if not isinstance(error, BrokenPipeError):
                console.print_error(error)
            # Discard buffered output, or the interpreter would fail again to flush it at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            sys.exit(EXIT_FAILURE)
