"""The exception for invalid input, and helpers for error messages."""

import re

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class InputError(ValueError):
    """A file, setting or argument is invalid. The message names the location and the cause."""


def strip_control_characters(text: str) -> str:
    """Replaces control characters with spaces, so that `text` holds no terminal escape sequence."""
    return _CONTROL_CHARACTER.sub(" ", text)


def summarize_error(error: BaseException) -> str:
    """Returns the start of the first line of another library's error message."""
    return str(error).partition("\n")[0][:300]
