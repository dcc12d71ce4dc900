"""The routes of `iarnn serve`."""

import concurrent.futures

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

import iarnn_keras as ik
from iarnn_keras.server.bodies import MAX_BODY_BYTES
from iarnn_keras.server.rerank import MAX_DOCUMENTS
from tests.server.support import DOCUMENTS, KEY, QUERY, run_server
from tests.support import DEMO_FAQ


@pytest.fixture(scope="module")
def url():
    with run_server(f"--answers={DEMO_FAQ}") as server:
        yield server.url


def post(url, path, **options):
    return requests.post(
        url + path,
        headers={"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"},
        timeout=60,
        **options,
    )


def read_metrics(url):
    text = requests.get(
        f"{url}/metrics", headers={"Authorization": f"Bearer {KEY}"}, timeout=60
    ).text
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


@pytest.mark.parametrize("path", ["/rerank", "/v1/rerank", "/v2/rerank"])
@pytest.mark.parametrize("options", [{}, {"rank_fusion": True}, {"raw_scores": True}])
def test_reply_matches_reranker(url, reranker, path, options):
    documents = [*DOCUMENTS, "It snows. " * 200 + DOCUMENTS[1]] * 30  # several micro-batches
    reply = post(
        url, path, json={"query": QUERY, "documents": documents, "top_n": 0} | options
    ).json()
    key = {"rank_fusion": "fusion_score", "raw_scores": "score"}.get(
        "".join(options), "probability"
    )
    ranking = reranker.rank(QUERY, documents, rank_fusion="rank_fusion" in options)
    actual = [result["relevance_score"] for result in reply["results"]]
    assert actual == pytest.approx(
        [item[key] for item in ranking], abs=0.05 if key[0] == "f" else 1e-4
    )
    if "rank_fusion" in options:
        actual = {result["index"]: result["probability"] for result in reply["results"]}
        assert actual == pytest.approx(
            {r["corpus_id"]: r["probability"] for r in ranking}, abs=1e-4
        )
    spans = {result["index"]: result["span_start"] for result in reply["results"]}
    assert spans[3] == next(item["span_start"] for item in ranking if item["corpus_id"] == 3)
    assert (
        reply["usage"]["total_tokens"] == reranker.scorer.tokenizer.encode(documents).lengths.sum()
    )


def test_each_request_gets_the_model_for_its_language(url, reranker):
    query, documents = "Wer hat das Buch geschrieben?", ["Es regnet.", "Die Autorin ist Austen."]
    reply = post(url, "/v2/rerank", json={"query": query, "documents": documents}).json()
    assert reply["model"] == "iarnn_gate_multilingual"
    expected = [result["probability"] for result in reranker.rank(query, documents)]
    assert [r["relevance_score"] for r in reply["results"]] == pytest.approx(expected, abs=1e-4)


def test_document_objects_come_back_unchanged_and_unknown_fields_are_reported(url):
    document = {"title": "Emma", "body": DOCUMENTS[1], "year": 1815, "tags": None}
    body = {
        "query": QUERY,
        "documents": [document],
        "rank_fields": ["title", "body"],
        "model": "any",
        "hint": 1,
    }
    reply = post(url, "/v1/rerank", json=body).json()
    assert reply["results"][0]["document"] == document | {"text": f"Emma {DOCUMENTS[1]}"}
    assert reply["meta"]["warnings"] == ["Ignored the field 'hint'"]


def test_text_embeddings_inference_request_gets_a_bare_list(url):
    first, *_ = post(
        url, "/rerank", json={"query": QUERY, "texts": DOCUMENTS, "return_text": True}
    ).json()
    assert (first["index"], first["text"]) == (1, DOCUMENTS[1]) and 0.5 < first["score"] < 1
    body = {"query": QUERY, "texts": ["red " * 5000], "truncate": False}
    assert post(url, "/rerank", json=body).status_code == 413


def test_max_chunks_per_doc_limits_segments(url):
    body = {"query": QUERY, "documents": ["It snows. " * 200 + DOCUMENTS[1]]}
    few, many = (
        post(url, "/v1/rerank", json=body | {"max_chunks_per_doc": n}).json() for n in (2, 20)
    )
    assert few["results"][0]["relevance_score"] < 0.1 < many["results"][0]["relevance_score"]
    assert "Truncated" in few["meta"]["warnings"][0] and not many["meta"]


def test_metrics_count_requests_truncations_and_abstentions(url):
    before = read_metrics(url)
    post(url, "/v2/rerank", json={"query": QUERY, "documents": ["red " * 5000] * 2})
    post(url, "/ask", json={"question": QUERY})
    after = read_metrics(url)
    expected = {
        ("iarnn_requests_total", "/ask", "200"): 1,
        ("iarnn_request_duration_seconds_count", "/v2/rerank"): 1,
        ("iarnn_truncated_pairs_total",): 2,
        ("iarnn_faq_decisions_total", "no_match"): 1,
        ("iarnn_queue_depth", "rerank"): 0,
    }
    assert {key: after[key] - before.get(key, 0) for key in expected} == expected
    assert requests.get(f"{url}/metrics", timeout=60).status_code == 401


