"""`CrossEncoder`, against sentence-transformers' interface."""

import inspect

import numpy as np
import pandas
import pytest

import iarnn_keras as ik
from tests.support import get_scores

QUESTION = "Who wrote Emma?"
ANSWERS = ["Emma is set in Surrey.", "Jane Austen is the author of Emma.", "It rains."]
PAIRS = [[QUESTION, text] for text in ANSWERS]


def test_predict_and_rank_give_the_rerankers_scores(reranker):
    model, expected = ik.CrossEncoder(device="cpu"), get_scores(reranker, QUESTION, ANSWERS)
    for pairs in (PAIRS, pandas.Series(PAIRS, [7, 8, 9]), iter(PAIRS)):
        np.testing.assert_allclose(model.predict(pairs, batch_size=2), expected, atol=1e-5)
    assert model.predict(PAIRS[1]) == pytest.approx(expected[1], abs=1e-5)
    assert model.predict([]).shape == (0,)
    best = {"corpus_id": 1, "score": pytest.approx(expected[1], abs=1e-5)}
    assert model.rank(QUESTION, ANSWERS, 1) == [best]
    assert model.rank(QUESTION, ANSWERS, 1, return_documents=True) == [best | {"text": ANSWERS[1]}]


def test_max_length_truncates_the_longer_text(reranker):
    actual = ik.CrossEncoder(reranker, max_length=11).predict(PAIRS[1:])
    np.testing.assert_allclose(
        actual, get_scores(reranker, QUESTION, ["Jane Austen is the", "It rains."]), atol=1e-5
    )


def test_activation_fn_applies_from_the_constructor_and_from_predict(reranker, teacher):
    torch = pytest.importorskip("torch")
    logits = ik.CrossEncoder(reranker).predict(PAIRS)
    model = ik.CrossEncoder(reranker, activation_fn=torch.sigmoid)
    np.testing.assert_allclose(model.predict(PAIRS), 1 / (1 + np.exp(-logits)), atol=1e-6)
    np.testing.assert_allclose(model.predict(PAIRS, None, None, 8, False, torch.neg), -logits)
    assert model.rank(QUESTION, ANSWERS, activation_fn=torch.neg)[0]["corpus_id"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model_name": "runs/missing"}, "no such model"),
        ({"revision": "v2"}, "only to a Hub model"),
        ({"num_labels": 3}, "num_labels=3"),
        ({"default_prompt_name": "query"}, "default_prompt_name"),
        ({"tokenizer_args": {"model_max_length": 8}}, "tokenizer_args"),
        ({"max_lenght": 8}, "max_lenght"),
    ],
)
def test_unsupported_arguments_are_rejected(arguments, message, tmp_path, monkeypatch):
    (tmp_path / "runs").mkdir()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ik.InputError, match=message):
        ik.CrossEncoder(**arguments)


def test_sentence_transformers_defaults_and_evaluator_are_accepted(reranker, teacher):
    library = pytest.importorskip("sentence_transformers.cross_encoder")

    def get_defaults(function):
        parameters = inspect.signature(function).parameters.values()
        return {p.name: p.default for p in parameters if p.default is not p.empty}

    model = ik.CrossEncoder(**get_defaults(library.CrossEncoder.__init__))
    model.predict(PAIRS, *list(get_defaults(library.CrossEncoder.predict).values())[:8])
    assert (
        model.rank(QUESTION, ANSWERS, **get_defaults(library.CrossEncoder.rank))[0]["corpus_id"]
        == 1
    )
    with pytest.raises(ik.InputError, match="prompt="):
        model.predict(PAIRS, prompt="query: ")
    evaluation = pytest.importorskip("sentence_transformers.cross_encoder.evaluation")
    samples = [{"query": QUESTION, "positive": ANSWERS[1:2], "documents": ANSWERS}]
    results = evaluation.CrossEncoderRerankingEvaluator(samples)(model)
    assert (results["base_mrr@10"], results["mrr@10"]) == (0.5, 1)


def test_assigned_max_seq_length_is_honoured(reranker):
    model = ik.CrossEncoder(reranker)
    untruncated = model.predict(PAIRS)
    model.max_seq_length = 8
    assert (
        model.predict(PAIRS).tolist()
        == ik.CrossEncoder(reranker, max_length=8).predict(PAIRS).tolist()
    )
    assert model.max_length == 8 and model.predict(PAIRS).tolist() != untruncated.tolist()
