"""Trains the request tagger over a bundled model's frozen word vectors."""

import itertools
from collections.abc import Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from iarnn_keras.faq.runtime import MAX_WORD_TOKENS
from iarnn_keras.faq.words import SENTENCE_END, flatten_message, split_words
from iarnn_keras.inference.scorer import Scorer
from iarnn_keras.inference.tokenizer import WordPieceTokenizer
from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.request_tagger import QUANTIZATION_STEP, TOKEN_DIM, RequestTagger

from .messages import Message

_BATCH_SIZE, _LEARNING_RATE, _PROJECTION_UNITS = 48, 0.004, 96
_MAX_TOKENS = 200
# Replacing tokens at random makes the tagger rely on context, for wording that it never saw.
_REPLACED_FRACTION = 0.08


class TaggerTrainingModel(keras.Model):
    """The tagger, after a projection of the word vectors that is later stored for each token."""

    def __init__(self, word_vectors: np.ndarray) -> None:
        super().__init__()
        self._word_vectors = tf.constant(word_vectors / word_vectors.std())
        self.hidden = keras.layers.Dense(_PROJECTION_UNITS, "relu")
        self.projection = keras.layers.Dense(TOKEN_DIM, "tanh")
        self.noise, self.tagger = keras.layers.GaussianNoise(QUANTIZATION_STEP / 2), RequestTagger()

    def project_tokens(self, ids: Tensor) -> Tensor:
        return self.projection(self.hidden(tf.gather(self._word_vectors, ids)))

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        ids, sentence_ids = inputs
        return self.tagger(self.noise(self.project_tokens(ids), training=training), sentence_ids)


def train_tagger(
    scorer: Scorer, messages: Sequence[Message], seed: int, verbose: int = 0
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Returns each token's quantized vector, and the weights of a `RequestTagger`."""
    keras.utils.set_random_seed(seed)
    rng, all_ids = np.random.default_rng(seed), np.arange(len(scorer.vocabulary.tokens), dtype="i4")
    rows = sorted((encode_message(message, scorer.tokenizer) for message in messages), key=len)
    batches = list(itertools.batched(rows, _BATCH_SIZE, strict=False))

    def generate_batches() -> Iterator[tuple]:
        for index in rng.permutation(len(batches)):
            padded = keras.utils.pad_sequences(batches[index], padding="post", value=-1)
            ids, sentence_ids, tags = padded.transpose(2, 0, 1)
            is_replaced = rng.random(ids.shape) < _REPLACED_FRACTION * rng.integers(
                2, size=(len(ids), 1)
            )
            ids = np.where(is_replaced, rng.choice(all_ids, ids.shape), ids.clip(0))
            yield (ids, sentence_ids), tags

    model = TaggerTrainingModel(scorer.run_signature("lookup", ids=all_ids)["vectors"])
    schedule = keras.optimizers.schedules.CosineDecay(_LEARNING_RATE, len(batches))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=-1)
    model.compile(keras.optimizers.Adam(schedule, global_clipnorm=1.0), loss, jit_compile=False)
    spec = tf.TensorSpec([None, None], tf.int32)
    dataset = tf.data.Dataset.from_generator(
        generate_batches, output_signature=((spec, spec), spec)
    )
    model.fit(dataset, steps_per_epoch=len(batches), shuffle=False, verbose=verbose)
    levels = ops.round(model.project_tokens(all_ids) / QUANTIZATION_STEP)
    return np.array(levels, np.int8), model.tagger.get_weights()


def encode_message(message: Message, tokenizer: WordPieceTokenizer) -> np.ndarray:
    """Returns each token's id, sentence and tag, as `int32[tokens, 3]`. Line breaks have tag −1."""
    words, kinds = split_words(flatten_message("".join(text for text, _ in message)))
    # Words are aligned with the parts by their number of characters.
    part_ends = np.cumsum([len("".join(text.split())) for text, _ in message])
    word_ends = np.cumsum(
        [0 if kind else len(word) for word, kind in zip(words, kinds, strict=True)]
    )
    part_tags = np.array([*(tag for _, tag in message), -1])
    tags = np.where(kinds, -1, part_tags[part_ends.searchsorted(word_ends)])
    ids, lengths, _ = tokenizer.encode(list(words), MAX_WORD_TOKENS)
    columns = ids, (kinds == SENTENCE_END).cumsum().repeat(lengths), tags.repeat(lengths)
    return np.stack(columns, 1, dtype=np.int32)[:_MAX_TOKENS]
