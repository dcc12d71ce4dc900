"""Times a full-size InsuranceQA V1 run. Its answers are random words, so it measures no accuracy.

The questions, the labels and the dev pools are the corpus's own.
"""

import shutil
import tempfile
from pathlib import Path

import common
import numpy as np

# About V1's sizes.
ANSWERS, MEAN_WORDS, TEST_QUESTIONS = 25_000, 95, 1800


def generate_corpus(source, directory):
    """Copies the real files, and makes up the answers and the test sets."""
    for name in (
        "vocabulary",
        "question.train.token_idx.label",
        "question.dev.label.token_idx.pool",
    ):
        shutil.copyfile(source / name, directory / name)
    questions = (directory / "question.train.token_idx.label").read_text().splitlines()
    words = np.array([word for line in questions for word in line.split("\t")[0].split()])
    rng = np.random.default_rng(0)
    lengths = rng.gamma(4, MEAN_WORDS / 4, ANSWERS).astype(int) + 1
    answers = (f"{i}\t{' '.join(rng.choice(words, n))}\n" for i, n in enumerate(lengths, start=1))
    (directory / "answers.label.token_idx").write_text("".join(answers))
    dev = (directory / "question.dev.label.token_idx.pool").read_text().splitlines()
    for split in ("test1", "test2"):
        lines = rng.choice(len(dev), TEST_QUESTIONS)
        (directory / f"question.{split}.label.token_idx.pool").write_text(
            "\n".join(dev[i] for i in lines)
        )


if __name__ == "__main__":
    parser = common.create_parser(__doc__)
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        Path(name, "V1").mkdir()
        generate_corpus(arguments.data / "insuranceqa/V1", Path(name, "V1"))
        data = ["--dataset=insuranceqa", f"--source={name}", f"--output_dir={name}/run"]
        cost = common.run_command("train", *data, *flags)
    common.print_machine()
    common.print_table(["Flags", "Seconds", "Peak memory, MB"], [[" ".join(flags), *cost]])
