"""`trainers/general.py`, on a tiny corpus."""

import json
import lzma
from unittest import mock

import numpy as np

import iarnn_keras as ik
from iarnn_keras.cli.main import run_command
from iarnn_keras.data.shards import Shards
from iarnn_keras.models.embeddings.new_words import create_random_embeddings
from tests.support import DEMO_FAQ, get_scores
from trainers.pretraining import general_command, pretrain


def run_general(*flags):
    return run_command("general.py", general_command.define_flags, general_command.__name__, flags)


def test_pretrain_writes_compact_model(iarnn, tmp_path, no_export, teacher):
    faq = ik.read_examples(DEMO_FAQ)[:40:2]
    answers = [example.right[0] for example in faq]
    files = {
        "passages": [{"title": "Shop", "sentences": answers[i : i + 4]} for i in range(0, 20, 4)],
        "questions": [
            {"question": e.question, "passage": i // 4, "sentence": i % 4}
            for i, e in enumerate(faq)
        ],
    }
    for name, records in files.items():
        content = "\n".join(map(json.dumps, records)).encode()
        (tmp_path / f"{name}.jsonl.xz").write_bytes(lzma.compress(content))
    flags = ["--source=.", "--output_dir=run", "--written_questions=4", "--epochs=1", "--window=2"]
    with mock.patch.object(
        pretrain, "load_embeddings", lambda *_: create_random_embeddings(answers, 16, 0)
    ):
        assert run_general(*flags) == 0
    lists = Shards.from_pattern("run/lists/lists-*.jsonl").sample
    assert all(e.teacher_scores for e in lists) and any(e.is_paraphrase for e in lists)
    whole, compact = (ik.load(f"run/{name}.keras") for name in ("model", "compact"))
    assert compact.faq_calibration.scaling.slope > 0 == whole.faq_calibration.scaling.slope
    assert compact.word_vectors.static_table is not None and compact.word_vectors.frozen
    np.testing.assert_allclose(
        *(get_scores(m, faq[0].question, answers) for m in (whole, compact)), atol=0.7
    )
    dev = json.loads((tmp_path / "run/results/dev.questions.jsonl").read_text().split("\n")[0])
    assert not any(dev["question"] in file.read_text() for file in tmp_path.glob("run/lists/l*"))

    flags = ["--source=.", "--output_dir=next", "--written_questions=0", "--epochs=0"]
    assert run_general(*flags, "--init_from=run/compact.keras") == 0
    continued = ik.load("next/compact.keras")
    np.testing.assert_allclose(
        *(get_scores(model, "cancel", answers) for model in (continued, compact)), atol=0.05
    )
