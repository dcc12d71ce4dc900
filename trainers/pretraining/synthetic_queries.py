"""Generates queries for passages, in the styles that people type."""

import collections
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from bm25s.stopwords import STOPWORDS_EN_PLUS

from .corpus import Passage, Query
from .query_generator import QueryGenerator

QUERIES_PER_BLOCK = 2000
# A heading is the passage's own title. Those of support articles are problem reports.
QUESTION, KEYWORDS, TITLE, HEADING = _STYLES = "question", "keywords", "title", "heading"
_STYLE_PROBABILITIES = 0.5, 0.2, 0.15, 0.15
_QUESTION_PROMPT = "Generate a question about this sentence: {}"
_TITLE_PROMPT = "Write a title for this text: {}"
_MIN_SENTENCE_CHARACTERS = 40  # Shorter ones are headings and fragments.
_HEADING_WORDS, _MIN_QUERY_WORDS = range(3, 21), 2
# Most open text is Wikipedia's, and users rerank documentation.
_SOURCE_WEIGHTS = {"wikipedia": 1 / 3}
_STOP_WORDS = frozenset(STOPWORDS_EN_PLUS)


def generate_query_blocks(
    passages: Sequence[Passage], indices: Sequence[int], count: int, generator: QueryGenerator
) -> Iterator[list[Query]]:
    """Yields up to `count` queries for the passages at `indices`, with the style as `source`.

    The passages are visited in round robin. A larger `count` gives the same first blocks, whose
    generated text and teacher scores are then in the cache.
    """
    weights = [_SOURCE_WEIGHTS.get(passages[i].source, 1) for i in indices]
    order = np.take(
        indices, np.argsort(np.random.default_rng(0).exponential(1, len(indices)) / weights)
    )
    unused = {i: _find_long_sentences(passages[i]) for i in order.tolist()}
    visits = [(turn, i) for i, sentences in unused.items() for turn in range(len(sentences) or 1)]
    visits.sort(key=lambda visit: visit[0])
    used_styles = collections.defaultdict[int, set[str]](set)

    def plan_query(i: int, rng: np.random.Generator) -> Query:
        """Returns a query whose text is still the prompt, unless it is a heading."""
        passage, sentence = passages[i], int(rng.choice(unused[i]))
        unused[i].remove(sentence)
        style = str(rng.choice(_STYLES, p=_STYLE_PROBABILITIES))
        is_new = style not in used_styles[i]
        used_styles[i].add(style)
        if style == HEADING and is_new and len(passage.title.split()) in _HEADING_WORDS:
            return Query(passage.title, i, None, HEADING)
        if style == TITLE and is_new:
            return Query(_TITLE_PROMPT.format(passage.text), i, None, TITLE)
        prompt = _QUESTION_PROMPT.format(_prepend_title(passage, sentence))
        return Query(prompt, i, sentence, KEYWORDS if style == KEYWORDS else QUESTION)

    for seed, block in enumerate(
        itertools.batched(visits[:count], QUERIES_PER_BLOCK, strict=False)
    ):
        rng = np.random.default_rng(seed)
        queries = _complete_queries([plan_query(i, rng) for _, i in block if unused[i]], generator)
        yield [query for query in queries if len(query.text.split()) >= _MIN_QUERY_WORDS]


def _complete_queries(plans: Sequence[Query], generator: QueryGenerator) -> Iterator[Query]:
    outputs = iter(generator.generate([plan.text for plan in plans if plan.source != HEADING]))
    for plan in plans:
        text = plan.text if plan.source == HEADING else next(outputs)
        if plan.source == KEYWORDS:
            text = " ".join(w for w in text.lower().rstrip("?. ").split() if w not in _STOP_WORDS)
        yield plan._replace(text=text)


def _find_long_sentences(passage: Passage) -> list[int]:
    return [i for i, text in enumerate(passage.sentences) if len(text) >= _MIN_SENTENCE_CHARACTERS]


def _prepend_title(passage: Passage, index: int) -> str:
    sentence = passage.sentences[index]
    return sentence if passage.title.lower() in sentence.lower() else f"{passage.title}: {sentence}"
