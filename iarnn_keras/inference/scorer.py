"""The `Scorer` that a Keras `Ranker` and a LiteRT file both provide."""

import abc
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from iarnn_keras.config import MAX_ANSWER_TOKENS, get_segment_overlap
from iarnn_keras.inference.language import flag_non_english
from iarnn_keras.inference.micro_batches import Pairs, embed_in_batches, score_in_batches
from iarnn_keras.inference.tokenizer import TokenizedTexts, get_tokenizer
from iarnn_keras.inference.vocabulary import Vocabulary
from iarnn_keras.io.cpu import resolve_thread_count
from iarnn_keras.text.rules import Array

# The score of a candidate with no tokens. It is below any other, and has probability 0.
EMPTY_SCORE = -100.0


class PlattScaling(NamedTuple):
    """`σ(slope · score + margin_slope · margin + offset)`, and a good answer's lowest probability.

    Only an FAQ's entries have a margin, which is over the runner-up.
    """

    slope: float
    offset: float
    threshold: float
    margin_slope: float = 0.0

    def compute_probabilities(
        self,
        scores: Array,
        is_unreliable: Array = False,
        margins: Array = 0.0,
        ops: ModuleType = np,
    ) -> Array:
        """Calibrates scores. Unreliable ones keep their order, but stay below the threshold.

        `ops` is `numpy`, or `keras.ops` for tensors.
        """
        logits = scores * self.slope + (margins * self.margin_slope + self.offset)
        probabilities = ops.exp(-ops.logaddexp(0.0, -logits))
        probabilities = ops.where(
            is_unreliable, probabilities * (self.threshold / 2), probabilities
        )
        return ops.where(scores <= EMPTY_SCORE, 0.0, probabilities)


class ModelInfo(NamedTuple):
    """What inference needs to know about a model, as plain values."""

    name: str
    max_question_tokens: int
    max_answer_tokens: int
    segment_size: int
    temperature: float  # divides scores to give logits
    is_multilingual: bool  # whether it knows any language beside English
    calibration: PlattScaling
    faq_calibration: PlattScaling

    def flag_unknown_language(self, questions: Sequence[str]) -> np.ndarray:
        """Returns whether the model's scores for each question are unreliable."""
        return (
            np.zeros(len(questions), bool) if self.is_multilingual else flag_non_english(questions)
        )

    def resolve_token_limit(self, max_tokens: int | None, max_segments: int | None = None) -> int:
        """Returns how many tokens of a candidate to read, under a request's own limits."""
        overlap, limits = get_segment_overlap(self.segment_size), [MAX_ANSWER_TOKENS]
        if max_segments:
            limits.append(max_segments * (self.segment_size - overlap) + overlap)
        if max_tokens or not max_segments:
            limits.append(max_tokens or self.max_answer_tokens)
        return min(limits)


class PairScores(NamedTuple):
    """The results for `N` pairs."""

    scores: np.ndarray  # float32[N]
    truncated: np.ndarray  # bool[N]: whether the question or the candidate was over its limit
    token_spans: np.ndarray  # int32[N, 2]: the best segment's first and end token
    token_counts: np.ndarray  # int32[N]: how many of the candidate's tokens were read


class Scorer(abc.ABC):
    """A model, as `Reranker`, `Faq`, the server and the evaluator use it.

    A subclass runs the network on token ids, and this class tokenizes and batches.

    Args:
        vocabulary: The model's tokens.
        thread_count: The most threads that a call uses. See `resolve_thread_count`.

    Attributes:
        tokenizer: The tokenizer of `vocabulary`.
        is_default: Whether no model was named, so that `select_scorer` may replace this one.
    """

    is_default = False

    def __init__(self, vocabulary: Vocabulary, thread_count: int | None = None) -> None:
        self.requested_thread_count = thread_count
        self.thread_count = resolve_thread_count(thread_count)
        self.vocabulary, self.tokenizer = vocabulary, get_tokenizer(vocabulary)

    @property
    @abc.abstractmethod
    def info(self) -> ModelInfo:
        """The model's limits and its current calibration."""

    @property
    @abc.abstractmethod
    def version(self) -> str:
        """A checksum of the model's weights, in hexadecimal."""

    @abc.abstractmethod
    def run_signature(self, name: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Runs `score` or `embed` on int32 vectors. See docs/litert.md."""

    def with_thread_count(self, thread_count: int | None) -> Scorer:
        """Returns the same model with another `thread_count`, or for None this scorer."""
        if thread_count is None:
            return self
        resolved = resolve_thread_count(thread_count)
        return self.replace(requested_thread_count=thread_count, thread_count=resolved)

    def replace(self, **attributes: object) -> Scorer:
        """Returns a shallow copy with other `attributes`."""
        scorer = object.__new__(type(self))
        vars(scorer).update(vars(self), **attributes)
        return scorer

    def score_pairs(
        self,
        questions: Sequence[str],
        candidates: Sequence[str],
        question_indices: np.ndarray,
        is_paraphrase: np.ndarray | bool = False,
        max_tokens: np.ndarray | int | None = None,
    ) -> PairScores:
        """Scores each `candidates[i]` against `questions[question_indices[i]]`.

        The task and the candidates' token limit, by default the model's, may differ by pair.
        """
        info, count = self.info, len(candidates)
        if not count:
            spans = np.zeros((0, 2), np.int32)
            return PairScores(np.zeros(0, np.float32), np.zeros(0, bool), spans, spans[:, 0])
        limits, tasks = np.empty(count, np.int64), np.empty(count, np.int32)
        tasks[:] = is_paraphrase
        limits[:] = (
            info.max_answer_tokens
            if max_tokens is None
            else np.minimum(max_tokens, MAX_ANSWER_TOKENS)
        )
        pairs = Pairs(
            questions, candidates, question_indices, tasks, limits, info.max_question_tokens
        )
        return PairScores(*score_in_batches(self._score_batch, pairs, self.thread_count))

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns each text's static embedding: a unit vector, or 0 if no token is known."""
        limit = self.info.max_answer_tokens

        def embed_batch(batch: Sequence[str]) -> np.ndarray:
            inputs = _to_inputs("", self.tokenizer.encode(batch, limit))
            return self.run_signature("embed", **inputs)["embeddings"][: len(batch)]

        return embed_in_batches(embed_batch, texts, limit, self.thread_count)

    def _score_batch(self, pairs: Pairs) -> PairScores:
        question = self.tokenizer.encode(pairs.questions, pairs.max_question_tokens)
        candidate = self.tokenizer.encode(pairs.candidates, pairs.max_tokens.tolist())
        indices, tasks, count = pairs.question_indices, pairs.is_paraphrase, len(pairs.candidates)
        truncated = candidate.truncated | question.truncated[indices]
        if not len(candidate.ids):
            indices, tasks = np.append(indices, 0), np.append(tasks, np.int32(0))
        outputs = self.run_signature(
            "score",
            **_to_inputs("question_", question),
            **_to_inputs("candidate_", candidate),
            question_indices=indices.astype(np.int32, copy=False),
            is_paraphrase=tasks,
        )
        scores, spans = outputs["scores"][:count], outputs["token_spans"][:count]
        return PairScores(scores, truncated, spans, candidate.lengths)


def _to_inputs(prefix: str, tokens: TokenizedTexts) -> dict[str, np.ndarray]:
    ids, lengths = tokens.ids, tokens.lengths
    if not len(ids):  # XNNPACK rejects empty tensors, so a one-token text is appended.
        ids, lengths = np.zeros(1, np.int32), np.append(lengths, np.int32(1))
    return {f"{prefix}ids": ids, f"{prefix}lengths": lengths}
