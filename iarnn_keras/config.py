"""Variants, and the one frozen config that flags, the tuner and `config.json` share."""

import dataclasses
import functools
import math
from collections.abc import Collection
from typing import Any, NamedTuple

from iarnn_keras.errors import InputError

CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TEACH_CANDIDATES = 4  # BM25 matches that `teach` adds to each question
FIRST_STAGE_DEPTH = 100
SEARCH_ALGORITHM, SEARCH_TRIALS = "random", 20
# The values of `init_from` that aren't paths.
GENERAL, MULTILINGUAL, FROM_SCRATCH = "general", "multilingual", "none"
MAX_ANSWER_TOKENS = 16_384
AUTO, RERANK, FAQ = TASKS = "auto", "rerank", "faq"


class Variant(NamedTuple):
    """The components of a variant's answer encoder.

    Attributes:
        cell: A `Cell` subclass. A built-in variant names its class, which is imported on demand.
        outer_attention: Whether `OuterAttention` pools the states.
        occam: Whether the loss gains the `OccamPenalty`.
    """

    cell: str | type
    outer_attention: bool = False
    occam: bool = False

    @property
    def is_custom(self) -> bool:
        """Whether the cell is a user's class, whose code no model file holds."""
        return not isinstance(self.cell, str)


VARIANTS = {
    "RNN": Variant("tanh:TanhCell"),
    "GRU": Variant("gru:GRUCell"),
    "OARNN": Variant("gru:GRUCell", outer_attention=True),
    "IARNN-WORD": Variant("word:WordAttentionCell"),
    "IARNN-OCCAM-WORD": Variant("word:WordAttentionCell", occam=True),
    "IARNN-CONTEXT": Variant("context:ContextAttentionCell"),
    "IARNN-OCCAM-CONTEXT": Variant("context:ContextAttentionCell", occam=True),
    "IARNN-GATE": Variant("gate:GateAttentionCell"),
}


def _define_field(
    default: Any,
    help: str,
    *,
    choices: Collection[str] = (),
    low: float = 0,
    high: float = math.inf,
    is_architecture: bool = False,
) -> Any:
    """Declares a field. `is_architecture` marks one that trained weights depend on."""
    limits = {"choices": choices, "low": low, "high": high}
    metadata = {"help": help, "is_architecture": is_architecture, **limits}
    return dataclasses.field(default=default, metadata=metadata)


_define_architecture = functools.partial(_define_field, is_architecture=True)


