"""Runs `iarnn export`."""

from absl import flags

from iarnn_keras.cli import options
from iarnn_keras.models.export.formats import export
from iarnn_keras.models.loading import load
from iarnn_keras.training.run_directory import RunDirectory


def run(values: flags.FlagValues) -> None:
    # As a `RunDirectory`, a format 1 run gets its manifest before a file is added to it.
    directory = RunDirectory(options.get_required(values, "output_dir"))
    source = (
        options.load_faq(values, values.model) if options.has_faq(values) else load(values.model)
    )
    print(f"Wrote {export(source, directory.path, values.format, values.overwrite)}")
