"""Serves the lab on the loopback interface until interrupted."""

import sys
import threading
import webbrowser
from contextlib import suppress

from oddsmith import progress
from oddsmith.errors import InputError
from oddsmith.lab.app import create_app, render_view
from oddsmith.lab.chapters import CHAPTERS
from oddsmith.lab.samples import Sample
from oddsmith.serving.server import format_url, open_listener, run_server

LOOPBACK = "127.0.0.1"


def serve(user_sample: Sample | None = None, port: int = 0, open_browser: bool = True) -> None:
    with open_listener(LOOPBACK, port) as listener, suppress(KeyboardInterrupt):
        _warm_up_kernels(user_sample)
        url = format_url(listener) + "/"
        print(url, flush=True)
        print("The lab is open at that address. Ctrl-C stops it.", file=sys.stderr)
        if open_browser:  # webbrowser.open blocks on a text-mode browser
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        run_server(create_app(user_sample), listener, shutdown_timeout=1)


def _warm_up_kernels(user_sample: Sample | None) -> None:
    """Load or compile the solver's kernels now, so that no interactive request waits for them."""
    requests = [
        *((chapter, b"{}") for chapter in CHAPTERS),
        ("line", b'{"data": "real"}'),
        ("decide", b'{"data": "real"}'),
        ("boundary", b'{"data": "lesson", "points": [[0, 0, 0], [1, 0, 1], [0, 1, 2]]}'),
    ]
    for chapter, body in progress.track(requests, "Opening the lab", len(requests)):
        with suppress(InputError):  # the page reports it when that chapter opens
            render_view(chapter, body, user_sample)
