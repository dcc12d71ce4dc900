"""Trains a siamese model of your own on the general model's tokenizer and vectors, and exports it.

python examples/own_siamese_model.py pairs.csv exported/1
"""

import sys

import keras
import tensorflow as tf

import iarnn_keras as ik

UNITS = 32


def build_model():
    general = ik.load()
    vectors = general.word_vectors.table.numpy().astype("float32")
    tokenize = ik.layers.Tokenizer(general.vocabulary, max_tokens=64)
    embed = keras.layers.Embedding(*vectors.shape, weights=[vectors], trainable=False)
    cell = ik.layers.GateAttentionCell(UNITS, question_dim=2 * UNITS)
    rnn = ik.layers.QuestionRNN(cell, bidirectional=True, return_sequences=True)
    pool = keras.layers.GlobalAveragePooling1D()

    def encode_texts(texts, question=None):
        ids, mask, _ = tokenize(texts)
        return pool(rnn(embed(ids), question=question, mask=mask), mask=mask)

    question = keras.Input((), dtype="string", name="question")
    answer = keras.Input((), dtype="string", name="answer")
    r_q = encode_texts(question)
    r_a = encode_texts(answer, question=r_q)
    probability = keras.layers.Dense(1, "sigmoid")(keras.layers.multiply([r_q, r_a]))
    return keras.Model({"question": question, "answer": answer}, probability)


def read_pairs(path):
    pairs = [
        (example.question, answer, float(label > 0))
        for example in ik.read_examples(path)
        for answer, label in zip(example.candidates, example.labels, strict=True)
    ]
    questions, answers, labels = map(list, zip(*pairs, strict=True))
    return tf.data.Dataset.from_tensor_slices(({"question": questions, "answer": answers}, labels))


if __name__ == "__main__":
    pairs_path, output_directory = sys.argv[1:]
    model = build_model()
    model.compile("adam", "binary_crossentropy")
    model.fit(read_pairs(pairs_path).shuffle(10_000).batch(32), epochs=5, shuffle=False)
    model.export(output_directory)
