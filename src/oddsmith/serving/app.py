"""The ASGI application: /predict, /health and /openapi.json."""

import logging
import traceback
from codecs import BOM_UTF8
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from oddsmith.errors import InputError
from oddsmith.serialization.artifact import ModelArtifact
from oddsmith.serving.openapi import MAX_BODY_BYTES, MAX_REASONS, build_openapi_document
from oddsmith.serving.scoring import RecordScorer

_MAX_INLINE_BYTES = 20_000  # a smaller body is scored sooner than a thread could take it

logger = logging.getLogger(__name__)


def create_app(artifact: ModelArtifact) -> Starlette:
    """Create the service for one model, with its kernels loaded."""
    openapi_document, scorer = build_openapi_document(artifact), RecordScorer(artifact)
    scorer.warm_up()

    def score_body(body: bytes, reason_count: int) -> Response:
        predictions, diagnostics = scorer.score(_decode_records(body), reason_count)
        warnings = list(map(str, diagnostics))
        return _encode_response(
            {"predictions": predictions, "warnings": warnings, "diagnostics": diagnostics}
        )

    async def predict(request: Request) -> Response:
        reason_count, body = _parse_reason_count(request), await _read_body(request)
        try:
            if len(body) <= _MAX_INLINE_BYTES:
                return score_body(body, reason_count)
            return await run_in_threadpool(score_body, body, reason_count)
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        except HTTPException:
            raise
        except Exception as error:
            # The exception's message may quote a row, so log only its type and its stack.
            stack = "".join(traceback.format_tb(error.__traceback__))
            logger.error("Scoring failed with %s:\n%s", type(error).__name__, stack)
            raise HTTPException(500, "Scoring failed: see the server's log.") from None

    async def get_health(request: Request) -> Response:
        return _encode_response({"status": "ok"})

    async def get_openapi_document(request: Request) -> Response:
        return _encode_response(openapi_document)

    return Starlette(
        routes=[
            Route("/predict", predict, methods=["POST"]),
            Route("/health", get_health),
            Route("/openapi.json", get_openapi_document),
        ],
        exception_handlers={HTTPException: _handle_http_error},
    )


def _parse_reason_count(request: Request) -> int:
    if not request.scope["query_string"]:
        return 0
    if unknown := request.query_params.keys() - {"reasons"}:
        raise HTTPException(422, f"Unknown query parameter {min(unknown)!r}: expected 'reasons'.")
    text = request.query_params.get("reasons", "0")
    if text not in map(str, range(MAX_REASONS + 1)):
        raise HTTPException(422, f"'reasons' must be an integer from 0 to {MAX_REASONS}.")
    return int(text)


async def _read_body(request: Request) -> bytes:
    """Read at most MAX_BODY_BYTES. Starlette's `max_body_size` would reply without the limit."""
    body = bytearray()
    declared_size = int(request.headers.get("content-length", 0))
    try:
        async for chunk in request.stream():
            body += chunk
            if max(declared_size, len(body)) > MAX_BODY_BYTES:
                raise HTTPException(
                    413, f"The body is over the limit of {MAX_BODY_BYTES:,} bytes. Send fewer rows."
                )
    except ClientDisconnect:
        raise HTTPException(400, "The client disconnected before the body ended.") from None
    return bytes(body).removeprefix(BOM_UTF8)


def _decode_records(body: bytes) -> list[dict[str, Any]]:
    try:
        records = msgspec.json.decode(body, type=dict[str, Any] | list[dict[str, Any]])
    except msgspec.ValidationError as error:
        raise HTTPException(422, f"The body must be a row or an array of rows: {error}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HTTPException(400, f"The body is not valid JSON: {error}.") from None
    except RecursionError:
        raise HTTPException(422, "The body is nested too deeply.") from None
    return [records] if isinstance(records, dict) else records


async def _handle_http_error(request: Request, error: Any) -> Response:
    response = _encode_response({"error": error.detail}, error.status_code)
    response.headers.update(error.headers or {})
    return response


def _encode_response(content: object, status_code: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status_code, media_type="application/json")
