import concurrent.futures
import functools
import hashlib
import http.server
import socket
import threading
import zipfile

import pytest
import tensorflow_datasets as tfds

import iarnn_keras as ik
from iarnn_keras.datasets import CORPORA, load_corpus
from iarnn_keras.datasets.sources import Download
from iarnn_keras.datasets.wikiqa import Wikiqa
from iarnn_keras.examples import count_pairs
from iarnn_keras.text.normalization import normalize_key
from tests.support import build_corpus_splits

HEADER = "QuestionID\tQuestion\tDocumentID\tDocumentTitle\tSentenceID\tSentence\tLabel\n"
ROWS = 'Q1\twho?\tD\tT\tD-0\t"An open quote\t0\nQ1\twho?\tD\tT\tD-1\tHer, "really"\t1\n'
EXPECTED = [ik.Example("who?", ['"An open quote', 'Her, "really"'], [0, 1])]


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.setenv("IARNN_CACHE", str(tmp_path / "cache"))
    with zipfile.ZipFile(tmp_path / "WikiQACorpus.zip", "w") as file:
        for name in Wikiqa.FILES:
            file.writestr(f"WikiQACorpus/{name}", HEADER + ROWS)
    return tmp_path / "WikiQACorpus.zip"


@pytest.fixture
def url(archive):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=archive.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{archive.name}"
        server.shutdown()


def test_archive_is_downloaded_once(archive, url, monkeypatch):
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    monkeypatch.setattr(Wikiqa, "DOWNLOADS", (Download(url, checksum),))
    assert ik.load_dataset("wikiqa", "train") == EXPECTED
    archive.unlink()
    assert ik.load_dataset("WikiQA", "dev") == EXPECTED


@pytest.mark.parametrize(("suffix", "cause"), [("", "checksum"), ("-moved", "404")])
def test_failed_download_names_source_flag_and_leaves_no_file(
    archive, url, monkeypatch, suffix, cause
):
    monkeypatch.setattr(Wikiqa, "DOWNLOADS", (Download(url + suffix, "0" * 64),))
    with pytest.raises(ik.InputError, match=f"{cause}.*`source=`"):
        ik.load_dataset("wikiqa", "train")
    assert not list((archive.parent / "cache").rglob("*.zip*"))


def test_download_times_out(archive, monkeypatch):
    monkeypatch.setattr("iarnn_keras.datasets.sources._TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/a.zip"
        monkeypatch.setattr(Wikiqa, "DOWNLOADS", (Download(url, ""),))
        with pytest.raises(ik.InputError, match=r"Timeout.*`source=`"):
            ik.load_dataset("wikiqa", "train")


def test_corpus_loads_through_tfds(archive, tmp_path):
    options = {"data_dir": tmp_path / "tfds", "builder_kwargs": {"source": archive}}
    (record,) = tfds.as_numpy(tfds.load("wikiqa", split="test", **options))
    assert (record["question"], record["labels"].tolist()) == (b"who?", [0, 1])


def test_concurrent_preparation_succeeds(archive):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        loads = [pool.submit(ik.load_dataset, "wikiqa", "dev", archive) for _ in range(4)]
    assert [load.result() for load in loads] == [EXPECTED] * 4


def test_changed_source_invalidates_cache(archive, tmp_path, capsys):
    zipfile.ZipFile(archive).extractall(tmp_path / "unpacked")
    assert ik.load_dataset("wikiqa", "train", tmp_path / "unpacked") == EXPECTED
    train = tmp_path / "unpacked/WikiQACorpus/WikiQA-train.tsv"
    train.write_text(HEADER + ROWS.replace("who", "why"))
    assert ik.load_dataset("wikiqa", "train", train.parent)[0].question == "why?"
    assert capsys.readouterr().out == ""

    train.write_text(HEADER + ROWS + "Q2\tshort\n")
    with pytest.raises(ik.InputError, match=r"WikiQA-train\.tsv, line 4"):
        ik.load_dataset("wikiqa", "train", train.parent)
    train.unlink()
    with pytest.raises(ik.InputError, match=r"named WikiQA-train\.tsv, found 0"):
        ik.load_dataset("wikiqa", "train", train.parent)


@pytest.mark.parametrize(
    ("corpus", "split", "questions", "pairs"),
    [
        ("wikiqa", "train", 2118, 20360),
        ("wikiqa", "dev", 296, 2733),
        ("wikiqa", "test", 633, 6165),
        ("trecqa", "train", 78, 4619),
        ("trecqa", "train_raw", 94, 4718),
        ("trecqa", "train_all", 1229, 53417),
        ("trecqa", "dev", 65, 1117),
        ("trecqa", "test", 68, 1442),
        ("trecqa", "test_raw", 100, 1517),
    ],
)
def test_corpora_have_published_sizes(corpora, corpus, split, questions, pairs):
    examples = ik.load_dataset(corpus, split, corpora / corpus)
    assert (len(examples), count_pairs(examples)) == (questions, pairs)


def test_trecqa_does_not_leak_labels(corpora):
    examples = ik.load_dataset("trecqa", "dev", corpora / "trecqa")
    assert sum(example.labels[0] for example in examples) < len(examples) / 2
    assert examples[0].right[0].endswith(".")
    assert not any("NMOD" in text or "-LRB-" in text for e in examples for text in e.candidates)


def test_training_questions_are_disjoint_from_all_test_splits(corpora):
    names = [name for name in CORPORA if not name.startswith("insuranceqa")]
    splits = {name: build_corpus_splits(load_corpus(name, corpora / name)) for name in names}
    for name, (train, dev, tests, *_) in splits.items():
        tested = {
            normalize_key(e.question) for examples in (dev, *tests.values()) for e in examples
        }
        for trained in (train, splits["squad-sentences"].train):
            assert not tested & {normalize_key(example.question) for example in trained}, name