@dataclasses.dataclass(frozen=True)
class Config:
    """Every setting of a model and its training. The defaults fine-tune the general model."""

    task: str = _define_field(
        AUTO, "Whether the data trains a reranker or an FAQ bot. `auto` infers it.", choices=TASKS
    )

    recipe: str = _define_field(
        "default",
        "The source of unset values. An FAQ with paraphrases gets `faq`.",
        choices=("default", "faq", "general", "paper", "paper-general"),
    )
    init_from: str = _define_field(
        GENERAL,
        "A run directory or .keras file to start from, `general`, `multilingual` or `none`.",
    )
    variant: str = _define_architecture("IARNN-GATE", "The answer encoder.", choices=VARIANTS)
    embeddings: str = _define_architecture(
        SENTENCE_ENCODER,
        "A Hugging Face name, a model directory, a GloVe, word2vec or fastText file, or `random`.",
    )
    embedding_dim: int = _define_architecture(
        128, "Wider vectors are reduced to this by PCA.", low=1, high=4096
    )
    units: int = _define_architecture(32, "State size in each direction.", low=1, high=2048)
    bidirectional: bool = _define_architecture(True, "Whether the encoder is bidirectional.")
    window: int = _define_architecture(8, "Tokens between state resets; 0 is never.", high=16384)
    question_encoder: str = _define_architecture(
        AUTO,
        "A `separate` GRU, or the answer's, `shared`. `auto` is separate for `match` similarity.",
        choices=(AUTO, "separate", "shared"),
    )
    pooling: str = _define_architecture("mean", "The pooling of states.", choices=("mean", "last"))
    similarity: str = _define_architecture(
        "match",
        "How a pair is scored. `match` adds word-match features and a learned head.",
        choices=("match", "cosine", "gesd"),
    )
    max_question_tokens: int = _define_field(
        256, "Longer questions are truncated.", low=1, high=512
    )
    max_answer_tokens: int = _define_field(
        4096, "Longer answers are truncated.", low=1, high=MAX_ANSWER_TOKENS
    )
    segment_tokens: int = _define_architecture(
        128, "A longer answer is scored as its best segment; 0 is never.", high=MAX_ANSWER_TOKENS
    )
    prune_segments: bool = _define_field(
        True, "Whether only an answer's best segment by word overlap is scored."
    )
    train_embeddings: bool = _define_field(False, "Whether training changes vectors and IDF.")
    train_topics: bool = _define_field(False, "Whether to train only the static embeddings.")
    dropout: float = _define_field(0.1, "The dropout rate on word vectors.", high=0.95)
    typos: float = _define_field(0.0, "Fraction of training questions given a typo.", high=1)
    l2: float = _define_field(0.0, "Weight of the L2 penalty on the encoder's matrices.")
    occam_strength: float = _define_field(0.01, "Scale of the Occam variants' penalty.")
    loss: str = _define_field("softmax", "The ranking loss.", choices=("softmax", "hinge"))
    margin: float = _define_field(1.0, "The hinge loss's margin.")
    optimizer: str = _define_field("adam", "The optimizer.", choices=("adam", "adadelta"))
    learning_rate: float = _define_field(0.003, "The learning rate.")
    schedule: str = _define_field(
        "linear", "`linear` is linear warm-up and decay to 0.", choices=("linear", "constant")
    )
    batch_size: int = _define_field(32, "Questions in a step, over all workers.", low=1, high=4096)
    list_size: int = _define_field(32, "Longer lists are sampled each epoch.", low=2, high=2048)
    mine_negatives: bool = _define_field(True, "Whether to mine for lists with no negative.")
    random_negatives: int = _define_field(0, "Random negatives added each epoch.", high=2048)
    train_split: str = _define_field("", "A corpus's split to train on, if not its usual one.")
    epochs: int = _define_field(3, "Passes over the training questions.", high=10_000)
    keep_best: bool = _define_field(
        True, "Whether the best epoch on dev data is kept, or the last."
    )
    precision: float = _define_field(0.9, "The precision to report the threshold for.", high=1)
    seed: int = _define_field(0, "Seeds weights, dropout, sampling and order.", high=2**31 - 1)
    teacher: str = _define_field("", "A Hugging Face cross-encoder or sentence encoder to distill.")
    teacher_candidates: int = _define_field(
        0, "BM25 matches added for a teacher to score.", high=1000
    )
    teacher_weight: float = _define_field(0.7, "Weight of the teacher's scores, beside the labels.")

    @property
    def temperature(self) -> float:
        """The softmax temperature. Cosine and GESD have too small a range for 1."""
        return 1.0 if self.similarity == "match" else 0.1

    @property
    def has_question_encoder(self) -> bool:
        """Whether the question has an encoder of its own."""
        if self.question_encoder == AUTO:
            return self.similarity == "match"
        return self.question_encoder == "separate"

    @property
    def segment_size(self) -> int:
        """The most tokens in a segment."""
        return self.segment_tokens or MAX_ANSWER_TOKENS

    @property
    def architecture(self) -> dict[str, Any]:
        """The settings that trained weights depend on."""
        fields = (field for field in dataclasses.fields(self) if field.metadata["is_architecture"])
        return {field.name: getattr(self, field.name) for field in fields}

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _validate_field(field, getattr(self, field.name)))


def get_segment_overlap(segment_size: int) -> int:
    """Returns how many tokens neighbouring segments share."""
    return segment_size // 4


def _validate_field(field: dataclasses.Field[Any], value: Any) -> Any:
    """Returns `value` in its canonical spelling, or raises `InputError`."""
    value_type: type[Any] = type(field.default)
    choices, low, high = (field.metadata[key] for key in ("choices", "low", "high"))
    if value_type is float and type(value) is int:
        value = float(value)
    if not isinstance(value, value_type) or (value_type is int and isinstance(value, bool)):
        constraint = f"of type {value_type.__name__}"
    elif choices:
        spellings = {choice.lower().replace("_", "-"): choice for choice in choices}
        if (spelling := value.lower().replace("_", "-")) in spellings:
            return spellings[spelling]
        constraint = f"one of {', '.join(choices)}"
        constraint += ", or one added to `ik.VARIANTS` in Python" if choices is VARIANTS else ""
    elif value_type in (int, float) and not (low <= value <= high and value < math.inf):
        constraint = f"from {low} to {high}"
    else:
        return value
    raise InputError(f"`{field.name}` must be {constraint}. Received: {value!r}")
