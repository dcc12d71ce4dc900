"""A reranker behind sentence-transformers' `CrossEncoder` interface."""

import collections
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from iarnn_keras.config import MAX_ANSWER_TOKENS
from iarnn_keras.errors import InputError
from iarnn_keras.examples import check_texts
from iarnn_keras.inference.arguments import check_top_k, to_text_list
from iarnn_keras.inference.loading import Model, load_scorer
from iarnn_keras.inference.model_selection import select_scorer
from iarnn_keras.inference.ranking import flag_unknown_language, log_truncation
from iarnn_keras.inference.reranker import Reranker
from iarnn_keras.inference.scorer import Scorer
from iarnn_keras.sorting import find_top_k

# sentence-transformers' arguments that can't change a result here, whatever their value.
_NO_EFFECT = frozenset(
    "device backend trust_remote_code model_card_data use_kernels kernel_config "
    "keep_in_fp32_modules batch_size show_progress_bar num_workers pool chunk_size "
    "apply_softmax".split()  # With one label, they ignore `apply_softmax` too.
)
# Deprecated argument names that sentence-transformers still accepts.
_RENAMED = {
    "model_name": "model_name_or_path",
    "cache_dir": "cache_folder",
    "default_activation_function": "activation_fn",
    "activation_fct": "activation_fn",
    "sentences": "inputs",
}
_MAX_UNRELIABLE_LOGIT = -2.0
_SPECIAL_TOKENS = 3  # sentence-transformers' `max_length` counts [CLS] and two [SEP].

Activation = Callable[[Any], Any]


