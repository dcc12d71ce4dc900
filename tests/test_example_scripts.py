"""The example scripts run. `test_serving.py` runs the gRPC client."""

import io
import runpy
import sys
import types

import numpy as np

from iarnn_keras.models.embeddings.vector_file import read_vector_file
from tests.support import DEMO_FAQ, ROOT


def run_example(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(ROOT / "examples" / name))


def test_faq_bot_example_answers_and_abstains(monkeypatch, capsys):
    questions = "Do you deliver to other countries?\nWhat is the capital of Peru?\n"
    monkeypatch.setattr(sys, "stdin", io.StringIO(questions))
    faq = DEMO_FAQ
    run_example(monkeypatch, "faq_bot.py", faq)
    *_, answer, abstention = capsys.readouterr().out.splitlines()
    assert answer.startswith("We deliver to 32 countries")
    assert abstention == "I have no answer to that."


def test_spacy_vectors_are_written_in_frequency_order(tmp_path, monkeypatch):
    vectors = types.SimpleNamespace(key2row={7: 2, 8: 1, 9: 0, 10: 0}, data=np.eye(3))
    strings = {7: "The", 8: "the", 9: "zebra", 10: "two words"}
    model = types.SimpleNamespace(vocab=types.SimpleNamespace(vectors=vectors, strings=strings))
    vectors.shape = (3, 3)
    monkeypatch.setitem(sys.modules, "spacy", types.SimpleNamespace(load=lambda name: model))
    run_example(monkeypatch, "spacy_vectors.py", "any", tmp_path / "spacy.bin")
    vocabulary, table, _ = read_vector_file(tmp_path / "spacy.bin")
    assert vocabulary.tokens[1:] == ("the", "zebra")
    assert table[1:].tolist() == [[0, 0, 1], [1, 0, 0]]
