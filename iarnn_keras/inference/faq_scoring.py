"""The score of an FAQ's entries for one question, for both Python and the SavedModel.

    by_paraphrase = 0.35 · pair(question, nearest paraphrase) + 0.65 · static(all paraphrases)
                    − 6 · hubness
    by_answer     = 0.5 · pair(question, answer) + 0.5 · static(answer)
    score         = 2 · log(e^(by_paraphrase / 2) + e^(by_answer / 2)) + 5 · (coverage − 0.5)

`static` is `25 · cosine − 14`, between the question's static embedding and the sum of those
texts'. A first stage uses it instead of `pair` too, to shortlist entries. Static embeddings
hardly register a negation. So if that is what tells the question from a paraphrase, `by_paraphrase`
is at most `pair − 5`.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from iarnn_keras.backend import Array, Backend, Rule, Text
from iarnn_keras.inference.faq_index import EmbeddedTexts, FaqIndex
from iarnn_keras.inference.scorer import EMPTY_SCORE, ModelInfo
from iarnn_keras.inference.spelling import correct_spelling
from iarnn_keras.inference.term_coverage import compute_term_coverage
from iarnn_keras.text.negation import has_negation
from iarnn_keras.text.normalization import normalize_key, strip_final_mark

# The shortlist has the entries within this much of the first stage's best, between two sizes.
_SHORTLIST_RANGE, MIN_SHORTLIST_SIZE, _MAX_SHORTLIST_SIZE = 4.0, 3, 8
_PAIR_WEIGHT, _HUBNESS_WEIGHT, _COVERAGE_WEIGHT, _TEMPERATURE = 0.35, 6.0, 5.0, 2.0
_MIN_OPPOSITE_COSINE, _OPPOSITE_PENALTY = 0.8, 5.0
EXACT_MATCH_SCORE = 30.0  # above any other score
# "No entry" is a runner-up with this score, so that a margin can't make a poor match probable.
_NO_ENTRY_SCORE, _MAX_MARGIN = -6.0, 5.0
# A question of more words is also scored as its last sentences, and as its last 12 words.
_MAX_SHORT_WORDS, _MAX_SENTENCES, _MAX_BYTES = 30, 40, 20_000
_KEEP_LAST_WORDS = Rule(r"^.* ((?:[^ ]+ ){11}[^ ]+)\z", r"\1")
_BREAK_SENTENCES = Rule("([.?!])[\\t\\r ]", "\\1\n")


class FaqScores(NamedTuple):
    """The results for the `K` shortlisted entries, best first."""

    entry_ids: Array  # int[K]
    paraphrase_ids: Array  # int[K]: the paraphrase that each was matched by
    scores: Array  # [K]
    probabilities: Array  # [K]: that each is the correct one
    solo_probabilities: Array  # [K]: the same, if each were the only entry
    first_stage_scores: Array  # [E]: for every entry


class Shortlist(NamedTuple):
    """What the first stage computed for one question and its `K` best entries."""

    subqueries: Array  # the question, and the parts of a long one
    first_stage_scores: Array  # [E]
    entry_ids: Array
    subquery_ids: Array
    paraphrase_ids: Array
    is_exact: Array
    nearest_cosines: Array
    centroid_cosines: Array
    answer_cosines: Array


@dataclasses.dataclass(frozen=True)
class FaqScorer:
    """Scores an index's entries on the arrays of `backend`, in three steps.

    The caller has the model score the pairs of `list_pairs`, so it can batch several questions.
    """

    backend: Backend
    info: ModelInfo
    index: FaqIndex
    embed_texts: Callable[[Array], Array]

    def build_shortlist(self, question: Text, min_count: int = MIN_SHORTLIST_SIZE) -> Shortlist:
        """Selects at least `min_count` entries."""
        ops, index = self.backend, self.index
        paraphrases, answers = index.embedded_paraphrases, index.embedded_answers
        subqueries = _split_question(question, ops)
        key = normalize_key(subqueries[0], ops)  # before correction, which may change the meaning
        subqueries = ops.map_where(
            lambda text: correct_spelling(text, index.spelling, ops), subqueries, subqueries != ""
        )
        embeddings = self.embed_texts(ops.map_texts(lambda s: strip_final_mark(s, ops), subqueries))
        cosines = ops.dot_rows(paraphrases.embeddings, embeddings)  # [P, subqueries]
        centroid_norms = index.centroid_norms[:, None] + 1e-9
        centroid_cosines = ops.segment_sum(cosines, *paraphrases[1:]) / centroid_norms
        answer_cosines = ops.segment_max(ops.dot_rows(answers.embeddings, embeddings), *answers[1:])
        paraphrase_cosines = (ops.segment_max(cosines, *paraphrases[1:]) + centroid_cosines) / 2
        by_subquery = _combine_scores(
            scale_cosine(paraphrase_cosines), scale_cosine(answer_cosines), ops
        )

        # Each entry is scored against the subquery that matches it best.
        subquery_ids = ops.argmax_rows(by_subquery)[:, None]
        cosines = ops.take_along_rows(cosines, ops.take(subquery_ids, paraphrases.entry_ids))[:, 0]
        scores, centroid_cosines, answer_cosines = (
            ops.take_along_rows(values, subquery_ids)[:, 0]
            for values in (by_subquery, centroid_cosines, answer_cosines)
        )
        is_exact = (index.keys == key) & (key != "")
        cosines = ops.where(is_exact, 2.0, cosines)
        nearest = _segment_argmax(cosines, paraphrases, ops)
        is_exact = ops.take(is_exact, nearest)
        scores = ops.where(is_exact, EXACT_MATCH_SCORE, scores)

        entry_ids = ops.find_top_k(scores, max(min_count, _MAX_SHORTLIST_SIZE))
        top_scores = ops.take(scores, entry_ids)
        is_close = top_scores >= top_scores[0] - _SHORTLIST_RANGE
        is_selected = is_close | (ops.arange(entry_ids) < min_count)
        entry_ids = entry_ids[: ops.count_true(is_selected)]
        columns = [subquery_ids[:, 0], nearest, is_exact, ops.take(cosines, nearest)]
        columns += [centroid_cosines, answer_cosines]
        return Shortlist(subqueries, scores, entry_ids, *(ops.take(c, entry_ids) for c in columns))

    def list_pairs(self, shortlist: Shortlist) -> tuple[Array, Array, Array, Array]:
        """Returns the arguments of `Scorer.score_pairs`, with paraphrases before answers."""
        ops, ids = self.backend, shortlist.subquery_ids
        paraphrases = ops.take(self.index.paraphrases, shortlist.paraphrase_ids)
        texts = ops.concatenate([paraphrases, ops.take(self.index.answers, shortlist.entry_ids)])
        is_paraphrase = ops.concatenate([0 * ids + 1, 0 * ids])
        return shortlist.subqueries, texts, ops.concatenate([ids, ids]), is_paraphrase

    def rank_shortlist(
        self, shortlist: Shortlist, pair_scores: Array, is_unreliable: Array
    ) -> FaqScores:
        """Sorts the entries by their score, and computes their probabilities."""
        ops, temperature = self.backend, self.info.temperature
        scores = self._compute_scores(shortlist, pair_scores / temperature)
        order = ops.find_top_k(scores)
        columns = shortlist.entry_ids, shortlist.paraphrase_ids, shortlist.is_exact, scores
        entry_ids, paraphrase_ids, is_exact, scores = (ops.take(c, order) for c in columns)
        solo_margins = ops.minimum(scores - _NO_ENTRY_SCORE, _MAX_MARGIN)
        margins = ops.concatenate([compute_margins(scores, ops)[None], solo_margins[None]])
        scores, calibration = scores * temperature, self.info.faq_calibration
        both = calibration.compute_probabilities(scores, is_unreliable, ops, margins)
        both = ops.where(is_exact, 1.0, both)
        return FaqScores(
            entry_ids, paraphrase_ids, scores, both[0], both[1], shortlist.first_stage_scores
        )

    def _compute_scores(self, shortlist: Shortlist, logits: Array) -> Array:
        ops, index, entry_ids = self.backend, self.index, shortlist.entry_ids
        paraphrases = ops.take(index.paraphrases, shortlist.paraphrase_ids)
        count = ops.arange(entry_ids)[-1] + 1
        subquery = shortlist.subqueries[shortlist.subquery_ids[0]]
        static = scale_cosine(shortlist.centroid_cosines)
        by_paraphrase = _PAIR_WEIGHT * logits[:count] + (1 - _PAIR_WEIGHT) * static
        is_negated = ops.take(index.is_negated, shortlist.paraphrase_ids)
        is_near = shortlist.nearest_cosines > _MIN_OPPOSITE_COSINE
        limited = ops.minimum(by_paraphrase, logits[:count] - _OPPOSITE_PENALTY)
        by_paraphrase = ops.where(
            is_near & (is_negated ^ has_negation(subquery, ops)), limited, by_paraphrase
        )
        by_paraphrase -= _HUBNESS_WEIGHT * ops.take(index.hubness, entry_ids)
        by_paraphrase = ops.where(paraphrases == "", EMPTY_SCORE, by_paraphrase)
        by_answer = (logits[count:] + scale_cosine(shortlist.answer_cosines)) / 2
        coverage = compute_term_coverage(subquery, entry_ids, index.terms, ops)
        scores = _combine_scores(by_paraphrase, by_answer, ops)
        scores += _COVERAGE_WEIGHT * (coverage - 0.5)
        # Of two exact matches, the one in the same letter case wins.
        is_same_case = paraphrases == strip_final_mark(shortlist.subqueries[0], ops) + "?"
        return ops.where(shortlist.is_exact, EXACT_MATCH_SCORE + ops.to_float(is_same_case), scores)


def compute_margins(scores: Array, ops: Backend) -> Array:
    """Returns each of descending scores minus the best of the others, up to `_MAX_MARGIN`."""
    padded = ops.concatenate([scores, scores[:1] * 0 + _NO_ENTRY_SCORE])
    others = ops.where(ops.arange(scores) == 0, padded[1], padded[0])
    return ops.minimum(scores - ops.maximum(others, _NO_ENTRY_SCORE), _MAX_MARGIN)


def scale_cosine(cosines: Array) -> Array:
    """Maps cosines of MiniLM embeddings, which static ones imitate, to cross-encoder logits."""
    return 25 * cosines - 14


def _combine_scores(first: Array, second: Array, ops: Backend) -> Array:
    return first + _TEMPERATURE * ops.softplus((second - first) / _TEMPERATURE)


def _segment_argmax(values: Array, texts: EmbeddedTexts, ops: Backend) -> Array:
    indices = ops.arange(values)
    is_max = values >= ops.take(ops.segment_max(values, *texts[1:]), texts.entry_ids)
    return -ops.segment_max(ops.where(is_max, -indices, -indices[-1]), *texts[1:])


def _split_question(question: Text, ops: Backend) -> Array:
    """Returns the question, and subqueries of a long one, whose request may follow a greeting."""
    suffix = ops.clip_text(question, _MAX_BYTES, keep_end=True)
    words = ops.normalize_spacing(suffix)
    whole = ops.normalize_spacing(ops.clip_text(question, _MAX_BYTES))

    def split_segments() -> Array:
        first = ops.split_lines(whole + "\n" + ops.apply_rule(words, _KEEP_LAST_WORDS))
        sentences = ops.split_lines(ops.apply_rule(suffix, _BREAK_SENTENCES))
        return ops.concatenate([first, sentences[-_MAX_SENTENCES:]])

    is_long = ops.count_matches(words, " ") >= _MAX_SHORT_WORDS
    return ops.cond(is_long, split_segments, lambda: ops.split_lines(whole))
