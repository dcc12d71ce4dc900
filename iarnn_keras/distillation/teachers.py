"""Cross-encoders and sentence encoders, as teachers that score pairs."""

import abc
import functools
import importlib.util
import json
import logging
import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from iarnn_keras.distillation.cache import compute_cached, get_int8_path
from iarnn_keras.errors import InputError, summarize_error
from iarnn_keras.hub import ModelRepository
from iarnn_keras.samples import PROBE_PAIRS, UNRELATED_PAIRS

# `all-MiniLM-L6-v2`'s mean cosines on `UNRELATED_PAIRS` and `PROBE_PAIRS`.
_REFERENCE_COSINES = 0.026, 0.677
_NEGATIVE_LABEL = re.compile(r"(?i)^(not|no|non|ir|un|in|neg|false|contra|wrong|label.0|0)")

Pair = tuple[str, str]

logger = logging.getLogger(__name__)


class Teacher(abc.ABC):
    """A model that scores pairs. Results are cached, and it is loaded only on a cache miss.

    On a CPU it runs as int8, unless that changes its outputs by more than `_MAX_INT8_ERROR`.

    Args:
        repository: The model's files.
        verbose: Whether to show progress bars in a terminal.
    """

    _CLASS_NAME: ClassVar[str]
    _OUTPUT_NAME: ClassVar[str]
    _PROBES: ClassVar[Sequence[Any]]
    _MAX_INT8_ERROR: ClassVar[float]  # relative to the outputs' standard deviation

    def __init__(self, repository: ModelRepository, verbose: bool = False) -> None:
        self.repository = repository
        self._progress_label = "Teacher" if verbose else None
        self._settings = _read_json(repository, "config_sentence_transformers.json")

    @abc.abstractmethod
    def score_pairs(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Returns a logit for each question and candidate."""

    @abc.abstractmethod
    def _run_float(self, items: list[Any], prompt: str) -> np.ndarray:
        """Runs the model with sentence-transformers."""

    def _get_prompt(self, *names: str) -> str:
        """Returns the first of the named prompts that the model has, or else its default prompt."""
        prompts = self._settings.get("prompts") or {}
        names = (*names, self._settings.get("default_prompt_name") or "")
        return next(filter(None, map(prompts.get, names)), "")

    def _compute_outputs(self, items: Sequence[Any], dtype: type, prompt: str) -> np.ndarray:
        version = self.repository.version
        use_int8 = not prompt and compute_cached(version, ["int8 check"], self._check_int8)[0]

        def compute(batch: list[Any]) -> list[bytes]:
            run = self._int8_model if use_int8 else None
            outputs = run(batch) if run else self._run_float(batch, prompt)
            return [row.tobytes() for row in outputs.astype(dtype)]

        namespace = version if use_int8 else f"{version} float32 {prompt}"
        rows = compute_cached(namespace, items, compute, self._progress_label)
        return np.frombuffer(b"".join(rows), dtype).reshape(len(items), -1).astype(np.float32)

    def _check_int8(self, _: list[str]) -> list[bytes]:
        if self._int8_model is None:
            return [b""]
        probes = list(self._PROBES)
        expected = self._run_float(probes, "").reshape(len(probes), -1)
        error = np.linalg.norm(self._int8_model(probes) - expected)
        error /= np.linalg.norm(expected - expected.mean(axis=0))
        if error <= self._MAX_INT8_ERROR:
            return [b"passed"]
        logger.info(
            "%s runs as float32, as int8 has a relative error of %.2f", self.repository.name, error
        )
        return [b""]

    @functools.cached_property
    def _model(self) -> Any:
        check_teacher_extra()
        import sentence_transformers

        # The ONNX fusion recognises only the eager implementation of attention.
        options = {"use_safetensors": True, "attn_implementation": "eager"}
        name, model_class = self.repository.name, getattr(sentence_transformers, self._CLASS_NAME)
        try:
            return model_class(name, revision=self.repository.commit, model_kwargs=options)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Can't load the teacher {name!r}: {summarize_error(error)}"
            ) from error

    @functools.cached_property
    def _int8_model(self) -> Any:
        model = self._model
        model_type = _read_json(self.repository, "config.json").get("model_type")
        from iarnn_keras.distillation import int8

        if model.device.type != "cpu" or model_type not in int8.MODEL_TYPES:
            return None
        path = get_int8_path(self.repository.version, ".onnx")
        return int8.Int8Model(model, self._OUTPUT_NAME, path)


class CrossEncoderTeacher(Teacher):
    """Scores a pair by its logit, or with two classes by the positive one's minus the other's."""

    _CLASS_NAME, _OUTPUT_NAME, _MAX_INT8_ERROR = "CrossEncoder", "scores", 0.08
    _PROBES = (*PROBE_PAIRS, *UNRELATED_PAIRS)

    def score_pairs(self, pairs: Sequence[Pair]) -> np.ndarray:
        logits = self._compute_outputs(pairs, np.float32, self._get_prompt())
        if logits.shape[1] == 1:
            return logits[:, 0]
        positive = find_positive_class(self.repository)
        return logits[:, positive] - logits[:, 1 - positive]

    def _run_float(self, items: list[Any], prompt: str) -> np.ndarray:
        options = {"activation_fn": lambda logits: logits, "show_progress_bar": False}
        return self._model.predict(items, prompt=prompt or None, **options)


class SentenceEncoderTeacher(Teacher):
    """Embeds each text once, and scores a pair by its rescaled cosine."""

    _CLASS_NAME, _OUTPUT_NAME, _MAX_INT8_ERROR = "SentenceTransformer", "sentence_embedding", 0.2
    _PROBES = tuple(text for pair in PROBE_PAIRS for text in pair)

    def embed_texts(self, texts: Sequence[str], is_query: bool = True) -> np.ndarray:
        """Returns a unit vector for each text, with the model's prompt for queries or documents."""
        names = ("query",) if is_query else ("document", "passage", "corpus")
        vectors = self._compute_outputs(texts, np.float16, self._get_prompt(*names))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def score_pairs(self, pairs: Sequence[Pair]) -> np.ndarray:
        return self.scale_cosines(self._compute_cosines(pairs))

    def scale_cosines(self, cosines: np.ndarray) -> np.ndarray:
        """Maps cosines to logits, so that related and unrelated probes score as with MiniLM."""
        (low, high), (reference_low, reference_high) = self._probe_cosines, _REFERENCE_COSINES
        cosines = reference_low + (cosines - low) * (reference_high - reference_low) / (high - low)
        return 25 * cosines - 14  # from MiniLM's cosines to its cross-encoder's logits

    @functools.cached_property
    def _probe_cosines(self) -> list[float]:
        return [self._compute_cosines(pairs).mean() for pairs in (UNRELATED_PAIRS, PROBE_PAIRS)]

    def _compute_cosines(self, pairs: Sequence[Pair]) -> np.ndarray:
        sides = [list(dict.fromkeys(texts)) for texts in zip(*pairs, strict=True)]
        questions, answers = (
            dict(zip(texts, self.embed_texts(texts, is_query), strict=True))
            for texts, is_query in zip(sides, (True, False), strict=True)
        )
        return np.array([questions[question] @ answers[answer] for question, answer in pairs])

    def _run_float(self, items: list[Any], prompt: str) -> np.ndarray:
        return self._model.encode(items, prompt=prompt, show_progress_bar=False)


def load_teacher(name: str, verbose: bool = False) -> Teacher:
    """Returns the `Teacher` for a Hugging Face name or a directory, by its architecture."""
    repository = ModelRepository(name)
    repository.get_file("config.json")
    config = _read_json(repository, "config.json")
    architectures = config.get("architectures") or []
    if any(name.endswith(("SequenceClassification", "CausalLM")) for name in architectures):
        if len(config.get("id2label", ())) > 1:
            find_positive_class(repository)
        return CrossEncoderTeacher(repository, verbose)
    # Any other model would load too, and give meaningless scores.
    if repository.find_file("modules.json") is None:
        raise InputError(
            f"The teacher {name!r} is neither a cross-encoder nor a sentence encoder: "
            f"it is {architectures}"
        )
    return SentenceEncoderTeacher(repository, verbose)


def find_positive_class(repository: ModelRepository) -> int:
    """Returns the index of a two-class model's positive class, from its `id2label`."""
    labels = _read_json(repository, "config.json").get("id2label", {"0": "0", "1": "1"})
    positives = [int(i) for i, label in labels.items() if not _NEGATIVE_LABEL.match(str(label))]
    if len(labels) != 2 or len(positives) != 1:
        raise InputError(
            f"The teacher {repository.name!r} must give a score, or a positive and a negative "
            f"class. Received: id2label={labels}"
        )
    return positives[0]


def check_teacher_extra() -> None:
    """Raises `InputError` unless the `teacher` extra is installed."""
    modules = ("onnx", "onnxruntime", "sentence_transformers")
    if not all(map(importlib.util.find_spec, modules)):
        raise InputError('A teacher needs the `teacher` extra: pip install ".[teacher]"')


def _read_json(repository: ModelRepository, filename: str) -> dict[str, Any]:
    path = repository.find_file(filename)
    try:
        return json.loads(path.read_bytes()) if path else {}
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
