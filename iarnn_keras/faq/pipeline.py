"""The steps from a message to an FAQ's ranked entries, for both Python and the SavedModel.

This module applies string rules and gathers rows of the index. `models/faq_graph.py` decides.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from iarnn_keras.faq.index import FaqIndex, list_keys
from iarnn_keras.faq.runtime import Runtime
from iarnn_keras.faq.spelling import correct_spelling
from iarnn_keras.faq.terms import split_terms
from iarnn_keras.faq.words import BOILERPLATE_RULES, flatten_message, split_words
from iarnn_keras.text.normalization import strip_final_mark
from iarnn_keras.text.rules import Array, Text

MIN_SHORTLIST_SIZE = 3
EXACT_MATCH_SCORE = 30.0  # above any other score
CONFLICT_PENALTY = 2.5  # enough for a clear margin of an otherwise equal entry
# "No entry" is a runner-up with this score, so that a margin can't make a poor match probable.
_NO_ENTRY_SCORE, _MAX_MARGIN = -6.0, 5.0
_MAX_KEY_BYTES = 20_000


class Shortlist(NamedTuple):
    """The first stage's result for one message. The last fields describe its `K` best entries."""

    request: Text  # the part of the message that is matched
    first_stage_scores: Array  # [E]
    entry_ids: Array  # int32[K]
    paraphrase_ids: Array  # int32[K]: each entry's nearest paraphrase
    exact_matches: Array  # [K]: 1 in any letter case, 2 in the same one, or else 0
    static_features: Array  # [K, 3]

    def select(self, entries: slice) -> Shortlist:
        """Returns the shortlist of some of the `K` entries."""
        return Shortlist(*self[:2], *(column[entries] for column in self[2:]))


class FaqScores(NamedTuple):
    """The results for the `K` shortlisted entries, best first."""

    entry_ids: Array  # int32[K]
    paraphrase_ids: Array  # int32[K]
    scores: Array  # [K]
    probabilities: Array  # [K]: that each is the correct one
    # [K]: the same, if each were the only entry and had no conflict
    single_entry_probabilities: Array
    has_conflict: Array  # bool[K]: whether it says the opposite, or names something else
    features: Array  # [K, 7]: see `layers.faq_score.ScoreWeights`
    first_stage_scores: Array  # [E]: for every entry


