"""Runs the small instruction-tuned model that generates synthetic queries."""

import functools
from collections.abc import Sequence
from typing import Any

from iarnn_keras.distillation.cache import compute_cached, get_int8_path
from iarnn_keras.errors import InputError, summarize_error
from iarnn_keras.hub import ModelRepository
from iarnn_keras.io.cpu import count_usable_cores
from iarnn_keras.io.files import write_atomically

_MAX_INPUT_TOKENS, _MAX_OUTPUT_TOKENS = 72, 24


class QueryGenerator:
    """A sequence-to-sequence model, run as int8. Its queries are sampled, and then cached.

    Args:
        name: A Hugging Face name or a directory.
        verbose: Whether to show progress bars in a terminal.
    """

    def __init__(self, name: str, verbose: bool = False) -> None:
        self._repository = ModelRepository(name)
        self._progress_label = "Query generator" if verbose else None

    def generate(self, prompts: Sequence[str]) -> list[str]:
        """Returns the model's output for each prompt."""
        version = self._repository.version
        outputs = compute_cached(version, prompts, self._sample_outputs, self._progress_label)
        return [output.decode() for output in outputs]

    def _sample_outputs(self, prompts: list[str]) -> list[bytes]:
        tokenizer, model = self._tokenizer_and_model
        encoded = tokenizer(prompts, truncation=True, max_length=_MAX_INPUT_TOKENS)["input_ids"]
        results = model.translate_batch(
            [tokenizer.convert_ids_to_tokens(ids) for ids in encoded],
            max_batch_size=64,
            beam_size=1,
            sampling_topk=5,
            sampling_temperature=0.8,
            max_decoding_length=_MAX_OUTPUT_TOKENS,
        )
        outputs = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return [text.encode() for text in tokenizer.batch_decode(outputs, skip_special_tokens=True)]

    @functools.cached_property
    def _tokenizer_and_model(self) -> tuple[Any, Any]:
        import ctranslate2
        import transformers

        name, commit = self._repository.name, self._repository.commit
        directory = get_int8_path(self._repository.version)
        try:
            if not directory.exists():
                self._repository.get_file("model.safetensors")  # Other weights are pickles.
                converter = ctranslate2.converters.TransformersConverter(name, revision=commit)
                with write_atomically(directory) as temporary_directory:
                    converter.convert(str(temporary_directory), quantization="int8")
            threads = {"inter_threads": count_usable_cores(), "intra_threads": 1}
            model = ctranslate2.Translator(str(directory), **threads)
        except (RuntimeError, ValueError) as error:
            cause = summarize_error(error)
            raise InputError(f"Can't load the query generator {name!r}: {cause}") from error
        return transformers.AutoTokenizer.from_pretrained(name, revision=commit), model
