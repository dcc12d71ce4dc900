"""Replaces the argument names in the library's messages with the command's flags."""

import ast
import contextlib
import logging
import re
import shlex

from absl import flags

from iarnn_keras.errors import strip_control_characters

_ARGUMENT = re.compile(r"`(\w+)(?:=([^`]*))?`")


def replace_arguments_with_flags(message: str, names: flags.FlagValues) -> str:
    """Rewrites `name=value` as a shell would take it, if the name is a flag's."""

    def format_flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        is_setting = value is None and message[match.end() :].startswith((" must be", " needs"))
        if name not in names or (value is None and not is_setting):
            return match[0]
        with contextlib.suppress(ValueError, SyntaxError):
            value = ast.literal_eval(value or "")
        if value in (None, "") or value is True:
            return f"--{name}"
        return f"--{name}{'=' if str(value).startswith('-') else ' '}{shlex.quote(str(value))}"

    return strip_control_characters(_ARGUMENT.sub(format_flag, message))


class FlagFormatter(logging.Formatter):
    """Applies `replace_arguments_with_flags` to each log message."""

    def __init__(self, names: flags.FlagValues) -> None:
        super().__init__()
        self._names = names

    def formatMessage(self, record: logging.LogRecord) -> str:
        return replace_arguments_with_flags(record.message, self._names)
