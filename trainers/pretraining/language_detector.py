"""Fits the weights of `iarnn_keras.inference.language`."""

import collections
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import regex
import scipy.optimize
import scipy.sparse
import scipy.special

from iarnn_keras.inference.language import MAX_TOKENS
from iarnn_keras.inference.vocabulary import UNKNOWN, Vocabulary
from iarnn_keras.models.embeddings.idf import count_tokens

from .corpus import PretrainingCorpus, read_records
from .multilingual_embeddings import UNIGRAM_PIECE_COUNT, Pieces

_L2, _SAMPLE_SIZE = 1.0, 40_000
# English that is taken for another language gets a weaker model, or a capped probability.
_MIN_LOGIT = 1.25
_NAME = re.compile(r"(?<!^)\b[A-Z]\w+(?: (?:(?:d[a-z]{1,2}|van|von|l[ae]|el) ){0,2}[A-Z]\w+)+")
_NON_LATIN = regex.compile(rf"[^\P{{L}}\p{{Latin}}]|^{regex.escape(UNKNOWN)}")


def fit_language_detector(
    vocabulary: Vocabulary, corpus: PretrainingCorpus, directory: Path, pieces: Pieces, seed: int
) -> np.ndarray:
    """Returns each token's weight, and then the threshold."""
    rng = np.random.default_rng(seed)
    translations = read_records(directory / "translations.jsonl.xz", dict)
    messages = read_records(directory / "support.jsonl.xz", lambda record: record["text"])
    english = [*(r["en"] for r in translations), *_list_english_texts(corpus, messages, rng)]
    others = _list_translations(translations, rng) + _sample_other_words(pieces, english, rng)

    prefixes = [" ".join(text.split()[: MAX_TOKENS // 2]) for text in english + others]
    counts = count_tokens(vocabulary, prefixes)
    labels = np.arange(len(prefixes)) >= len(english)
    shared = _compute_token_features(vocabulary, counts, labels)
    features = scipy.sparse.hstack(
        [counts, counts @ shared, np.ones((len(labels), 1))], "csr", float
    )

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ weights
        loss = np.logaddexp(0, logits).sum() - logits @ labels + _L2 * weights @ weights / 2
        return loss, features.T @ (scipy.special.expit(logits) - labels) + _L2 * weights

    start, options = np.zeros(features.shape[1]), {"maxiter": 100}
    fitted = scipy.optimize.minimize(
        compute_loss, start, jac=True, method="L-BFGS-B", options=options
    ).x
    weights = fitted[: len(shared)] + shared @ fitted[len(shared) : -1]
    return np.append(weights, _MIN_LOGIT - fitted[-1]).astype(np.float16)


def _compute_token_features(
    vocabulary: Vocabulary, counts: scipy.sparse.csr_array, labels: np.ndarray
) -> np.ndarray:
    """Returns what a token's weight also depends on, so that rare and unseen tokens have one."""
    other, english = (flags @ counts + 1.0 for flags in (labels, ~labels))
    return np.stack(
        [
            np.log(other / english * english.sum() / other.sum()).clip(-3, 3),  # naive Bayes
            [bool(_NON_LATIN.search(token)) for token in vocabulary.tokens],
            [token.isalpha() and len(token) > 3 for token in vocabulary.tokens],
        ],
        axis=1,
    )


def _list_english_texts(
    corpus: PretrainingCorpus, messages: Sequence[str], rng: np.random.Generator
) -> list[str]:
    """Returns questions, messages, sentences, keywords, and queries that are mostly names."""

    def sample(items: Sequence[str]) -> list[str]:
        return [items[i] for i in rng.integers(len(items), size=min(len(items), _SAMPLE_SIZE))]

    passages = [p for part in (corpus.passages, *corpus.other_collections) for p in part]
    sentences = [sentence for passage in passages for sentence in passage.sentences]
    questions = sample([query.text for query in corpus.queries])
    names = [name for sentence in sentences[::2] for name in _NAME.findall(sentence)]
    names += [name for name in names if not name.istitle()] * 10  # with a particle, such as "de"
    keywords = [
        " ".join(_take_span([word for word in text.split() if len(word) > 3], 4, rng))
        for text in (*questions, *sample(sentences))
    ]
    named_queries = [
        " ".join(rng.permutation([first, second, *text.split()[: rng.integers(1, 3)]]))
        for first, second, text in zip(sample(names), sample(names), keywords, strict=False)
    ]
    titles = sample([passage.title for passage in passages])
    return [*questions, *sample(messages), *sample(sentences), *keywords, *named_queries, *titles]


def _list_translations(
    translations: Sequence[dict[str, str]], rng: np.random.Generator
) -> list[str]:
    """Returns each translation, and a few of its words that the English question lacks."""
    texts = []
    for record in translations:
        shared = set(re.findall(r"\w+", record["en"].lower()))
        for text in record.values():
            words = [word for word in text.split() if word.lower().strip("?¿\"',.") not in shared]
            if 2 * len(words) > len(text.split()) and text != record["en"]:
                texts += [text, " ".join(_take_span(words, int(rng.integers(3, 6)), rng))]
    return texts


def _sample_other_words(
    pieces: Pieces, english: Sequence[str], rng: np.random.Generator
) -> list[str]:
    """Draws texts from the words of a multilingual unigram model that are rarer in English.

    The translations have few scripts, and as search questions they lack "I", "my" and "please".
    """
    counts = collections.Counter(re.findall(r"\w+", " ".join(english).lower()))
    total, probabilities = counts.total(), collections.defaultdict[str, float](float)
    for piece, log_probability in pieces[:UNIGRAM_PIECE_COUNT]:
        if regex.fullmatch(r"▁[\p{L}\p{M}]{2,}", piece):
            probabilities[piece[1:].lower()] += np.exp(log_probability)
    words = [word for word, p in probabilities.items() if counts[word] / total < p]
    weights = np.array([probabilities[word] for word in words])
    rows = rng.choice(len(words), (2 * _SAMPLE_SIZE, 6), p=weights / weights.sum())
    return [" ".join(words[i] for i in row[: rng.integers(3, 7)]) for row in rows]


def _take_span(words: list[str], count: int, rng: np.random.Generator) -> list[str]:
    start = rng.integers(max(len(words) - count, 0) + 1)
    return words[start : start + count]
