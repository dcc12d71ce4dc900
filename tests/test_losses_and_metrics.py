import itertools

import keras
import numpy as np
import pytest
import pytrec_eval
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras import losses, metrics
from iarnn_keras.evaluation.abstention import (
    TopCandidates,
    compute_calibration_error,
    compute_reliability,
)
from iarnn_keras.evaluation.ranking_metrics import compute_bootstrap_interval, compute_per_question

TREC_NAMES = {
    "map": metrics.MeanAveragePrecision,
    "recip_rank": metrics.MeanReciprocalRank,
    "P_1": metrics.PrecisionAtK,
    "P_3": lambda: metrics.PrecisionAtK(3),
    "ndcg": metrics.NDCG,
    "ndcg_cut_2": lambda: metrics.NDCG(2),
}
label_lists = st.lists(st.integers(0, 2), min_size=1, max_size=5).filter(any)


def run_trec_eval(labels, scores):
    evaluator = pytrec_eval.RelevanceEvaluator(
        {"q": {str(i): x for i, x in enumerate(labels)}}, set(TREC_NAMES)
    )
    return evaluator.evaluate({"q": {str(i): float(x) for i, x in enumerate(scores)}})["q"]


@given(label_lists, st.data())
def test_metrics_match_trec_eval_averaged_over_ties(labels, data):
    size = len(labels)
    levels = st.lists(st.integers(-1, 1), min_size=size, max_size=size)
    scores = np.array(data.draw(levels | st.permutations(range(size))), float)
    untied = [
        run_trec_eval(labels, scores + np.array(p) / 10)
        for p in itertools.permutations(range(size))
    ]
    for name, metric in TREC_NAMES.items():
        actual = metric()([[*labels, -1]], [[*scores, 99.0]])
        assert float(actual) == pytest.approx(np.mean([item[name] for item in untied]), abs=1e-5)
    values = compute_per_question([labels], [scores])
    for name, key in {"map": "map", "recip_rank": "mrr", "P_1": "p_at_1", "ndcg": "ndcg"}.items():
        assert values[key][0] == pytest.approx(np.mean([row[name] for row in untied]), abs=1e-5)


@pytest.mark.parametrize("labels", [[1, 0, 0], [0, 1, 0], [0, 0, 1]])
def test_constant_scores_are_order_independent(labels):
    assert float(metrics.MeanAveragePrecision()([labels], [[1.0] * 3])) == pytest.approx(
        0.6111, abs=1e-4
    )


def test_lists_without_positive_are_excluded():
    assert float(metrics.MeanAveragePrecision()([[1, 0], [0, 0], [-1, -1]], [[2.0, 1.0]] * 3)) == 1


def test_nan_scores_rank_last():
    assert float(metrics.MeanReciprocalRank()([[1, 0, -1]], [[np.nan, 0.0, 1.0]])) == 0.5


@pytest.mark.parametrize(
    ("split", "expected"), [("test", (0.6284, 0.6373)), ("test_clean", (0.6190, 0.6281))]
)
def test_wikiqa_reference_run_matches_published_metrics(corpora, split, expected):
    examples = ik.load_dataset("wikiqa", "test", corpora / "wikiqa")
    with next(corpora.rglob("WikiQA.CNN.test.rank")).open() as file:
        run = pytrec_eval.parse_run(file)
    indices = [i for i, e in enumerate(examples) if split == "test" or e.has_negative]
    ranks = []
    for scored in (run[str(i + 1)] for i in indices):
        order = sorted(scored, key=lambda id, scored=scored: (scored[id], id))  # trec_eval's ties
        ranks.append(np.array([order.index(str(j)) for j in range(len(order))], float))
    values = compute_per_question([examples[i].labels for i in indices], ranks)
    assert (np.nanmean(values["map"]), np.nanmean(values["mrr"])) == pytest.approx(
        expected, abs=6e-5
    )


def test_early_stopping_restores_highest_map():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
    model.compile("sgd", losses.Softmax(), metrics=[metrics.MeanAveragePrecision()])
    model.evaluate(np.ones((1, 1)), np.ones((1, 1)), verbose=0)
    stopper = keras.callbacks.EarlyStopping("val_map", patience=5, restore_best_weights=True)
    stopper.set_model(model)
    for epoch, value in enumerate([0.5, 0.7, 0.6]):
        stopper.on_epoch_end(epoch, {"val_map": value})
    assert stopper.best_epoch == 1


