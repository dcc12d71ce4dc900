"""The systems under test. Each loader returns a function that scores a call.

A call is a list of (question, candidates). Each loader imports only what it needs, so that its
process's start-up time and peak memory are its own. As a script, this is a worker for `speed.py`.
"""

import atexit
import json
import logging
import shutil
import sys
import tempfile
from pathlib import Path

import common
import numpy as np


def flatten_call(call):
    questions = [question for question, candidates in call for _ in candidates]
    return questions, [text for _, candidates in call for text in candidates]


def export_general_model():
    """Exports the general model from another process, and returns the version's directory."""
    directory = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, directory)
    common.run_command("export", f"--output_dir={directory}")
    return Path(directory, "1")


def load_saved_model(version_directory):
    """Runs in a graph session with default options, as TF Serving does."""
    import tensorflow as tf
    import tensorflow_text  # noqa: F401

    tf.get_logger().setLevel("ERROR")
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        graph = tf.compat.v1.saved_model.load(session, ["serve"], str(version_directory))
    signature = graph.signature_def["serving_default"]
    feeds = [signature.inputs[name].name for name in ("question", "candidate")]
    fetches = [signature.outputs[name].name for name in ("score", "probability")]

    def score_call(call):
        texts = (np.array(side, object) for side in flatten_call(call))
        return session.run(fetches, dict(zip(feeds, texts, strict=True)))[0]

    return score_call


def load_reranker(model=None):
    import iarnn_keras as ik

    return wrap_ranker(ik.Reranker(model))


def load_keras_ranker():
    import iarnn_keras as ik

    return wrap_ranker(ik.load())


def load_cross_encoder(directory):
    from onnx_cross_encoder import OnnxCrossEncoder

    model = OnnxCrossEncoder(Path(directory))
    return lambda call: model.score_pairs(*flatten_call(call))


def load_static_model(directory):
    from model2vec import StaticModel

    model = StaticModel.from_pretrained(directory)

    def score_call(call):
        questions, lists = zip(*call, strict=True)
        vectors = model.encode([*questions, *flatten_call(call)[1]])
        repeated = vectors[: len(call)].repeat(list(map(len, lists)), axis=0)
        return (repeated * vectors[len(call) :]).sum(axis=1)

    return score_call


def wrap_ranker(model):
    def score_call(call):
        if len(call) == 1:
            return [model.rank(*call[0])]
        return model.rank_many(*zip(*call, strict=True))

    return score_call


def wrap_pair_function(function):
    import tensorflow as tf

    traced = tf.function(function, input_signature=[tf.TensorSpec([None], tf.string)] * 2)
    return lambda call: traced(*map(tf.constant, flatten_call(call))).numpy()


def extract_scores(result):
    """Returns a system's scores in the order of the call's pairs."""
    if not isinstance(result, list):
        return result.tolist()
    by_id = (sorted(ranking, key=lambda answer: answer["corpus_id"]) for ranking in result)
    return [answer["score"] for ranking in by_id for answer in ranking]


def serve_calls(loader_name, *arguments):
    """Reads a list of calls from each input line, and prints each call's seconds and scores."""
    logging.getLogger("iarnn_keras").setLevel(logging.ERROR)
    score_call = globals()[loader_name](*arguments)
    for calls in map(json.loads, sys.stdin):
        results = [common.time_call(score_call, call) for call in calls]
        print(json.dumps([(seconds, extract_scores(r)) for seconds, r in results]), flush=True)


if __name__ == "__main__":
    serve_calls(*sys.argv[1:])
