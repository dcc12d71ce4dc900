"""An FAQ's entries, with everything that can be computed before a question arrives."""

import itertools
import logging
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.errors import InputError
from iarnn_keras.examples import FaqRow
from iarnn_keras.faq.links import remove_linked_titles
from iarnn_keras.faq.spelling import SpellingIndex, build_spelling_index
from iarnn_keras.faq.terms import TermIndex, build_term_index
from iarnn_keras.inference.scorer import Scorer
from iarnn_keras.text.normalization import format_as_question, normalize_key, strip_final_mark
from iarnn_keras.text.rules import PYTHON, Array, Strings, Text
from iarnn_keras.text.sentences import find_sentence_spans

MAX_ROWS = 200_000
# Hubness is the mean cosine to the nearest other entries, in a sample of them.
_NEIGHBOUR_COUNT, _SAMPLE_SIZE, _ROWS_PER_BATCH = 3, 2000, 2048
_MIN_SENTENCE_CHARACTERS = 15  # Shorter ones are headings and fragments.
# This opening says nothing about an answer's subject, but would match the message "yes".
_YES_OR_NO = re.compile(r"(?i)\A(?:yes|no)[,.!] (?=\w)")

logger = logging.getLogger(__name__)


class FaqIndex(NamedTuple):
    """`E` entries with `P` paraphrases, as arrays. An entry with none has one empty paraphrase."""

    answers: Array  # string[E]: as they are scored, without the titles that they link to
    paraphrases: Array  # string[P], in order of entry
    # [P + A, dim]: each paraphrase, then each answer and each sentence of a long one
    embeddings: Array
    entry_ids: Array  # int32[P + A]: the entry of each of those rows
    centroid_norms: Array  # [E]: the norm of the sum of the entry's paraphrase embeddings
    hubness: Array  # [E]: centred on 0
    keys: Any  # a lookup table from each of the paraphrases' `list_keys` to an id above 0
    key_ids: Array  # int32[2, P]
    spelling: SpellingIndex
    terms: TermIndex


def list_keys(question: Text, strings: Strings = PYTHON) -> list[Text]:
    """Returns the keys of an exact match: in any letter case, and in the same one."""
    return [normalize_key(question, strings), strip_final_mark(question, strings)]


def group_by_answer(rows: Sequence[FaqRow]) -> list[list[FaqRow]]:
    """Returns each entry's rows, which have distinct questions or one empty question."""
    if len(rows) > MAX_ROWS:
        raise InputError(f"An FAQ may have {MAX_ROWS:,} questions. Received: {len(rows):,}")
    entries: dict[str, dict[str, FaqRow]] = {}
    for row in rows:
        entries.setdefault(row.answer, {}).setdefault(row.question, row)
    return [
        [row for row in entry.values() if row.question or len(entry) == 1]
        for entry in entries.values()
    ]


def build_index(entries: Sequence[Sequence[FaqRow]], scorer: Scorer) -> FaqIndex:
    """Embeds and indexes the entries from `group_by_answer`."""
    questions = [[PYTHON.clip_text(row.question) for row in rows] for rows in entries]
    paraphrases = list(itertools.chain(*questions))
    answers = [_YES_OR_NO.sub("", PYTHON.clip_text(rows[0].answer)) for rows in entries]
    answers = remove_linked_titles(answers, questions)
    groups = [*questions, *_split_long_answers(answers, scorer)]
    sizes = np.array(list(map(len, groups)))
    embeddings = scorer.embed_texts([strip_final_mark(text) for texts in groups for text in texts])
    starts = (sizes.cumsum() - sizes)[: len(entries)]
    centroids = np.add.reduceat(embeddings[: len(paraphrases)], starts)
    centroid_norms = np.linalg.norm(centroids, axis=1) + 1e-9
    keys: dict[str, int] = {}
    key_ids = [
        [keys.setdefault(key, len(keys) + 1) if key else -1 for key in list_keys(text)]
        for text in paraphrases
    ]
    return FaqIndex(
        answers=np.array(answers, object),
        paraphrases=np.array([text and format_as_question(text) for text in paraphrases], object),
        embeddings=embeddings,
        entry_ids=np.tile(np.arange(len(entries), dtype=np.int32), 2).repeat(sizes),
        centroid_norms=centroid_norms,
        hubness=_compute_hubness(centroids / centroid_norms[:, None]),
        keys=keys,
        key_ids=np.array(key_ids, np.int32).T.copy(),
        spelling=build_spelling_index([*paraphrases, *answers], scorer.vocabulary.tokens),
        terms=build_term_index(
            [list(map(PYTHON.normalize_spacing, texts)) for texts in questions],
            answers,
            scorer.embed_texts,
        ),
    )


def _split_long_answers(answers: Sequence[str], scorer: Scorer) -> list[list[str]]:
    """Returns the texts to embed for each answer: itself and, if it is long, each sentence."""
    info, groups, truncated = scorer.info, [], []
    for answer in answers:
        groups.append([answer])
        tokens = scorer.tokenizer.encode([answer], info.max_answer_tokens)
        if tokens.truncated[0]:
            truncated.append(answer)
            answer = answer[: scorer.tokenizer.find_segment_span(answer, 0, tokens.lengths[0])[1]]
        if tokens.lengths[0] > info.segment_size:
            sentences = dict.fromkeys(answer[a:b] for a, b in find_sentence_spans(answer))
            groups[-1] += [text for text in sentences if len(text) >= _MIN_SENTENCE_CHARACTERS]
    if truncated:
        message = "Truncated %d answers, such as %r: max_answer_tokens=%d"
        logger.warning(message, len(truncated), truncated[0][:40], info.max_answer_tokens)
    return groups


def _compute_hubness(centroids: np.ndarray) -> np.ndarray:
    sample = np.arange(0, len(centroids), len(centroids) // _SAMPLE_SIZE + 1)
    batches = []
    for ids in np.array_split(np.arange(len(centroids)), len(centroids) // _ROWS_PER_BATCH + 1):
        cosines = centroids[ids] @ centroids[sample].T
        cosines[ids[:, None] == sample] = 0
        nearest = np.sort(cosines)[:, -_NEIGHBOUR_COUNT:]
        batches.append(nearest.sum(axis=1) / _NEIGHBOUR_COUNT)
    hubness = np.concatenate(batches)
    return hubness - hubness.mean()
