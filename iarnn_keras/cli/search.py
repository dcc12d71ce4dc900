"""Runs `iarnn search`."""

import contextlib
import os
import sys
import textwrap
from typing import Any

from absl import flags

from iarnn_keras import json_api
from iarnn_keras.cli import options
from iarnn_keras.cli.json_lines import answer_standard_input
from iarnn_keras.errors import InputError, strip_control_characters
from iarnn_keras.search.index import SearchResult

_WRAPPER = textwrap.TextWrapper(
    100,
    initial_indent="    ",
    subsequent_indent="    ",
    break_on_hyphens=False,
    break_long_words=False,
)


def run(values: flags.FlagValues) -> None:
    if values.top_k < 1:
        raise InputError(f"--top_k must be at least 1. Received: {values.top_k}")
    index = options.load_documents(values, values.model)

    def answer_request(body: Any) -> json_api.SearchReply:
        request = json_api.parse_request(body, json_api.Request(top_k=values.top_k))
        return json_api.search_documents(
            index, request._replace(top_k=request.top_k or values.top_k)
        )

    def print_results(question: str) -> None:
        reply = answer_request({"question": question})
        if not reply["ranking"]:
            print("No passage has a word of the question.")
        elif not reply["has_answer"]:
            print(f"No good answer: the probabilities are below {index.threshold}. The nearest:\n")
        for result in reply["ranking"]:
            print(_format_result(result), end="\n\n")

    if values.question is not None:
        print_results(values.question)
    elif not sys.stdin.isatty():
        answer_standard_input(answer_request)
    else:
        with contextlib.suppress(EOFError):
            while question := input("Question (empty to quit): ").strip():
                print_results(question)


def _format_result(result: SearchResult) -> str:
    """Returns `path:line`, and the passage with its sentence in bold, or else in `**`."""
    location = f":{result['line']}" if result["line"] else f", page {result['page']}"
    fields = result["path"] + location, f"{result['probability']:.2f}", result["heading"]
    is_terminal = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    opening, closing = ("\x1b[1m", "\x1b[0m") if is_terminal else ("**", "**")
    passage = "\n".join(map(strip_control_characters, result["passage"].split("\n")))
    start, end = result["span_start"], result["span_end"]
    text = f"{passage[:start]}{opening}{passage[start:end]}{closing}{passage[end:]}"
    lines = [_WRAPPER.fill(line) for line in text.split("\n")]
    return "\n".join([strip_control_characters("  ".join(fields)).rstrip(), *lines])
