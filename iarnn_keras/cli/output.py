"""Prints results."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from iarnn_keras.errors import strip_control_characters
from iarnn_keras.evaluation.tables import (
    describe_target_precision,
    get_split_metrics,
    tabulate_metrics,
)
from iarnn_keras.faq.bot import AMBIGUOUS

_MAX_LISTED = 3


def print_metrics(metrics: Mapping[str, Any]) -> None:
    """Prints the model's results beside its baselines', for each split in `metrics`."""
    for split, result in get_split_metrics(metrics).items():
        if "faq" in result:
            _print_faq_metrics(split, result["faq"])
        title = f"{split}, ranking answers by their text" if "faq" in result else split
        print(f"\n{title}: {result['questions']} questions with a positive")
        print_table(tabulate_metrics(result))
        if unanswerable_count := result["questions_with_no_answer"]:
            total = result["questions"] + unanswerable_count
            print(f"  top-1 accuracy on all {total} questions: {result['top_1_accuracy']:.4f}")
            print(f"  answer-triggering F1 on all {total} questions: {result['triggering_f1']:.4f}")
        print(f"  calibration error: {result['calibration_error']:.4f}")
        if "faq" not in result:
            print(f"  {describe_target_precision(result)}")
        if retrieval := result.get("retrieval"):
            recall = f"The first stage's recall is {retrieval['first_stage_recall']:.1%}"
            print(f"  nDCG@10 is over all {retrieval['queries']} queries. {recall}")


def _print_faq_metrics(split: str, result: Mapping[str, Any]) -> None:
    print(f"\n{split}, FAQ bot: {result['questions']} held-out questions")
    print_table(tabulate_metrics(result))
    if count := result["with_no_other_phrasing"]:
        print(f"  {count} had no paraphrase, and were matched against the answers alone")
    outcomes = "{right:.1%} correct, {wrong:.1%} incorrect, {refused:.1%} abstained"
    print(f"  at the threshold of {result['threshold']:.2f}: {outcomes.format(**result)}")
    print(f"  {describe_target_precision(result)}")
    for row in result["confused"][:_MAX_LISTED]:
        print(f"  {row['count']}x expected {row['entry'][:60]!r}, got {row['taken_for'][:60]!r}")
    for question in result["with_several_answers"][:_MAX_LISTED]:
        print(f"  more than one answer: {question[:60]!r}")


def print_ranking(reply: Mapping[str, Any], threshold: float) -> None:
    """Prints a reply's `ranking`, and why there is no answer, if there is none."""
    ranking = reply["ranking"]
    ids = [
        strip_control_characters(result.get("id", str(result["corpus_id"]))) for result in ranking
    ]
    width = max([6, *map(len, ids)])
    print(f"  probability    score {'id':>{width}}  answer")
    for result, result_id in zip(ranking, ids, strict=True):
        numbers = f"{result['probability']:11.3f}{result['score']:9.3f} {result_id:>{width}}"
        print(f"  {numbers}  {strip_control_characters(result['text'])}")
    if reply.get("status") == AMBIGUOUS:
        names = (repr(entry["question"] or entry["answer"][:60]) for entry in reply["suggestions"])
        print(
            strip_control_characters(f"  Ambiguous: no good answer between {' and '.join(names)}")
        )
    elif not reply["has_answer"]:
        print(f"  No good answer: the best probability is below the threshold of {threshold:.3f}")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Prints rows in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(map(str.ljust, row, widths, strict=True))
        print(strip_control_characters(f"  {line.rstrip()}"))


def get_keras_verbosity() -> int:
    """Returns Keras's setting for a progress bar in a terminal, or a line an epoch in a log."""
    return 1 if sys.stdout.isatty() else 2
