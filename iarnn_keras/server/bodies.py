"""Reads JSON bodies, within a limit for each and a limit for all of them."""

import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from iarnn_keras.server.scheduler import QueueFullError

MAX_BODY_BYTES, MAX_TOTAL_BYTES = 10_000_000, 100_000_000
_SMALL_BODY_BYTES = 50_000  # These are admitted even when large ones have filled the server.
_TOO_LARGE = f"The body is larger than the limit of {MAX_BODY_BYTES:,} bytes"
_NOT_JSON = "Expected valid JSON, as Content-Type: application/json"


class BodyReader:
    """Counts the bytes of the requests in progress."""

    def __init__(self) -> None:
        self._total_bytes = 0

    @contextlib.asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[Any]:
        """Yields the body, which counts toward the total until the context ends."""
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        # A web page can send any other type to a loopback address without a CORS preflight.
        media_type = request.headers.get("content-type", "").partition(";")[0]
        if not media_type.rstrip().lower().endswith("json"):
            raise HTTPException(422, _NOT_JSON)
        content, size = bytearray(), 0
        try:
            async for chunk in request.stream():
                content += chunk
                size, self._total_bytes = len(content), self._total_bytes + len(chunk)
                if size > MAX_BODY_BYTES:
                    raise HTTPException(413, _TOO_LARGE)
                if size > _SMALL_BODY_BYTES and self._total_bytes > MAX_TOTAL_BYTES:
                    raise QueueFullError
            body = _parse_json(content)
            content.clear()
            yield body
        finally:
            self._total_bytes -= size


def _parse_json(content: bytearray) -> Any:
    try:
        return json.loads(content)
    except RecursionError as error:
        raise HTTPException(400, "The JSON is nested too deeply") from error
    except ValueError as error:
        raise HTTPException(422, _NOT_JSON) from error
