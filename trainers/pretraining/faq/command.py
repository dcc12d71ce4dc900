"""The flags and the entry point of `trainers/faq.py`."""

import gzip
import json
import shutil
import typing
from pathlib import Path

import numpy as np
import tensorflow as tf
from absl import flags

from iarnn_keras.cli import options, output
from iarnn_keras.cli.flag_groups import define_flag
from iarnn_keras.config import GENERAL
from iarnn_keras.faq.assets import load_assets
from iarnn_keras.inference.loading import load_scorer
from iarnn_keras.inference.model_files import FAQ_GRAPH_FILE, LEXICON_FILE, TAGGER_FILE
from iarnn_keras.io.output_directory import OutputDirectory
from iarnn_keras.io.silence import preserve_root_logger, suppress_native_stderr
from iarnn_keras.models.faq_graph import SIGNATURES, FaqGraph

from .lexicon import build_lexicon
from .messages import MessageGenerator
from .tagger import train_tagger


def define_flags(values: flags.FlagValues) -> None:
    """Make the FAQ bot's files for a bundled model: the request tagger, the graph and the lexicon.

    Without --source, it only converts the graph again, with the tagger that ships.
    """
    define_flag(values, "model", "The bundled model, by its name or its LiteRT file.", GENERAL)
    define_flag(values, "source", "The corpus directory. See docs/pretraining.md.")
    define_flag(values, "message_count", "How many generated messages to train on.", 200_000)
    define_flag(values, "wordnet", "WordNet's database directory.", "/usr/share/wordnet")
    define_flag(values, "word_list", "A file of English words.", "/usr/share/dict/american-english")
    define_flag(values, "output_dir", "The directory for the files.")
    define_flag(values, "overwrite", "Replace the files of an earlier run.", False)
    define_flag(values, "seed", "Seeds the messages and the training.", 0)


def run(values: flags.FlagValues) -> None:
    directory = OutputDirectory(options.get_required(values, "output_dir"))
    directory.check_available([FAQ_GRAPH_FILE, TAGGER_FILE, LEXICON_FILE], values.overwrite)
    scorer = load_scorer(values.model)
    is_multilingual = scorer.info.is_multilingual
    with directory.stage_files() as staging:
        if not values.source:
            shutil.copy(load_assets(is_multilingual).directory / TAGGER_FILE, staging)
        else:
            if not is_multilingual:
                paths = Path(values.word_list), Path(values.wordnet)
                lexicon = json.dumps(build_lexicon(*paths, scorer.vocabulary.tokens))
                (staging / LEXICON_FILE).write_bytes(gzip.compress(lexicon.encode(), mtime=0))
            generator = MessageGenerator(Path(values.source), is_multilingual, values.seed)
            messages = [generator.sample_message() for _ in range(values.message_count)]
            vectors, weights = train_tagger(
                scorer, messages, values.seed, output.get_keras_verbosity()
            )
            np.savez_compressed(staging / TAGGER_FILE, *weights, token_vectors=vectors)
        (staging / FAQ_GRAPH_FILE).write_bytes(convert_graph(FaqGraph(staging, is_multilingual)))
    print(f"Wrote {directory.path}")


def convert_graph(graph: FaqGraph) -> bytes:
    """Returns a LiteRT flatbuffer with the graph's methods as signatures."""
    root, functions = tf.Module(), []
    root.weights = [weight.value for weight in graph.tagger.weights]
    for method in (getattr(graph, name) for name in SIGNATURES):
        hints = typing.get_type_hints(method, include_extras=True)
        specs = [
            tf.TensorSpec([None] * hint.__metadata__[1], hint.__metadata__[0], name)
            for name, hint in hints.items()
            if name != "return"
        ]
        functions.append(tf.function(method, autograph=False).get_concrete_function(*specs))
    with preserve_root_logger(), suppress_native_stderr():
        return tf.lite.TFLiteConverter.from_concrete_functions(functions, root).convert()
