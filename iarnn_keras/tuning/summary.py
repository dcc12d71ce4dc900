"""The table and the plot of a search's trials."""

import csv
import io
import itertools
from collections.abc import Iterable
from typing import Any

from keras_tuner.engine.trial import Trial, TrialStatus

from iarnn_keras.evaluation.charts import draw_line_chart
from iarnn_keras.tuning.space import SearchSpace
from iarnn_keras.tuning.tuner import get_trial_number

TABLE_FILE, PLOT_FILE = "search/trials.csv", "search/trials.svg"


def format_summary_files(
    space: SearchSpace, trials: Iterable[Trial], metric: str
) -> dict[str, str]:
    """Returns the content of the table and the plot. At least one trial must have a score."""
    rows, table = [_build_row(space, trial) for trial in trials], io.StringIO()
    writer = csv.DictWriter(table, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    numbers, scores = zip(
        *((row["trial"], row["dev_map"]) for row in rows if not row["error"]), strict=True
    )
    best = {"best so far": (numbers, list(itertools.accumulate(scores, max)))}
    chart = draw_line_chart(best, "Trial", f"Dev {metric}", points=("trials", (numbers, scores)))
    return {TABLE_FILE: table.getvalue(), PLOT_FILE: chart}


def _build_row(space: SearchSpace, trial: Trial) -> dict[str, Any]:
    config, values = space.build_config(trial.hyperparameters), trial.hyperparameters.values
    is_complete = trial.status == TrialStatus.COMPLETED
    return {
        "trial": get_trial_number(trial),
        "dev_map": round(trial.score, 4) if is_complete else None,
        "best_epoch": int(trial.metrics.get_last_value("epoch")) if is_complete else None,
        "epochs": config.epochs,
        **{name: getattr(config, name) if name in values else None for name in space.ranges},
        # keras-tuner doesn't send a worker's error message to the chief.
        "error": None if is_complete else trial.message or "see the worker's log",
    }
