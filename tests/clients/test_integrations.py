"""The in-process adapters, each in its framework's own retriever."""

import copy
import pickle

import pytest
from langchain_classic.retrievers import ContextualCompressionRetriever
from langchain_classic.retrievers.document_compressors import CrossEncoderReranker
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
from llama_index.core import MockEmbedding, QueryBundle, VectorStoreIndex
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload, LlamaDebugHandler
from llama_index.core.llms import MockLLM
from llama_index.core.schema import NodeWithScore, TextNode

import iarnn_keras as ik
from iarnn_keras.integrations.langchain import IarnnCrossEncoder
from iarnn_keras.integrations.llama_index import IarnnRerank
from tests.server.support import DOCUMENTS, QUERY

EXPECTED = ik.Reranker().rank(QUERY, DOCUMENTS, 2)


def test_langchain_retriever_returns_the_rerankers_order():
    store = InMemoryVectorStore.from_texts(DOCUMENTS, DeterministicFakeEmbedding(size=8))
    retriever = ContextualCompressionRetriever(
        base_compressor=CrossEncoderReranker(model=IarnnCrossEncoder(), top_n=2),
        base_retriever=store.as_retriever(),
    )
    assert [d.page_content for d in retriever.invoke(QUERY)] == [r["text"] for r in EXPECTED]


def test_llama_index_engine_returns_the_rerankers_order_and_probabilities():
    index = VectorStoreIndex(
        [TextNode(text=text) for text in DOCUMENTS], embed_model=MockEmbedding(8)
    )
    engine = index.as_query_engine(
        MockLLM(), similarity_top_k=3, node_postprocessors=[IarnnRerank(top_n=2)]
    )
    actual = [(node.text, node.score) for node in engine.retrieve(QueryBundle(QUERY))]
    assert actual == [(r["text"], pytest.approx(r["probability"], abs=1e-4)) for r in EXPECTED]
    with pytest.raises(ValueError, match="top_k"):
        IarnnRerank(top_k=2)


def test_llama_index_handlers_get_a_reranking_event():
    handler = LlamaDebugHandler()
    reranker = IarnnRerank(top_n=2, callback_manager=CallbackManager([handler]))
    nodes = [NodeWithScore(node=TextNode(text=text)) for text in DOCUMENTS]
    ranked_nodes = reranker.postprocess_nodes(nodes, query_str=QUERY)
    ((start, end),) = handler.get_event_pairs(CBEventType.RERANKING)
    assert start.payload[EventPayload.QUERY_STR] == QUERY
    assert end.payload[EventPayload.NODES] == ranked_nodes


@pytest.mark.parametrize("copy_object", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_adapters_can_be_copied(copy_object):
    pairs = [(QUERY, EXPECTED[0]["text"])]
    assert copy_object(IarnnCrossEncoder()).score(pairs) == pytest.approx(
        [EXPECTED[0]["score"]], abs=1e-4
    )
    nodes = [NodeWithScore(node=TextNode(text=text)) for text in DOCUMENTS]
    ranked_nodes = copy_object(IarnnRerank(top_n=2)).postprocess_nodes(nodes, query_str=QUERY)
    assert [node.text for node in ranked_nodes] == [result["text"] for result in EXPECTED]
