import types

from trainers.pretraining import synthetic_queries
from trainers.pretraining.corpus import Passage

GENERATOR = types.SimpleNamespace(
    generate=lambda prompts: [f"What is {p[:5]} {p[-9:]}?" for p in prompts]
)
PASSAGES = [
    Passage(
        [f"This is a sentence of some length, number {i:03}{j}" for j in range(3)],
        f"Error {i} at start",
    )
    for i in range(40)
]


def generate_queries(count):
    blocks = synthetic_queries.generate_query_blocks(PASSAGES, range(40), count, GENERATOR)
    return [query for block in blocks for query in block]


def test_queries_cover_all_styles_and_passages_without_repeats():
    queries = generate_queries(1000)
    assert len(set(queries)) == len(queries) == 120
    assert {query.passage for query in queries[:40]} == set(range(40))
    by_style = {query.source: query for query in queries}
    assert by_style["heading"].text == PASSAGES[by_style["heading"].passage].title
    assert [by_style[s].text.split()[0] for s in ("question", "title", "keywords")] == [
        "What",
        "What",
        "gener",
    ]


def test_larger_count_extends_the_same_queries(monkeypatch):
    monkeypatch.setattr(synthetic_queries, "QUERIES_PER_BLOCK", 16)
    assert generate_queries(100)[:50] == generate_queries(50)
