"""Evaluates `DocumentIndex` on COVID-QA's articles, written as Markdown files.

Settings are chosen on the questions of the even articles, with `--split dev`. A result is correct
if it overlaps the answer's span. For abstention, a fifth of the articles are left out, so that
their questions have no answer. The cross-encoders rerank the same top 20 passages of BM25.
"""

import functools
import itertools
import json
import lzma
import os
import re
import tempfile
from pathlib import Path

import bm25s
import common
import faq_sets
import numpy as np
import scipy.optimize
import scipy.special
import scipy.stats
import Stemmer

import iarnn_keras as ik
from iarnn_keras.config import CROSS_ENCODER
from iarnn_keras.io.files import get_cache_directory
from iarnn_keras.search import scoring

SEEDS, SPEED_PASSAGES = range(3), 100_000
ONNX_DIRECTORY = get_cache_directory() / "benchmarks"
PEERS = {"TinyBERT": "cross-encoder/ms-marco-TinyBERT-L2-v2", "MiniLM": CROSS_ENCODER}


def load_articles(data):
    with lzma.open(data / "covid-qa/articles.jsonl.xz") as lines:
        return list(map(json.loads, lines))


def write_articles(articles, directory, numbers=None):
    """An article's first line is its title. Escaping keeps the rest from being read as markup."""
    directory.mkdir()
    for number in range(len(articles)) if numbers is None else numbers:
        text = re.sub(r"(?m)^[^\S\n]+", "", articles[number % len(articles)]["text"])
        text = re.sub(r"(?m)[\\`*<~]|^[-+#>=]|(?<!\w)_|&(?=\w+;)|\](?=[(:])", r"\\\g<0>", text)
        copy_number = f"{number} " if number >= len(articles) else ""
        (directory / f"{number}.md").write_text(f"# {copy_number}{text}", encoding="utf-8")
    return directory


def list_questions(articles, split):
    return [
        (number, question)
        for number in range(split == "test", len(articles), 2)
        for question in articles[number]["questions"]
    ]


class Judge:
    """Finds a result in its article by its letters and digits, which reading leaves unchanged."""

    def __init__(self, articles):
        self.articles = articles
        self.keys = [self.get_key(article["text"]) for article in articles]

    @staticmethod
    def get_key(text):
        return re.sub(r"[\W_]+", "", text)

    def is_correct(self, number, question, path, passage, start=0, end=None):
        if int(Path(path).stem) != number:
            return False
        text, key = self.articles[number]["text"], self.get_key(passage)
        first, last = (len(self.get_key(text[: question[name]])) for name in ("start", "end"))
        start, end = len(self.get_key(passage[:start])), len(self.get_key(passage[:end]))
        offsets = (match.start() for match in re.finditer(re.escape(key), self.keys[number]))
        return any(offset + start < last and first < offset + end for offset in offsets)


def compute_auroc(values, is_correct):
    values, is_correct = np.array(values), np.array(is_correct)
    statistic = scipy.stats.mannwhitneyu(values[is_correct], values[~is_correct]).statistic
    return statistic / is_correct.sum() / (~is_correct).sum()


