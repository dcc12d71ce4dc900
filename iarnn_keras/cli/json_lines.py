"""Answers a stream of JSON Lines."""

import json
import logging
import sys
from collections.abc import Callable, Mapping
from typing import Any

from iarnn_keras import json_api

type Handler = Callable[[Any], Mapping[str, Any]]

logger = logging.getLogger(__name__)


def answer_standard_input(answer_request: Handler) -> None:
    """Prints a line for each line that isn't blank."""
    for line_number, line in enumerate(sys.stdin.buffer, start=1):
        if line.strip():
            print(_handle_line(answer_request, line, line_number), flush=True)


def _handle_line(answer_request: Handler, line: bytes, line_number: int) -> str:
    """Returns the reply to one line of JSON, which for an invalid line has an `error`."""
    body = None
    try:
        reply = answer_request(body := json.loads(line))
        return json.dumps(
            {k: body[k] for k in body if k not in json_api.DOCUMENT_FIELDS} | dict(reply)
        )
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg}"
    except RecursionError:
        body, cause = None, "JSON nested too deeply"
    except ValueError as error:
        cause = str(error)
    logger.warning("standard input, line %d: %s", line_number, cause)
    request_id = {"id": body["id"]} if isinstance(body, dict) and "id" in body else {}
    return json.dumps({**request_id, "line": line_number, "error": cause})
