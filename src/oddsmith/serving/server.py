"""Running an ASGI application on uvicorn until it is interrupted."""

import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from oddsmith.errors import InputError, Parameter


def open_listener(host: str, port: int) -> socket.socket:
    """Listen on `host`. Port 0 selects a free port."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(
            t"Cannot listen on port {port} of {host!r}: {error}. "
            t"Omit {Parameter('port')} to use a free port."
        ) from None
    # With Nagle's algorithm, each response body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def format_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_server(app: ASGIApp, listener: socket.socket, shutdown_timeout: int) -> None:
    """Serve until SIGINT or SIGTERM, then allow `shutdown_timeout` seconds for open requests."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=shutdown_timeout,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
