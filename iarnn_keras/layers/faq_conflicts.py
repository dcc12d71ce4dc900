"""Detects that a request and a stored question are close in wording, but ask for different things.

Static embeddings put opposites, and sibling identifiers, close together, so this compares terms.
The request has `T` terms. Each of `K` entries has `L` in its nearest paraphrase, and `M` in all.
"""

from typing import NamedTuple

from keras import ops

from iarnn_keras.faq.terms import NAME, NEGATED, NEGATION, NUMBER, PROPER_NOUN, UNKNOWN_WORD
from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.products import matmul

_MIN_DUPLICATE_COSINE = 0.9  # Only word order distinguishes paraphrases that are this similar.
_MAIN_CLAUSE_TERMS = 8  # A later negation in a stored question only qualifies it.


class TermMatches(NamedTuple):
    """Which terms are equal, as floats of 0 or 1."""

    with_paraphrase: Tensor  # [K, L, T]
    with_antonym: Tensor  # [K, L, T]: the request's term is an antonym of the paraphrase's
    with_entry: Tensor  # [K, M, T]


def match_ids(stored_ids: Tensor, request_ids: Tensor) -> Tensor:
    """Compares term ids along a new last axis. Id 0 matches nothing."""
    request_ids = ops.cast(ops.where(request_ids > 0, request_ids, -1), "float32")
    differences = ops.expand_dims(ops.cast(stored_ids, "float32"), -1) - request_ids
    return ops.relu(1 - ops.abs(differences))  # In LiteRT, a broadcast `==` is slower.


def flag_contradictions(
    matches: TermMatches, request_kinds: Tensor, kinds: Tensor, is_english: bool
) -> Tensor:
    """Returns `bool[K]`: whether a number, a name, an antonym or a negation differs.

    Args:
        matches: See `TermMatches`.
        request_kinds: `int[T]`: each term's kind.
        kinds: `int[K, L]`: the same for each paraphrase.
        is_english: If not, any noun may be capitalized, and the lexicon lacks ordinary words.
    """

    def flag_kind(kind: int) -> tuple[Tensor, Tensor]:
        return ops.cast(request_kinds == kind, "float32"), ops.cast(kinds == kind, "float32")

    only_in_paraphrase = 1 - ops.max(matches.with_paraphrase, 2)  # [K, L]
    only_in_request = 1 - ops.max(matches.with_entry, 1)  # [K, T]
    conflicts = []
    kind_pairs = [(NUMBER, NUMBER), (NAME, NAME)]  # kinds in the request and in the paraphrase
    if is_english:
        kind_pairs += [(PROPER_NOUN, PROPER_NOUN), (PROPER_NOUN, NAME), (NAME, PROPER_NOUN)]
        kind_pairs.append((UNKNOWN_WORD, NAME))
    for request_kind, kind in kind_pairs:
        has_other = ops.max(flag_kind(request_kind)[0] * only_in_request, 1)
        conflicts.append(has_other * ops.max(flag_kind(kind)[1] * only_in_paraphrase, 1))

    # "Not valid" and "invalid" agree.
    request_negated, negated = flag_kind(NEGATED)
    has_antonym = ops.max(matches.with_antonym * ops.expand_dims(1 - negated, 2), 1)
    conflicts.append(ops.max(has_antonym * only_in_request * (1 - request_negated), 1))

    # One text negates a shared term, and the other has no negation of any kind.
    request_negations, negations = flag_kind(NEGATION)
    request_negates = ops.max(ops.max(matches.with_paraphrase, 1) * request_negated, 1)
    paraphrase_negates = ops.max(((1 - only_in_paraphrase) * negated)[:, :_MAIN_CLAUSE_TERMS], 1)
    conflicts.append(request_negates * (1 - ops.max(negations, 1)))
    conflicts.append(paraphrase_negates * (1 - ops.max(request_negations)))
    return ops.max(ops.stack(conflicts), 0) > 0


def flag_reversals(matches: Tensor, request_idf: Tensor, embeddings: Tensor) -> Tensor:
    """Returns `bool[K]`: whether a nearly equal paraphrase has the terms in a better order.

    Args:
        matches: `TermMatches.with_paraphrase`.
        request_idf: `[T]`: the weight of each of the request's terms.
        embeddings: `[K, dim]`: the paraphrases' static embeddings.
    """
    # The mean position of each of the request's terms in each paraphrase: [K, T].
    counts = ops.sum(matches, 1)
    positions = ops.sum(matches * ops.cumsum(ops.ones_like(matches), 1), 1) / (counts + 1e-9)
    weights = ops.minimum(counts, 1.0) * request_idf
    indices = ops.cumsum(ops.ones_like(request_idf))
    is_before = ops.cast(ops.expand_dims(indices, 1) < indices, "float32")
    pair_weights = ops.expand_dims(weights, 2) * ops.expand_dims(weights, 1) * is_before
    gaps = ops.expand_dims(positions, 1) - ops.expand_dims(positions, 2)
    in_order, swapped = (
        ops.reshape(pair_weights * ops.cast(flags, "float32"), (ops.shape(counts)[0], -1))
        for flags in (gaps > 1, gaps < -1)  # Adjacent terms are a phrase, as in "oil change".
    )
    # [k, j] is the weight of the pairs of terms that k has swapped, and j has in order.
    losses = matmul(swapped, in_order, transpose_y=True)
    is_duplicate = matmul(embeddings, embeddings, transpose_y=True) > _MIN_DUPLICATE_COSINE
    return ops.any(ops.logical_and(is_duplicate, losses > 2 * ops.transpose(losses)), 1)
