"""The reranker as a LlamaIndex node postprocessor."""

from typing import Any

import pydantic
from llama_index.core.callbacks import CBEventType, EventPayload
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle

from iarnn_keras.config import GENERAL
from iarnn_keras.errors import InputError
from iarnn_keras.inference.reranker import Reranker


class IarnnRerank(BaseNodePostprocessor):
    """Sorts retrieved nodes, and gives each its probability as its score.

    Attributes:
        model: A run directory, a model file or a Hugging Face name. See `Reranker`.
        top_n: How many nodes to keep. Defaults to all.
        rank_fusion: Whether to fuse the model's order with the retriever's. A node's score is then
            its fusion score.
        thread_count: As in `Reranker`.
    """

    model_config = pydantic.ConfigDict(extra="forbid")

    model: str | None = None
    top_n: pydantic.NonNegativeInt | None = None
    rank_fusion: bool = False
    thread_count: pydantic.PositiveInt | None = None
    _reranker: Reranker = pydantic.PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._reranker = Reranker(self.model, thread_count=self.thread_count)

    @classmethod
    def class_name(cls) -> str:
        return "IarnnRerank"

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        if query_bundle is None:
            raise InputError("Reranking needs the query, as `query_bundle` or `query_str`")
        payload = {
            EventPayload.NODES: nodes,
            EventPayload.MODEL_NAME: self.model or GENERAL,
            EventPayload.QUERY_STR: query_bundle.query_str,
            EventPayload.TOP_K: self.top_n,
        }
        with self.callback_manager.event(CBEventType.RERANKING, payload) as event:
            ranked_nodes = self._rank_nodes(query_bundle.query_str, nodes)
            event.on_end({EventPayload.NODES: ranked_nodes})
        return ranked_nodes

    def _rank_nodes(self, query: str, nodes: list[NodeWithScore]) -> list[NodeWithScore]:
        texts = [node.get_content(MetadataMode.EMBED) for node in nodes]
        ranking = self._reranker.rank(query, texts, self.top_n, rank_fusion=self.rank_fusion)
        return [
            NodeWithScore(
                node=nodes[item["corpus_id"]].node,
                score=item.get("fusion_score", item["probability"]),
            )
            for item in ranking
        ]
