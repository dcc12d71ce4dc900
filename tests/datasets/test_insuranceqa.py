"""The answer texts aren't public here, so tests make up their own. They check only the parser."""

import gzip
import shutil

import pytest

import iarnn_keras as ik
from iarnn_keras.datasets import load_corpus
from iarnn_keras.recipes import build_config
from iarnn_keras.training.epochs import InMemoryEpochs
from tests.support import build_corpus_splits

V1 = {
    "vocabulary": "idx_1\twhy\nidx_2\tyes\nidx_3\tno\nidx_4\thow\nidx_5\twho\n",
    "answers.label.token_idx": "1\tidx_3\n2\tidx_2 idx_2\n",
    "question.train.token_idx.label": "idx_4\t1\nidx_5\t2\n",
    **{f"question.{s}.label.token_idx.pool": "2\tidx_1\t2 1\n" for s in ("dev", "test1", "test2")},
}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "V1").mkdir()
    for name, text in V1.items():
        (tmp_path / "V1" / name).write_text(text)
    return tmp_path


def test_pools_share_answer_strings(source):
    _, dev, tests, *_ = build_corpus_splits(load_corpus("insuranceqa", source))
    assert dev == tests["test"] == tests["test2"] == [ik.Example("why", ["no", "yes yes"], [0, 1])]
    first, second = (load_corpus("insuranceqa/v1", source) for _ in range(2))
    assert (
        first.load_examples("dev")[0].candidates[1] is first.load_examples("test")[0].candidates[1]
    )
    assert second.info.splits["answers"].num_examples == 2


def test_paper_recipe_resamples_negatives_each_epoch(source):
    config = build_config("insuranceqa", recipe="paper")
    assert (config.similarity, config.units, config.train_embeddings) == ("gesd", 145, True)
    train = build_corpus_splits(load_corpus("insuranceqa", source), config).train
    assert train == [ik.Example("how", ["no"], [1]), ik.Example("who", ["yes yes"], [1])]
    ((_, labels),) = InMemoryEpochs(train, config).get_batches(1, 0).as_numpy_iterator()
    assert labels.tolist() == [[1, 0]] * 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("idx_9\t1", "line 2: unknown token"),
        ("idx_1", "line 2: expected the fields"),
        ("idx_1\t7", "no answer has the id 7"),
    ],
)
def test_invalid_line_error_names_line(source, line, message):
    (source / "V1/question.train.token_idx.label").write_text(f"idx_4\t1\n{line}\n")
    with pytest.raises(ik.InputError, match=message):
        ik.load_dataset("insuranceqa", "train", source)


def test_real_question_files_are_parsed(corpora, tmp_path):
    with pytest.raises(ik.InputError, match=r"V1/answers\.label\.token_idx, found 0"):
        ik.load_dataset("insuranceqa", "dev", corpora / "insuranceqa")
    source = shutil.copytree(
        corpora / "insuranceqa", tmp_path / "copy", copy_function=shutil.copyfile
    )
    for directory in ("V1", "V2"):
        (source / directory).chmod(0o700)
    answers = "".join(f"{i}\tidx_1\n" for i in range(1, 27_414))
    (source / "V1/answers.label.token_idx").write_text(answers)
    (source / "V2/InsuranceQA.label2answer.raw.encoded.gz").write_bytes(
        gzip.compress(answers.encode())
    )
    for split in ("test1", "test2"):
        (source / f"V1/question.{split}.label.token_idx.pool").write_text("1\tidx_1\t1 2\n")
    for split in ("train", "test"):
        name = f"V2/InsuranceQA.question.anslabel.raw.100.pool.solr.{split}.encoded.gz"
        (source / name).write_bytes(gzip.compress(b"auto\tidx_1\t1\t1 2\n"))

    v1 = load_corpus("insuranceqa", source)
    train, dev = v1.load_examples("train"), v1.load_examples("dev")
    assert (len(train), len(dev)) == (12_887, 1000)
    assert all(example.right and "idx_" not in example.question for example in train + dev)
    assert max(len(example.candidates) for example in dev) == 500
    valid = ik.load_dataset("insuranceqa/v2-100", "dev", source)
    assert len(valid) == 2000 and 0 < sum(not example.right for example in valid) < 2000
