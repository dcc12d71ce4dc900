"""`trainers/faq.py`: its generated messages, its lexicon, and the converted graph that ships."""

import keras
import numpy as np
import pytest

import iarnn_keras as ik
from iarnn_keras.faq.assets import load_assets
from iarnn_keras.faq.runtime import Runtime
from iarnn_keras.layers.request_tagger import BOILERPLATE, REQUEST, SMALL_TALK
from iarnn_keras.models.faq_graph import SIGNATURES, FaqGraph
from tests.support import DEMO_FAQ
from trainers.pretraining.faq.lexicon import build_lexicon
from trainers.pretraining.faq.tagger import encode_message


def test_each_token_gets_the_tag_of_its_part(reranker):
    message = [("Hi,\n", SMALL_TALK), ("Is it free? ", REQUEST), ("Jo", BOILERPLATE)]
    ids, _, tags = encode_message(message, reranker.scorer.tokenizer).T
    tagged = [(reranker.scorer.vocabulary.tokens[i], tag) for i, tag in zip(ids, tags, strict=True)]
    assert [pair for pair in tagged if pair[0] != "¶"] == [
        *[("hi", SMALL_TALK), (",", SMALL_TALK)],
        *((token, REQUEST) for token in ("is", "it", "free", "?")),
        ("jo", BOILERPLATE),
    ]


def test_lexicon_has_antonyms_by_stem_in_both_directions(tmp_path):
    (tmp_path / "words").write_text("inhale\nexhale\nreinhale\nOslo\ndoesn't\n")
    rows = [
        "01 29 v 02 expire 0 exhale 0 001 ! 02 v 0201 | gloss",
        "02 29 v 01 inhale 0 000 | gloss",
    ]
    for name in ("verb", "adj", "adv"):
        (tmp_path / f"data.{name}").write_text("\n".join(["  licence", *rows]))
    lexicon = build_lexicon(tmp_path / "words", tmp_path, ["inhale"])
    assert lexicon["words"] == ["doesnt", "exhale", "reinhale"]
    assert lexicon["antonyms"]["exhal"] == ["inhal", "reinhal"]
    assert lexicon["antonyms"]["inhal"] == ["exhal"]


@pytest.mark.parametrize("model", ["general", "multilingual"])
def test_converted_graph_that_ships_matches_the_keras_graph(model, monkeypatch):
    is_multilingual, run_graph = model == "multilingual", Runtime.run_graph
    graph, names = FaqGraph(load_assets(is_multilingual).directory, is_multilingual), set()

    def run_both(runtime, name, **inputs):
        actual = run_graph(runtime, name, **inputs)
        tensors = {key: keras.ops.convert_to_tensor(value) for key, value in inputs.items()}
        for key, expected in getattr(graph, name)(**tensors).items():
            np.testing.assert_allclose(actual[key], expected, atol=1e-4, err_msg=key)
        names.add(name)
        return actual

    monkeypatch.setattr(Runtime, "run_graph", run_both)
    messages = [
        "Hi,\nI moved. Where is my order?\nRegards, Jo",
        "Don't cancel order 7 at Tesco",
        "",
    ]
    ik.Faq(DEMO_FAQ, model).ask_many(messages)
    assert names == set(SIGNATURES)
