"""Trains each variant, with the paper's cosine score, on ever more general lists. It resumes."""

import functools
import itertools
import sys
from pathlib import Path

import common
import numpy as np
import variants
from grid import CORPORA, Grid, create_parser, train_on_corpus, train_run

# The paper's corpora have sentences. With no windows, a passage also takes long to read.
MAX_WORDS, MIN_CANDIDATES, DEV_LISTS = 60, 3, 300
# Lists, and the epochs that they get.
ALL, EPOCHS = 64_000, {1000: 8, 8000: 3, 64_000: 1}
PLOTTED = ("OARNN", "IARNN-WORD", "IARNN-GATE")


@functools.cache
def read_sentence_lists(directory):
    sys.path.append(str(Path(__file__).parent.parent))
    from trainers.pretraining.corpus import read_pretraining_corpus

    lists = [
        example.select(
            [i for i, text in enumerate(example.candidates) if len(text.split()) <= MAX_WORDS]
        )
        for example in read_pretraining_corpus(directory).scored_examples
    ]
    return [example for example in lists if len(example.candidates) >= MIN_CANDIDATES]


def sample_general_data(arguments, seed, size):
    from iarnn_keras.data.splits import TrainingData
    from iarnn_keras.text.normalization import normalize_key

    splits = itertools.product(CORPORA, ("dev", "test"))
    held_out = {
        normalize_key(e.question) for split in splits for e in common.load_split(arguments, *split)
    }
    lists = read_sentence_lists(arguments.source)
    lists = [lists[i] for i in np.random.default_rng(seed).permutation(len(lists))]
    lists = [example for example in lists if normalize_key(example.question) not in held_out]
    return TrainingData(lists[DEV_LISTS:][:size], lists[:DEV_LISTS], corpus="general")


def run_study(arguments, seed, size, variant):
    settings = {"recipe": "paper-general", "variant": variant, "epochs": EPOCHS[size], "seed": seed}
    directory = arguments.output_dir / f"{size}-{variant}-{seed}"
    train_run(directory, sample_general_data(arguments, seed, size), **settings)
    results = {corpus: variants.measure_run(arguments, corpus, directory) for corpus in CORPORA}
    for corpus in CORPORA if size == ALL else ():
        fine_tuned = train_on_corpus(arguments, variant, corpus, init_from=directory, seed=seed)
        results[f"{corpus}, fine-tuned"] = variants.measure_run(arguments, corpus, fine_tuned)
    return results


def save_plot(results, file):
    """Draws the gain over the GRU on both corpora's questions, with each seed as a dot."""
    from matplotlib.figure import Figure

    def compute_pooled_map(run):
        return np.mean([value for corpus in CORPORA for value in run[corpus]["precisions"]])

    maps = {
        key: np.array([compute_pooled_map(run) for run in runs]) for key, runs in results.items()
    }
    rows = [[v, *(f"{maps[size, v].mean():.3f}" for size in EPOCHS)] for v in ("GRU", *PLOTTED)]
    common.print_table(["Pooled MAP by lists", *EPOCHS], rows)
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for variant in PLOTTED:
        gains = np.array([maps[size, variant] - maps[size, "GRU"] for size in EPOCHS])
        (line,) = axes.semilogx(list(EPOCHS), gains.mean(axis=1), label=variant)
        axes.plot(list(EPOCHS), gains, ".", color=line.get_color(), alpha=0.5)
    axes.axhline(0, color="grey", linewidth=0.8)
    axes.set(xlabel="Training questions", ylabel="MAP over the GRU")
    axes.set_xticks(list(EPOCHS), [f"{size:,}" for size in EPOCHS])
    axes.legend(frameon=False)
    figure.savefig(file, metadata={"Date": None})


def main():
    flags = create_parser(__doc__, "runs/attention")
    flags.add_argument("--source", type=Path, required=True, help="As for `trainers/general.py`.")
    arguments = flags.parse_args()
    keys = [
        *itertools.product([ALL], variants.NAMES),
        *itertools.product(sorted(EPOCHS.keys() - {ALL}), ("GRU", *PLOTTED)),
    ]
    results = Grid(arguments).map_cached(run_study, keys)
    for title in results[ALL, "GRU"][0]:
        runs = {name: [run[title] for run in results[ALL, name]] for name in variants.NAMES}
        variants.print_results(title, runs)
    save_plot(results, arguments.output_dir / "gain.svg")


if __name__ == "__main__":
    main()
