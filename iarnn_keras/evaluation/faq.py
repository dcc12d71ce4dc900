"""Evaluates an FAQ bot: each question against all entries, with the question itself held out."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.data.bm25 import Bm25Index
from iarnn_keras.data.entry_names import group_by_filter
from iarnn_keras.data.paraphrases import flag_paraphrased
from iarnn_keras.evaluation.abstention import TopCandidates
from iarnn_keras.evaluation.ranking_metrics import Ranking, compare_with_baseline, compute_means
from iarnn_keras.examples import Example, FaqRow
from iarnn_keras.faq.bot import Faq
from iarnn_keras.faq.pipeline import FaqScores, compute_margins
from iarnn_keras.inference.scorer import ModelInfo, PlattScaling, Scorer
from iarnn_keras.text.normalization import normalize_key

# Stored questions are held out in folds, so that an entry keeps its other paraphrases.
_FOLD_COUNT, _MAX_LISTED = 5, 10


class TopEntry(NamedTuple):
    """The inputs of the calibration, for a question's best entry."""

    score: float
    margin: float
    has_conflict: bool

    @classmethod
    def from_scores(
        cls, result: FaqScores, info: ModelInfo, mask: np.ndarray | slice = slice(None)
    ) -> TopEntry:
        """Takes the best of the shortlisted entries that `mask` selects."""
        scores = result.scores[mask]
        margin = compute_margins(scores / info.temperature)[0]
        return cls(float(scores[0]), float(margin), bool(result.has_conflict[mask][0]))


def compute_top_probabilities(
    calibration: PlattScaling, entries: Sequence[TopEntry], is_unreliable: Any = False
) -> np.ndarray:
    """Returns the probability of each entry."""
    scores, margins, conflicts = np.array(entries, np.float32).reshape(-1, 3).T
    return calibration.compute_probabilities(scores, is_unreliable | (conflicts > 0), margins)


class FaqPrediction(NamedTuple):
    """The bot's result for one question."""

    example: Example
    has_paraphrase: bool  # if its entry has none, it is matched against the answers alone
    expected_entry: str  # named by its first question
    predicted_entry: str
    is_correct: bool
    top: TopEntry
    top_negative: TopEntry | None  # what the top entry would be, if the FAQ lacked the positives
    ranking: Mapping[str, float]  # its ranking metrics
    bm25_ranking: Mapping[str, float]


def predict_held_out(
    scorer: Scorer, rows: Sequence[FaqRow], examples: Sequence[Example]
) -> list[FaqPrediction]:
    """Asks each question that has a positive, under its `where`.

    A positive that `rows` lack becomes an entry.
    """
    examples = [example for example in examples if example.right]
    predictions: list[FaqPrediction] = []
    for indices, matching_rows in group_by_filter(examples, rows):
        group = [examples[i] for i in indices]
        matching_rows = [*matching_rows, *(FaqRow("", text) for e in group for text in e.right)]
        entry_names = {row.answer: row.answer for row in matching_rows}
        entry_names |= {row.answer: row.question for row in matching_rows[::-1] if row.question}
        for stored_rows, fold in _split_folds(matching_rows, group):
            predictions += _predict_fold(Faq(stored_rows, scorer), fold, entry_names)
    return predictions


def compute_ranking_metrics(rankings: Sequence[Mapping[str, float]]) -> dict[str, np.ndarray]:
    """Returns each question's `mrr`, and as `first` its P@1."""
    return {name: np.array([r[name] for r in rankings], float) for name in ("mrr", "first")}


def compute_faq_metrics(
    info: ModelInfo,
    predictions: Sequence[FaqPrediction],
    starting: Sequence[FaqPrediction],
    precision: float,
) -> dict[str, Any]:
    """Returns the fractions of correct, incorrect and abstained questions, beside the baselines."""
    calibration, count = info.faq_calibration, len(predictions)
    is_unreliable = info.flag_unknown_language([p.example.question for p in predictions])
    probabilities = compute_top_probabilities(
        calibration, [p.top for p in predictions], is_unreliable
    )
    is_answered = probabilities >= calibration.threshold
    is_correct = np.array([prediction.is_correct for prediction in predictions])
    confusions = collections.defaultdict(list)
    for p in predictions:
        if not p.is_correct:
            confusions[p.expected_entry, p.predicted_entry].append(p.example.question)
    values = compute_ranking_metrics([prediction.ranking for prediction in predictions])
    ambiguous = [p.example.question for p in predictions if len(p.example.right) > 1]
    metrics = {
        "questions": count,
        "with_no_other_phrasing": sum(not prediction.has_paraphrase for prediction in predictions),
        "with_several_answers": ambiguous[:_MAX_LISTED],
        "threshold": calibration.threshold,
        "right": float(np.mean(is_answered & is_correct)),
        "wrong": float(np.mean(is_answered & ~is_correct)),
        "refused": float(np.mean(~is_answered)),
        **TopCandidates(probabilities, is_correct, count).summarize_precision(precision),
        **compute_means(values),
        "bm25": compare_with_baseline(
            values, compute_ranking_metrics([p.bm25_ranking for p in predictions])
        ),
        "confused": [
            {"entry": expected, "taken_for": predicted, "count": len(texts), "example": texts[0]}
            for (expected, predicted), texts in sorted(confusions.items(), key=lambda c: -len(c[1]))
        ][:_MAX_LISTED],
    }
    if starting:
        starting_values = compute_ranking_metrics([prediction.ranking for prediction in starting])
        metrics["starting_model"] = compare_with_baseline(values, starting_values)
    return metrics


