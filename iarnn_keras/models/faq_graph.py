"""The FAQ bot's graph. The SavedModel calls it, and Python runs its conversion to LiteRT.

It holds no weight of a ranker, and no text of an FAQ, so one graph serves them all.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import tensorflow as tf
from keras import ops

from iarnn_keras.faq.pipeline import CONFLICT_PENALTY
from iarnn_keras.faq.terms import PLAIN, UNKNOWN_WORD
from iarnn_keras.inference.model_files import TAGGER_FILE
from iarnn_keras.layers import faq_score, request_tagger
from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.faq_conflicts import (
    TermMatches,
    flag_contradictions,
    flag_reversals,
    match_ids,
)
from iarnn_keras.layers.products import gather

# The annotations give the converter each argument's dtype and rank.
Floats1 = Annotated[Tensor, tf.float32, 1]
Floats2 = Annotated[Tensor, tf.float32, 2]
Floats3 = Annotated[Tensor, tf.float32, 3]
Ints1 = Annotated[Tensor, tf.int32, 1]
Ints2 = Annotated[Tensor, tf.int32, 2]
Ints3 = Annotated[Tensor, tf.int32, 3]
Bools1 = Annotated[Tensor, tf.bool, 1]
Bytes2 = Annotated[Tensor, tf.int8, 2]
SIGNATURES = "find_requests", "select_entries", "score_entries"


class FaqGraph:
    """The three steps that `FaqPipeline` calls.

    Args:
        directory: The bundled model's directory that has the tagger's weights.
        is_multilingual: Whether that model is the multilingual one.
    """

    def __init__(self, directory: Path, is_multilingual: bool) -> None:
        self.tagger, self._is_english = request_tagger.RequestTagger(), not is_multilingual
        with np.load(directory / TAGGER_FILE) as arrays:
            self.tagger.set_weights([arrays[f"arr_{i}"] for i in range(len(self.tagger.weights))])

    def find_requests(
        self, token_vectors: Bytes2, word_indices: Ints1, kinds: Ints1
    ) -> dict[str, Tensor]:
        """Tags a message's tokens, and returns its candidate requests. See `select_requests`."""
        vectors = ops.cast(token_vectors, "float32") * request_tagger.QUANTIZATION_STEP
        vectors = ops.reshape(vectors, (1, -1, request_tagger.TOKEN_DIM))
        sentence_ids = gather(request_tagger.number_sentences(kinds), word_indices)
        logits = self.tagger(vectors, ops.expand_dims(sentence_ids, 0))
        by_token = ops.softmax(ops.reshape(logits, (-1, len(request_tagger.TAGS))))
        sums = ops.segment_sum(by_token, word_indices, ops.shape(kinds)[0])
        by_word = sums / (ops.sum(sums, 1, keepdims=True) + 1e-9)
        return request_tagger.select_requests(by_word, kinds)

    def select_entries(
        self,
        cosines: Floats2,
        priors: Floats1,
        entry_ids: Ints1,
        centroid_norms: Floats1,
        hubness: Floats1,
        key_ids: Ints2,
        message_key_ids: Ints1,
        min_count: Ints1,
    ) -> dict[str, Tensor]:
        """Selects the candidate request nearest to any stored text, and shortlists its entries."""
        cosines = ops.transpose(cosines)
        _, request_index = ops.top_k(ops.max(cosines, 1) + priors, 1)
        is_equal = ops.cast(key_ids == ops.expand_dims(message_key_ids, 1), "float32")
        shortlist = faq_score.select_entries(
            ops.reshape(gather(cosines, request_index), [-1]),
            entry_ids,
            centroid_norms,
            hubness,
            is_equal[0] + is_equal[1],
            min_count[0],
        )
        return {"request_index": request_index, **shortlist}

    def score_entries(
        self,
        static_features: Floats2,
        exact_matches: Floats1,
        pair_logits: Floats2,
        embeddings: Floats2,
        request_ids: Ints1,
        request_kinds: Ints1,
        request_idf: Floats1,
        request_is_term: Bools1,
        request_is_unknown: Bools1,
        paraphrase_ids: Ints2,
        paraphrase_kinds: Ints2,
        paraphrase_idf: Floats2,
        paraphrase_antonym_ids: Ints3,
        paraphrase_cosines: Floats3,
        entry_ids: Ints2,
        entry_cosines: Floats3,
    ) -> dict[str, Tensor]:
        """Returns the shortlisted entries' `scores`, `features`, and whether each `has_conflict`.

        The arguments from `request_ids` on describe terms: the request's, those of each entry's
        nearest paraphrase, and those of all its paraphrases. The cosines are with the request's.
        """
        matches = TermMatches(
            with_paraphrase=match_ids(paraphrase_ids, request_ids),
            with_antonym=ops.max(match_ids(paraphrase_antonym_ids, request_ids), 2),
            with_entry=match_ids(entry_ids, request_ids),
        )
        request_idf *= ops.cast(request_is_term, "float32")
        paraphrase_idf *= ops.cast(paraphrase_ids > 0, "float32")
        entry_cosines = ops.maximum(entry_cosines, matches.with_entry)
        paraphrase_cosines = ops.maximum(paraphrase_cosines, matches.with_paraphrase)
        coverages = [
            faq_score.compute_coverage(entry_cosines, request_idf, axis=1),
            faq_score.compute_coverage(paraphrase_cosines, paraphrase_idf, axis=2),
        ]
        columns = [static_features, ops.transpose(pair_logits), ops.stack(coverages, 1)]
        features = ops.concatenate(columns, 1)

        is_unknown = request_is_term & request_is_unknown & (request_kinds == PLAIN)
        request_kinds = ops.where(is_unknown, UNKNOWN_WORD, request_kinds)
        has_conflict = flag_contradictions(
            matches, request_kinds, paraphrase_kinds, self._is_english
        )
        has_conflict |= flag_reversals(matches.with_paraphrase, request_idf, embeddings)
        has_conflict &= exact_matches == 0
        scores = faq_score.combine_features(features)
        scores -= CONFLICT_PENALTY * ops.cast(has_conflict, "float32")
        scores = faq_score.prefer_exact_matches(scores, exact_matches)
        return {"scores": scores, "features": features, "has_conflict": has_conflict}
