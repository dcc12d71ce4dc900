"""Handles rerank requests."""

import asyncio
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from starlette.exceptions import HTTPException

from iarnn_keras import json_api
from iarnn_keras.errors import InputError
from iarnn_keras.inference.micro_batches import estimate_pair_costs, estimate_text_bytes
from iarnn_keras.inference.model_selection import load_multilingual, needs_multilingual
from iarnn_keras.inference.ranking import (
    ListScores,
    RankedCandidate,
    describe_truncation,
    rank_lists,
    score_lists,
)
from iarnn_keras.inference.scorer import Scorer
from iarnn_keras.server.metrics import Metrics
from iarnn_keras.server.query_log import QueryLog
from iarnn_keras.server.scheduler import Scheduler, Work

MAX_DOCUMENTS = 10_000
# A call takes 10 to 20 ms, which is how long a request waits for each larger one.
_BYTES_PER_CALL = 24_000
_RETURN_FIELDS = ("return_documents", "return_text")
_KNOWN_FIELDS = json_api.RERANK_FIELDS | {
    *(*_RETURN_FIELDS, "raw_scores", "truncate", "truncation_direction"),
    *("model", "user", "priority", "request_id"),  # These can't change a result.
}


class _Query(NamedTuple):
    scorer: Scorer
    question: str
    texts: Sequence[str]
    max_tokens: int


class RerankHandler:
    """Takes Cohere's, Jina's and vLLM's request or, with `texts`, text-embeddings-inference's."""

    def __init__(self, scorer: Scorer, metrics: Metrics, log: QueryLog | None) -> None:
        self._scorer, self._metrics, self._log = scorer, metrics, log
        self._scheduler = Scheduler(self._score_work, _BYTES_PER_CALL, scorer.thread_count)
        metrics.queue_depth.labels("rerank").set_function(lambda: self._scheduler.depth)
        rank_lists(scorer, ["warm"], ["up"] * 2000)  # Creates an interpreter for each thread.

    async def handle(self, body: Any, return_documents: bool) -> Any:
        """Returns the reply, or raises `InputError`. `return_documents` is the route's default."""
        request = _parse_body(body)
        scorer = self._scorer
        if needs_multilingual(scorer, request.question, request.texts):
            scorer = await asyncio.to_thread(load_multilingual, scorer.thread_count)
        has_texts = body.get("texts") is not None
        raw_scores = json_api.get_flag(body, ["raw_scores"])
        has_documents = json_api.get_flag(body, _RETURN_FIELDS, return_documents and not has_texts)
        may_truncate = json_api.get_flag(body, ["truncate"], True)
        limit = request.resolve_token_limit(scorer)
        ranking: list[RankedCandidate] = []
        truncated_count = token_count = 0
        if request.texts:
            scores, ranking = await self._rank_request(scorer, request, limit)
            truncated_count = int(scores.truncated.sum())
            token_count = int(scores.token_counts.sum())
        unknown = [name for name in body if body[name] is not None and name not in _KNOWN_FIELDS]
        warnings = [f"Ignored the field {name!r:.60}" for name in unknown[:10]]
        if truncated_count:
            message = describe_truncation(scorer.info, truncated_count, limit)
            if not may_truncate:
                raise HTTPException(413, f"`truncate` is false. {message}")
            warnings.insert(0, message)
            self._metrics.truncated_pairs.inc(truncated_count)
        if self._log and ranking:
            self._log.write_ranking(request.question, request.texts, ranking[0])

        score_key = "score" if has_texts else "relevance_score"
        results = [_format_result(item, score_key, bool(raw_scores)) for item in ranking]
        for result in results if has_documents else ():
            document = (request.documents or ())[result["index"]]
            text = request.texts[result["index"]]
            fields = {"text": text} | (document if isinstance(document, dict) else {})
            result |= {"text": text} if has_texts else {"document": fields}
        if has_texts:
            return results
        return {
            "id": str(uuid.uuid4()),
            "model": scorer.info.name,
            "results": results,
            "usage": {"total_tokens": token_count},
            "meta": {"warnings": warnings} if warnings else {},
        }

    async def _rank_request(
        self, scorer: Scorer, request: json_api.Request, limit: int
    ) -> tuple[ListScores, list[RankedCandidate]]:
        costs = estimate_pair_costs(
            estimate_text_bytes([request.question], scorer.info.max_question_tokens),
            estimate_text_bytes(request.texts, limit),
        )
        query = _Query(scorer, request.question, request.texts, limit)
        parts = await self._scheduler.submit(query, costs.tolist())
        scores = (
            ListScores(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
        )
        # Finding the spans in much text would block the event loop.
        if sum(map(len, request.texts)) > _BYTES_PER_CALL:
            reply = await asyncio.to_thread(json_api.rank_candidates, scorer, request, scores)
        else:
            reply = json_api.rank_candidates(scorer, request, scores)
        return scores, reply["ranking"]

    def _score_work(self, work: list[Work]) -> list[ListScores]:
        lists = [query.texts[items] for query, items in work]
        limits = np.repeat([query.max_tokens for query, _ in work], list(map(len, lists)))
        scorers = [query.scorer for query, _ in work]
        return score_lists(scorers, [query.question for query, _ in work], lists, limits)


def _parse_body(body: Any) -> json_api.Request:
    request = json_api.parse_request(body)
    if request.documents is None or len(request.documents) > MAX_DOCUMENTS:
        raise InputError(f'expected a list of at most {MAX_DOCUMENTS} "documents" or "texts"')
    if request.rank_fusion and json_api.get_flag(body, ["raw_scores"]):
        raise InputError("`raw_scores` would be out of order with `rank_fusion`")
    if body.get("truncation_direction") not in (None, "Right", "right"):
        raise InputError('"truncation_direction" must be "right"')
    return request._replace(threshold=None, where=None)  # The reply warns that they are ignored.


def _format_result(item: RankedCandidate, score_key: str, raw_scores: bool) -> dict[str, Any]:
    score = item.get("fusion_score", item["score"] if raw_scores else item["probability"])
    span = {"span_start": item["span_start"], "span_end": item["span_end"]}
    probability = {"probability": item["probability"]} if "fusion_score" in item else {}
    return {"index": item["corpus_id"], score_key: score, **probability, **span}