def list_covered(articles, seed):
    return np.random.default_rng(seed).permutation(len(articles))[len(articles) // 5 :].tolist()


@functools.cache
def load_cross_encoder(name):
    """Returns a function from a question and its candidates to their scores."""
    import onnx_cross_encoder

    onnx_cross_encoder.convert_model(name, ONNX_DIRECTORY / name)
    model = onnx_cross_encoder.OnnxCrossEncoder(ONNX_DIRECTORY / name)
    return lambda question, texts: model.score_pairs([question] * len(texts), texts)


def measure_accuracy(arguments, articles, directory):
    judge, questions = Judge(articles), list_questions(articles, arguments.split)
    index, rows = ik.DocumentIndex(write_articles(articles, directory / "all")), []
    cache, questions = {}, questions[:: arguments.step]

    def predict_with_index(index, question):
        return next(iter(index.search(question, 1)), None)

    def predict_with_peer(index, question, model):
        stored, scores = index.retrieve(question, scoring.RETRIEVED_COUNT)
        if model and stored:
            pairs = [((model, question), item.passage.text) for item in stored]
            if new := [pair for pair in pairs if pair not in cache]:
                cache.update(zip(new, model(question, [t for _, t in new]), strict=True))
            scores = np.array([cache[pair] for pair in pairs])
        best = stored and stored[scores.argmax()]
        return best and {
            "path": best.name,
            "passage": best.passage.text,
            "probability": scores.max(),
        }

    def judge_results(predict, index):
        results = [predict(index, question["question"]) for _, question in questions]
        flags = [
            [bool(r) and judge.is_correct(*pair, r["path"], r["passage"], *span) for span in spans]
            for pair, r in zip(questions, results, strict=True)
            for spans in [[(), (r["span_start"], r["span_end"]) if r and "text" in r else (0, 0)]]
        ]
        return np.array(flags), np.array([r["probability"] if r else -99 for r in results])

    systems = {"`ik.DocumentIndex`": predict_with_index}
    systems["BM25"] = lambda *values: predict_with_peer(*values, None)
    for label, name in {} if arguments.no_peers else PEERS.items():
        model = load_cross_encoder(name)
        systems[f"BM25, then {label}"] = functools.partial(predict_with_peer, model=model)
    partial = [
        ik.DocumentIndex(write_articles(articles, directory / str(s), list_covered(articles, s)))
        for s in SEEDS
    ]
    for name, predict in systems.items():
        passage, sentence = judge_results(predict, index)[0].mean(0)
        trials = [judge_results(predict, other) for other in partial]
        auroc = np.mean([compute_auroc(values, flags[:, 0]) for flags, values in trials])
        is_own = predict is predict_with_index
        rows.append([name, f"{passage:.3f}", f"{sentence:.3f}" if is_own else "", f"{auroc:.3f}"])
        if is_own:
            is_correct = np.concatenate([flags[:, 0] for flags, _ in trials])
            is_answered = np.concatenate([values for _, values in trials]) >= index.threshold
            is_covered = [n in list_covered(articles, s) for s in SEEDS for n, _ in questions]
            print(f"Of the correct results, `ask` gives {is_answered[is_correct].mean():.3f}")
            print(f"Of the uncovered questions: {is_answered[~np.array(is_covered)].mean():.3f}")
    common.print_table([f"{len(questions)} questions", "Passage", "Sentence", "AUROC"], rows)


def list_dev_queries(arguments, articles, directory):
    """Yields an index, a question, and a test of a stored passage: for COVID-QA and StackFAQ."""
    judge = Judge(articles)
    index = ik.DocumentIndex(write_articles(articles, directory / "0", list_covered(articles, 0)))
    for pair in list_questions(articles, "dev"):
        yield (
            index,
            pair[1]["question"],
            lambda s, p=pair: judge.is_correct(*p, s.name, s.passage.text),
        )
    faq = faq_sets.load_set(arguments.data, "stackfaq", "dev")
    entries = zip(faq.answers, faq.paraphrases, strict=True)
    index = ik.DocumentIndex({"text": text, "heading": titles[0]} for text, titles in entries)
    for question, entry_id in list(zip(faq.questions, faq.entry_ids, strict=True))[::4]:
        yield index, question, lambda stored, name=str(entry_id): stored.name == name
    for question in faq_sets.load_out_of_scope(arguments.data, "dev"):
        yield index, question, lambda stored: False


def fit_weights(arguments, articles, directory):
    """Fits `WEIGHTS` by a softmax over the shortlist, and then `CALIBRATION`."""
    from iarnn_keras.models.calibration import fit_platt

    features, labels = [], []
    for index, question, is_correct in list_dev_queries(arguments, articles, directory):
        stored, scores = index.retrieve(question, scoring.RETRIEVED_COUNT)
        if len(stored) >= scoring.SHORTLIST_SIZE:
            passages = [item.passage for item in stored]
            result = scoring.score_passages(index.scorer, question, passages, scores, 1)
            features.append(result.features)
            labels.append([is_correct(stored[i]) for i in result.indices])
    features, labels = np.array(features), np.array(labels)

    def compute_loss(weights):
        return -(labels * scipy.special.log_softmax(features @ weights, axis=1)).sum()

    weights = scipy.optimize.minimize(compute_loss, scoring.WEIGHTS).x.round(2)
    scores = features @ weights
    tops = [(row[0], scoring.compute_margins(row)[0]) for row in -np.sort(-scores)]
    print(weights, fit_platt(np.array(tops), labels[np.arange(len(labels)), scores.argmax(1)]))


def index_with_bm25s(texts):
    stemmer, index = Stemmer.Stemmer("english"), bm25s.BM25()
    index.index(bm25s.tokenize(texts, stemmer=stemmer, show_progress=False), show_progress=False)
    return index


def measure_speed(arguments, articles, directory):
    """The larger collections repeat the articles, under titles that keep the copies distinct."""
    index = ik.DocumentIndex(write_articles(articles, directory / "all"))
    texts = [index._store.get_passage(i + 1).passage.text for i in range(len(index))]
    rows = []
    for count in arguments.passage_counts:
        numbers = range(round(count / len(texts) * len(articles)))
        path = write_articles(articles, directory / str(count), numbers)
        seconds, index = common.time_call(ik.DocumentIndex, path)
        corpus = list(itertools.islice(itertools.cycle(texts), len(index)))
        peer_seconds, peer_index = common.time_call(index_with_bm25s, corpus)
        rows.append([f"{len(index):,}", f"{seconds:.1f}", f"{seconds / peer_seconds:.1f}x"])
        if count == SPEED_PASSAGES and not arguments.no_peers:
            compare_queries(index, peer_index, corpus, list_questions(articles, "test")[::20])
    common.print_machine()
    common.print_table(["Passages", "Indexing, s", "Time of bm25s alone"], rows)


def measure_command(arguments, articles, directory):
    command = "search", f"--documents={write_articles(articles, directory / 'pages', range(250))}"
    rows = [
        [state, *common.run_command(*command, "--question=What causes bronchiolitis?")]
        for state in ("first", "cached", "cached")
    ]
    common.print_table(["`iarnn search` on 250 articles", "Seconds", "MB"], rows)


def compare_queries(index, peer_index, corpus, questions):
    minilm, stemmer = load_cross_encoder(CROSS_ENCODER), Stemmer.Stemmer("english")

    def search_with_minilm(question):
        terms = bm25s.tokenize(question, stemmer=stemmer, show_progress=False)
        ids = peer_index.retrieve(terms, k=scoring.RETRIEVED_COUNT, show_progress=False)[0][0]
        return minilm(question, [corpus[i] for i in ids])

    own, peer = (
        np.median([common.time_call(search, question["question"])[0] for _, question in questions])
        for search in (index.search, search_with_minilm)
    )
    print(f"A query: {1000 * own:.1f} ms, and {1000 * peer:.0f} ms with MiniLM: {peer / own:.0f}x")


TABLES = {
    "accuracy": measure_accuracy,
    "fit": fit_weights,
    "speed": measure_speed,
    "command": measure_command,
}

if __name__ == "__main__":
    parser = common.create_parser(__doc__)
    parser.add_argument("--step", type=int, default=1, help="Uses every nth question.")
    parser.add_argument("--no_peers", action="store_true")
    parser.add_argument("--passage_counts", nargs="+", type=int, default=[10_000, SPEED_PASSAGES])
    arguments = common.parse_table_arguments(parser, TABLES)
    for table in arguments.tables:
        with tempfile.TemporaryDirectory() as directory:
            os.environ["IARNN_CACHE"] = f"{directory}/cache"
            TABLES[table](arguments, load_articles(arguments.data), Path(directory))
