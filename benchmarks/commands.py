"""Times every command and public function on a usual FAQ, and on one ten times as large.

The FAQ is SQuAD's training questions, each with its positive sentence. A document is one
question's candidates.
"""

import csv
import json
import logging
import os
import tempfile
from pathlib import Path

import common

import iarnn_keras as ik

SIZES = (300, 3000)


def write_faq(path, examples):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [("question", "answer"), *((e.question, e.right[0]) for e in examples)]
        )


def write_documents(directory, examples):
    directory.mkdir()
    for number, example in enumerate(examples):
        (directory / f"{number}.md").write_text(" ".join(example.candidates), encoding="utf-8")


def time_commands(directory, examples):
    """Yields each command's name and seconds, start-up included."""
    faq, few, stream = (directory / name for name in ("faq.csv", "few.csv", "stream.jsonl"))
    write_faq(faq, examples)
    write_faq(few, examples[: len(examples) // 10])
    requests = ({"question": e.question, "candidates": e.candidates} for e in examples)
    stream.write_text("\n".join(map(json.dumps, requests)))
    write_documents(documents := directory / "documents", examples)
    model, question = f"--model={directory}/run", f"--question={examples[0].question}"
    answer = f"--answer={build_long_answer(examples)}"
    out = f"--output_dir={directory}"
    for name, arguments in {
        "train": [f"--train={faq}", f"{out}/run"],
        "tune --max_trials 2 --epochs 1": [f"--train={faq}", f"{out}/search"],
        "teach": [f"--train={few}", f"--output={directory}/scored.jsonl"],
        "evaluate": [model, f"--test={faq}"],
        "rank --top_k 3": [model, question, f"--answers={faq}"],
        "rank": [model],
        "search": [question, f"--documents={documents}"],
        "search --top_k 3": [question, f"--documents={documents}"],  # with the first one's cache
        "explain": [model, question, answer],
        "analyze": [f"--models={directory}/run", f"--test={faq}", f"{out}/analysis"],
        "export": [model, f"{out}/serving"],
    }.items():
        with stream.open() as lines:
            yield f"`iarnn {name}`", common.run_command(*name.split(), *arguments, stdin=lines)[0]


def time_functions(directory, examples):
    """Yields each function's name and the seconds of its first call."""
    results = {}
    questions, answers = [e.question for e in examples], [e.right[0] for e in examples]

    def fit():
        model = results["build_ranker"]
        model.compile("adam", ik.losses.Softmax(), metrics=[ik.metrics.MeanAveragePrecision()])
        model.fit(results["to_dataset"], verbose=0, shuffle=False)

    for name, call in {
        "read_examples": lambda: ik.read_examples(directory / "faq.csv"),
        "to_dataset": lambda: ik.to_dataset(results["read_examples"]),
        "build_ranker": lambda: ik.build_ranker(examples=results["read_examples"]),
        "fit": fit,
        "predict": lambda: results["build_ranker"].predict(results["to_dataset"], verbose=0),
        "load": lambda: ik.load(directory / "run"),
        "Reranker": lambda: ik.Reranker(directory / "run"),
        "rank": lambda: results["Reranker"].rank(questions[0], answers),
        "rank_many": lambda: results["Reranker"].rank_many(questions, answers[:20]),
        "Faq": lambda: ik.Faq(directory / "faq.csv"),
        "ask_many": lambda: results["Faq"].ask_many([f"{text} please" for text in questions]),
        "DocumentIndex": lambda: ik.DocumentIndex(directory / "documents"),
        "search": lambda: list(map(results["DocumentIndex"].search, questions)),
        "explain": lambda: results["load"].explain(questions[0], build_long_answer(examples)),
        "calibrate": lambda: ik.calibrate(results["load"], results["read_examples"]),
        "evaluate": lambda: ik.evaluate(results["Reranker"], results["read_examples"]),
        "save": lambda: results["load"].save(directory / "model.keras"),
        "export": lambda: ik.export(results["load"], directory / "serving"),
    }.items():
        seconds, results[name] = common.time_call(call)
        yield f"`{name}`", f"{seconds:.2f}"


def build_long_answer(examples):
    return " ".join(" ".join(e.right[0] for e in examples).split()[: len(examples) // 10])


def main():
    examples = common.load_split(
        common.create_parser(__doc__).parse_args(), "squad-sentences", "train"
    )
    logging.getLogger("iarnn_keras").setLevel(logging.ERROR)
    rows = {}
    for size in SIZES:
        # A cache of its own, so that the teacher has scored nothing yet.
        with tempfile.TemporaryDirectory() as name:
            os.environ["IARNN_CACHE"] = name
            sample = examples[:: len(examples) // size][:size]
            for jobs in (time_commands, time_functions):
                for job, seconds in jobs(Path(name), sample):
                    rows.setdefault(job, [job]).append(seconds)
    common.print_machine()
    common.print_table(["Seconds", *(f"{size:,} questions" for size in SIZES)], rows.values())


if __name__ == "__main__":
    main()
