"""Formats an evaluation as TREC files and per-question results."""

import json

from iarnn_keras.data.beir import escape_id
from iarnn_keras.evaluation.evaluator import Evaluation
from iarnn_keras.evaluation.ranking_metrics import METRIC_NAMES
from iarnn_keras.examples import RetrievedExample
from iarnn_keras.sorting import find_top_k


def list_result_files(split: str) -> list[str]:
    """Returns the names of a split's result files."""
    return [f"{split}.{suffix}" for suffix in ("run", "qrels", "questions.jsonl")]


def format_result_files(evaluation: Evaluation, split: str) -> dict[str, str]:
    """Returns the content of each of `list_result_files`.

    Ids are a BEIR directory's, or else indices. Without a first stage, the TREC files hold only the
    questions with a positive, so that trec_eval averages over the same ones.
    """
    run, qrels, questions = [], [], []
    for i, (example, scores) in enumerate(zip(evaluation.examples, evaluation.scores, strict=True)):
        if isinstance(example, RetrievedExample):
            query_id, document_ids, grades = example.query_id, example.document_ids, example.qrels
        else:
            query_id, document_ids = str(i), list(map(str, range(len(scores))))
            grades = dict(zip(document_ids, map(int, example.labels), strict=True))
        order, query = find_top_k(scores), escape_id(query_id)
        record = {
            "id": query_id if isinstance(example, RetrievedExample) else i,
            "question": example.question,
            "best": example.candidates[order[0]] if len(order) else None,
            "right": example.right,
        }
        if example.right:
            record |= {name: evaluation.per_question[name][i] for name in METRIC_NAMES}
        if example.right or isinstance(example, RetrievedExample):
            for rank, j in enumerate(order, start=1):
                run.append(
                    f"{query} Q0 {escape_id(document_ids[j])} {rank} {scores[j]:.9g} iarnn\n"
                )
            qrels += [f"{query} 0 {escape_id(name)} {grade}\n" for name, grade in grades.items()]
        questions.append(json.dumps(record, ensure_ascii=False) + "\n")
    return dict(zip(list_result_files(split), map("".join, (run, qrels, questions)), strict=True))
