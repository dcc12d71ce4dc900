"""Keras layers on `[batch, time, dim]` tensors and their masks, for any backend.

`Tokenizer`, `SplitSegments` and `SelectBestSegment` need TensorFlow.
"""

import keras  # First, so that its post-import hook finds no half-imported layer.

from iarnn_keras.inference.vocabulary import Vocabulary
from iarnn_keras.layers.calibration import Calibration
from iarnn_keras.layers.cells.base import Cell
from iarnn_keras.layers.cells.context import ContextAttentionCell
from iarnn_keras.layers.cells.gate import GateAttentionCell
from iarnn_keras.layers.cells.gru import GRUCell
from iarnn_keras.layers.cells.tanh import TanhCell
from iarnn_keras.layers.cells.word import WordAttentionCell
from iarnn_keras.layers.late_interaction import LateInteraction
from iarnn_keras.layers.match_head import Coverage, MatchHead
from iarnn_keras.layers.occam import OccamPenalty
from iarnn_keras.layers.opening import Opening
from iarnn_keras.layers.outer_attention import OuterAttention
from iarnn_keras.layers.pooling import LastPooling, MaxPooling, MeanPooling, StaticPooling
from iarnn_keras.layers.query_vectors import QueryVectors, TaskEmbedding
from iarnn_keras.layers.question_rnn import QuestionRNN
from iarnn_keras.layers.similarity import GESD, Cosine
from iarnn_keras.layers.word_match import WordMatch
from iarnn_keras.layers.word_vectors import WordVectors

__all__ = [
    "GESD",
    "Calibration",
    "Cell",
    "ContextAttentionCell",
    "Cosine",
    "Coverage",
    "GRUCell",
    "GateAttentionCell",
    "LastPooling",
    "LateInteraction",
    "MatchHead",
    "MaxPooling",
    "MeanPooling",
    "OccamPenalty",
    "Opening",
    "OuterAttention",
    "QueryVectors",
    "QuestionRNN",
    "StaticPooling",
    "TanhCell",
    "TaskEmbedding",
    "Vocabulary",
    "WordAttentionCell",
    "WordMatch",
    "WordVectors",
]

if keras.backend.backend() == "tensorflow":
    from iarnn_keras.layers.segments import SelectBestSegment, SplitSegments
    from iarnn_keras.layers.tokenizer import Tokenizer

    __all__ += ["SelectBestSegment", "SplitSegments", "Tokenizer"]
