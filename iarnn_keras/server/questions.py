"""Handles questions to the FAQ and to the documents."""

import abc
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iarnn_keras import json_api
from iarnn_keras.errors import InputError
from iarnn_keras.server.metrics import Metrics
from iarnn_keras.server.query_log import QueryLog
from iarnn_keras.server.reloading import FaqReloader
from iarnn_keras.server.scheduler import Scheduler, Work

if TYPE_CHECKING:
    from iarnn_keras.search.index import DocumentIndex

MAX_TOP_K = 100
_FIELDS = ("question", "top_k", "threshold", "where")
_QUESTIONS_PER_CALL = 4


class _QuestionHandler(abc.ABC):
    """Validates a request, and answers it on a worker thread when its turn comes."""

    def __init__(self, name: str, metrics: Metrics, top_k: int, worker_count: int) -> None:
        self._defaults = json_api.Request(top_k=top_k)
        self._scheduler = Scheduler(self._answer_work, _QUESTIONS_PER_CALL, worker_count)
        metrics.queue_depth.labels(name).set_function(lambda: self._scheduler.depth)

    async def handle(self, body: Any) -> Any:
        """Returns the reply to a JSON body, or raises `InputError`."""
        request = json_api.parse_request(body, self._defaults)
        if unknown := [name for name in body if name not in _FIELDS]:
            raise InputError(f"{unknown[0]!r:.60} isn't one of the fields {', '.join(_FIELDS)}")
        if (json_api.get_count(body, ["top_k"], low=1) or 1) > MAX_TOP_K:
            raise InputError(f'"top_k" must be at most {MAX_TOP_K}')
        (reply,) = await self._scheduler.submit(request, [1])
        if isinstance(reply, InputError):
            raise reply
        return reply

    @abc.abstractmethod
    def answer_request(self, request: json_api.Request) -> Any:
        """Returns the reply, or raises `InputError`."""

    def _answer_work(self, work: list[Work]) -> list[Any]:
        replies = []
        for request, _ in work:
            try:
                replies.append(self.answer_request(request))
            except InputError as error:
                replies.append(error)
        return replies


class AskHandler(_QuestionHandler):
    """Asks the FAQ that is in service."""

    def __init__(self, reloader: FaqReloader, metrics: Metrics, log: QueryLog | None) -> None:
        super().__init__("ask", metrics, top_k=1, worker_count=1)
        self._reloader, self._metrics, self._log = reloader, metrics, log

    def answer_request(self, request: json_api.Request) -> json_api.FaqReply:
        faq = self._reloader.faq
        reply = json_api.ask_faq(faq, request)
        self._metrics.decisions.labels(reply["status"]).inc()
        if self._log:
            self._log.write_faq_reply(request, reply, faq)
        return reply


class SearchHandler(_QuestionHandler):
    """Searches the documents. Paths are relative to their directory, which clients don't learn."""

    def __init__(self, index: DocumentIndex, metrics: Metrics, log: QueryLog | None) -> None:
        # A second worker answers while the first indexes changed files.
        super().__init__("search", metrics, top_k=3, worker_count=max(2, index.scorer.thread_count))
        self._index, self._log = index, log

    def answer_request(self, request: json_api.Request) -> json_api.SearchReply:
        reply = json_api.search_documents(self._index, request)
        for result in reply["ranking"]:
            result["path"] = Path(result["path"]).relative_to(self._index.source.root).as_posix()
        if self._log:
            self._log.write_search_reply(request.question, reply)
        return reply
