"""The lab's ASGI application: static files, and one JSON endpoint for each chapter."""

import mimetypes
from functools import cache
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oddsmith.errors import InputError
from oddsmith.lab.chapters import CHAPTERS
from oddsmith.lab.samples import Sample, real_tumours
from oddsmith.report import theme

MAX_BODY_BYTES = 32_000
SECURITY_HEADERS = {
    # Plotly styles its figures inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

_encoder = msgspec.json.Encoder(enc_hook=lambda array: array.tolist())


def render_view(chapter: str, body: bytes, user_sample: Sample | None) -> bytes:
    """Decode a chapter's controls from the JSON `body`, and return its view as JSON."""
    module = CHAPTERS[chapter]
    try:
        controls = msgspec.json.decode(body, type=module.Controls)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"The lab cannot use these settings. {error}.") from None
    source = controls.data or ("own" if user_sample else "lesson")
    if source == "own" and user_sample is None:
        raise InputError(
            "This address is for a table of your own. Open it with: oddsmith lab DATA --target COL."
        )
    sample = real_tumours() if source == "real" else user_sample if source == "own" else None
    choices = {
        "source": source,
        "tableName": user_sample and Path(user_sample.name).name,
        "columns": sample and list(sample.columns),
        "classes": sample and sample.classes,
    }
    view = module.build_view(controls, sample)
    return _encoder.encode({"controls": controls, "choices": choices} | view)


def create_app(user_sample: Sample | None = None) -> Starlette:
    """Create the application. `user_sample` is offered beside the built-in data."""

    async def handle_view(request: Request) -> Response:
        chapter = request.path_params["chapter"]
        if chapter not in CHAPTERS:
            return PlainTextResponse(f"There is no chapter {chapter!r}.", 404)
        try:
            # A view takes milliseconds and there is one user, so it runs on the event loop.
            body = render_view(chapter, await request.body(), user_sample)
        except InputError as error:
            return PlainTextResponse(str(error), 400)
        return Response(body, media_type="application/json")

    # The Windows registry may map .js to text/plain, which browsers reject for modules.
    mimetypes.add_type("text/javascript", ".js")
    stylesheet, read_plotly = theme.read_asset("theme.css"), cache(theme.read_plotly_script)
    return Starlette(
        routes=[
            Route("/api/{chapter}", handle_view, methods=["POST"]),
            Route("/theme.css", lambda _: Response(stylesheet, media_type="text/css")),
            Route("/plotly.js", lambda _: Response(read_plotly(), media_type="text/javascript")),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"]),
            Middleware(_require_same_origin),
        ],
        max_body_size=MAX_BODY_BYTES,
    )


def _require_same_origin(app: ASGIApp) -> ASGIApp:
    """Reject cross-origin requests, and add SECURITY_HEADERS to every response."""

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        handler = app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            if headers.get("origin") not in (None, f"http://{headers['host']}"):
                handler = PlainTextResponse("Cross-origin requests are not allowed.", 403)
        await handler(scope, receive, send_with_headers)

    return handle_request
