"""Evaluates the multilingual model: on sentences and FAQs in other languages, and for speed.

Each language's questions alternate between `dev`, on which settings were chosen, and `test`.
"""

import collections
import json
import lzma
import sys

import common
import numpy as np

import iarnn_keras as ik
from iarnn_keras.data.bm25 import Bm25Index
from iarnn_keras.inference.language import flag_non_english
from iarnn_keras.inference.ranking import score_examples

POTION = "minishlab/potion-multilingual-128M"
CROSS_ENCODER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
DEPTH, PARAPHRASE_COUNT, SEEDS = 20, 3, (0, 1, 2)


def read_by_language(path):
    records = collections.defaultdict(list)
    with lzma.open(path) as lines:
        for record in map(json.loads, lines):
            records[record["language"]].append(record)
    return dict(sorted(records.items()))


def load_sentence_lists(data, split, tokenizer):
    """Gives each question BM25's top 20 of its language's sentences, with word pieces as terms."""

    def to_terms(texts):
        ids, lengths, _ = tokenizer.encode(texts)
        return [" ".join(f"t{i}" for i in row) for row in np.split(ids, lengths.cumsum()[:-1])]

    lists = {}
    for language, records in read_by_language(data / "multilingual/sentences.jsonl.xz").items():
        pool = list(dict.fromkeys(text for record in records for text in record["sentences"]))
        records = records[split == "test" :: 2]
        scores = Bm25Index(to_terms(pool)).score_all(to_terms([r["question"] for r in records]))
        lists[language] = []
        for record, row in zip(records, scores, strict=True):
            texts = [pool[i] for i in np.argsort(-row, kind="stable")[:DEPTH]]
            positives = {record["sentences"][i] for i in record["positives"]}
            labels = [text in positives for text in texts]
            lists[language].append(ik.Example(record["question"], texts, labels))
    return lists


def compute_mrr(labels, scores):
    """A list with no positive counts as 0."""
    rows = (
        np.array(row)[np.argsort(-s, kind="stable")] for row, s in zip(labels, scores, strict=True)
    )
    return np.mean([row.any() / (row.argmax() + 1) for row in rows])


def load_potion():
    import huggingface_hub
    from model2vec import StaticModel

    files = ["config.json", "model.safetensors", "tokenizer.json"]
    return StaticModel.from_pretrained(
        huggingface_hub.snapshot_download(POTION, allow_patterns=files)
    )


def print_with_mean(header, rows):
    rows = rows | {"mean": np.mean(list(rows.values()), axis=0)}
    common.print_table(header, [[k, *(f"{v:.3f}" for v in row)] for k, row in rows.items()])


def measure_sentences(arguments, model):
    potion, rows = load_potion(), {}
    lists = load_sentence_lists(arguments.data, arguments.split, model.scorer.tokenizer)
    for language, examples in lists.items():
        systems = (
            [-np.arange(DEPTH)] * len(examples),
            [potion.encode(e.candidates) @ potion.encode(e.question) for e in examples],
            score_examples(model.scorer, examples),
        )
        rows[language] = [compute_mrr([e.labels for e in examples], s) for s in systems]
    print_with_mean(["MRR", "BM25", "potion-multilingual", "Model"], rows)


def load_intent_faqs(data, split):
    """Yields a language, each intent's paraphrases, the other questions, and their intents."""
    for language, records in read_by_language(data / "multilingual/intents.jsonl.xz").items():
        by_intent = collections.defaultdict(dict)
        for record in records[split == "test" :: 2]:
            by_intent[record["intent"]][record["text"]] = None
        groups = [list(texts) for texts in by_intent.values() if len(texts) > PARAPHRASE_COUNT]
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            shuffled = [rng.permutation(texts).tolist() for texts in groups]
            queries = [(t, i) for i, texts in enumerate(shuffled) for t in texts[PARAPHRASE_COUNT:]]
            stored = [texts[:PARAPHRASE_COUNT] for texts in shuffled]
            yield language, stored, *map(list, zip(*queries, strict=True))


def build_bot(model, stored):
    return ik.Faq([{"question": texts, "answer": str(i)} for i, texts in enumerate(stored)], model)


def measure_intents(arguments, model):
    """potion gets both of its setups: an entry's best paraphrase, and its centroid."""
    potion, values = load_potion(), collections.defaultdict(list)
    for language, stored, questions, intents in load_intent_faqs(arguments.data, arguments.split):
        vectors, queries = np.stack(list(map(potion.encode, stored))), potion.encode(questions)
        centroids = vectors.sum(1) / np.linalg.norm(vectors.sum(1), axis=1, keepdims=True)
        results = build_bot(model, stored).score_entries(questions, len(stored))
        systems = (
            np.einsum("qd,epd->qep", queries, vectors).max(2),
            queries @ centroids.T,
            [result.scores[np.argsort(result.entry_ids)] for result in results],
        )
        values[language].append([compute_mrr(np.eye(len(stored))[intents], s) for s in systems])
    header = ["MRR", "potion: best paraphrase", "potion: centroid", "`ik.Faq`"]
    print_with_mean(header, {language: np.mean(rows, 0) for language, rows in values.items()})


def measure_detection(arguments, model):
    rows = {}
    for language, records in read_by_language(
        arguments.data / "multilingual/intents.jsonl.xz"
    ).items():
        texts = [record["text"] for record in records[arguments.split == "test" :: 2]]
        rows[language] = f"{flag_non_english(texts).mean():.1%}"
    common.print_table(["Commands", *rows], [["flagged as not English", *rows.values()]])


def measure_speed(arguments, model):
    import onnx_cross_encoder
    import speed
    import systems
    import workloads

    from iarnn_keras.io.files import get_cache_directory

    directory = get_cache_directory() / "benchmarks" / CROSS_ENCODER
    onnx_cross_encoder.convert_model(CROSS_ENCODER, directory)
    commands = {
        "Model": [sys.executable, systems.load_reranker, arguments.model],
        "mMiniLMv2-L12": [sys.executable, systems.load_cross_encoder, directory],
    }
    lists = load_sentence_lists(arguments.data, arguments.split, model.scorer.tokenizer).values()
    calls = {
        "a question a call": workloads.split_by_question([e for row in lists for e in row[:2]]),
        "1,000 pairs a call": workloads.split_in_bulk([e for row in lists for e in row[4:9]]),
    }
    results, _ = speed.measure_round(commands, calls)
    rows = []
    for name, result in results.items():
        speeds = [speed.compute_speed(*values) for values in result.values()]
        rows.append([name, *(f"{value:,.0f} ({value / speeds[-1]:.0f}x)" for value in speeds)])
    starts = (speed.measure_start(command) for command in commands.values())
    rows.append(["start to first answer", *(f"{s:.2f} s, {mb:,.0f} MB" for s, mb in starts)])
    common.print_machine()
    common.print_table(["Pairs a second", *commands], rows)


TABLES = {
    "sentences": measure_sentences,
    "intents": measure_intents,
    "detection": measure_detection,
    "speed": measure_speed,
}

if __name__ == "__main__":
    parser = common.create_parser(__doc__)
    parser.add_argument("--model", default="multilingual")
    arguments = common.parse_table_arguments(parser, TABLES)
    for table in arguments.tables:
        TABLES[table](arguments, ik.Reranker(arguments.model))
