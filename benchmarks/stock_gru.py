"""The peer that one would write with stock Keras: a siamese Bidirectional(GRU) on padded pairs."""

import keras
import tensorflow as tf

import iarnn_keras as ik
from iarnn_keras.layers.tokenizer import encode_texts


class StockGRU(keras.Model):
    """Has the tokenizer, vectors, size and inputs of the ranker that it is given."""

    def __init__(self, ranker):
        super().__init__()
        self.vocabulary, self.config = ranker.vocabulary, ranker.config
        vectors = ranker.word_vectors.table.numpy().astype("float32")
        self.embedding = keras.layers.Embedding(*vectors.shape, weights=[vectors], trainable=False)
        self.dropout = keras.layers.Dropout(self.config.dropout)
        self.gru = keras.layers.Bidirectional(
            keras.layers.GRU(self.config.units, return_sequences=True)
        )
        self.gru.build((None, None, vectors.shape[1]))
        self.pool, self.cosine = keras.layers.GlobalAveragePooling1D(), ik.layers.Cosine()
        self.built = True
        self.compile(keras.optimizers.Adam(0.003), ik.losses.Softmax(0.1))

    def encode(self, texts):
        ids = encode_texts(self.vocabulary, texts)[:, : self.config.max_answer_tokens].to_tensor(-1)
        states = self.gru(self.dropout(self.embedding(tf.maximum(ids, 0))), mask=ids >= 0)
        return self.pool(states, mask=ids >= 0)

    def score_pairs(self, questions, candidates):
        return self.cosine(self.encode(questions), self.encode(candidates))

    def call(self, inputs):
        # It is spared the lists' padding, and pays only for the padding of the tokens.
        real = tf.where(inputs["candidates"] != "")
        questions = tf.gather(inputs["question"], real[:, 0])
        scores = self.score_pairs(questions, tf.gather_nd(inputs["candidates"], real))
        return tf.scatter_nd(real, scores, tf.shape(inputs["candidates"], tf.int64))
