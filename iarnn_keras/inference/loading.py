"""Turns any model argument into a `Scorer`."""

import importlib.util
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, cast

from iarnn_keras.config import GENERAL
from iarnn_keras.errors import InputError
from iarnn_keras.inference.litert import LiteRTScorer
from iarnn_keras.inference.model_files import (
    LITERT_FILE,
    compute_archive_checksum,
    find_model_files,
)
from iarnn_keras.inference.model_selection import choose_model
from iarnn_keras.inference.scorer import Scorer
from iarnn_keras.io.files import PathLike


class LoadedModel(Protocol):
    """A `Ranker`, a `Reranker` or an `Faq`."""

    @property
    def scorer(self) -> Scorer: ...


# A loaded model, a path, a Hub name, or None for the default.
type Model = LoadedModel | Scorer | PathLike | None


def load_scorer(
    model: Model = None,
    revision: str | None = None,
    thread_count: int | None = None,
    **hub_options: Any,
) -> Scorer:
    """Returns a model's LiteRT scorer or, if it has no current LiteRT file, its Keras scorer."""
    if isinstance(scorer := getattr(model, "scorer", model), Scorer):
        if revision is not None:
            raise InputError(f"`revision={revision!r}` applies only to a Hub model")
        return scorer.with_thread_count(thread_count)
    model = cast(PathLike, model)  # or None
    keras_file, litert_file = find_model_files(model, revision, **hub_options)
    if litert_file:
        scorer = LiteRTScorer(litert_file.read_bytes(), litert_file, thread_count)
        # The Keras file may have been saved again since the conversion.
        if not keras_file or scorer.source_checksum == compute_archive_checksum(keras_file):
            scorer.keras_file, scorer.is_default = keras_file, model is None
            return scorer
    if not importlib.util.find_spec("tensorflow_text"):
        path = Path(model)
        directory = shlex.quote(str(path if path.is_dir() else path.stem))
        raise InputError(
            f"{model}: the model has no up-to-date {LITERT_FILE}, and TensorFlow isn't installed. "
            f"Load {directory} after running this in a full install: iarnn export --format litert "
            f"--model {shlex.quote(str(model))} --output_dir {directory} --overwrite"
        )
    from iarnn_keras.models.loading import load

    return load(keras_file).scorer.with_thread_count(thread_count)


def load_scorer_for_corpora(
    model: Model,
    corpora: Sequence[Sequence[str]],
    revision: str | None = None,
    thread_count: int | None = None,
) -> Scorer:
    """Like `load_scorer`, but the default is chosen once, from the language of stored texts."""
    scorer = getattr(model, "scorer", model)
    if scorer is None:
        model = choose_model(*corpora)
    elif isinstance(scorer, Scorer) and scorer.is_default:
        name = choose_model(*corpora)
        model = scorer.replace(is_default=False) if name == GENERAL else name
        thread_count = scorer.requested_thread_count if thread_count is None else thread_count
    return load_scorer(model, revision, thread_count)