def test_hinge_is_applied_before_mean():
    assert float(losses.PairwiseHinge(0.1)([[1, 0, 0]], [[0.5, 0.9, -0.5]])) == pytest.approx(0.25)


@given(label_lists, st.integers(0, 3))
def test_losses_match_numpy_with_padding(labels, padding):
    y, s = np.sign(labels), np.random.default_rng(len(labels)).normal(size=len(labels))
    padded = [[*y, *[-1] * padding]], [[*s, *[7.0] * padding]]
    hinges = [max(0, 0.3 - positive + negative) for positive in s[y == 1] for negative in s[y == 0]]
    assert float(losses.PairwiseHinge(0.3)(*padded)) == pytest.approx(
        np.mean(hinges or [0]), abs=1e-5
    )
    cross_entropy = np.log(np.exp(s / 2).sum()) - s[y == 1].mean() / 2
    assert float(losses.Softmax(2)(*padded)) == pytest.approx(cross_entropy, abs=1e-5)


@given(st.integers(1, 5), st.integers(0, 3))
def test_distillation_loss_matches_numpy_with_padding(size, padding):
    t, s = 4 * np.random.default_rng(size).normal(size=(2, size))
    order = -scipy.special.softmax(t / 2) @ scipy.special.log_softmax(s / 2)
    loss = losses.Distillation()([[*t, *[np.nan] * padding]], [[*s, *[7.0] * padding]])
    assert float(loss) == pytest.approx(
        order + 0.1 * scipy.special.huber(2, s - t).mean() / 2, abs=1e-4
    )


@pytest.mark.parametrize("loss", [losses.Softmax(), losses.PairwiseHinge()])
def test_list_without_positive_has_zero_loss(loss):
    assert float(loss([[0, 0], [-1, -1]], [[1.0, 2.0]] * 2)) == 0


@pytest.mark.parametrize("kind", [losses.Softmax, losses.PairwiseHinge, *TREC_NAMES.values()])
def test_sample_weights_apply_to_lists_or_candidates(kind):
    labels, scores = np.array([[1, 0], [0, 1]]), np.array([[0.0, 1.0], [0.0, 3.0]])
    by_list = float(kind()(labels, scores, np.array([3.0, 0.5])))
    assert float(kind()(labels, scores, np.array([[3, 9], [7, 0.5]]))) == pytest.approx(by_list)
    assert by_list != pytest.approx(float(kind()(labels, scores))) or kind().name == "p_at_3"
    dropped = kind()([[1, 0, 0]], [[0.0, 1.0, 5.0]], [[1.0, 1.0, 0.0]])
    assert float(dropped) == pytest.approx(float(kind()([[1, 0]], [[0.0, 1.0]])))


def test_map_applies_weight_of_each_positive():
    weighted = metrics.MeanAveragePrecision()([[1, 0, 1]], [[3.0, 2.0, 1.0]], [[1.0, 1.0, 3.0]])
    assert float(weighted) == pytest.approx((1 + 3 * 2 / 3) / 4)


def test_config_round_trips():
    for item in (
        losses.Softmax(0.5),
        losses.PairwiseHinge(0.7),
        metrics.PrecisionAtK(4),
        metrics.NDCG(3),
    ):
        copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(item))
        assert (type(copy), copy.get_config()) == (type(item), item.get_config())


def test_bootstrap_interval_approximates_normal_interval():
    values = np.random.default_rng(0).normal(size=400)
    half = 1.96 * values.std() / 20
    expected = [values.mean() - half, values.mean() + half]
    assert compute_bootstrap_interval(np.append(values, np.nan)) == pytest.approx(
        expected, abs=0.01
    )


def test_triggering_f1_matches_worked_example():
    examples = [ik.Example("q", list("ab"), labels) for labels in ([1, 0], [0, 1], [0, 0], [1, 0])]
    best = TopCandidates.from_lists(
        examples, np.array([[0.9, 0.1], [0.8, 0.1], [0.1, 0.1], [0.2, 0.1]])
    )
    precision, recall = 1 / 2, 1 / 3
    assert best.compute_f1(best.probability >= 0.5) == pytest.approx(
        2 / (1 / precision + 1 / recall)
    )


def test_calibration_error_matches_worked_example():
    bins = compute_reliability(np.array([0, 0, 1, 1]), np.array([0.25, 0.25, 0.25, 1.0]))
    assert compute_calibration_error(bins) == pytest.approx(3 / 4 * (1 / 3 - 0.25))
