"""Finds the request in a message that also has a greeting, a signature or a quoted reply."""

from typing import Any

import keras
from keras import ops

from iarnn_keras.faq.words import SENTENCE_END, WORD
from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.products import Dense, gather

# `BACKGROUND` is the writer's own text beside the request. `SMALL_TALK` is a greeting, thanks or a
# sign-off. `BOILERPLATE` is a mention, a header, a signature, a notice or a quoted reply.
REQUEST, BACKGROUND, SMALL_TALK, BOILERPLATE = TAGS = range(4)
TOKEN_DIM, QUANTIZATION_STEP = 16, 0.25
_UNITS, _STATE_UNITS = 48, 8
# A sentence is content if a word passes the first probability. It is trimmed by the second.
_SENTENCE_PROBABILITY, _WORD_PROBABILITY = 0.3, 0.15
_MAX_SENTENCES = 3
# A sentence's prior, in cosines, falls by this much if the request is all in the other sentences.
_OMISSION_PENALTY = 0.2


class RequestTagger(keras.layers.Layer):
    """Gives the logits `[batch, time, 4]` of each token's tag.

    Convolutions read a token's neighbours and its sentence's mean. Cumulative sums tell it what
    precedes and follows it anywhere, such as a sign-off. Unlike a recurrence, they need no loop.

    Call arguments:
        vectors: `[batch, time, TOKEN_DIM]`.
        sentence_ids: `int[batch, time]`, with −1 for padding.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.convolutions = [
            keras.layers.Conv1D(_UNITS, size, padding="same", activation="relu")
            for size in (5, 3, 3)
        ]
        self.events, self.logits = Dense(2 * _STATE_UNITS, "softplus"), Dense(len(TAGS))
        self(ops.zeros((1, 1, TOKEN_DIM)), ops.zeros((1, 1), "int32"))

    def call(self, vectors: Tensor, sentence_ids: Tensor) -> Tensor:
        mask = ops.expand_dims(ops.cast(sentence_ids >= 0, "float32"), 2)
        sentence_count, row_count = ops.max(sentence_ids) + 2, ops.shape(vectors)[0]
        segment_ids = sentence_ids + 1 + ops.expand_dims(ops.arange(row_count) * sentence_count, 1)

        def average_by_sentence(values: Tensor) -> Tensor:
            values = ops.reshape(ops.concatenate([values, mask], 2), (-1, _UNITS + 1))
            flat_ids = ops.reshape(segment_ids, [-1])
            sums = ops.segment_sum(values, flat_ids, row_count * sentence_count)
            return gather(sums[:, :-1] / ops.maximum(sums[:, -1:], 1.0), segment_ids)

        first, second, third = self.convolutions

        states = first(vectors * mask) * mask
        states += second(ops.concatenate([states, average_by_sentence(states)], 2)) * mask
        forward, backward = ops.split(self.events(4 * states - 4) * mask, 2, axis=2)
        before = ops.cumsum(forward, 1)
        after = ops.sum(backward, 1, keepdims=True) - ops.cumsum(backward, 1)
        context = [average_by_sentence(states), ops.tanh(before), ops.tanh(after)]
        states += third(ops.concatenate([states, *context], 2) * mask)
        return self.logits(states)


def number_sentences(kinds: Tensor) -> Tensor:
    """Returns the index of each word's sentence, from the kinds that `split_words` gives."""
    return ops.cumsum(ops.cast(kinds == SENTENCE_END, "int32"))


def select_requests(probabilities: Tensor, kinds: Tensor) -> dict[str, Tensor]:
    """Returns the candidate requests: the message's whole content, then up to 3 of its sentences.

    The content is the request and the background. If there is neither, it is the small talk, or
    else every word.

    Args:
        probabilities: `[words, 4]`, for each tag.
        kinds: `int[words]`, from `split_words`.

    Returns:
        `masks`, `bool[candidates, words]`; and `priors`, `[candidates]`, to add to their cosines.
    """
    request, background, _, boilerplate = ops.unstack(probabilities, len(TAGS), axis=1)
    content, is_word = request + background, ops.cast(kinds == WORD, "float32")
    sentence_ids = number_sentences(kinds)
    sentences = ops.expand_dims(ops.arange(sentence_ids[-1] + 1), 1)
    words = ops.cast(sentences == sentence_ids, "float32") * is_word  # [sentences, words]

    has_content = ops.max(words * content, 1, keepdims=True) > _SENTENCE_PROBABILITY
    is_content = ops.cast(has_content & (content > _WORD_PROBABILITY), "float32")
    priority = words * ops.maximum(1 + ops.cast(boilerplate < 0.5, "float32"), 3 * is_content)
    is_kept = words * ops.cast(priority == ops.max(priority), "float32")
    # Each sentence keeps one span, from its first kept word to its last.
    count_until = ops.cumsum(is_kept, 1)
    count_from = count_until[:, -1:] - count_until + is_kept
    masks = ops.minimum(count_until * count_from, 1.0) * is_word

    request_sums = ops.sum(masks * (request + 1e-3), 1)
    count = ops.sum(ops.cast(request_sums > 0, "int32"))
    count = ops.minimum(count, _MAX_SENTENCES) * ops.cast(count > 1, "int32")
    best_sums, best_ids = ops.top_k(request_sums, ops.maximum(count, 1))
    omitted_fractions = 1 - best_sums / (ops.sum(request_sums) + 1e-9)
    masks = ops.concatenate([ops.sum(masks, 0, keepdims=True), gather(masks, best_ids)])
    priors = ops.concatenate([ops.zeros(1), -_OMISSION_PENALTY * omitted_fractions])
    return {"masks": masks[: count + 1] > 0, "priors": priors[: count + 1]}
