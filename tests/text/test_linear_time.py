"""Every regular expression of the package takes linear time on repetitive text."""

import importlib
import itertools
import pkgutil
import re
import time

import pytest
import regex
import tensorflow as tf

import iarnn_keras as ik
from iarnn_keras.inference.language import flag_non_english
from iarnn_keras.inference.vocabulary import Vocabulary
from iarnn_keras.layers.tokenizer import encode_texts
from iarnn_keras.text.rules import Rule, compile_pattern

PREFIXES = ["", "<a href=x", "<b", "x <b>.", "](/", "C:\\n", "**", "# ", "Q:", "a?", "['", "1"]
UNITS = [*" \n\t\\a1A.-*_<é東?&|,", "\\n", "a ", ". ", "<a ", "<a b=", "](/", "-a", "\n\n", "?**"]
UNITS += ["`", ":a"]
PACKAGES = "text", "data", "inference", "faq", "search"
SMALL, LARGE = 1000, 8000
# Linear time grows 8 times and quadratic time 64 times. Shorter times than this are noise.
MAX_GROWTH, MIN_SECONDS = 24, 0.01


def collect_patterns():
    """Returns each compiled pattern and each `Rule` that a module defines."""
    modules = pkgutil.walk_packages(ik.__path__, "iarnn_keras.")
    names = [m.name for m in modules if m.name.split(".")[1] in PACKAGES]
    patterns = {}
    for name in names:
        for key, value in vars(importlib.import_module(name)).items():
            items = value if type(value) is tuple else [value]
            for i, item in enumerate(items):
                if isinstance(item, Rule):
                    item = compile_pattern(item.pattern)
                if isinstance(item, re.Pattern | regex.Pattern):
                    patterns.setdefault(item, f"{name}.{key}[{i}]")
    return {name: pattern for pattern, name in patterns.items()}


def measure_seconds(function, text):
    start = time.process_time()
    function(text)
    return time.process_time() - start


def find_superlinear_inputs(function, small=SMALL, large=LARGE):
    failures = []
    for prefix, unit in itertools.product(PREFIXES, UNITS):
        short, long = (f"{prefix}{unit * count}\\n<]" for count in (small, large))
        if measure_seconds(function, long) < MIN_SECONDS:
            continue
        times = [min(measure_seconds(function, text) for _ in range(3)) for text in (short, long)]
        if times[1] > max(MIN_SECONDS, MAX_GROWTH * times[0]):
            failures.append((prefix, unit))
            break
    return failures


def test_scaling_check_detects_a_quadratic_pattern():
    assert find_superlinear_inputs(re.compile(r" *\n\n").search) == [("", " ")]


@pytest.mark.parametrize(
    ("name", "pattern"), collect_patterns().items(), ids=lambda v: str(v)[-40:]
)
def test_pattern_takes_linear_time(name, pattern):
    # These are applied to a whole value, and never search in one.
    is_anchored = re.search(
        r"\._(NUMBER_OR_ID|BOLD_Q|SERIALIZED|FORMAT\b|QUESTION_PREFIX|MARKED|DECIMAL|HUB"
        r"|RULE\b|LIST_MARKER|TITLE_WORDS|EXPLICIT_MARKUP|OPTION\b|SKIPPED_ARGUMENT)",
        name,
    )
    assert not find_superlinear_inputs(pattern.fullmatch if is_anchored else pattern.findall)


def test_language_detection_takes_linear_time():
    assert not find_superlinear_inputs(lambda text: flag_non_english([text]), 250, 2000)


@pytest.mark.slow
def test_graph_tokenizer_takes_linear_time():
    vocabulary = Vocabulary(("[UNK]", "a", "##a", "<"))
    encode = tf.function(lambda texts: encode_texts(vocabulary, texts).values)
    assert not find_superlinear_inputs(lambda text: encode(tf.constant([text])))
