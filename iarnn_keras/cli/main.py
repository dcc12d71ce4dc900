"""Selects the subcommand, parses its flags, and prints an error as one line."""

import gc
import importlib
import inspect
import logging
import os
import sys
from collections.abc import Callable, Sequence
from types import ModuleType

from absl import flags

from iarnn_keras.cli.commands import COMMANDS
from iarnn_keras.cli.error_formatting import FlagFormatter, replace_arguments_with_flags
from iarnn_keras.errors import InputError, strip_control_characters
from iarnn_keras.io.cpu import count_usable_cores
from iarnn_keras.version import __version__

FlagDefiner = Callable[[flags.FlagValues], None]

_HELP_FLAGS = {"--help", "-h", "--helpfull"}
_RESUMABLE_COMMANDS = ("demo", "teach", "train", "tune")
_THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")
_ENVIRONMENT_DEFAULTS = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",  # These ops log a notice at any log level.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # Otherwise TensorFlow leaves no GPU memory for a teacher.
    "OPENBLAS_THREAD_TIMEOUT": "4",  # By default its idle threads spin, beside LiteRT's.
    "GRPC_VERBOSITY": "NONE",
    "HF_HUB_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TRANSFORMERS_VERBOSITY": "error",
}


def launch(*leading_arguments: str) -> None:
    """Runs `iarnn` as a process, with these arguments and then the command line's."""
    arguments = [*leading_arguments, *sys.argv[1:]]
    _run_process(
        lambda: main(arguments), is_resumable=bool({*arguments[:1]} & {*_RESUMABLE_COMMANDS})
    )


def launch_script(module_name: str) -> None:
    """Runs a module's `define_flags` and `run` as a process, as if they were a command's."""

    def run_script() -> int:
        module = _import_command(module_name)
        return run_command(sys.argv[0], module.define_flags, module_name, sys.argv[1:])

    _run_process(run_script, is_resumable=True)


def _run_process(function: Callable[[], int], is_resumable: bool) -> None:
    for name, value in _ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    if (core_count := count_usable_cores()) != os.process_cpu_count():
        for name in _THREAD_COUNT_VARIABLES:  # These libraries ignore a cgroup's quota.
            os.environ.setdefault(name, str(core_count))
    os.environ["KERAS_BACKEND"] = "tensorflow"
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    # An answer is still printed if the terminal's encoding lacks some of its characters.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    gc.disable()  # until the imports are done
    try:
        sys.exit(function())
    except KeyboardInterrupt:
        advice = " Run the same command to resume." if is_resumable else ""
        print(f"\nInterrupted.{advice}", file=sys.stderr)
        sys.exit(130)


def main(arguments: Sequence[str]) -> int:
    """Runs `iarnn` with these arguments, and returns its exit status."""
    if not arguments or arguments[0] in {"help", *_HELP_FLAGS}:
        lines = [f"  {name:10}{_get_help(COMMANDS[name]).splitlines()[0]}" for name in COMMANDS]
        print(
            "Usage: iarnn COMMAND [flags]", "", *lines, "", "Each command takes --help.", sep="\n"
        )
        return 0
    name, *flag_arguments = arguments
    if name == "--version":
        print(f"iarnn {__version__}")
        return 0
    if name not in COMMANDS:
        return _print_error(
            f"The command must be one of {', '.join(COMMANDS)}. Received: {name!r}", 2
        )
    return run_command(f"iarnn {name}", COMMANDS[name], f"iarnn_keras.cli.{name}", flag_arguments)


def run_command(
    name: str, define_flags: FlagDefiner, module_name: str, arguments: Sequence[str]
) -> int:
    """Parses the flags, calls the module's `run` with them, and returns the exit status."""
    values, handler = flags.FlagValues(), logging.StreamHandler(sys.stderr)
    handler.setFormatter(FlagFormatter(values))
    logger = logging.getLogger("iarnn_keras")
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        if _parse_flags(name, define_flags, arguments, values):
            if module_name.endswith(".evaluate") and values.documents:
                module_name += "_documents"
            _import_command(module_name).run(values)
    except (InputError, flags.Error) as error:
        return _print_error(replace_arguments_with_flags(str(error), values), 2)
    except BrokenPipeError:  # The reader, such as `head`, has closed the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _print_error(
            f"{error.filename}: {error.strerror}" if error.filename else str(error), 1
        )
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = True
    return 0


def _parse_flags(
    name: str, define_flags: FlagDefiner, arguments: Sequence[str], values: flags.FlagValues
) -> bool:
    """Fills in `values`. Returns False if it printed help instead."""
    define_flags(values)
    if _HELP_FLAGS.intersection(arguments):
        print(f"Usage: {name} [flags]\n\n{_get_help(define_flags)}\n")
        print("\n".join(_describe_flag(values[flag]) for flag in values))
        return False
    if positional := values(["iarnn", *arguments])[1:]:
        raise InputError(f"Expected a flag, as in --name=value. Received: {positional[0]!r}")
    return True


def _import_command(module_name: str) -> ModuleType:
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This command needs the full install ({error}). In a new virtual environment, run "
            "`pip install .` in a clone, or pass pip the git URL with no `#subdirectory=lite`"
        ) from error
    finally:
        if not gc.isenabled():
            gc.freeze()  # Imported objects are permanent, so collections can skip them.
            gc.enable()


def _get_help(define_flags: FlagDefiner) -> str:
    return inspect.getdoc(define_flags) or ""


def _describe_flag(flag: flags.Flag) -> str:
    default = "" if flag.default in (None, False) else f" Default: {flag.default}."
    text = flags.text_wrap(f"{flag.help}{default}", 100, indent=" " * 6)
    return f"  --{'[no]' if flag.boolean else ''}{flag.name}\n{text}"


def _print_error(message: str, status: int) -> int:
    print(f"error: {strip_control_characters(message)}", file=sys.stderr)
    return status
