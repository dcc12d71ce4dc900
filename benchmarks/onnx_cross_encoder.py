"""The peers that users would otherwise pick: cross-encoders as int8 on ONNX Runtime."""

import numpy as np
import onnxruntime
import tokenizers

INPUTS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
# Small length-sorted batches waste the least on padding, and were the fastest of those tried.
TOKENS_PER_BATCH = 384


def convert_model(name, directory):
    """Writes the tokenizer and the fused, quantised model, unless they are there."""
    if (directory / "int8.onnx").exists():
        return
    import onnx
    import torch
    import transformers
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    directory.mkdir(parents=True, exist_ok=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.backend_tokenizer.save(str(directory / "tokenizer.json"))
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        name, attn_implementation="eager"
    )
    sample = tokenizer(
        ["a question"] * 2,
        ["short", "a longer answer"],
        padding=True,
        return_token_type_ids=True,
        return_tensors="pt",
    )
    torch.onnx.export(
        model.eval(),
        (),
        directory / "fp32.onnx",
        kwargs={key: sample[key] for key in INPUTS},
        input_names=list(INPUTS),
        output_names=["logits"],
        dynamic_axes={key: {0: "batch", 1: "length"} for key in INPUTS},
        dynamo=False,
    )
    sizes = model.config.num_attention_heads, model.config.hidden_size
    optimize_model(str(directory / "fp32.onnx"), "bert", *sizes).save_model_to_file(
        str(directory / "fused.onnx")
    )
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(directory / "fused.onnx", directory / "int8.onnx", extra_options=options)


class OnnxCrossEncoder:
    def __init__(self, directory):
        self.session = onnxruntime.InferenceSession(str(directory / "int8.onnx"))
        self.tokenizer = tokenizers.Tokenizer.from_file(str(directory / "tokenizer.json"))
        self.tokenizer.enable_truncation(512)
        self.tokenizer.no_padding()

    def score_pairs(self, questions, candidates):
        encoded = self.tokenizer.encode_batch(list(zip(questions, candidates, strict=True)))
        order = sorted(range(len(encoded)), key=lambda i: -len(encoded[i]))
        scores = np.empty(len(encoded))
        while order:
            width = len(encoded[order[0]])
            size = max(1, TOKENS_PER_BATCH // width)
            batch, order = order[:size], order[size:]
            for i in batch:
                encoded[i].pad(width)
            feeds = {
                name: np.array([getattr(encoded[i], field) for i in batch])
                for name, field in INPUTS.items()
            }
            scores[batch] = self.session.run(None, feeds)[0][:, 0]
        return scores
