"""Runs `iarnn explain`."""

import os
import sys

from absl import flags

from iarnn_keras.cli import options
from iarnn_keras.errors import strip_control_characters
from iarnn_keras.inference.model_selection import choose_model
from iarnn_keras.models.loading import load


def run(values: flags.FlagValues) -> None:
    question = options.get_required(values, "question")
    answer = options.get_required(values, "answer")
    result = load(values.model or choose_model([question], [answer])).explain(question, answer)
    print(f"score {result.score:.3f}, probability {result.probability:.3f}\n")
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        print(f"attention  {result.ansi()}\neffect     {result.ansi('effect')}\n")
    print("attention   effect  token")
    for token, attention, effect in zip(
        result.tokens, result.attention, result.effect, strict=True
    ):
        print(f"{attention:9.3f}{effect:+9.3f}  {strip_control_characters(token)}")