class FaqPipeline(NamedTuple):
    """The four steps for one message, which the caller runs in the order of their definitions.

    Between `list_pairs` and `score_entries`, the caller scores the pairs with the ranker, so it can
    batch those of several messages.
    """

    runtime: Runtime
    faq_index: FaqIndex

    def build_shortlist(self, message: Text, min_count: int = MIN_SHORTLIST_SIZE) -> Shortlist:
        """Finds the request, and at least `min_count` entries for it."""
        runtime, index = self
        strings, ops = runtime.strings, runtime.ops
        text = flatten_message(strings.apply_rules(message, BOILERPLATE_RULES), strings)
        words, kinds = split_words(
            correct_spelling(text, index.spelling, strings, ops), strings, ops
        )
        token_vectors, word_indices = runtime.tokenize_words(words)
        candidates = runtime.run_graph(
            "find_requests", token_vectors=token_vectors, word_indices=word_indices, kinds=kinds
        )
        requests = strings.map_rows(
            lambda mask: strings.join(words[mask], " "), candidates["masks"]
        )
        embeddings = runtime.embed_texts(
            strings.map_rows(lambda request: strip_final_mark(request, strings), requests)
        )
        keys = list_keys(strings.clip_text(message, _MAX_KEY_BYTES), strings)
        outputs = runtime.run_graph(
            "select_entries",
            cosines=ops.matmul(index.embeddings, ops.transpose(embeddings)),
            priors=candidates["priors"],
            entry_ids=index.entry_ids,
            centroid_norms=index.centroid_norms,
            hubness=index.hubness,
            key_ids=index.key_ids,
            message_key_ids=strings.look_up(index.keys, keys),
            min_count=ops.array([min_count], "int32"),
        )
        return Shortlist(requests[outputs.pop("request_index")[0]], **outputs)

    def list_pairs(self, shortlist: Shortlist) -> tuple[Array, Array]:
        """Returns the texts to score against the request, and whether each is a paraphrase."""
        ops, index = self.runtime.ops, self.faq_index
        paraphrases = ops.take(index.paraphrases, shortlist.paraphrase_ids, axis=0)
        answers = ops.take(index.answers, shortlist.entry_ids, axis=0)
        zeros = 0 * shortlist.entry_ids
        return ops.concatenate([paraphrases, answers]), ops.concatenate([zeros + 1, zeros])

    def score_entries(self, shortlist: Shortlist, pair_scores: Array) -> dict[str, Array]:
        """Runs `FaqGraph.score_entries`. `pair_scores` is `[2, K]`, in `list_pairs`' order."""
        runtime, index = self
        strings, ops, table = runtime.strings, runtime.ops, index.terms

        def take(values: Array, indices: Array) -> Array:
            return ops.take(values, indices, axis=0)

        terms = split_terms(shortlist.request, strings)
        term_ids = strings.look_up(table.ids, terms.stems)
        term_embeddings = ops.transpose(runtime.embed_texts(terms.words))
        paraphrase_ids = take(table.paraphrase_ids, shortlist.paraphrase_ids)
        entry_ids = take(table.entry_ids, shortlist.entry_ids)
        return runtime.run_graph(
            "score_entries",
            static_features=shortlist.static_features,
            exact_matches=shortlist.exact_matches,
            pair_logits=pair_scores / runtime.info.temperature,
            embeddings=take(index.embeddings, shortlist.paraphrase_ids),
            request_ids=term_ids,
            request_kinds=terms.kinds,
            request_idf=take(table.idf, term_ids),
            request_is_term=terms.words != "",
            request_is_unknown=index.spelling.flag_unknown(terms.words, strings),
            paraphrase_ids=paraphrase_ids,
            paraphrase_kinds=take(table.paraphrase_kinds, shortlist.paraphrase_ids),
            paraphrase_idf=take(table.idf, paraphrase_ids),
            paraphrase_antonym_ids=take(table.antonym_ids, paraphrase_ids),
            paraphrase_cosines=ops.matmul(take(table.embeddings, paraphrase_ids), term_embeddings),
            entry_ids=entry_ids,
            entry_cosines=ops.matmul(take(table.embeddings, entry_ids), term_embeddings),
        )

    def rank_entries(
        self, shortlist: Shortlist, outputs: dict[str, Array], is_unreliable: Array
    ) -> FaqScores:
        """Sorts the entries by their score, and computes their probabilities."""
        ops, info = self.runtime.ops, self.runtime.info
        order = self.runtime.sort_indices(outputs["scores"])
        columns = [shortlist.entry_ids, shortlist.paraphrase_ids, shortlist.exact_matches > 0]
        columns += [outputs["scores"], outputs["has_conflict"], outputs["features"]]
        entry_ids, paraphrase_ids, is_exact, logits, has_conflict, features = (
            ops.take(column, order, axis=0) for column in columns
        )

        def calibrate(logits: Array, margins: Array, is_unreliable: Array) -> Array:
            scores = logits * info.temperature
            values = info.faq_calibration.compute_probabilities(scores, is_unreliable, margins, ops)
            return ops.where(is_exact, 1.0, values)

        single_logits = ops.where(has_conflict, logits + CONFLICT_PENALTY, logits)
        single_margins = ops.minimum(single_logits - _NO_ENTRY_SCORE, _MAX_MARGIN)
        return FaqScores(
            entry_ids,
            paraphrase_ids,
            logits * info.temperature,
            calibrate(logits, compute_margins(logits, ops), is_unreliable | has_conflict[0]),
            calibrate(single_logits, single_margins, is_unreliable),
            has_conflict,
            features,
            shortlist.first_stage_scores,
        )


def compute_margins(scores: Array, ops: ModuleType = np) -> Array:
    """Returns each score minus the best other one, up to `_MAX_MARGIN`. `scores` is descending."""
    padded = ops.concatenate([scores, scores[:1] * 0 + _NO_ENTRY_SCORE])
    others = ops.concatenate([padded[1:2], 0 * scores[1:] + scores[:1]])
    return ops.minimum(scores - ops.maximum(others, _NO_ENTRY_SCORE), _MAX_MARGIN)