class CrossEncoder:
    """Replaces `sentence_transformers.CrossEncoder` for scoring and ranking, on LiteRT.

    Scores are logits, on about the scale of the MS MARCO cross-encoders'.

    Args:
        model_name_or_path: What `Reranker` takes. Defaults to the general model.
        max_length: The most tokens in a pair. The longer text is truncated first. By default, the
            model's limits apply.
        activation_fn: The default function for `predict` to apply to a PyTorch tensor of scores.
        revision: The branch, tag or commit of a Hugging Face model.
        cache_folder: The Hugging Face cache directory.
        local_files_only: Whether to use only cached files.
        token: The Hugging Face access token.
        thread_count: As in `Reranker`.
        **kwargs: sentence-transformers' other arguments. Those such as `device` have no effect.

    Attributes:
        model: The `Reranker`, whose `rank` also gives probabilities.
        max_seq_length: `max_length` under its current name. Either can be assigned.

    Raises:
        InputError: For an argument that would change the result but isn't supported.

    Example:
        >>> model = CrossEncoder()
        >>> model.rank("Who wrote Emma?", ["It rains.", "Austen wrote Emma."])[0]["corpus_id"]
        1
    """

    num_labels = 1
    # sentence-transformers' evaluators store results here, for a model card.
    model_card_data = types.SimpleNamespace(set_evaluation_metrics=lambda *results: None)

    def __init__(
        self,
        model_name_or_path: Model = None,
        *,
        max_length: int | None = None,
        activation_fn: Activation | None = None,
        revision: str | None = None,
        cache_folder: str | None = None,
        local_files_only: bool = False,
        token: bool | str | None = None,
        thread_count: int | None = None,
        **kwargs: Any,
    ) -> None:
        model, activation_fn, cache_folder = _resolve_arguments(
            kwargs,
            model_name_or_path=model_name_or_path,
            activation_fn=activation_fn,
            cache_folder=cache_folder,
        )
        self.max_length, self.activation_fn = max_length, activation_fn
        options = {"cache_dir": cache_folder, "local_files_only": local_files_only, "token": token}
        self.model = Reranker(load_scorer(model, revision, thread_count, **options))
        self._max_answer_tokens = self.model.scorer.info.max_answer_tokens

    @property
    def max_length(self) -> int | None:
        return self._max_length

    @max_length.setter
    def max_length(self, value: int | None) -> None:
        if value is not None and not (isinstance(value, int) and value >= 5):
            raise InputError(f"`max_length` must be an integer >= 5. Received: {value!r}")
        self._max_length = value

    max_seq_length = max_length

    def predict(
        self,
        inputs: Any = None,
        prompt_name: str | None = None,
        prompt: str | None = None,
        batch_size: int = 32,
        show_progress_bar: bool | None = None,
        activation_fn: Activation | None = None,
        apply_softmax: bool = False,
        convert_to_numpy: bool = True,
        convert_to_tensor: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Scores `(question, answer)` pairs, with sentence-transformers' arguments.

        Returns:
            An array of scores, or one score for one pair. With `convert_to_tensor` it is a PyTorch
            tensor, and without `convert_to_numpy` a list of them.

        Raises:
            InputError: If `inputs` aren't pairs of strings, or for a prompt.
        """
        kwargs |= {"prompt_name": prompt_name, "prompt": prompt}
        inputs, activation_fn = _resolve_arguments(
            kwargs, inputs=inputs, activation_fn=activation_fn
        )
        check_texts(inputs)
        items = list(inputs)
        is_single_pair = bool(items) and isinstance(items[0], str)
        pairs = [items] if is_single_pair else items
        if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
            raise InputError("Expected pairs of a question and an answer")
        scores: Any = self._score_pairs(list(map(to_text_list, pairs)))
        activation_fn = activation_fn or self.activation_fn
        if activation_fn or convert_to_tensor or not convert_to_numpy:
            import torch  # These arguments come from a program that has it.

            scores = (activation_fn or torch.as_tensor)(torch.from_numpy(scores))
            if not convert_to_tensor:
                scores = scores.numpy() if convert_to_numpy else list(scores)
        return scores[0] if is_single_pair else scores

    def rank(
        self,
        query: str,
        documents: Sequence[str],
        top_k: int | None = None,
        return_documents: bool = False,
        *args: Any,
        **kwargs: Any,
    ) -> list[dict[str, Any]]:
        """Ranks `documents` for `query`. Further arguments are those of `predict`.

        Returns:
            A `{"corpus_id", "score"}` for each of the `top_k`, best first, and with
            `return_documents` its `"text"`.

        Raises:
            InputError: As in `predict`.
        """
        check_top_k(top_k)
        texts = to_text_list(documents)
        scores = np.asarray(self.predict([(query, text) for text in texts], *args, **kwargs))
        return [
            {"corpus_id": i, "score": float(scores[i])}
            | ({"text": texts[i]} if return_documents else {})
            for i in find_top_k(scores, top_k).tolist()
        ]

    def _score_pairs(self, pairs: list[list[str]]) -> np.ndarray:
        """Scores each question's pairs with the scorer that is selected for them."""
        by_question = collections.defaultdict[str, list[int]](list)
        by_scorer = collections.defaultdict[Scorer, list[int]](list)
        for i, (question, _) in enumerate(pairs):
            by_question[question].append(i)
        for question, indices in by_question.items():
            candidates = [pairs[i][1] for i in indices]
            by_scorer[select_scorer(self.model.scorer, question, candidates)] += indices
        scores = np.empty(len(pairs), np.float32)
        for scorer, indices in by_scorer.items():
            scores[indices] = self._score_with(scorer, (pairs[i] for i in indices))
        return scores

    def _score_with(self, scorer: Scorer, pairs: Iterable[list[str]]) -> np.ndarray:
        index_by_question: dict[str, int] = {}
        question_indices, candidates, limits = [], [], []
        for question, candidate in pairs:
            question, limit = self._divide_budget(scorer, question, candidate)
            question_indices.append(index_by_question.setdefault(question, len(index_by_question)))
            candidates.append(candidate)
            limits.append(limit)
        questions, indices = list(index_by_question), np.array(question_indices, int)
        scores, truncated, *_ = scorer.score_pairs(
            questions, candidates, indices, max_tokens=np.array(limits)
        )
        if self.max_length is None or self.max_length > MAX_ANSWER_TOKENS:
            log_truncation(scorer, truncated.sum(), min(max(limits, default=0), MAX_ANSWER_TOKENS))
        is_unreliable = flag_unknown_language(scorer, questions)[indices]
        # The log-sigmoid keeps the order, and is negative.
        return np.where(is_unreliable, _MAX_UNRELIABLE_LOGIT - np.logaddexp(0, -scores), scores)

    def _divide_budget(self, scorer: Scorer, question: str, candidate: str) -> tuple[str, int]:
        """Returns the question and the candidate's limit, by Hugging Face's `longest_first`."""
        if self.max_length is None:
            return question, self._max_answer_tokens
        tokenizer, budget = scorer.tokenizer, self.max_length - _SPECIAL_TOKENS
        (count,) = tokenizer.encode([question], self.max_length).lengths.tolist()
        if count <= budget // 2:
            return question, budget - count
        (candidate_count,) = tokenizer.encode([candidate], self.max_length).lengths.tolist()
        limit = (
            budget - budget // 2 if count <= candidate_count else min(candidate_count, budget // 2)
        )
        return tokenizer.truncate_text(question, budget - limit), max(limit, 1)


def _resolve_arguments(kwargs: Mapping[str, Any], **supported: Any) -> list[Any]:
    """Returns `supported`'s values, also from deprecated names. Raises for other arguments."""
    for name, value in kwargs.items():
        if _RENAMED.get(name) in supported and supported[_RENAMED[name]] is None:
            supported[_RENAMED[name]] = value
        elif (
            name not in _NO_EFFECT
            and value not in (None, {})
            and (name, value) != ("num_labels", 1)
        ):
            raise InputError(f"CrossEncoder doesn't support the argument {name}={value!r:.60}")
    return list(supported.values())