def _split_folds(
    rows: Sequence[FaqRow], examples: Sequence[Example]
) -> Iterator[tuple[list[FaqRow], list[Example]]]:
    """Yields each fold: the rows without its held-out questions, and its examples."""
    keys = [normalize_key(row.question) for row in rows]
    stored_keys, entry_counts = set(keys), collections.Counter[str]()
    folds: dict[int | str, list[Example]] = collections.defaultdict(list)
    for example, has_paraphrase in zip(examples, flag_paraphrased(examples, rows), strict=True):
        if not has_paraphrase:
            folds["answers only"].append(example)
        elif normalize_key(example.question) in stored_keys:
            folds[entry_counts[example.right[0]] % _FOLD_COUNT].append(example)
            entry_counts[example.right[0]] += 1
        else:
            folds["not stored"].append(example)
    for name, fold in folds.items():
        held_out = (
            stored_keys if name == "answers only" else {normalize_key(e.question) for e in fold}
        )
        questions = (
            "" if key in held_out else row.question for row, key in zip(rows, keys, strict=True)
        )
        yield [FaqRow(text, row.answer) for text, row in zip(questions, rows, strict=True)], fold


def _predict_fold(
    faq: Faq, examples: Sequence[Example], entry_names: Mapping[str, str]
) -> Iterator[FaqPrediction]:
    answers = [rows[0].answer for rows in faq.entries]
    entry_ids = {answer: i for i, answer in enumerate(answers)}
    questions = [example.question for example in examples]
    bm25 = Bm25Index([row.question or row.answer for row in faq.rows]).score_all(questions)
    results = faq.score_entries(questions)
    info, entry_starts = faq.scorer.info, np.cumsum([0, *map(len, faq.entries[:-1])])
    for example, result, bm25_scores in zip(examples, results, bm25, strict=True):
        is_positive = np.zeros(len(faq), bool)
        is_positive[[entry_ids[text] for text in example.right]] = True
        # Entries off the shortlist follow it, in the order of their first-stage scores.
        scores = result.first_stage_scores - result.first_stage_scores.max() + result.scores[-1] - 1
        scores[result.entry_ids] = result.scores
        is_negative = ~is_positive[result.entry_ids]
        bm25_scores = np.maximum.reduceat(bm25_scores, entry_starts)
        yield FaqPrediction(
            example=example,
            has_paraphrase=bool(faq.entries[entry_ids[example.right[0]]][0].question),
            expected_entry=entry_names[example.right[0]],
            predicted_entry=entry_names[answers[result.entry_ids[0]]],
            is_correct=bool(is_positive[result.entry_ids[0]]),
            top=TopEntry.from_scores(result, info),
            top_negative=TopEntry.from_scores(result, info, is_negative)
            if is_negative.any()
            else None,
            ranking=_summarize_ranking(is_positive, scores),
            bm25_ranking=_summarize_ranking(is_positive, bm25_scores),
        )


def _summarize_ranking(is_positive: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """Returns one question's reciprocal rank as `mrr`, and its P@1 as `first`."""
    is_ranked = scores >= (best := scores[is_positive].max())
    if np.count_nonzero(scores == best) == 1:  # With no tie, this is many times faster.
        rank = np.count_nonzero(is_ranked)
        return {"mrr": 1 / rank, "first": float(rank == 1)}
    ranking = Ranking.from_scores(
        is_positive[None, is_ranked].astype(np.float32), scores[None, is_ranked]
    )
    return {"mrr": ranking.compute_reciprocal_rank()[0], "first": ranking.compute_precision(1)[0]}
