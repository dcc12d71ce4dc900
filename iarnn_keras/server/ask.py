"""Handles questions to the FAQ."""

from typing import Any

from starlette.exceptions import HTTPException

from iarnn_keras.errors import InputError
from iarnn_keras.inference.faq import Decision, Faq
from iarnn_keras.server.metrics import Metrics
from iarnn_keras.server.query_log import QueryLog
from iarnn_keras.server.reloading import FaqReloader
from iarnn_keras.server.scheduler import Scheduler, Work
from iarnn_keras.server.schemas import AskRequest

_QUESTIONS_PER_CALL = 4


class AskHandler:
    """Asks the FAQ that is in service when a request's turn comes."""

    def __init__(self, reloader: FaqReloader, metrics: Metrics, log: QueryLog | None) -> None:
        self._reloader, self._metrics, self._log = reloader, metrics, log
        self._scheduler = Scheduler(self._decide_work, _QUESTIONS_PER_CALL)
        metrics.queue_depth.labels("ask").set_function(lambda: self._scheduler.depth)

    async def handle(self, request: AskRequest) -> dict[str, Any]:
        """Returns the `Decision`, with `has_answer`."""
        (decision,) = await self._scheduler.submit(request, [1])
        if isinstance(decision, InputError):
            raise HTTPException(422, str(decision))
        self._metrics.decisions.labels(decision.status).inc()
        return {"has_answer": decision.answer is not None, **decision._asdict()}

    def _decide_work(self, work: list[Work]) -> list[Decision | InputError]:
        return [self._decide(self._reloader.faq, request) for request, _ in work]

    def _decide(self, faq: Faq, request: AskRequest) -> Decision | InputError:
        try:
            decision = faq.decide(**dict(request))
        except InputError as error:
            return error
        if self._log:
            self._log.write_decision(request, decision, faq)
        return decision
