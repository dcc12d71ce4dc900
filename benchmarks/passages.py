"""Evaluates a model on passages, on long documents, and against echoes and permuted identifiers.

NPL and CISI have no split. They are dev data: the segment length was chosen on them.
"""

import dataclasses
import itertools

import common
import covid_qa
import numpy as np
from bm25s.stopwords import STOPWORDS_EN_PLUS

import iarnn_keras as ik
from iarnn_keras.data.beir import read_beir
from iarnn_keras.data.first_stage import FirstStage
from iarnn_keras.inference.ranking import score_examples

COLLECTIONS = "npl", "cisi"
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
    examples = covid_qa.load_examples(arguments.data)
    scores = score_examples(model.scorer, examples)
    hits = [(e.labels[0], e.labels[row.argmax()]) for e, row in zip(examples, scores, strict=True)]
    row = [f"{value:.3f}" for value in np.mean(hits, axis=0)]
    common.print_table(["P@1", "BM25", "Model"], [["COVID-QA, top 20", *row]])


def measure_long_documents(arguments, model):
    examples, rows = load_queries(arguments, "npl"), []
    for name in COLLECTIONS:  # NPL's own abstracts are on related subjects, so they are harder.
        words = " ".join(read_documents(arguments, name)).split()
        value = compute_ndcg(model, surround_documents(examples, words, np.random.default_rng(0)))
        rows.append([name, f"{value:.3f}", f"{value / compute_ndcg(model, examples):.1%}"])
    common.print_table([f"NPL inside {SURROUNDING_WORDS} words of", "nDCG@10", "Kept"], rows)


def to_heading(question):
    words = question.rstrip("?").split()
    return " ".join(word for word in words if word.lower() not in STOPWORDS_EN_PLUS).title()


def format_contents(question, examples):
    """Lists the question's heading among four others, in a format that training doesn't have."""
    headings = sorted(
        map(to_heading, [question, *(e.question for e in examples[len(question) :][:4])])
    )
    return "\n".join(f"{text} (page {3 * i + 2})" for i, text in enumerate(headings))


def measure_robustness(arguments, model):
    examples = [e for e in common.load_split(arguments, "wikiqa", arguments.split) if e.right]
    echoes = {
        "the question": lambda text: text,
        "a heading": lambda text: text.rstrip("?").title(),
        "the question twice": lambda text: f"{text} {text}",
        "its keywords as a heading": to_heading,
        "a numbered heading": lambda text: f"{len(text) % 9 + 1}) {to_heading(text)}",
        "a table of contents": lambda text: format_contents(text, examples),
    }
    rows, rng = [], np.random.default_rng(0)
    for name, echo in echoes.items():
        scores = score_examples(
            model.scorer, [e.with_negatives([echo(e.question)]) for e in examples]
        )
        rows.append(
            [f"It ranks first: {name}", f"{np.mean([s[-1] == s.max() for s in scores]):.1%}"]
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


TABLES = {
    "retrieval": measure_retrieval,
    "long": measure_long_documents,
    "robustness": measure_robustness,
}

if __name__ == "__main__":
    parser = common.create_parser(__doc__)
    parser.add_argument("--model", help="By default, the bundled models, chosen as in `Reranker`.")
    arguments = common.parse_table_arguments(parser, TABLES)
    for table in arguments.tables:
        TABLES[table](arguments, ik.Reranker(arguments.model))
