"""Trains each variant with the paper's own recipe, and compares them. It resumes."""

import itertools

import variants
from grid import CORPORA, Grid, create_parser, train_on_corpus


def run_study(arguments, seed, corpus, variant):
    settings = {"recipe": "paper", "embeddings": arguments.embeddings, "variant": variant}
    directory = train_on_corpus(arguments, variant, corpus, seed=seed, **settings)
    return variants.measure_run(arguments, corpus, directory)


def main():
    flags = create_parser(__doc__, "runs/paper")
    flags.add_argument("--embeddings", required=True, help="A word2vec file, or other vectors.")
    flags.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    arguments = flags.parse_args()
    results = Grid(arguments).map_cached(
        run_study, itertools.product(arguments.corpora, variants.NAMES)
    )
    for corpus in arguments.corpora:
        variants.print_results(corpus, {name: results[corpus, name] for name in variants.NAMES})


if __name__ == "__main__":
    main()
