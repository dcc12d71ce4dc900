"""Runs stock `fit` in a strategy's scope, as a user's script would, and saves what came of it."""

import sys

import keras
import numpy as np
import tensorflow as tf

import iarnn_keras as ik
from tests.support import MINIMAL, build_toy_examples, get_float_weights


def compute_ones(labels, scores):
    return 1 + 0 * keras.ops.sum(scores, axis=1)


def fit(strategy):
    # Lists of two lengths, in batches of 5, 5 and 1: no batch splits evenly.
    train = [e.select([0, 1, 2][: 2 + i % 2]) for i, e in enumerate(build_toy_examples(11))]
    keras.utils.set_random_seed(0)
    with strategy.scope():
        model = ik.build_ranker(
            "IARNN-OCCAM-WORD", train, recipe="paper", **MINIMAL, dropout=0, train_embeddings=True
        )
        # Unlike Adam, SGD shows a gradient that has the wrong scale.
        metrics = [
            ik.metrics.MeanAveragePrecision(),
            keras.metrics.MeanMetricWrapper(compute_ones, "one"),
        ]
        model.compile(keras.optimizers.SGD(0.1), ik.losses.PairwiseHinge(), metrics=metrics)
    batches = ik.to_dataset(train, 5, shuffle=True)
    history = model.fit(batches, epochs=2, verbose=0, shuffle=False).history
    weights = np.concatenate([weight.ravel() for weight in get_float_weights(model)])
    evaluated = model.evaluate(ik.to_dataset(train, 5), verbose=0)
    long = model.fit(ik.to_dataset(train * 37, 2), verbose=0, shuffle=False).history
    return {"weights": weights, **history, "evaluated": evaluated, "over_200_steps": long["one"]}


if __name__ == "__main__":
    kind, output = sys.argv[1:]
    if kind == "mirrored":
        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        np.savez(output, **fit(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])))
    else:
        np.savez(output, **fit(tf.distribute.MultiWorkerMirroredStrategy()))
