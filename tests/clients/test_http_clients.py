"""Real rerank clients against `iarnn serve` on loopback."""

import cohere
import haystack
import litellm
import pytest
from haystack.utils import Secret
from haystack_integrations.components.rankers.jina import JinaRanker
from langchain_cohere import CohereRerank
from langchain_core.documents import Document
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.postprocessor.jinaai_rerank import JinaRerank
from llama_index.postprocessor.tei_rerank import TextEmbeddingInference

import iarnn_keras as ik
from tests.server.support import DOCUMENTS, KEY, QUERY, run_server

EXPECTED = [
    (r["text"], pytest.approx(r["probability"], abs=1e-4))
    for r in ik.Reranker().rank(QUERY, DOCUMENTS, 2)
]


@pytest.fixture(scope="module")
def url():
    with run_server() as server:
        yield server.url


def test_cohere(url):
    objects = [{"text": text, "id": str(i)} for i, text in enumerate(DOCUMENTS)]
    new = cohere.ClientV2(KEY, base_url=url).rerank(
        model="any", query=QUERY, documents=DOCUMENTS, top_n=2, max_tokens_per_doc=4096
    )
    old = cohere.Client(KEY, base_url=url).rerank(
        query=QUERY, documents=objects, top_n=2, return_documents=True, max_chunks_per_doc=10
    )
    for reply in (new, old):
        assert [(DOCUMENTS[r.index], r.relevance_score) for r in reply.results] == EXPECTED
    assert old.results[0].document.dict() == objects[1]
    with pytest.raises(cohere.UnauthorizedError):
        cohere.ClientV2("wrong", base_url=url).rerank(model="any", query=QUERY, documents=DOCUMENTS)


def test_langchain_cohere(url):
    reranker = CohereRerank(model="any", cohere_api_key=KEY, base_url=url, top_n=2)
    documents = reranker.compress_documents(list(map(Document, DOCUMENTS)), QUERY)
    assert [(d.page_content, d.metadata["relevance_score"]) for d in documents] == EXPECTED


@pytest.mark.parametrize("provider", ["hosted_vllm", "huggingface", "cohere"])
def test_litellm(url, provider):
    reply = litellm.rerank(f"{provider}/any", QUERY, DOCUMENTS, top_n=2, api_base=url, api_key=KEY)
    # LiteLLM doesn't pass `top_n` on to text-embeddings-inference.
    assert [(DOCUMENTS[r["index"]], r["relevance_score"]) for r in reply.results[:2]] == EXPECTED


def test_haystack_jina(url):
    def rank(key):
        ranker = JinaRanker(api_key=Secret.from_token(key), top_k=2, base_url=f"{url}/v1/rerank")
        return ranker.run(QUERY, [haystack.Document(content=text) for text in DOCUMENTS])

    assert [(d.content, d.score) for d in rank(KEY)["documents"]] == EXPECTED
    with pytest.raises(RuntimeError, match="API key"):
        rank("wrong")


def test_llama_index_jina_and_text_embeddings_inference(url):
    def rank(reranker):
        nodes = [NodeWithScore(node=TextNode(text=text)) for text in DOCUMENTS]
        return [
            (node.text, node.score) for node in reranker.postprocess_nodes(nodes, query_str=QUERY)
        ]

    assert rank(JinaRerank(base_url=f"{url}/v1", api_key=KEY)) == EXPECTED
    assert rank(TextEmbeddingInference(2, url, auth_token=f"Bearer {KEY}")) == EXPECTED
    with pytest.raises(RuntimeError, match="API key"):
        rank(JinaRerank(base_url=f"{url}/v1", api_key="wrong"))
