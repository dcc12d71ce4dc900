"""Handles rerank requests."""

import asyncio
import uuid
from typing import Any, NamedTuple

import numpy as np
from starlette.exceptions import HTTPException

from iarnn_keras.inference.micro_batches import (
    estimate_pair_costs,
    estimate_text_bytes,
)
from iarnn_keras.inference.reranker import ListScores, RankedCandidate, Reranker
from iarnn_keras.server.metrics import Metrics
from iarnn_keras.server.query_log import QueryLog
from iarnn_keras.server.scheduler import Scheduler, Work
from iarnn_keras.server.schemas import RerankRequest

# A call takes 10 to 20 ms, which is how long a request waits for each larger one.
_BYTES_PER_CALL = 24_000


class _Query(NamedTuple):
    question: str
    texts: list[str]
    max_tokens: int


class RerankHandler:
    """Scores requests on a `Scheduler`, and formats the reply that each kind of client expects."""

    def __init__(self, reranker: Reranker, metrics: Metrics, log: QueryLog | None) -> None:
        self._reranker, self._info = reranker, reranker.scorer.info
        self._metrics, self._log = metrics, log
        self._scheduler = Scheduler(self._score_work, _BYTES_PER_CALL, reranker.scorer.thread_count)
        metrics.queue_depth.labels("rerank").set_function(lambda: self._scheduler.depth)
        reranker.rank("warm", ["up"] * 2000)  # Creates an interpreter for each thread.

    async def handle(self, request: RerankRequest, return_documents: bool) -> Any:
        """Returns the reply. `return_documents` is the route's default."""
        try:
            texts = request.get_texts()
        except ValueError as error:
            raise HTTPException(422, str(error)) from error
        limit = self._info.resolve_token_limit(
            request.max_tokens_per_doc, request.max_chunks_per_doc
        )
        ranking: list[RankedCandidate] = []
        truncated_count = token_count = 0
        if texts:
            scores, ranking = await self._rank(_Query(request.query, texts, limit), request)
            truncated_count = int(scores.truncated.sum())
            token_count = int(scores.token_counts.sum())
        warnings = [
            f"Ignored the field {name!r:.60}" for name in request.list_unknown_fields()[:10]
        ]
        if truncated_count:
            message = self._reranker.describe_truncation(truncated_count, limit)
            if request.truncate is False:
                raise HTTPException(413, f"`truncate` is false. {message}")
            warnings.insert(0, message)
            self._metrics.truncated_pairs.inc(truncated_count)
        if self._log and ranking:
            self._log.write_ranking(request.query, texts, ranking[0])

        if request.texts is not None:
            return [
                _format_result(item, request, "score")
                | ({"text": item["text"]} if request.return_documents else {})
                for item in ranking
            ]
        results = [_format_result(item, request, "relevance_score") for item in ranking]
        if return_documents if request.return_documents is None else request.return_documents:
            for result in results:
                document = (request.documents or [])[result["index"]]
                fields = document if isinstance(document, dict) else {}
                result["document"] = {"text": texts[result["index"]]} | fields
        return {
            "id": str(uuid.uuid4()),
            "model": self._info.name,
            "results": results,
            "usage": {"total_tokens": token_count},
            "meta": {"warnings": warnings} if warnings else {},
        }

    async def _rank(
        self, query: _Query, request: RerankRequest
    ) -> tuple[ListScores, list[RankedCandidate]]:
        costs = estimate_pair_costs(
            estimate_text_bytes([query.question], self._info.max_question_tokens),
            estimate_text_bytes(query.texts, query.max_tokens),
        )
        parts = await self._scheduler.submit(query, costs.tolist())
        scores = (
            ListScores(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
        )
        arguments = scores, query.texts, request.top_n or None, request.rank_fusion
        # Finding the spans in much text would block the event loop.
        if sum(map(len, query.texts)) > _BYTES_PER_CALL:
            return scores, await asyncio.to_thread(self._reranker.build_ranking, *arguments)
        return scores, self._reranker.build_ranking(*arguments)

    def _score_work(self, work: list[Work]) -> list[ListScores]:
        lists = [query.texts[items] for query, items in work]
        limits = np.repeat([query.max_tokens for query, _ in work], list(map(len, lists)))
        return self._reranker.score_lists([query.question for query, _ in work], lists, limits)


def _format_result(item: RankedCandidate, request: RerankRequest, score_key: str) -> dict[str, Any]:
    score = item.get("fusion_score", item["score"] if request.raw_scores else item["probability"])
    span = {"span_start": item["span_start"], "span_end": item["span_end"]}
    probability = {"probability": item["probability"]} if request.rank_fusion else {}
    return {"index": item["corpus_id"], score_key: score, **probability, **span}
