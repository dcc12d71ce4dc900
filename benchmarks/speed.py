"""Times the general model beside its peers, from raw strings to scores, each in its own process.

Each workload is timed in several rounds, and each system's best round counts. Every round has new
processes, since a repeated text would hide the cost of a new shape or of a cache miss.
"""

import contextlib
import itertools
import json
import subprocess
import sys
import time
from pathlib import Path

import common
import numpy as np
import onnx_cross_encoder
import systems
import workloads

RERANKER, MINILM, TINYBERT, POTION = "`Reranker`", "MiniLM-L6", "TinyBERT-L2", "potion-base-8M"
CROSS_ENCODERS = {
    MINILM: "cross-encoder/ms-marco-MiniLM-L6-v2",
    TINYBERT: "cross-encoder/ms-marco-TinyBERT-L2-v2",
}
# Systems take turns on parts of a workload, so that a noisy minute affects them all.
PART_COUNT = 6
ROUND_COUNT = 5
START_COUNT = 3


class Worker(contextlib.AbstractContextManager):
    """A process that runs one system."""

    def __init__(self, python, loader, *arguments):
        command = [python, systems.__file__, loader.__name__, *arguments]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)

    def run_calls(self, calls):
        """Returns each call's seconds and scores."""
        print(json.dumps(calls), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def read_peak_memory(self):
        return common.read_memory_mb(process=self.process.pid)

    def __exit__(self, *_):
        self.process.communicate()


def list_systems(previous_python, includes_tensorflow):
    """Returns each system's `Worker` arguments, after converting or downloading its model."""
    import huggingface_hub

    from iarnn_keras.io.files import get_cache_directory

    loaders = {RERANKER: [systems.load_reranker]}
    if includes_tensorflow:
        loaders["`Ranker`"] = [systems.load_keras_ranker]
        loaders["SavedModel"] = [systems.load_saved_model, systems.export_general_model()]
    for label, name in CROSS_ENCODERS.items():
        directory = get_cache_directory() / "benchmarks" / name
        onnx_cross_encoder.convert_model(name, directory)
        loaders[label] = [systems.load_cross_encoder, directory]
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    directory = huggingface_hub.snapshot_download(f"minishlab/{POTION}", allow_patterns=files)
    loaders[POTION] = [systems.load_static_model, directory]
    commands = {label: [sys.executable, *loader] for label, loader in loaders.items()}
    if previous_python:
        commands["previous release"] = [previous_python, systems.load_reranker]
    return commands


def measure_start(command):
    """Returns the median seconds from process start to the first answer, and the peak memory."""
    results = []
    for _ in range(START_COUNT):
        start = time.perf_counter()
        with Worker(*command) as worker:
            worker.run_calls([[("Who wrote Emma?", ["Jane Austen wrote Emma.", "It rains."])]])
            results.append((time.perf_counter() - start, worker.read_peak_memory()))
    return np.median(results, axis=0)


def measure_large_call(command, call):
    with Worker(*command) as worker:
        ((seconds, _),) = worker.run_calls([call])
        return f"{seconds:.1f} s, {worker.read_peak_memory():,.0f} MB"


def measure_calls(workers, calls):
    """Returns each system's seconds for each call, and its scores."""
    results = {label: [] for label in workers}
    for part in itertools.batched(calls, -(-len(calls) // PART_COUNT), strict=False):
        for label, worker in workers.items():
            results[label] += worker.run_calls(part)
    return {
        label: ([seconds for seconds, _ in rows], np.concatenate([scores for _, scores in rows]))
        for label, rows in results.items()
    }


def measure_round(commands, calls):
    """Returns each workload's `measure_calls`, and each system's peak memory."""
    with contextlib.ExitStack() as stack:
        workers = {label: stack.enter_context(Worker(*c)) for label, c in commands.items()}
        for worker in workers.values():
            worker.run_calls([[("a question", ["an answer " * n] * n)] for n in (1, 2, 90)])
        results = {name: measure_calls(workers, workload) for name, workload in calls.items()}
        return results, [worker.read_peak_memory() for worker in workers.values()]


def compute_speed(seconds, scores):
    return len(scores) / sum(seconds)


def compute_map(examples, scores):
    from iarnn_keras.evaluation.ranking_metrics import compute_per_question

    ends = np.cumsum([len(example.candidates) for example in examples])
    labels = [example.labels for example in examples]
    return np.nanmean(compute_per_question(labels, np.split(scores, ends)[:-1])["map"])


def format_speeds(results):
    """Formats pairs a second, the ratio to MiniLM, and the median call."""
    reference = compute_speed(*results[MINILM])
    return [
        f"{(speed := compute_speed(seconds, scores)):,.0f} ({speed / reference:.0f}x), "
        f"{1000 * np.median(seconds):.2f} ms"
        for seconds, scores in results.values()
    ]


def save_plot(path, examples, request_results, bulk_results):
    from matplotlib.figure import Figure

    import iarnn_keras as ik

    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for label in (RERANKER, MINILM, TINYBERT, POTION):
        speeds = [compute_speed(*results[label]) for results in (request_results, bulk_results)]
        value = compute_map(examples, request_results[label][1])
        name = "iarnn_keras, with no training" if label == RERANKER else label
        (line,) = axes.plot(speeds, [value] * 2, "o-", label=name)
        axes.plot(speeds[0], value, "o", color=line.get_color(), markerfacecolor="white")
    bm25 = ik.evaluate(None, examples).metrics["bm25"]["map"]
    axes.axhline(bm25, color="grey", linestyle=":", label="BM25")
    axes.set(xscale="log", ylabel="WikiQA test MAP")
    axes.set_xlabel("Pairs a second (open: one question a call; filled: 1,000 pairs a call)")
    axes.grid(alpha=0.25)
    axes.legend(loc="upper right", frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = common.create_parser(__doc__)
    parser.add_argument("--plot", type=Path, help="An image file, for accuracy against speed.")
    parser.add_argument("--previous_python", help="The Python of a venv with another release.")
    parser.add_argument("--round_count", type=int, default=ROUND_COUNT)
    parser.add_argument("--tensorflow", action="store_true", help="Also time TensorFlow runtimes.")
    arguments = parser.parse_args()
    commands = list_systems(arguments.previous_python, arguments.tensorflow)
    tests = {name: common.load_split(arguments, name, "test") for name in ("wikiqa", "trecqa")}
    # Neighbouring questions share sentences.
    squad = common.load_split(arguments, "squad-sentences", "train")[::6]
    passages = workloads.build_passage_lists(squad)[:300]
    sentences = common.load_split(arguments, "wikiqa", "train")
    calls = {
        "WikiQA, a question a call": workloads.split_by_question(tests["wikiqa"]),
        "WikiQA, 1,000 pairs a call": workloads.split_in_bulk(sentences)[:4],
        "TrecQA, a question a call": workloads.split_by_question(tests["trecqa"]),
        "passages, a question a call": workloads.split_by_question(passages[:30]),
        "passages, 1,000 pairs a call": workloads.split_in_bulk(passages[100:200]),
        "pages, a question a call": workloads.build_page_calls(squad, 6),
    }

    starts = [measure_start(command) for command in commands.values()]
    rounds, peaks = zip(
        *(measure_round(commands, calls) for _ in range(arguments.round_count)), strict=True
    )
    results = {
        name: {k: min((r[name][k] for r in rounds), key=lambda r: sum(r[0])) for k in commands}
        for name in calls
    }
    peak_memory = [f"{megabytes:,.0f}" for megabytes in np.max(peaks, axis=0)]
    large_call = [("who wrote it", workloads.build_long_texts(sentences, 10_000))]
    rows = [
        *([name, *format_speeds(result)] for name, result in results.items()),
        ["start to first answer", *(f"{seconds:.2f} s, {mb:,.0f} MB" for seconds, mb in starts)],
        ["peak MB, on all of the above", *peak_memory],
        [
            "10,000 candidates of 2.7 kB",
            # The cross-encoders would take minutes.
            *(
                "" if k in CROSS_ENCODERS else measure_large_call(c, large_call)
                for k, c in commands.items()
            ),
        ],
    ]
    wikiqa, bulk, trecqa, *_ = results.values()
    for (name, examples), result in zip(tests.items(), (wikiqa, trecqa), strict=True):
        rows.append(
            [f"{name} MAP", *(f"{compute_map(examples, r[1]):.3f}" for r in result.values())]
        )
    common.print_machine()
    common.print_table(["", *commands], rows)
    if arguments.tensorflow:
        error = max(np.abs(r[RERANKER][1] - r["`Ranker`"][1]).max() for r in results.values())
        print(f"The largest difference between LiteRT's and Keras's scores is {error:.1e}")
    if arguments.plot:
        save_plot(arguments.plot, tests["wikiqa"], wikiqa, bulk)


if __name__ == "__main__":
    main()
