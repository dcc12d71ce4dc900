"""What TF Serving requires of an export, checked through a graph session."""

import json
import re
import runpy
import shutil
import time
from concurrent import futures

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2, prediction_service_pb2_grpc

import iarnn_keras as ik
from iarnn_keras.io import files
from iarnn_keras.models.export import saved_model
from iarnn_keras.models.export.warmup import WARMUP_FILE
from tests import session_client
from tests.support import (
    IARNN,
    MINIMAL,
    ROOT,
    TINY,
    build_toy_examples,
    get_scores,
    run_signatures,
    wait_for_exit,
)

PAGE = (ROOT / "docs/serving.md").read_text(encoding="utf-8")
EDGE_CASES = [
    b"",
    b"  \t\n",
    b"\xff\xfe\xe6",
    b"\0",
    "😀 東京".encode(),
    b"x" * 3_000_000,
    "é ".encode() * 99_999,
]
SIGNATURES = ("serving_default", "explain")


@pytest.fixture(scope="module")
def export(run_dir):
    return run_dir / "saved_model/1"


@pytest.fixture(scope="module")
def faq_export(bot, tmp_path_factory):
    return ik.export(bot, tmp_path_factory.mktemp("serving"))


def build_inputs(questions, candidates):
    return {"question": list(questions), "candidate": list(candidates)}


def test_export_has_expected_signatures_and_ops(export):
    (graph,) = saved_model_pb2.SavedModel.FromString(
        (export / "saved_model.pb").read_bytes()
    ).meta_graphs

    def describe_tensors(tensors):
        return {
            name: (tf.as_dtype(info.dtype).name, [dim.size for dim in info.tensor_shape.dim])
            for name, info in tensors.items()
        }

    default, explain = (graph.signature_def[name] for name in SIGNATURES)
    assert list(graph.meta_info_def.tags) == ["serve"]
    texts = {"question": ("string", [-1]), "candidate": ("string", [-1])}
    assert describe_tensors(default.inputs) == describe_tensors(explain.inputs) == texts
    assert describe_tensors(default.outputs) == {
        "score": ("float32", [-1]),
        "probability": ("float32", [-1]),
        "cut": ("bool", [-1]),
        "token_span": ("int32", [-1, 2]),
    }
    assert describe_tensors(explain.outputs) == {
        "tokens": ("string", [-1, ik.Config.segment_tokens]),
        "attention": ("float32", [-1, ik.Config.segment_tokens]),
        "length": ("int32", [-1]),
    }
    ops = {node.op for item in graph.graph_def.library.function for node in item.node_def}
    assert {op for op in ops if re.search("MatMul|Einsum", op)} == {"BatchMatMulV3"}, "no oneDNN"
    assert "ask" not in graph.signature_def
    assert not [op for op in ops if re.search("Cudnn|PyFunc|Random|Xla", op)]
    for function in graph.graph_def.library.function:
        assert not ("_XlaMustCompile" in function.attr and function.attr["_XlaMustCompile"].b)


def test_export_matches_keras_scores(export, model):
    inputs = build_inputs(["who is it"] * 2, ["the old person", "dates"])
    scored, explained = run_signatures([(export, name, inputs) for name in SIGNATURES])
    for answer in model.rank("who is it", inputs["candidate"]):
        for key in ("score", "probability"):
            assert scored[key][answer["corpus_id"]] == pytest.approx(answer[key], abs=1e-5)
    assert explained["length"] == [3, 2]
    assert explained["tokens"][1] == ["date", "##s", *[""] * (model.config.segment_tokens - 2)]
    assert json.loads((export / "assets.extra/threshold.json").read_text()) == {
        "threshold": model.threshold
    }


