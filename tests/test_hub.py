"""The Hugging Face hub, as a mock on loopback."""

import hashlib
import http.server
import json
import threading

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants

import iarnn_keras as ik
from iarnn_keras.hub import ModelRepository
from iarnn_keras.inference.model_files import GENERAL_FILES
from iarnn_keras.models.embeddings.hugging_face import read_input_embeddings


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves `server.files` as the model `team/model`, and records what was downloaded."""

    def do_HEAD(self):
        self.name = self.path.rpartition("/")[2]
        if is_api := self.path.startswith("/api/"):
            commit = self.server.refs.get(self.name if "/revision/" in self.path else "main", "")
            self.content = json.dumps({"id": "team/model", "sha": commit}).encode()
            error = "" if commit else "RevisionNotFound"
        else:
            commit = self.path.split("/")[-2]
            self.content = self.server.commits.get(commit, {}).get(self.name, b"")
            error = "" if self.content else "EntryNotFound"
            error = "GatedRepo" if "/gated/" in self.path else error
        self.is_dropped = "/dropped/" in self.path and not is_api
        failure = None if is_api and self.server.is_api_working else self.server.failure_status
        self.send_response(failure or {"GatedRepo": 401, "": 200}.get(error, 404))
        if "/mirrored/" not in self.path and not failure:
            self.send_header("X-Error-Code", error)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha1(self.content).hexdigest())
        self.send_header("Content-Length", str(len(self.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.server.downloaded.append(self.name)
        self.wfile.write(b"" if self.is_dropped else self.content)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.downloaded = {}, []
        server.failure_status, server.is_api_working = None, True
        server.refs, server.commits = {"main": "a" * 40}, {"a" * 40: server.files}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between its retries
        yield server
        server.shutdown()


def test_run_loads_by_hub_name(hub, run_dir, model):
    hub.files["model.keras"] = (run_dir / "model.keras").read_bytes()
    assert ik.load("team/model").threshold == model.threshold
    card = (run_dir / "README.md").read_text()
    assert card.startswith("---\nlibrary_name") and "item" not in card


def test_hub_model_follows_main_and_honours_revision(hub, run_dir, model, reranker, monkeypatch):
    hub.files["model.tflite"] = (run_dir / "model.tflite").read_bytes()
    assert ik.Reranker("team/model").threshold == model.threshold
    hub.refs = {"main": "b" * 40, "v1": "a" * 40}
    hub.commits["b" * 40] = {"model.tflite": GENERAL_FILES[1].read_bytes()}
    assert ik.Reranker("team/model").threshold == reranker.threshold
    assert ik.Reranker("team/model@v1").threshold == model.threshold
    assert ik.CrossEncoder("team/model", revision="v1").model.threshold == model.threshold
    with pytest.raises(ik.InputError, match="can't look it up"):
        ik.Reranker("team/model", revision="v9")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert ik.Reranker("team/model").threshold == reranker.threshold


def test_repository_reads_all_files_from_one_commit(hub):
    hub.files |= {"first": b"old", "second": b"old"}
    repository = ModelRepository("team/model")
    repository.get_file("first")
    hub.refs["main"], hub.commits["b" * 40] = "b" * 40, {"second": b"new"}
    assert repository.get_file("second").read_bytes() == b"old"


def test_missing_file_is_none_on_mirror_and_offline(hub, monkeypatch):
    repository = ModelRepository("team/mirrored")
    assert repository.find_file("absent") is None
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert repository.find_file("never requested") is None


@pytest.mark.parametrize("is_api_working", [False, True])
@pytest.mark.parametrize("status", [401, 403, 503])
def test_hub_failure_is_reported_with_its_status(hub, status, is_api_working):
    hub.failure_status, hub.is_api_working = status, is_api_working
    with pytest.raises(ik.InputError, match=f"team/model: can't .*{status}"):
        ik.Reranker("team/model")


def test_download_survives_a_timeout_that_overflows_a_socket(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**12)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 10**12)
    hub.files["file"] = b"content"
    assert ModelRepository("team/model").get_file("file").read_bytes() == b"content"


def test_only_embedding_shard_is_downloaded(hub):
    table, key = np.float32([[0, 1], [2, 3]]), "embeddings.word_embeddings.weight"
    index = {"weight_map": {"head": "first.safetensors", key: "second.safetensors"}}
    hub.files |= {
        "vocab.txt": b"[UNK]\ncat\n",
        "model.safetensors.index.json": json.dumps(index).encode(),
        "first.safetensors": safetensors.numpy.save({"head": table}),
        "second.safetensors": safetensors.numpy.save({key: table}),
    }
    assert read_input_embeddings("team/model").vectors.tolist() == table.tolist()
    assert "first.safetensors" not in hub.downloaded


@pytest.mark.parametrize(
    ("name", "file", "cause"),
    [
        ("team/model", "model.safetensors", "has no vocab.txt"),
        ("team/gated", "vocab.txt", "is gated"),
        ("team/dropped", "vocab.txt", "can't download vocab.txt"),
    ],
)
def test_hub_error_is_raised_before_downloading_weights(hub, name, file, cause):
    hub.files[file] = b"content"
    with pytest.raises(ik.InputError, match=f"{name}: .*{cause}"):
        read_input_embeddings(name)
    assert "model.safetensors" not in hub.downloaded
