"""Evaluates the FAQ bot beside BM25, model2vec and MiniLM's embeddings, over the stored questions.

Settings were chosen with `--split dev`. A seed picks an intent's paraphrases, and the typos.
"""

import collections
import functools
import itertools
import tempfile

import common
import faq_sets
import numpy as np

import iarnn_keras as ik
from iarnn_keras.config import SENTENCE_ENCODER
from iarnn_keras.data.augmentation import add_typo
from iarnn_keras.data.bm25 import Bm25Index
from iarnn_keras.examples import FaqRow
from iarnn_keras.faq.pipeline import MIN_SHORTLIST_SIZE

SEEDS, QUESTIONS = range(3), 1000
INTENTS = faq_sets.NAMES[1:]


def to_rows(faq):
    return [FaqRow(p, a) for ps, a in zip(faq.paraphrases, faq.answers, strict=True) for p in ps]


def sample_questions(faq, seed):
    indices = np.random.default_rng(seed).permutation(len(faq.questions))[:QUESTIONS]
    return faq._replace(
        questions=[faq.questions[i] for i in indices], entry_ids=np.take(faq.entry_ids, indices)
    )


@functools.cache
def load_encoder():
    import sentence_transformers

    model, cache = sentence_transformers.SentenceTransformer(SENTENCE_ENCODER), {}

    def embed(texts):
        if new := list({*texts} - cache.keys()):
            cache.update(zip(new, model.encode(new, show_progress_bar=False), strict=True))
        return np.array([cache[text] for text in texts])

    return embed


@functools.cache
def load_static_encoder():
    import model2vec

    return model2vec.StaticModel.from_pretrained("minishlab/potion-base-8M").encode


def score_with_peers(faq):
    """Each peer's score for each question and entry, in whichever of two setups has the best MRR.

    An entry scores as its best paraphrase, or as a whole: its centroid, or BM25's joined text.
    """
    stored = [text for texts in faq.paraphrases for text in texts]

    def pool_best(matrix):
        return matrix.reshape(len(matrix), len(faq.answers), -1).max(2)

    def score_with_bm25(texts):
        return np.array(list(Bm25Index(texts).score_all(faq.questions)))

    joined = [" ".join(texts) for texts in faq.paraphrases]
    setups = {"BM25": [pool_best(score_with_bm25(stored)), score_with_bm25(joined)]}
    encoders = {"potion-base-8M": load_static_encoder(), "MiniLM embeddings": load_encoder()}
    for name, encode in encoders.items():
        questions, vectors = encode(faq.questions), encode(stored)
        centroids = vectors.reshape(len(faq.answers), -1, vectors.shape[1]).sum(1)
        centroids /= np.linalg.norm(centroids, axis=1, keepdims=True)
        setups[name] = [pool_best(questions @ vectors.T), questions @ centroids.T]

    def compute_mrr(matrix):
        return np.mean(1 / compute_ranks(matrix, faq.entry_ids))

    return {name: max(matrices, key=compute_mrr) for name, matrices in setups.items()}


def score_with_bot(bot, questions, count):
    """Entries off the shortlist follow it, in the order of their first-stage scores."""
    rows = []
    for result in bot.score_entries(questions, count):
        rows.append(result.first_stage_scores - 1000)
        rows[-1][result.entry_ids] = result.scores
    return np.array(rows)


def compute_ranks(scores, entry_ids):
    positive = scores[np.arange(len(scores)), entry_ids][:, None]
    return (scores > positive).sum(1) + ((scores == positive).sum(1) + 1) / 2


def print_cells(title, cells):
    columns = list(dict.fromkeys(column for _, column in cells))
    rows = collections.defaultdict(list)
    for (row, _), values in cells.items():
        rows[row].append(f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}")
    common.print_table([title, *columns], [[row, *values] for row, values in rows.items()])


def measure_untrained(arguments, model):
    cells = collections.defaultdict(list)
    for name in faq_sets.NAMES:
        for seed in SEEDS:
            faq = sample_questions(
                faq_sets.load_set(arguments.data, name, arguments.split, 3, seed), seed
            )
            bot = ik.Faq(to_rows(faq), model)
            if name != "stackfaq" or not seed:  # It has one paraphrase an entry, and few questions.
                scores = score_with_peers(faq) | {
                    "`ik.Faq`": score_with_bot(bot, faq.questions, MIN_SHORTLIST_SIZE)
                }
                scores["with no shortlist"] = score_with_bot(bot, faq.questions, len(bot))
                means = {
                    k: np.mean(1 / compute_ranks(matrix, faq.entry_ids))
                    for k, matrix in scores.items()
                }
            for system, mean in means.items():
                cells[system, name].append(mean)
    print_cells("MRR, untrained", cells)


