"""Fine-tunes the general model, and prints the accuracy table. The same command resumes."""

import itertools

import common
from grid import CORPORA, Grid, create_parser, format_mean, train_on_corpus

ROWS = {
    "fine-tuned": {},
    "teacher": {"teacher": "cross-encoder/ms-marco-MiniLM-L6-v2"},
    "100-questions": {"question_count": 100},
}


def evaluate_model(arguments, path):
    """Returns a model's results on both test sets, whichever it was trained on."""
    import iarnn_keras as ik

    model = ik.load(path)
    tests = {corpus: common.load_split(arguments, corpus, "test") for corpus in CORPORA}
    return {corpus: ik.evaluate(model, test).metrics for corpus, test in tests.items()}


def fine_tune_model(arguments, seed, name, corpus):
    return evaluate_model(
        arguments, train_on_corpus(arguments, name, corpus, seed=seed, **ROWS[name])
    )


def main():
    flags = create_parser(__doc__, "runs/accuracy")
    flags.add_argument("--general", nargs="+", default=["general"], help="One for each seed.")
    flags.add_argument("--rows", nargs="*", choices=ROWS, default=ROWS)
    flags.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    arguments = flags.parse_args()
    results = {("general", ""): [evaluate_model(arguments, path) for path in arguments.general]}
    results |= Grid(arguments).map(
        fine_tune_model, itertools.product(arguments.rows, arguments.corpora)
    )
    columns = {
        "WikiQA MAP": ("wikiqa", "map"),
        "TrecQA MAP": ("trecqa", "map"),
        "WikiQA triggering F1": ("wikiqa", "triggering_f1"),
    }
    rows = [
        [*key, *(format_mean(runs, *keys) for keys in columns.values())]
        for key, runs in results.items()
    ]
    bm25 = [format_mean(results["general", ""][:1], corpus, "bm25", "map") for corpus in CORPORA]
    common.print_table(["Model", "Trained on", *columns], [["BM25", "", *bm25, ""], *rows])


if __name__ == "__main__":
    main()
