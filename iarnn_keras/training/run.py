"""A whole run: from examples to a directory with a calibrated, evaluated and exported model."""

import contextlib
import functools
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from iarnn_keras.config import FROM_SCRATCH, Config
from iarnn_keras.data.shards import count_bytes
from iarnn_keras.data.splits import Splits
from iarnn_keras.errors import InputError
from iarnn_keras.evaluation.evaluator import Evaluation, compute_evaluation, predict_examples
from iarnn_keras.examples import Example, count_pairs
from iarnn_keras.inference.loading import load_scorer
from iarnn_keras.io.files import PathLike
from iarnn_keras.models import calibration
from iarnn_keras.models.faq_calibration import fit_faq_calibration
from iarnn_keras.models.loading import read_saved_config
from iarnn_keras.models.migrations import FORMAT_VERSION
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.training import cluster, preparation
from iarnn_keras.training.checkpoints import Checkpoint
from iarnn_keras.training.fingerprint import CHIEF_MISMATCH, compute_fingerprint, list_hub_versions
from iarnn_keras.training.fit_loop import fit_ranker
from iarnn_keras.training.progress import Progress
from iarnn_keras.training.run_directory import RunDirectory

logger = logging.getLogger(__name__)


class Run(NamedTuple):
    """A finished run: its model, and the content of its `metrics.json`."""

    model: Ranker
    metrics: dict[str, Any]


def train(
    examples: Sequence[Example] | PathLike,
    output_dir: PathLike,
    *,
    dev: Sequence[Example] | None = None,
    test: Sequence[Example] | None = None,
    faq: PathLike | None = None,
    overwrite: bool = False,
    verbose: int = 0,
    strategy: tf.distribute.Strategy | None = None,
    **settings: Any,
) -> Run:
    """Does what `iarnn train` does. After an interruption, the same call resumes.

    Args:
        examples: The training data, its file, or shards to stream, such as "lists/*.jsonl".
        output_dir: The run directory.
        dev: Selects the epoch and calibrates. By default, it is held out from `examples`.
        test: Scored once, at the end.
        faq: The FAQ's file, if the examples are a log of queries to it.
        overwrite: Whether to replace another run in the directory.
        verbose: As in Keras's `fit`.
        strategy: Distributes each batch over several devices or workers.
        **settings: `task`, `recipe`, and any other field of `Config`.

    Returns:
        The model and its metrics.

    Raises:
        InputError: If the data or a setting is invalid, or the directory holds another run.
    """
    config, splits = preparation.prepare_training(
        preparation.collect_data(examples, dev, test, faq), settings
    )
    return run_training(config, splits, output_dir, overwrite, verbose, strategy)


def run_training(
    config: Config,
    splits: Splits,
    path: PathLike,
    overwrite: bool = False,
    verbose: int = 0,
    strategy: tf.distribute.Strategy | None = None,
) -> Run:
    """Trains or resumes, and writes the run directory. With workers, only the chief writes."""
    if tf.distribute.has_strategy():
        raise InputError("Call this outside the strategy's scope, and pass it as `strategy`")
    strategy = strategy or tf.distribute.get_strategy()
    all_gather = functools.partial(cluster.all_gather, strategy)
    with cluster.synchronize_workers(strategy), contextlib.ExitStack() as stack:
        directory = RunDirectory(path) if cluster.is_chief(strategy) else None
        if directory:
            stack.enter_context(directory.acquire(overwrite, ["dev", *splits.tests]))
        if splits.shards:
            shards = splits.shards.partition(*cluster.get_worker_index(strategy), all_gather)
            splits = splits._replace(shards=shards)
        checkpoint = Checkpoint(config, compute_fingerprint(config, splits))
        saved = checkpoint.serialize(checkpoint.load(directory, overwrite)) if directory else b""
        progress = checkpoint.deserialize(all_gather(saved)[0], CHIEF_MISMATCH)

        def save_progress(progress: Progress) -> None:
            if directory:
                checkpoint.save(directory, progress)
                directory.log_epochs([] if progress.step else progress.history[-1:])

        if directory:
            directory.log_epochs(progress.history, reset=True)
        scored_splits = preparation.add_training_targets(splits, config, bool(verbose))
        with strategy.scope():
            model = preparation.build_seeded_ranker(config, scored_splits.train)
        logger.info("Training %s on %s", config.variant, _describe_size(splits))
        preparation.log_truncation(model, splits.train)
        fit_ranker(model, scored_splits, progress, save_progress, verbose)
        run, evaluations = _calibrate_and_evaluate(model.copy(), splits, progress)
        if directory:
            directory.write_results(run.model, evaluations, run.metrics)
    return run


def _describe_size(splits: Splits) -> str:
    if shards := splits.shards:
        local = f"{len(shards.local_files)} of {len(shards.files)} shards"
        byte_count = count_bytes(shards.local_files)
        return f"{shards.statistics.line_count:,} lists, reading {local} ({byte_count:,} bytes)"
    return f"{len(splits.train):,} questions and {count_pairs(splits.train):,} pairs"


def _inherits_calibration(model: Ranker) -> bool:
    """Whether it has a starting model's calibration, which suits only the same architecture."""
    config = model.config
    return (
        bool(model.calibration.scaling.offset)
        and read_saved_config(config.init_from)[0].architecture == config.architecture
    )


def _calibrate_and_evaluate(
    model: Ranker, splits: Splits, progress: Progress
) -> tuple[Run, dict[str, Evaluation]]:
    config, epoch = model.config, progress.select_epoch(model.config)["epoch"]
    selected = f"epoch {epoch}" if epoch else "the initial weights, as no epoch beat them"
    logger.info("Keeping %s. Calibrating, evaluating and exporting", selected)
    held_out = {"dev": splits.dev, **splits.tests}
    predictions = {k: predict_examples(model.scorer, v, splits.faq) for k, v in held_out.items()}
    if len(splits.dev) < calibration.MIN_QUESTIONS and _inherits_calibration(model):
        logger.warning(
            "Calibration is skipped with fewer than %d dev questions", calibration.MIN_QUESTIONS
        )
        calibration.record_calibration(model, compensate_drift=True)
    else:
        calibration.fit_calibration(model, splits.dev, predictions["dev"].scores)
    starting_scorer = None if config.init_from == FROM_SCRATCH else load_scorer(config.init_from)
    if splits.faq:
        fit_faq_calibration(model, predictions["dev"].faq, splits.faq, starting_scorer)

    evaluations = {}
    for name, examples in held_out.items():
        starting = None
        if starting_scorer:
            starting = predict_examples(starting_scorer, examples, splits.faq, False)
        evaluations[name] = compute_evaluation(
            model.scorer.info, examples, predictions[name], config.precision, starting
        )
    dev = evaluations["dev"].metrics
    if dev["intervals"]["map"][1] < dev[dev["baseline"]]["map"]:
        logger.warning(
            "On dev data the model is clearly worse than the baseline. Check `embeddings=`"
        )
    metrics = {
        "format_version": FORMAT_VERSION,
        **{name: evaluation.metrics for name, evaluation in evaluations.items()},
        "threshold": model.threshold,
        "best_epoch": epoch,
        "task": config.task,
        "dev_measure": splits.dev_metric,
        "history": progress.history,
        "revisions": list_hub_versions(config),
    }
    return Run(model, metrics), evaluations
