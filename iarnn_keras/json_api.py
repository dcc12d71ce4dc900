"""Parses and answers a JSON request, for both the commands and the server."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from iarnn_keras.errors import InputError
from iarnn_keras.examples import Where
from iarnn_keras.faq.bot import Faq, FaqResult
from iarnn_keras.inference.arguments import resolve_threshold
from iarnn_keras.inference.ranking import ListScores, RankedCandidate, build_ranking
from iarnn_keras.inference.scorer import Scorer

if TYPE_CHECKING:
    from iarnn_keras.search.index import DocumentIndex, SearchResult

# Each field, under every name that clients give it.
_QUESTION, DOCUMENT_FIELDS = ("question", "query"), ("candidates", "documents", "texts")
_TOP_K, _LIMITS = ("top_k", "top_n"), ("max_tokens_per_doc", "max_chunks_per_doc")
RERANK_FIELDS = frozenset(
    (*_QUESTION, *DOCUMENT_FIELDS, *_TOP_K, *_LIMITS, "rank_fields", "rank_fusion")
)
_FLAG_VALUES = {"true": True, "1": True, "false": False, "0": False}


class Request(NamedTuple):
    """A validated request. One with no `documents` is for an FAQ, or for stored answers."""

    question: str = ""
    documents: Sequence[Any] | None = None  # as the client sent them
    texts: Sequence[str] = ()
    top_k: int | None = None
    threshold: float | None = None
    where: Where | None = None
    rank_fusion: bool = False
    max_tokens_per_doc: int | None = None
    max_chunks_per_doc: int | None = None

    def resolve_token_limit(self, scorer: Scorer) -> int:
        """Returns how many tokens of each text are read."""
        return scorer.info.resolve_token_limit(self.max_tokens_per_doc, self.max_chunks_per_doc)


class RerankReply(TypedDict):
    """The reply to a request with candidates."""

    ranking: list[RankedCandidate]
    has_answer: bool
    model: str


class FaqReply(TypedDict):
    """A `Decision`, and whether it has an answer."""

    ranking: list[FaqResult]
    has_answer: bool
    status: str
    answer: FaqResult | None
    suggestions: list[FaqResult]


class SearchReply(TypedDict):
    """The reply to a question about documents."""

    ranking: list[SearchResult]
    has_answer: bool


def parse_request(body: Any, defaults: Request = Request()) -> Request:  # noqa: B008
    """Validates a JSON value. Raises `InputError`, naming the field but not its text."""
    if not isinstance(body, dict) or not isinstance(
        question := _get_first_field(body, _QUESTION)[1], str
    ):
        raise InputError('expected an object with text as its "question" or "query"')
    name, documents = _get_first_field(body, DOCUMENT_FIELDS)
    if sum(body.get(key) is not None for key in DOCUMENT_FIELDS) > 1:
        raise InputError('expected only one of "candidates", "documents" and "texts"')
    text_fields = body.get("rank_fields") or ["text"]
    if not isinstance(documents, list | None):
        raise InputError(f'expected a list of "{name}"')
    if not isinstance(text_fields, list) or not all(isinstance(key, str) for key in text_fields):
        raise InputError('"rank_fields" must be a list of names')
    top_k = get_count(body, _TOP_K)
    max_tokens, max_chunks = (get_count(body, [key], low) for low, key in enumerate(_LIMITS))
    return Request(
        question,
        documents,
        [
            item if isinstance(item, str) else _join_fields(item, text_fields, f"{name}.{i}")
            for i, item in enumerate(documents or ())
        ],
        top_k=defaults.top_k if top_k is None else top_k or None,
        threshold=defaults.threshold if body.get("threshold") is None else body["threshold"],
        where=defaults.where if body.get("where") is None else body["where"],
        rank_fusion=bool(get_flag(body, ["rank_fusion"], defaults.rank_fusion)),
        max_tokens_per_doc=max_tokens or defaults.max_tokens_per_doc,
        max_chunks_per_doc=max_chunks,
    )


def ask_faq(faq: Faq, request: Request) -> FaqReply:
    """Answers a request that has no candidates."""
    if request.rank_fusion or request.max_tokens_per_doc or request.max_chunks_per_doc:
        raise InputError("Rank fusion and token limits apply to candidates, not to an FAQ")
    decision = faq.decide(request.question, request.top_k, request.where, request.threshold)
    return FaqReply(
        ranking=decision.ranking,
        has_answer=decision.answer is not None,
        status=decision.status,
        answer=decision.answer,
        suggestions=decision.suggestions,
    )


def search_documents(index: DocumentIndex, request: Request) -> SearchReply:
    """Answers a request that has only a question, and any `top_k` and `threshold`."""
    if request != Request(request.question, None, [], request.top_k, request.threshold):
        raise InputError('a search takes only "question", "top_k" and "threshold"')
    threshold = resolve_threshold(request.threshold, index.threshold)
    ranking = index.search(request.question, request.top_k or 0)
    has_answer = any(result["probability"] >= threshold for result in ranking)
    return SearchReply(ranking=ranking, has_answer=has_answer)


def rank_candidates(scorer: Scorer, request: Request, scores: ListScores) -> RerankReply:
    """Answers a request from the `scores` of its texts, which the server computes in parts."""
    if request.where is not None:
        raise InputError("`where` applies to an FAQ, not to candidates")
    threshold = resolve_threshold(request.threshold, scorer.info.calibration.threshold)
    ranking = build_ranking(scorer, scores, request.texts, request.top_k, request.rank_fusion)
    has_answer = any(item["probability"] >= threshold for item in ranking)
    return RerankReply(ranking=ranking, has_answer=has_answer, model=scorer.info.name)


def get_count(body: Mapping[str, Any], names: Sequence[str], low: int = 0) -> int | None:
    """Returns an optional integer field, which a client may send as `3.0` or `"3"`."""
    name, value = _get_first_field(body, names)
    if value is None:
        return None
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        if float(value).is_integer() and float(value) >= low and not isinstance(value, bool):
            return int(float(value))
    raise InputError(f'"{name}" must be an integer of at least {low}')


def get_flag(
    body: Mapping[str, Any], names: Sequence[str], default: bool | None = None
) -> bool | None:
    """Returns an optional boolean field."""
    name, value = _get_first_field(body, names)
    if value is not None and str(value).lower() not in _FLAG_VALUES:
        raise InputError(f'"{name}" must be true or false')
    return default if value is None else _FLAG_VALUES[str(value).lower()]


def _get_first_field(body: Mapping[str, Any], names: Sequence[str]) -> tuple[str, Any]:
    """Returns the first of `names` that has a value, and that value."""
    for name in names:
        if (value := body.get(name)) is not None:
            return name, value
    return names[0], None


def _join_fields(document: Any, names: Sequence[str], location: str) -> str:
    values = [document.get(name) for name in names] if isinstance(document, dict) else []
    values = [item for v in values for item in (v if isinstance(v, list) else [v])]
    values = [value for value in values if value is not None]
    if not values or not all(isinstance(value, str | int | float) for value in values):
        raise InputError(f"{location}: expected text, or an object with text in {names!r:.80}")
    return " ".join(map(str, values))
