"""The routes of the HTTP API, and what they share: access control, errors and metrics."""

import asyncio
import functools
import json
import logging
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import TYPE_CHECKING, Any

import prometheus_client
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from iarnn_keras.errors import InputError
from iarnn_keras.inference.scorer import Scorer
from iarnn_keras.server.access import check_api_key, check_host
from iarnn_keras.server.bodies import BodyReader
from iarnn_keras.server.metrics import Metrics
from iarnn_keras.server.query_log import QueryLog
from iarnn_keras.server.questions import AskHandler, SearchHandler
from iarnn_keras.server.reloading import FaqReloader
from iarnn_keras.server.rerank import MAX_DOCUMENTS, RerankHandler
from iarnn_keras.server.scheduler import QueueFullError
from iarnn_keras.version import __version__

if TYPE_CHECKING:
    from iarnn_keras.search.index import DocumentIndex

# Whether each route's reply has the documents by default, as Jina's does.
_RERANK_PATHS = {"/v2/rerank": False, "/v1/rerank": True, "/rerank": True}
_RETRY_HEADERS = {"Retry-After": "1"}
_CLIENT_CLOSED = 499

Endpoint = Callable[[Request], Awaitable[Response]]

logger = logging.getLogger(__name__)


def create_app(
    scorer: Scorer,
    reloader: FaqReloader | None = None,
    api_key: str | None = None,
    log: QueryLog | None = None,
    index: DocumentIndex | None = None,
) -> Starlette:
    """Returns the ASGI app, with the model warmed up. With no key, it answers only on loopback.

    `log` gets one kind of query: the FAQ's, or else the searches, or else the rerank requests.
    """
    metrics, bodies = Metrics(reloader), BodyReader()
    versions = {"version": __version__, "model": scorer.info.name, "model_version": scorer.version}

    def build_route(path: str, method: str, endpoint: Endpoint) -> Route:
        latency = metrics.latency.labels(path)

        async def handle(request: Request) -> Response:
            start = time.perf_counter()
            try:
                if api_key is None:
                    check_host(request.headers)
                elif path != "/health":
                    check_api_key(request.headers, api_key)
                response = await endpoint(request)
            except (Exception, asyncio.CancelledError) as error:
                response = _create_error_response(request, error)
            metrics.requests.labels(path, response.status_code).inc()
            latency.observe(time.perf_counter() - start)
            return response

        return Route(path, handle, methods=[method])

    def build_post_route(path: str, handler: Callable[[Any], Any]) -> Route:
        async def handle(request: Request) -> Response:
            async with bodies.read(request) as body:
                return _create_response(await _run_while_connected(request, handler(body)))

        return build_route(path, "POST", handle)

    async def get_health(request: Request) -> Response:
        health: dict[str, Any] = {"status": "ok", **versions}
        if reloader:
            health |= {"faq_entries": len(reloader.faq), "faq_stale": reloader.is_stale}
            health["faq_model"] = reloader.faq.scorer.info.name
        if index is not None:
            health["passages"] = len(index)
        return _create_response(health)

    async def get_info(request: Request) -> Response:
        """Describes the model as text-embeddings-inference does, which Dify requires."""
        return _create_response(
            {
                "model_id": scorer.info.name,
                "model_type": {"reranker": {"id2label": {"0": "LABEL_0"}}},
                "max_input_length": scorer.info.max_answer_tokens,
                "max_client_batch_size": MAX_DOCUMENTS,
                "version": __version__,
            }
        )

    async def get_metrics(request: Request) -> Response:
        content = prometheus_client.generate_latest(metrics.registry)
        return Response(content, media_type=prometheus_client.CONTENT_TYPE_PLAIN_0_0_4)

    rerank = RerankHandler(scorer, metrics, None if reloader or index else log).handle
    routes = [
        build_post_route(path, functools.partial(rerank, return_documents=default))
        for path, default in _RERANK_PATHS.items()
    ]
    ask = AskHandler(reloader, metrics, log) if reloader else None
    search = SearchHandler(index, metrics, None if reloader else log) if index else None
    routes += [
        build_post_route("/ask", ask.handle if ask else _create_disabled_handler("--answers")),
        build_post_route(
            "/search", search.handle if search else _create_disabled_handler("--documents")
        ),
        build_route("/health", "GET", get_health),
        build_route("/info", "GET", get_info),
        build_route("/metrics", "GET", get_metrics),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _create_error_response})


def _create_disabled_handler(flag: str) -> Callable[[Any], Any]:
    def reject(body: Any) -> None:
        raise HTTPException(404, f"The server was started without {flag}")

    return reject


async def _run_while_connected(request: Request, work: Coroutine[Any, Any, Any]) -> Any:
    """Awaits `work`, and cancels it if the client disconnects. The body must have been read."""
    try:
        async with asyncio.timeout(None) as scope:

            async def expire_on_disconnect() -> None:
                await request.receive()
                scope.reschedule(0)

            watcher = asyncio.create_task(expire_on_disconnect())
            try:
                return await work
            finally:
                watcher.cancel()
    except TimeoutError as error:
        raise ClientDisconnect from error


def _create_error_response(request: Request, error: BaseException) -> Response:
    headers: Mapping[str, str] | None = _RETRY_HEADERS
    match error:
        case HTTPException():
            status, message, headers = error.status_code, error.detail, error.headers
        case InputError():
            status, message, headers = 422, str(error), None
        case QueueFullError():
            status, message = 429, "The queue is full. Try again"
        case asyncio.CancelledError():
            status, message = 503, "The server is shutting down"
        case ClientDisconnect():
            status, message = _CLIENT_CLOSED, "The client disconnected"
        case _:
            # Only the type and the stack are logged, as an error's message may quote a request.
            stack = "".join(traceback.format_tb(error.__traceback__))
            logger.error("%s in %s\n%s", type(error).__name__, request.scope["path"], stack)
            status, message, headers = 500, "Internal server error", None
    # Cohere's clients read `message`, and Jina's read `detail`.
    return _create_response({"message": message, "detail": message}, status, headers)


def _create_response(
    value: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Returns `value` as ASCII-only JSON, which can hold even a lone surrogate."""
    return Response(json.dumps(value), status, headers, "application/json")