def test_export_accepts_any_text_and_is_batch_invariant(export):
    requests = [build_inputs([text, b"who"], [b"the person", text]) for text in EDGE_CASES] + [
        build_inputs([], [])
    ]
    joined = {key: [text for request in requests for text in request[key]] for key in requests[0]}
    # The batcher pads to an allowed size by repeating a real row, and splits large requests.
    padded = {key: [*texts, *texts[:1] * (32 - len(texts))] for key, texts in joined.items()}
    halves = [
        {key: texts[part] for key, texts in padded.items()} for part in (slice(5), slice(5, 32))
    ]
    replies = run_signatures(
        [(export, name, inputs) for name in SIGNATURES for inputs in (*requests, padded, *halves)]
    )
    for *alone, batched, first, second in (
        replies[: len(replies) // 2],
        replies[len(replies) // 2 :],
    ):
        for key, values in batched.items():
            expected = [row for reply in alone for row in reply[key]]
            for actual in (values[: len(expected)], (first[key] + second[key])[: len(expected)]):
                if key == "tokens":
                    assert actual == expected
                else:
                    assert np.isfinite(actual).all()
                    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_warmup_requests_replay(export):
    records = tf.data.TFRecordDataset(str(export / WARMUP_FILE)).as_numpy_iterator()
    requests = [
        prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
        for record in records
    ]
    assert len(requests) <= 1000
    assert max(len(request.inputs["question"].string_val) for request in requests) <= 4
    assert {request.model_spec.signature_name for request in requests} == set(SIGNATURES)
    jobs = [
        (
            export,
            r.model_spec.signature_name,
            {key: tf.make_ndarray(t).tolist() for key, t in r.inputs.items()},
        )
        for r in requests
    ]
    for (_, _, inputs), reply in zip(jobs, run_signatures(jobs), strict=True):
        assert {len(values) for values in reply.values()} == {len(inputs["question"])}


def test_documented_request_bodies_replay(export, model):
    matches = re.findall(r":predict -d '(.*?)'", PAGE, re.DOTALL)
    bodies = [json.loads(body) for body in matches if '"ask"' not in body]
    assert {key for body in bodies for key in body} == {"instances", "inputs", "signature_name"}
    jobs = [
        (
            export,
            body.get("signature_name", "serving_default"),
            body.get("inputs")
            or {key: [row[key] for row in body["instances"]] for key in body["instances"][0]},
        )
        for body in bodies
    ]
    for (_, name, inputs), reply in zip(jobs, run_signatures(jobs), strict=True):
        question, answers = inputs["question"][0], inputs["candidate"]
        if name == "explain":
            assert reply["length"] == [
                len(model.explain(question, text).tokens) for text in answers
            ]
        else:
            np.testing.assert_allclose(
                reply["score"], get_scores(model, question, answers), atol=1e-5
            )


def test_grpc_example_runs_against_mock(export, model, capsys, monkeypatch):
    class Mock(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            inputs = {key: tf.make_ndarray(tensor) for key, tensor in request.inputs.items()}
            outputs = session_client.run(str(export), request.model_spec.signature_name, inputs)
            return predict_pb2.PredictResponse(
                outputs={k: tf.make_tensor_proto(v) for k, v in outputs.items()}
            )

    server = grpc.server(futures.ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Mock(), server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    monkeypatch.setattr("sys.argv", ["grpc_client.py", address, "faq", "who", "a date", "a person"])
    runpy.run_path(str(ROOT / "examples/grpc_client.py"), run_name="__main__")
    server.stop(None)
    expected = [
        f"{a['probability']:.3f}  {a['text']}" for a in model.rank("who", ["a date", "a person"])
    ]
    assert capsys.readouterr().out.splitlines() == expected


def check_edge_cases(model, export):
    inputs = build_inputs(
        [b"Who is at the caf\xc3\xa9?"] * (len(EDGE_CASES) + 1),
        [b"The old person is.", *EDGE_CASES],
    )
    reply, explanation = run_signatures([(export, name, inputs) for name in SIGNATURES])
    expected = ik.Reranker(model).rank("Who is at the café?", ["The old person is."])
    assert reply["score"][0] == pytest.approx(expected[0]["score"], abs=1e-4)
    assert np.isfinite(reply["score"]).all() and np.isfinite(explanation["attention"]).all()


def test_general_model_export_is_small(faq_export):
    assert sum(path.stat().st_size for path in faq_export.rglob("*")) < 40e6


def test_general_model_export_accepts_any_text(bot, faq_export):
    check_edge_cases(bot, faq_export)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "settings"),
    [
        ("IARNN-OCCAM-CONTEXT", {"recipe": "paper", "similarity": "gesd", "window": 0}),
        ("OARNN", {"pooling": "last"}),
    ],
)
def test_other_architectures_accept_any_text(variant, settings, tmp_path):
    model = ik.build_ranker(variant, build_toy_examples(9), **TINY | settings)
    check_edge_cases(model, ik.export(model, tmp_path))


def test_saved_model_masks_blank_candidates_and_unknown_languages(export, model):
    inputs = build_inputs(["who", "кто это person"], [" ", "the person"])
    (reply,) = run_signatures([(export, "serving_default", inputs)])
    expected = model.rank(inputs["question"][1], ["the person"])[0]["probability"]
    assert (
        reply["probability"] == [0, pytest.approx(expected, abs=1e-5)]
        and expected < model.threshold
    )


def test_large_batch_is_split_and_reports_truncation(export, model):
    answers = ["the old person", "red place " * 2100, "dates"]
    (reply,) = run_signatures(
        [(export, "serving_default", build_inputs(["who", "when is it"] * 30, answers * 20))]
    )
    alone = [
        get_scores(model, q, [a])[0]
        for q, a in zip(["who", "when is it"] * 3, answers * 2, strict=True)
    ]
    np.testing.assert_allclose(reply["score"], alone * 10, atol=1e-4)
    assert reply["cut"] == [False, True, False] * 20
    assert (
        reply["token_span"][0] == [0, 3]
        and 0 < np.diff(reply["token_span"][1]) <= model.config.segment_tokens
    )


def test_ask_signature_matches_faq(bot, faq_export):
    questions = [
        "can i cancel my order",
        "What is the capital of Peru?",
        "",
        "Pasword reset, and cancle the ordr",
        "Hello. " * 50 + "Is it on sale?",
        "Wie kann ich meine Bestellung stornieren, cancel order?",
        f" {bot.rows[0].question.upper()}!",
        "Hi,\r\n\r\nI moved. Can I change my address?\r\n\r\nRegards\r\nAda\r\nTel. 555 01",
        "Do not cancel my order",
        "é" * 3000 + " where is my order 1,234 from v2.1 to WX-9? 你好，谢谢。",
    ]
    jobs = [(faq_export, "ask", {"question": item}) for item in (questions, [], EDGE_CASES)]
    reply, empty, edge_cases = run_signatures(jobs)
    best = [ranking[0] for ranking in bot.rank_many(questions, top_k=1)]
    for key in ("answer", "id", "probability"):
        assert reply[key] == pytest.approx([item[key] for item in best], abs=1e-4)
    assert reply["has_answer"] == list(map(bool, bot.ask_many(questions)))
    assert reply["has_answer"][:3] == [True, False, False]
    assert empty["answer"] == [] and not any(edge_cases["has_answer"])


def test_concurrent_exports_succeed_and_remove_stale_temporary_directory(
    run_dir, model, tmp_path, start
):
    other = start(*IARNN, "export", f"--model={run_dir}", f"--output_dir={tmp_path}")
    (tmp_path / ".tmp-user").mkdir()
    with files.create_temporary_directory(tmp_path) as temporary_directory:
        # The copy has the marker file, which no process has locked.
        shutil.copytree(temporary_directory.parent, tmp_path / ".tmp-killed")
    while not list(tmp_path.glob(".tmp-*/files/*")) and other.poll() is None:
        time.sleep(0.05)
    ik.export(model, tmp_path)
    wait_for_exit(other)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".tmp-user", "1", "2"]


def test_keras_export_is_servable(model, tmp_path):
    model.export(tmp_path / "1", verbose=False)
    inputs = {"question": ["who"], "candidates": [["a date", "a person"]]}
    (reply,) = run_signatures([(tmp_path / "1", "serving_default", inputs)])
    np.testing.assert_allclose(
        *reply.values(), [get_scores(model, "who", ["a date", "a person"])], atol=1e-5
    )


def test_version_failing_verification_is_not_published(model, tmp_path, monkeypatch):
    other = ik.build_ranker("GRU", build_toy_examples(9), **MINIMAL)
    verify_scores = saved_model._verify_scores

    def verify_against_another_model(_, version):
        assert not [path for path in tmp_path.iterdir() if path.name.isdecimal()]
        verify_scores(model, version)

    monkeypatch.setattr(saved_model, "_verify_scores", verify_against_another_model)
    with pytest.raises(RuntimeError, match="The export scores"):
        ik.export(other, tmp_path)
    assert not list(tmp_path.iterdir())


def test_version_directory_is_rejected_as_base_path(model, export):
    with pytest.raises(ik.InputError, match="holds the versions"):
        ik.export(model, export)
