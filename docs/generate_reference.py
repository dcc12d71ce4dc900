"""Prints reference.md from the docstrings of the public names."""

import inspect
import re
import textwrap
from annotationlib import Format

import iarnn_keras as ik

HEADER = """# API reference

This page is generated from the docstrings: `python docs/generate_reference.py > docs/reference.md`.

Import names from `iarnn_keras`. The library prints nothing unasked: progress goes to the
`iarnn_keras` logger at level INFO, and dropped rows and truncated text are warnings there.
TensorFlow writes a log of its own, which `TF_CPP_MIN_LOG_LEVEL=3` reduces.
"""
# Each public name, with the methods and properties that are documented with it.
SECTIONS = {
    "Inference": {
        "Reranker": "rank rank_many threshold",
        "CrossEncoder": "predict rank",
        "Faq": "ask ask_many decide decide_many rank rank_many",
        "Decision": "",
        "DocumentIndex": "search ask refresh",
    },
    "Data": dict.fromkeys("Example read_examples load_dataset to_dataset InputError".split(), ""),
    "Models": {
        "load": "",
        "build_ranker": "",
        "Ranker": "rank rank_many explain fit threshold",
        "Variant": "",
        "export": "",
    },
    "Training and evaluation": dict.fromkeys(
        "train teach calibrate evaluate tuning.tune tuning.RankerHyperModel".split(), ""
    ),
    "Losses and metrics": {
        **{f"losses.{name}": "" for name in ik.losses.__all__},
        **{f"metrics.{name}": "" for name in ik.metrics.__all__},
    },
    "Layers": {f"layers.{name}": "" for name in ik.layers.__all__},
}


def format_signature(name, value):
    """Leaves out the annotations, as the docstrings describe the arguments."""
    if isinstance(value, property) or name.endswith(("Error", "Decision")):
        return name
    if inspect.isclass(value) and not issubclass(value, tuple):
        value = value.__init__
    parameters = inspect.signature(value, annotation_format=Format.STRING).parameters
    if not value.__module__.startswith("iarnn_keras"):  # It inherits Keras's arguments.
        parameters = {}
    plain = [p.replace(annotation=p.empty) for p in parameters.values() if p.name != "self"]
    return f"{name}{inspect.Signature(plain)}"


def format_section(match):
    title, body = match[1], textwrap.dedent(match[2]).strip()
    if title == "Example":
        return f"```pycon\n{body}\n```\n"
    if title == "Returns":
        return f"Returns: {body[0].lower()}{body[1:]}\n"
    items = re.sub(
        r"(?m)^([*\w]+(?:, \w+)*):", lambda m: f"- `{m[1].replace(', ', '`, `')}`:", body
    )
    return f"{title}:\n\n{items.replace('\n    ', '\n  ')}\n"


def format_entry(name, value, level):
    pattern = r"(?m)^(\w[\w ]*):\n((?:    .*\n?)+)"
    text = re.sub(pattern, format_section, inspect.getdoc(value)).strip()
    return f"{'#' * level} {name}\n\n`{format_signature(name, value)}`\n\n{text}\n"


def format_settings():
    rows = ["| Setting | Default | Meaning |", "| --- | --- | --- |"]
    for name, field in ik.Config.__dataclass_fields__.items():
        choices = ", ".join(f"`{choice}`" for choice in field.metadata["choices"])
        text = field.metadata["help"] + (f" One of {choices}." if choices else "")
        rows.append(f"| `{name}` | `{field.default!r}` | {text} |")
    introduction = f"{inspect.getdoc(ik.Config)} Each field of `Config` is also a flag."
    return f"## Settings\n\n{introduction}\n\n{'\n'.join(rows)}\n"


def build_reference():
    parts = [HEADER]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}\n")
        for name, members in names.items():
            module, _, attribute = name.rpartition(".")
            value = getattr(getattr(ik, module) if module else ik, attribute)
            parts.append(format_entry(name, value, 3))
            parts += [format_entry(f"{name}.{m}", getattr(value, m), 4) for m in members.split()]
    return "\n".join([*parts, format_settings()])


if __name__ == "__main__":
    print(build_reference(), end="")
