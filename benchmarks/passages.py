"""Evaluates a model on passages, on long documents, and against echoes and permuted identifiers.

NPL and CISI have no split. They are dev data: the segment length was chosen on them.
"""

import dataclasses
import itertools
import logging
from pathlib import Path

import common
import numpy as np

import iarnn_keras as ik
from iarnn_keras.config import CROSS_ENCODER
from iarnn_keras.data.beir import read_beir
from iarnn_keras.data.first_stage import FirstStage
from iarnn_keras.distillation.teacher_scoring import add_teacher_scores
from iarnn_keras.distillation.teachers import load_teacher
from iarnn_keras.evaluation.evaluator import score_examples
from iarnn_keras.evaluation.ranking_metrics import compute_per_question

COLLECTIONS, SEEDS = ("npl", "cisi"), range(3)
SURROUNDING_WORDS = 900
# The general model was trained on none of the last three formats.
IDENTIFIER_FORMATS = (
    "{}.{}.{}",
    "{}-{}-{}",
    "build {}.{}.{}",
    "{}_{}_{}",
    "RFC {}{}{}",
    "A{}-B{}-{}",
)


def load_queries(arguments, name, depth=20):
    return FirstStage(arguments.data / "beir" / name, None, depth).load_examples("test")


def compute_ndcg(model, examples, **options):
    return ik.evaluate(model, examples, **options).metrics["ndcg_at_10"]


def compute_teacher_ndcg(examples):
    scored = add_teacher_scores(examples, load_teacher(CROSS_ENCODER))
    labels, scores = [e.labels for e in scored], [np.array(e.teacher_scores) for e in scored]
    grades = [list(example.qrels.values()) for example in examples]
    return compute_per_question(labels, scores, grades)["ndcg_at_10"].mean()


def read_documents(arguments, name):
    return list(read_beir(arguments.data / "beir" / name).documents.values())


def surround_documents(examples, words, rng):
    """Puts each candidate at a random position among consecutive words of other text."""

    def surround(text):
        start = rng.integers(len(words) - SURROUNDING_WORDS)
        middle = start + rng.integers(SURROUNDING_WORDS)
        return " ".join([*words[start:middle], text, *words[middle : start + SURROUNDING_WORDS]])

    return [dataclasses.replace(e, candidates=list(map(surround, e.candidates))) for e in examples]


def measure_retrieval(arguments, model):
    rows = []
    for name, depth in itertools.product(COLLECTIONS, (20, 100)):
        examples = load_queries(arguments, name, depth)
        metrics = ik.evaluate(model, examples).metrics
        values = (
            metrics["bm25"]["ndcg_at_10"],
            metrics["ndcg_at_10"],
            compute_ndcg(model, examples, rank_fusion=True),
        )
        rows.append([f"{name}, top {depth}", *(f"{value:.3f}" for value in values)])
    common.print_table(["nDCG@10", "BM25", "Model", "Rank fusion"], rows)


def measure_long_documents(arguments, model):
    examples, rows = load_queries(arguments, "npl"), []
    for name in COLLECTIONS:  # NPL's own abstracts are on related subjects, so they are harder.
        words = " ".join(read_documents(arguments, name)).split()
        value = compute_ndcg(model, surround_documents(examples, words, np.random.default_rng(0)))
        rows.append([name, f"{value:.3f}", f"{value / compute_ndcg(model, examples):.1%}"])
    common.print_table([f"NPL inside {SURROUNDING_WORDS} words of", "nDCG@10", "Kept"], rows)


def measure_robustness(arguments, model):
    examples = [e for e in common.load_split(arguments, "wikiqa", arguments.split) if e.right]
    echoes = {
        "the question": lambda text: text,
        "a heading": lambda text: text.rstrip("?").title(),
        "the question twice": lambda text: f"{text} {text}",
    }
    rows, rng = [], np.random.default_rng(0)
    for name, echo in echoes.items():
        scores = score_examples(
            model.scorer, [e.with_negatives([echo(e.question)]) for e in examples]
        )
        rows.append(
            [f"An echo ranks first: {name}", f"{np.mean([s[-1] == s.max() for s in scores]):.1%}"]
        )
    for template in IDENTIFIER_FORMATS:
        pairs = []
        for example in examples:
            numbers = rng.permutation(10)[:3]
            exact, permuted = (template.format(*n) for n in (numbers, rng.permutation(numbers)))
            if exact != permuted:
                texts = [f"{text}: {example.right[0]}" for text in (exact, permuted)]
                pairs.append(ik.Example(f"{example.question} {exact}", texts, [1, 0]))
        wins = [exact > permuted for exact, permuted in score_examples(model.scorer, pairs)]
        rows.append(
            [f"The exact identifier wins: {template.format(2, 1, 3)}", f"{np.mean(wins):.1%}"]
        )
    common.print_table([f"On WikiQA's {arguments.split} questions", "Fraction"], rows)


def measure_teach(arguments, model):
    """Distills on a collection's own documents, with none of its queries or judgements."""
    rows = []
    for name in COLLECTIONS:
        directory, examples = arguments.output_dir / name, load_queries(arguments, name)
        if not (directory / "lists").exists():
            directory.mkdir(parents=True, exist_ok=True)
            lines = (" ".join(text.split()) for text in read_documents(arguments, name))
            (directory / "passages.txt").write_text("\n".join(lines))
            flags = [f"--passages={directory}/passages.txt", *arguments.teach_flags.split()]
            common.run_command("teach", *flags, f"--output_dir={directory}/lists")
        values = []
        for seed in SEEDS:
            if not (path := directory / str(seed)).joinpath("metrics.json").exists():
                ik.train(
                    f"{directory}/lists/lists-*.jsonl", path, init_from=arguments.model, seed=seed
                )
            values.append(compute_ndcg(path, examples))
        after = f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"
        before, teacher = compute_ndcg(model, examples), compute_teacher_ndcg(examples)
        rows.append([name, f"{before:.3f}", after, f"{teacher:.3f}"])
    common.print_table(["nDCG@10, top 20", "Before", "After `teach --passages`", "Teacher"], rows)


TABLES = {
    "retrieval": measure_retrieval,
    "long": measure_long_documents,
    "robustness": measure_robustness,
    "teach": measure_teach,
}

if __name__ == "__main__":
    parser = common.create_parser(__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--model", default="general")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/passages"))
    flags = "--written_questions=4000 --passage_fraction=1 --paraphrase_teacher=none"
    parser.add_argument("--teach_flags", default=flags)
    arguments = parser.parse_args()
    logging.getLogger("iarnn_keras").setLevel(logging.ERROR)
    for table in arguments.tables:
        TABLES[table](arguments, ik.Reranker(arguments.model))
