"""`oddsmith serve`."""

import sys
from typing import Annotated

from typer import Option

from oddsmith.cli.flags import ModelFile, Port

SHUTDOWN_TIMEOUT_SECONDS = 30


def serve(
    model: ModelFile,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="The interface to listen on. It has no authentication.")
    ] = "127.0.0.1",
    port: Port = 0,
) -> None:
    """Serve a saved model's predictions over HTTP."""
    from oddsmith.serialization.model_file import read_model
    from oddsmith.serving.app import create_app
    from oddsmith.serving.server import format_url, open_listener, run_server

    app = create_app(read_model(model))
    with open_listener(host, port) as listener:
        print(format_url(listener), flush=True)
        print("POST rows to /predict; /openapi.json describes them.", file=sys.stderr)
        run_server(app, listener, SHUTDOWN_TIMEOUT_SECONDS)
