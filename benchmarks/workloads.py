"""Turns examples into calls, each a list of (question, candidates)."""

import itertools

import numpy as np

BULK_PAIR_COUNT = 1000
LONG_TEXT_LENGTH = 2700
PAGE_WORD_COUNT = 1500


def split_by_question(examples):
    return [[(example.question, example.candidates)] for example in examples]


def split_in_bulk(examples):
    """Returns calls of `BULK_PAIR_COUNT` pairs each, in order, and drops the remainder."""
    pairs = [(example.question, text) for example in examples for text in example.candidates]
    return [
        [
            (question, [text for _, text in group])
            for question, group in itertools.groupby(call, lambda pair: pair[0])
        ]
        for call in itertools.batched(pairs, BULK_PAIR_COUNT, strict=False)
        if len(call) == BULK_PAIR_COUNT
    ]


def sample_calls(examples, candidate_count, call_count):
    """Returns calls of one question each, with random candidates from the corpus."""
    pool = list(dict.fromkeys(text for example in examples for text in example.candidates))
    rng = np.random.default_rng(0)
    return [
        [(example.question, [pool[i] for i in rng.choice(len(pool), candidate_count, False)])]
        for example in itertools.islice(itertools.cycle(examples), call_count)
    ]


def build_passage_lists(examples):
    """Joins each question's sentences into a passage, and lists it with nine other passages."""
    import iarnn_keras as ik

    questions = {" ".join(example.candidates): example.question for example in examples}
    texts = list(questions)
    return [
        ik.Example(questions[texts[start]], texts[start : start + 10], [1] + [0] * 9)
        for start in range(0, len(texts) - 9, 10)
    ]


def build_page_calls(examples, call_count):
    """Returns calls of one question and ten pages each."""
    texts = dict.fromkeys(text for example in examples for text in example.candidates)
    pages = map(" ".join, itertools.batched(" ".join(texts).split(), PAGE_WORD_COUNT, strict=False))
    lists = itertools.batched(pages, 10, strict=False)
    return [[(example.question, next(lists))] for example in examples[:call_count]]


def build_long_texts(examples, count):
    """Returns distinct excerpts of the corpus, which are over the model's token limit."""
    corpus = " ".join(text for example in examples for text in example.candidates)
    starts = np.random.default_rng(0).integers(len(corpus) - LONG_TEXT_LENGTH, size=count)
    return [f"{i} {corpus[start : start + LONG_TEXT_LENGTH]}" for i, start in enumerate(starts)]
