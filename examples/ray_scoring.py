"""Reranks each record of a JSON Lines file on Ray: `ray_scoring.py INPUT OUTPUT_DIRECTORY`."""

import sys

import ray

import iarnn_keras as ik

reranker = ik.Reranker(thread_count=1)  # Ray runs a task on each core.


def add_best_answer(batch):
    rankings = reranker.rank_many(batch["question"], batch["candidates"], top_k=1)
    return batch | {key: [best[key] for (best,) in rankings] for key in ("text", "probability")}


ray.data.read_json(sys.argv[1], lines=True).map_batches(add_best_answer).write_json(sys.argv[2])
