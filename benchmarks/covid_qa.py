"""COVID-QA's articles as passages, with BM25's top 20 for every fifth question."""

import json
import lzma

import iarnn_keras as ik
from iarnn_keras.data.bm25 import Bm25Index
from iarnn_keras.data.terms import DOCUMENT_PARAMETERS
from iarnn_keras.sorting import find_top_k
from iarnn_keras.text.sentences import find_sentence_spans

MAX_WORDS, DEPTH = 90, 20


def split_passages(text):
    """Returns the offsets of runs of whole sentences, of up to `MAX_WORDS` words."""
    spans = []
    for start, end in find_sentence_spans(text):
        if spans and len(text[spans[-1][0] : end].split()) <= MAX_WORDS:
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def load_examples(data):
    """A passage is a positive if it overlaps the answer's span."""
    with lzma.open(data / "covid-qa/articles.jsonl.xz") as lines:
        articles = list(map(json.loads, lines))
    passages = [(i, *span) for i, a in enumerate(articles) for span in split_passages(a["text"])]
    texts = [articles[i]["text"][start:end] for i, start, end in passages]
    questions = [(i, q) for i, article in enumerate(articles) for q in article["questions"]][::5]
    scores = Bm25Index(texts, DOCUMENT_PARAMETERS).score_all([q["question"] for _, q in questions])
    examples = []
    for (article, question), row in zip(questions, scores, strict=True):
        indices = find_top_k(row, DEPTH)
        labels = [
            i == article and start < question["end"] and question["start"] < end
            for i, start, end in (passages[index] for index in indices)
        ]
        examples.append(ik.Example(question["question"], [texts[i] for i in indices], labels))
    return examples
