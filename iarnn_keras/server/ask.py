"""Handles questions to the FAQ."""

from typing import Any

from iarnn_keras.errors import InputError
from iarnn_keras.inference.faq import Faq
from iarnn_keras.inference.requests import FaqReply, Request, ask_faq, get_count, parse_request
from iarnn_keras.server.metrics import Metrics
from iarnn_keras.server.query_log import QueryLog
from iarnn_keras.server.reloading import FaqReloader
from iarnn_keras.server.scheduler import Scheduler, Work

MAX_TOP_K = 100
_FIELDS = ("question", "top_k", "threshold", "where")
_QUESTIONS_PER_CALL = 4


class AskHandler:
    """Asks the FAQ that is in service when a request's turn comes."""

    def __init__(self, reloader: FaqReloader, metrics: Metrics, log: QueryLog | None) -> None:
        self._reloader, self._metrics, self._log = reloader, metrics, log
        self._scheduler = Scheduler(self._answer_work, _QUESTIONS_PER_CALL)
        metrics.queue_depth.labels("ask").set_function(lambda: self._scheduler.depth)

    async def handle(self, body: Any) -> FaqReply:
        """Returns the reply to a JSON body, or raises `InputError`."""
        request = parse_request(body, Request(top_k=1))
        if unknown := [name for name in body if name not in _FIELDS]:
            raise InputError(f"{unknown[0]!r:.60} isn't one of the fields {', '.join(_FIELDS)}")
        if (get_count(body, ["top_k"], low=1) or 1) > MAX_TOP_K:
            raise InputError(f'"top_k" must be at most {MAX_TOP_K}')
        (reply,) = await self._scheduler.submit(request, [1])
        if isinstance(reply, InputError):
            raise reply
        self._metrics.decisions.labels(reply["status"]).inc()
        return reply

    def _answer_work(self, work: list[Work]) -> list[FaqReply | InputError]:
        return [self._answer(self._reloader.faq, request) for request, _ in work]

    def _answer(self, faq: Faq, request: Request) -> FaqReply | InputError:
        try:
            reply = ask_faq(faq, request)
        except InputError as error:
            return error
        if self._log:
            self._log.write_faq_reply(request, reply, faq)
        return reply
