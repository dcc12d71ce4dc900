"""Runs a sentence-transformers model as fused int8 ONNX, several times faster on a CPU."""

import concurrent.futures
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch

from iarnn_keras.io.cpu import count_usable_cores
from iarnn_keras.io.files import write_atomically
from iarnn_keras.io.silence import preserve_root_logger

# The architectures that are built like BERT, which is what the fusion expects.
MODEL_TYPES = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")
# Small batches of similar length waste the least on padding, and stay in the CPU's cache.
_TOKENS_PER_BATCH = 384


class Int8Model:
    """A `CrossEncoder` or a `SentenceTransformer`, converted once.

    Args:
        model: The model, of one of `MODEL_TYPES`.
        output: The name of the result among the model's features.
        file: Where the converted model is kept.
    """

    def __init__(self, model: Any, output: str, file: Path) -> None:
        self._tokenizer, self._max_tokens = model.tokenizer, model.max_seq_length
        if not file.exists():
            with write_atomically(file) as temporary_file:
                _convert_model(model, output, temporary_file)
        # A batch for each core is faster than all cores on one batch.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])

    def __call__(self, items: Sequence[str] | Sequence[tuple[str, str]]) -> np.ndarray:
        """Returns the output's row for each text or pair."""
        encoded = self._tokenizer(list(items), truncation=True, max_length=self._max_tokens)
        lengths = [len(ids) for ids in encoded["input_ids"]]

        def run_batch(batch: list[int]) -> np.ndarray:
            feeds = {}
            for name in (tensor.name for tensor in self._session.get_inputs()):
                padding = self._tokenizer.pad_token_id if name == "input_ids" else 0
                feeds[name] = np.full((len(batch), lengths[batch[0]]), padding, np.int64)
                for row, i in zip(feeds[name], batch, strict=True):
                    row[: lengths[i]] = encoded[name][i]
            return self._session.run(None, feeds)[0]

        batches = list(_batch_by_length(lengths))
        with concurrent.futures.ThreadPoolExecutor(count_usable_cores()) as threads:
            rows = np.concatenate(list(threads.map(run_batch, batches)))
        return rows[np.argsort(np.concatenate(batches))]


def _batch_by_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    order, start = sorted(range(len(lengths)), key=lambda i: -lengths[i]), 0
    while start < len(order):
        size = max(1, _TOKENS_PER_BATCH // lengths[order[start]])
        yield order[start : start + size]
        start += size


class _PositionalAdapter(torch.nn.Module):
    def __init__(self, model: Any, inputs: Sequence[str], output: str) -> None:
        super().__init__()
        self.model, self.inputs, self.output = model, inputs, output

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        return self.model(dict(zip(self.inputs, tensors, strict=True)))[self.output]


def _convert_model(model: Any, output: str, file: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic  # Slow to import, and needed once.
    from onnxruntime.transformers.fusion_options import FusionOptions
    from onnxruntime.transformers.optimizer import optimize_model

    sample = model.tokenizer(["short", "a longer text"], padding=True, return_tensors="pt")
    plain, fused = str(file.with_name("plain.onnx")), str(file.with_name("fused.onnx"))
    with preserve_root_logger(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _PositionalAdapter(model, list(sample), output).eval(),
            tuple(sample.values()),
            plain,
            input_names=list(sample),
            output_names=[output],
            dynamic_axes={name: {0: "batch", 1: "length"} for name in sample},
            dynamo=False,
        )
        sizes = model.config.num_attention_heads, model.config.hidden_size
        fusion = FusionOptions("bert")
        # It fails on a sentence encoder's last step, prints that, and leaves layers unfused.
        fusion.enable_shape_inference = False
        optimize_model(plain, "bert", *sizes, fusion).save_model_to_file(fused)
        # A scale for each channel halves the error, and 7 bits can't overflow on CPUs without VNNI.
        quantize_dynamic(
            fused,
            file,
            op_types_to_quantize=["Attention", "MatMul"],  # Int8 embeddings only add error.
            per_channel=True,
            reduce_range=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
