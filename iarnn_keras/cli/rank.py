"""Runs `iarnn rank`."""

from typing import Any

from absl import flags

from iarnn_keras import json_api
from iarnn_keras.cli import options, output
from iarnn_keras.cli.json_lines import answer_standard_input
from iarnn_keras.errors import InputError
from iarnn_keras.faq.bot import Faq
from iarnn_keras.inference.arguments import check_token_limit, check_top_k, resolve_threshold
from iarnn_keras.inference.loading import load_scorer
from iarnn_keras.inference.model_selection import select_scorer
from iarnn_keras.inference.ranking import add_document_fields, log_truncation, score_lists


def run(values: flags.FlagValues) -> None:
    if values.question is not None:
        options.get_required(values, "answers")
    check_top_k(values.top_k)
    check_token_limit(values.max_answer_tokens)
    defaults = json_api.Request(
        top_k=values.top_k,
        threshold=values.threshold,
        where=_parse_where(values.where) if values.where else None,
        rank_fusion=values.rank_fusion,
        max_tokens_per_doc=values.max_answer_tokens,
    )
    rows = options.read_answers(values)
    scorer = load_scorer(values.model, thread_count=values.thread_count)
    faq = Faq(rows, scorer) if any(row.question for row in rows) else None
    default_threshold = faq.threshold if faq else scorer.info.calibration.threshold
    threshold = resolve_threshold(values.threshold, default_threshold)
    answers = [row.answer for row in rows]

    def answer_request(body: Any) -> dict[str, Any]:
        """Ranks the request's own candidates, or else `--answers`."""
        request = json_api.parse_request(body, defaults)
        if request.documents is None and faq:
            return {k: v for k, v in json_api.ask_faq(faq, request).items() if k != "answer"}
        if request.documents is None:
            if not answers:
                raise InputError('expected a list of "candidates", or --answers')
            request = request._replace(documents=answers, texts=answers)
        selected = select_scorer(scorer, request.question, request.texts)
        limit = request.resolve_token_limit(selected)
        (scores,) = score_lists(selected, [request.question], [request.texts], limit)
        log_truncation(selected, scores.truncated.sum(), limit)
        reply: Any = json_api.rank_candidates(selected, request, scores)
        add_document_fields(reply["ranking"], request.documents or ())
        return reply

    if values.question is not None:
        output.print_ranking(answer_request({"question": values.question}), threshold)
    else:
        answer_standard_input(answer_request)


def _parse_where(conditions: list[str]) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for name, separator, value in (condition.partition("=") for condition in conditions):
        if not separator:
            raise InputError(f"--where must be COLUMN=VALUE. Received: {name!r}")
        where.setdefault(name, []).append(value)
    return where