def test_max_tokens_per_doc_truncates_and_null_text_is_rejected(url, reranker):
    body = {"query": QUERY, "documents": ["It is a book. Austen wrote Emma."]}
    limited = {"documents": body["documents"] * 2, "max_tokens_per_doc": 4, "top_k": 1}
    (result,) = post(url, "/v2/rerank", json=body | limited).json()["results"]
    expected = reranker.rank(QUERY, ["It is a book"])[0]["probability"]
    assert result["relevance_score"] == pytest.approx(expected, abs=1e-5)
    assert post(url, "/v2/rerank", json=body | {"documents": [{"text": None}]}).status_code == 422


def test_ask_and_health_routes(url, bot):
    reply = post(url, "/ask", json={"question": "can i cancel my order", "top_k": 2}).json()
    assert reply["answer"] == pytest.approx(bot.ask("can i cancel my order"), abs=1e-4)
    assert reply["has_answer"] and len(reply["ranking"]) == 2
    body = {"question": "can i cancel my order", "threshold": 0.999}
    assert not post(url, "/ask", json=body).json()["has_answer"]
    assert post(url, "/ask", json={"question": QUERY}).json()["answer"] is None
    topic = bot.rows[0].columns["topic"]
    reply = post(
        url, "/ask", json={"question": "cancel", "top_k": 99, "where": {"topic": topic}}
    ).json()
    assert {entry["topic"] for entry in reply["ranking"]} == {topic}
    for field in ({"top_n": 1}, {"where": {"colour": "red"}}, {"threshold": 2}):
        assert post(url, "/ask", json=body | field).status_code == 422
    health = requests.get(f"{url}/health", timeout=60).json()
    expected = {
        "status": "ok",
        "version": ik.__version__,
        "model_version": bot.scorer.version,
        "faq_entries": len(bot),
    }
    assert expected.items() <= health.items()


def test_concurrent_requests_get_matching_replies(url):
    def best(shift):
        documents = [*["Snow."] * shift, *DOCUMENTS]
        return post(url, "/v2/rerank", json={"query": QUERY, "documents": documents}).json()[
            "results"
        ][0]["index"]

    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        assert list(pool.map(best, range(64))) == list(range(1, 65))


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"json": {"query": QUERY}}, 422),
        ({"json": {"query": QUERY, "documents": [{"title": "x"}]}}, 422),
        ({"json": {"query": QUERY, "documents": [""] * (MAX_DOCUMENTS + 1)}}, 422),
        ({"data": "{oops"}, 422),
        ({"data": "[" * 100_000}, 400),
        ({"data": b" " * (MAX_BODY_BYTES + 1)}, 413),
        ({"data": iter([b" " * 100_000] * 101)}, 413),
    ],
    ids=range(7),
)
def test_invalid_request_returns_short_error(url, options, status):
    reply = post(url, "/v1/rerank", **options)
    assert reply.status_code == status and 0 < len(reply.json()["message"]) < 200
    assert reply.json()["detail"] == reply.json()["message"]


def test_route_without_its_source_names_the_flag(url):
    reply = post(url, "/search", json={"question": QUERY})
    assert reply.status_code == 404 and "--documents" in reply.json()["message"]


def test_form_body_error_asks_for_json(url):
    key = {"Authorization": f"Bearer {KEY}"}
    reply = requests.post(url + "/v1/rerank", {"query": QUERY}, headers=key, timeout=60)
    assert "Content-Type: application/json" in reply.json()["message"]


def test_edge_case_text_is_ranked_and_truncation_is_reported(url):
    reply = post(
        url, "/v1/rerank", json={"query": "", "documents": ["", "\0\ud83d", "red " * 9999]}
    ).json()
    assert len(reply["results"]) == 3 and "1 pairs" in reply["meta"]["warnings"][0]
    assert post(url, "/v2/rerank", json={"query": QUERY, "documents": []}).json()["results"] == []


def test_only_loopback_hosts_are_accepted_without_api_key():
    accepted = ["localhost", "LOCALHOST:80", "127.0.0.1:8000", "[::1]:8000"]
    rejected = [
        "page.example",
        "page.example@localhost",
        "localhost/x",
        "localhost:x",
        "[::1",
        "a b",
        "",
    ]
    with run_server(key="") as server:
        replies = [
            requests.get(f"{server.url}/health", headers={"Host": h}, timeout=60)
            for h in accepted + rejected
        ]
    assert [reply.status_code for reply in replies] == [200] * len(accepted) + [403] * len(rejected)
