"""The reranker as a LangChain cross-encoder."""

from typing import Any

from langchain_core.cross_encoders import BaseCrossEncoder

from iarnn_keras.inference.cross_encoder import CrossEncoder
from iarnn_keras.inference.loading import Model


class IarnnCrossEncoder(BaseCrossEncoder):
    """The `model` of LangChain's `CrossEncoderReranker`. It takes `CrossEncoder`'s arguments."""

    def __init__(self, model: Model = None, **kwargs: Any) -> None:
        self.cross_encoder = CrossEncoder(model, **kwargs)

    def score(self, text_pairs: list[tuple[str, str]]) -> list[float]:
        """Returns the logit of each query and document."""
        return self.cross_encoder.predict(text_pairs).tolist()
