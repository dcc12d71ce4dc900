"""Runs `iarnn rank`."""

import json
import logging
import sys
from typing import Any

from absl import flags

from iarnn_keras.cli import options, output
from iarnn_keras.errors import InputError
from iarnn_keras.inference import requests
from iarnn_keras.inference.arguments import check_token_limit, check_top_k, resolve_threshold
from iarnn_keras.inference.faq import Faq, merge_columns
from iarnn_keras.inference.loading import load_scorer
from iarnn_keras.inference.model_selection import select_scorer
from iarnn_keras.inference.ranking import log_truncation, score_lists

logger = logging.getLogger(__name__)


def run(values: flags.FlagValues) -> None:
    if values.question is not None:
        options.get_required(values, "answers")
    check_top_k(values.top_k)
    check_token_limit(values.max_answer_tokens)
    defaults = requests.Request(
        top_k=values.top_k,
        threshold=values.threshold,
        where=_parse_where(values.where) if values.where else None,
        rank_fusion=values.rank_fusion,
        max_tokens_per_doc=values.max_answer_tokens,
    )
    rows, scorer = (
        options.read_answers(values),
        load_scorer(values.model, None, values.thread_count),
    )
    faq = Faq(rows, scorer) if any(row.question for row in rows) else None
    default_threshold = faq.threshold if faq else scorer.info.calibration.threshold
    threshold = resolve_threshold(values.threshold, default_threshold)
    answers = [row.answer for row in rows]

    def answer_request(body: Any) -> dict[str, Any]:
        """Ranks the request's own candidates, or else `--answers`."""
        request = requests.parse_request(body, defaults)
        if request.documents is None and faq:
            return {k: v for k, v in requests.ask_faq(faq, request).items() if k != "answer"}
        if request.documents is None:
            if not answers:
                raise InputError('expected a list of "candidates", or --answers')
            request = request._replace(documents=answers, texts=answers)
        selected = select_scorer(scorer, request.question, request.texts)
        limit = request.resolve_token_limit(selected)
        (scores,) = score_lists(selected, [request.question], [request.texts], limit)
        log_truncation(selected, scores.truncated.sum(), limit)
        reply: Any = requests.rank_candidates(selected, request, scores)
        for i, item in enumerate(reply["ranking"]):
            if isinstance(document := (request.documents or ())[item["corpus_id"]], dict):
                reply["ranking"][i] = merge_columns(item, document, exclude="text")
        return reply

    if values.question is not None:
        output.print_ranking(answer_request({"question": values.question}), threshold)
        return
    for line_number, line in enumerate(sys.stdin.buffer, start=1):
        if line.strip():
            print(_handle_line(answer_request, line, line_number), flush=True)


def _handle_line(answer_request: Any, line: bytes, line_number: int) -> str:
    """Returns the reply to one line of JSON, which for an invalid line has an `error`."""
    body = None
    try:
        reply = answer_request(body := json.loads(line))
        return json.dumps({k: body[k] for k in body if k not in requests.DOCUMENT_FIELDS} | reply)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg}"
    except RecursionError:
        body, cause = None, "JSON nested too deeply"
    except ValueError as error:
        cause = str(error)
    logger.warning("standard input, line %d: %s", line_number, cause)
    request_id = {"id": body["id"]} if isinstance(body, dict) and "id" in body else {}
    return json.dumps({**request_id, "line": line_number, "error": cause})


def _parse_where(conditions: list[str]) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for name, separator, value in (condition.partition("=") for condition in conditions):
        if not separator:
            raise InputError(f"--where must be COLUMN=VALUE. Received: {name!r}")
        where.setdefault(name, []).append(value)
    return where