def measure_trained(arguments, model):
    cells = collections.defaultdict(list)
    off_topic = faq_sets.load_out_of_scope(arguments.data, arguments.split)
    for name, seed in itertools.product(arguments.sets, SEEDS):
        faq = faq_sets.load_set(arguments.data, name, arguments.split, arguments.paraphrases, seed)
        faq, rows = sample_questions(faq, seed), to_rows(faq)
        scores = score_with_peers(faq)
        with tempfile.TemporaryDirectory() as directory:
            examples = [ik.Example(row.question, [row.answer], [1]) for row in rows]
            ik.train(examples, directory, seed=seed)
            bots = {"`ik.Faq`": ik.Faq(rows, model), "trained": ik.Faq(rows, directory)}
        for system, bot in bots.items():
            scores[system] = score_with_bot(bot, faq.questions, MIN_SHORTLIST_SIZE)
            abstained = [entry is None for entry in bot.ask_many(off_topic)]
            cells[f"{system}: off-topic, abstained", name].append(np.mean(abstained))
        for system, matrix in scores.items():
            cells[f"{system}: P@1", name].append(np.mean(compute_ranks(matrix, faq.entry_ids) == 1))
    print_cells(f"{arguments.paraphrases} paraphrases", cells)


def measure_stored(arguments, model):
    cells = collections.defaultdict(list)
    for name in faq_sets.NAMES:
        for seed in SEEDS:
            rows = to_rows(faq_sets.load_set(arguments.data, name, arguments.split, 3, seed))
            bot, rng = ik.Faq(rows, model), np.random.default_rng(seed)
            questions = [row.question for row in rows]
            typos = [add_typo(text, rng) for text in questions]
            for kind, texts in {"as stored": questions, "with one typo": typos}.items():
                replies = zip(bot.ask_many(texts), rows, strict=True)
                cells[kind, name].append(
                    np.mean([bool(r) and r["answer"] == row.answer for r, row in replies])
                )
    print_cells("Stored questions, answered correctly", cells)


def build_search(encode, entry_count):
    """A product takes as long whatever the values, so the entries aren't embedded."""
    stored = np.ones((entry_count, len(encode("a"))), np.float32)
    return lambda text: (stored @ encode(text)).argmax()


def measure_speed(arguments, model):
    """The entries are SQuAD's questions with their sentences."""
    import sentence_transformers

    pool = common.load_split(arguments, "squad-sentences", "train")
    peer, rows = sentence_transformers.SentenceTransformer(SENTENCE_ENCODER), []
    for size in (300, 10_000):
        entries = [FaqRow(e.question, f"{e.right[0]} {i}") for i, e in enumerate(pool[:size])]
        loading, bot = common.time_call(ik.Faq, entries, model)
        encoders = peer.encode, load_static_encoder()
        systems = [bot.ask, *(build_search(encode, size) for encode in encoders)]
        questions = [example.question for example in pool[-size - 200 : -size]]
        times = [[common.time_call(ask, text)[0] for text in questions] for ask in systems]
        rows.append([f"{size:,}", f"{loading:.2f}", *(f"{1000 * np.median(t):.2f}" for t in times)])
    common.print_machine()
    header = ["Entries", "Loading, s", "`ask`, ms", "MiniLM embeddings, ms", "potion-base-8M, ms"]
    common.print_table(header, rows)


TABLES = {
    "untrained": measure_untrained,
    "trained": measure_trained,
    "stored": measure_stored,
    "speed": measure_speed,
}

if __name__ == "__main__":
    parser = common.create_parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=INTENTS, default=INTENTS, help="For training.")
    parser.add_argument("--paraphrases", type=int, default=10, help="For training.")
    arguments = common.parse_table_arguments(parser, TABLES)
    general = ik.Reranker()
    for table in arguments.tables:
        TABLES[table](arguments, general)
