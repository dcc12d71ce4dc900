"""Keras layers. Apart from the cells and `QuestionRNN`, they work on sequences with no padding."""

import keras  # noqa: F401  # First, so that its post-import hook finds no half-imported layer.

from iarnn_keras.inference.vocabulary import Vocabulary
from iarnn_keras.layers.base import Layout
from iarnn_keras.layers.calibration import Calibration
from iarnn_keras.layers.cells.base import Cell
from iarnn_keras.layers.cells.context import ContextAttentionCell
from iarnn_keras.layers.cells.gate import GateAttentionCell
from iarnn_keras.layers.cells.gru import GRUCell
from iarnn_keras.layers.cells.tanh import TanhCell
from iarnn_keras.layers.cells.word import WordAttentionCell
from iarnn_keras.layers.late_interaction import LateInteraction
from iarnn_keras.layers.long_documents import SelectBestSegment, SplitSegments
from iarnn_keras.layers.match_head import Coverage, MatchHead
from iarnn_keras.layers.occam import OccamPenalty
from iarnn_keras.layers.opening import Opening
from iarnn_keras.layers.outer_attention import OuterAttention
from iarnn_keras.layers.packed_rnn import PackedRNN
from iarnn_keras.layers.padding import Unpad, pad
from iarnn_keras.layers.pooling import LastPooling, MaxPooling, MeanPooling
from iarnn_keras.layers.query_vectors import QueryVectors, TaskEmbedding
from iarnn_keras.layers.question_rnn import QuestionRNN
from iarnn_keras.layers.similarity import GESD, Cosine
from iarnn_keras.layers.tokenizer import Tokenizer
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
    "Layout",
    "MatchHead",
    "MaxPooling",
    "MeanPooling",
    "OccamPenalty",
    "Opening",
    "OuterAttention",
    "PackedRNN",
    "QueryVectors",
    "QuestionRNN",
    "SelectBestSegment",
    "SplitSegments",
    "TanhCell",
    "TaskEmbedding",
    "Tokenizer",
    "Unpad",
    "Vocabulary",
    "WordAttentionCell",
    "WordMatch",
    "WordVectors",
    "pad",
]
