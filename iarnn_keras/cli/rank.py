"""Runs `iarnn rank`."""

import json
import logging
import sys
from typing import Any

from absl import flags

from iarnn_keras.cli import options, output
from iarnn_keras.errors import InputError
from iarnn_keras.inference.faq import Faq, merge_columns
from iarnn_keras.inference.reranker import (
    Reranker,
    check_token_limit,
    check_top_k,
    has_answer,
    resolve_threshold,
)

logger = logging.getLogger(__name__)


def run(values: flags.FlagValues) -> None:
    if values.question is not None:
        options.get_required(values, "answers")
    handler = _RequestHandler(values)
    if values.question is not None:
        output.print_ranking(handler.rank(values.question, None, {}), handler.threshold)
        return
    for line_number, line in enumerate(sys.stdin.buffer, start=1):
        if line.strip():
            print(handler.handle_line(line, line_number), flush=True)


class _RequestHandler:
    """Ranks a request's own candidates, or else `--answers`."""

    def __init__(self, values: flags.FlagValues) -> None:
        check_top_k(values.top_k)
        check_token_limit(values.max_answer_tokens)
        rows = options.read_answers(values)
        self._reranker = Reranker(values.model, thread_count=values.thread_count)
        is_faq = any(row.question for row in rows)
        self._faq = Faq(rows, self._reranker) if is_faq else None
        self.threshold = resolve_threshold(
            values.threshold, (self._faq or self._reranker).threshold
        )
        self._answers = [row.answer for row in rows]
        self._defaults = {
            "top_k": values.top_k,
            "threshold": values.threshold,
            "where": _parse_where(values.where) if values.where else None,
            "rank_fusion": values.rank_fusion,
            "max_tokens_per_doc": values.max_answer_tokens,
            "max_chunks_per_doc": None,
        }

    def rank(
        self, question: str, candidates: list[Any] | None, request: dict[str, Any]
    ) -> dict[str, Any]:
        """Returns the fields of the reply. The request's options override the flags."""
        request = {"top_k": request.get("top_n") or None} | request
        top_k, threshold, where, rank_fusion, *limits = (
            default if request.get(name) is None else request[name]
            for name, default in self._defaults.items()
        )
        if not isinstance(rank_fusion, bool):
            raise InputError('"rank_fusion" must be true or false')
        if not all(limit is None or (isinstance(limit, int) and limit > 0) for limit in limits):
            raise InputError(
                '"max_tokens_per_doc" and "max_chunks_per_doc" must be positive integers'
            )
        if candidates is None and self._faq:
            if rank_fusion or any(limits):
                raise InputError("Rank fusion and token limits apply to candidates, not to an FAQ")
            decision = self._faq.decide(question, top_k, where, threshold)
            fields = {"status": decision.status, "suggestions": decision.suggestions}
            return {"ranking": decision.ranking, "has_answer": bool(decision.answer), **fields}
        if candidates is None and not self._answers:
            raise InputError('expected a list of "candidates", or --answers')
        if where is not None:
            raise InputError("`where` applies to an FAQ, not to candidates")
        texts = self._answers if candidates is None else candidates
        limit = self._reranker.scorer.info.resolve_token_limit(*limits)
        ranking = self._reranker.rank(
            question, texts, top_k, rank_fusion=rank_fusion, max_answer_tokens=limit
        )
        threshold = resolve_threshold(threshold, self._reranker.threshold)
        return {"ranking": ranking, "has_answer": has_answer(ranking, threshold)}

    def handle_line(self, line: bytes, line_number: int) -> str:
        """Returns the reply to one line of JSON, which for an invalid line has an `error`."""
        request = None
        try:
            request = json.loads(line)
            return json.dumps(self._handle_request(request))
        except json.JSONDecodeError as error:
            cause = f"not valid JSON: {error.msg}"
        except RecursionError:
            request, cause = None, "JSON nested too deeply"
        except ValueError as error:
            cause = str(error)
        logger.warning("standard input, line %d: %s", line_number, cause)
        request_id = {"id": request["id"]} if isinstance(request, dict) and "id" in request else {}
        return json.dumps({**request_id, "line": line_number, "error": cause})

    def _handle_request(self, request: Any) -> dict[str, Any]:
        if not isinstance(request, dict) or not request.keys() & {"question", "query"}:
            raise InputError('expected an object with a "question" or a "query"')
        items = request.pop("candidates" if "candidates" in request else "documents", None)
        if not isinstance(items, list | None):
            raise InputError('expected a list of "candidates"')
        texts = items and [item.get("text") if isinstance(item, dict) else item for item in items]
        question = request["question" if "question" in request else "query"]
        reply = self.rank(question, texts, request)
        if items:
            fields = [item if isinstance(item, dict) else {} for item in items]
            reply["ranking"] = [
                merge_columns(r, fields[r["corpus_id"]], exclude="text") for r in reply["ranking"]
            ]
        return request | reply


def _parse_where(conditions: list[str]) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for name, separator, value in (condition.partition("=") for condition in conditions):
        if not separator:
            raise InputError(f"--where must be COLUMN=VALUE. Received: {name!r}")
        where.setdefault(name, []).append(value)
    return where
