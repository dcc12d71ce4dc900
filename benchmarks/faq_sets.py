"""Three public FAQ sets, each as entries and as dev and test questions that share no text."""

import collections
import csv
import json
from typing import NamedTuple

import numpy as np

NAMES = ("stackfaq", "banking77", "clinc150")


class FaqSet(NamedTuple):
    paraphrases: list[list[str]]  # for each entry
    answers: list[str]  # for each entry. An intent has none, so its answer is its number.
    questions: list[str]
    entry_ids: list[int]  # each question's entry


def load_set(data, name, split, paraphrase_count=3, seed=0):
    """An intent's entry is random training paraphrases. StackFAQ's is the thread's question."""
    if name == "stackfaq":
        return _read_stackfaq(data / name / "stackExchange-FAQ.json", split)
    splits = _read_banking(data / name) if name == "banking77" else _read_clinc(data / name)
    by_intent = collections.defaultdict(list)
    for text, intent in splits["train"]:
        by_intent[intent].append(text)
    rng, intents = np.random.default_rng(seed), sorted(by_intent)
    stored = [rng.choice(by_intent[i], paraphrase_count, replace=False).tolist() for i in intents]
    queries = splits[split]
    answers = [str(number) for number in range(len(intents))]
    return FaqSet(
        stored, answers, [text for text, _ in queries], [intents.index(i) for _, i in queries]
    )


def load_out_of_scope(data, split):
    """CLINC150's questions that fit none of its intents."""
    return [text for text, _ in _read_clinc(data / "clinc150")[f"oos_{split}"]]


def load_small_talk(data, split):
    """CLINC150's greetings, thanks and chat with the bot."""
    intents = "greeting goodbye thank_you yes no maybe tell_joke are_you_a_bot how_old_are_you"
    intents += " what_is_your_name where_are_you_from who_made_you meaning_of_life"
    return [
        text for text, intent in _read_clinc(data / "clinc150")[split] if intent in intents.split()
    ]


def _read_banking(directory):
    def read_rows(name):
        with (directory / name).open(encoding="utf-8", newline="") as file:
            return [(text.strip(), intent) for text, intent in list(csv.reader(file))[1:]]

    train = read_rows("train.csv")
    remaining = [row for number, row in enumerate(train) if number % 5]
    return {"train": remaining, "dev": train[::5], "test": read_rows("test.csv")}


def _read_clinc(directory):
    splits = json.loads((directory / "data_full.json").read_bytes())
    return splits | {"dev": splits["val"], "oos_dev": splits["oos_val"]}


def _read_stackfaq(file, split):
    threads = json.loads(file.read_bytes())["root"]["qapair"]
    queries = [
        (text, number)
        for number, thread in enumerate(threads)
        for text in [text for text in thread["rephr"] if text and text != "*"][split == "test" :: 2]
    ]
    answers = [t["answer"] if isinstance(t["answer"], str) else t["answer"][0] for t in threads]
    return FaqSet(
        [[t["question"]] for t in threads], answers, *map(list, zip(*queries, strict=True))
    )
