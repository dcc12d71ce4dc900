"""The score of an FAQ's entries: a first stage on static embeddings, and then the full score."""

from typing import NamedTuple

from keras import ops

from iarnn_keras.faq.pipeline import EXACT_MATCH_SCORE
from iarnn_keras.inference.scorer import EMPTY_SCORE
from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.products import gather

# The shortlist has the entries whose first-stage score, a cosine, is this close to the best.
_SHORTLIST_RANGE, _MAX_SHORTLIST_SIZE = 0.1, 5
_FIRST_STAGE_HUBNESS_WEIGHT = 0.2
_TEMPERATURE = 2.0  # of the soft maximum over the two matches


class ScoreWeights(NamedTuple):
    """The weight of each of an entry's features, and two offsets. See docs/faq.md."""

    centroid_cosine: float  # with the sum of the entry's paraphrase embeddings
    hubness: float  # the mean cosine of that sum with the nearest other entries'
    answer_cosine: float
    paraphrase_logit: float  # the model's score of the nearest paraphrase
    answer_logit: float
    request_coverage: float  # of the request's terms, by those of all the paraphrases
    paraphrase_coverage: float  # of the nearest paraphrase's terms, by the request's
    paraphrase_offset: float
    answer_offset: float


# From `benchmarks/faq_fit.py`.
WEIGHTS = ScoreWeights(15.05, -5.8, 6.55, 0.21, 0.76, 6.02, 1.56, -12.78, -4.93)


def select_entries(
    cosines: Tensor,
    entry_ids: Tensor,
    centroid_norms: Tensor,
    hubness: Tensor,
    exact_matches: Tensor,
    min_count: Tensor,
) -> dict[str, Tensor]:
    """Returns the fields of a `Shortlist`. The other arguments are fields of `FaqIndex`.

    Args:
        cosines: `[P + A]`: the request's cosine with each row of the index.
        exact_matches: `[P]`: how many of each paraphrase's keys the message has.
        min_count: The least number of entries to return.
    """
    entry_count, paraphrase_count = ops.shape(hubness)[0], ops.shape(exact_matches)[0]
    answer_cosines = ops.segment_max(
        cosines[paraphrase_count:], entry_ids[paraphrase_count:], entry_count
    )
    cosines, entry_ids = cosines[:paraphrase_count], entry_ids[:paraphrase_count]
    centroid_cosines = ops.segment_sum(cosines, entry_ids, entry_count) / centroid_norms
    cosines += 8 * exact_matches  # An exact match is nearer than any other paraphrase.
    nearest_cosines = ops.segment_max(cosines, entry_ids, entry_count)
    by_paraphrase = (nearest_cosines + centroid_cosines) / 2 - _FIRST_STAGE_HUBNESS_WEIGHT * hubness
    scores = ops.maximum(by_paraphrase, answer_cosines)

    count = ops.minimum(ops.maximum(min_count, _MAX_SHORTLIST_SIZE), entry_count)
    top_scores, top_ids = ops.top_k(scores, count)
    close_count = ops.sum(ops.cast(top_scores >= top_scores[0] - _SHORTLIST_RANGE, "int32"))
    top_ids = top_ids[: ops.maximum(close_count, min_count)]

    is_nearest = cosines >= gather(nearest_cosines, entry_ids)
    negated_indices = ops.where(is_nearest, -ops.arange(paraphrase_count), -paraphrase_count)
    paraphrase_ids = -gather(ops.segment_max(negated_indices, entry_ids, entry_count), top_ids)
    features = [gather(values, top_ids) for values in (centroid_cosines, hubness, answer_cosines)]
    return {
        "first_stage_scores": scores,
        "entry_ids": top_ids,
        "paraphrase_ids": paraphrase_ids,
        "exact_matches": gather(exact_matches, paraphrase_ids),
        "static_features": ops.stack(features, 1),
    }


def compute_coverage(similarities: Tensor, weights: Tensor, axis: int) -> Tensor:
    """Returns the weighted mean over one text's terms of their best match along `axis`."""
    total = ops.sum(weights, -1) + 1e-9
    return ops.sum(ops.max(similarities, axis) * weights, -1) / total


def combine_features(features: Tensor, weights: ScoreWeights = WEIGHTS) -> Tensor:
    """Returns the score of `[..., 7]` features, which are in the order of `ScoreWeights`.

    It is a soft maximum of the match with the paraphrases and the match with the answer.
    """
    centroid, hubness, answer, paraphrase_logit, answer_logit, request, paraphrase = ops.unstack(
        features * ops.stack(weights[:-2]), len(weights) - 2, axis=-1
    )
    by_paraphrase = centroid + hubness + paraphrase_logit + request + paraphrase
    by_paraphrase += weights.paraphrase_offset
    # An entry with no question has an empty paraphrase, which the model gives `EMPTY_SCORE`.
    by_paraphrase = ops.where(features[..., 3] > EMPTY_SCORE, by_paraphrase, EMPTY_SCORE)
    by_answer = answer + answer_logit + weights.answer_offset
    difference = ops.abs(by_paraphrase - by_answer) / _TEMPERATURE
    return ops.maximum(by_paraphrase, by_answer) + _TEMPERATURE * ops.log(1 + ops.exp(-difference))


def prefer_exact_matches(scores: Tensor, exact_matches: Tensor) -> Tensor:
    """Ranks exact matches first, and of two, the one in the message's letter case."""
    return ops.where(exact_matches > 0, EXACT_MATCH_SCORE - 1 + exact_matches, scores)
