"""Decompresses and decodes a text file."""

import gzip
import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chardet

from iarnn_keras.data.readers import table
from iarnn_keras.errors import InputError

# In another encoding, far fewer runs of non-ASCII bytes than this are valid UTF-8 by chance.
_MAX_UTF8_FRACTION = 0.1

logger = logging.getLogger(__name__)


def check_file(path: Path) -> None:
    """Raises `InputError` unless `path` is a file within the size limit."""
    if not path.is_file():
        raise InputError(
            f"{path}: {'a directory, not a file' if path.is_dir() else 'no such file'}"
        )
    table.check_bytes(path, path.stat().st_size)


def get_format_suffix(path: Path) -> str:
    """Returns the lower-case suffix that names the format: ".csv" for `FAQ.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_binary(path: Path) -> Iterator[Any]:
    """Opens a file for reading, and decompresses it if its name ends in `.gz`."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: damaged gzip file ({error})") from error


def read_text(path: Path, encoding: str | None, can_name_encoding: bool = True) -> str:
    """Decodes a file with `encoding`, or with the one that chardet detects."""
    check_file(path)
    with open_binary(path) as file:
        content = file.read(table.MAX_BYTES + 1 if path.suffix.lower() == ".gz" else -1)
    table.check_bytes(path, len(content))
    name = encoding
    advice = "Save the file as UTF-8" + (", or name its `encoding=`" if can_name_encoding else "")
    if name is None:
        result = chardet.detect(content, max_bytes=len(content) + 1, prefer_superset=True)
        name = result["encoding"] or "utf-8"
        if not name.lower().startswith("utf") and _is_partly_utf8(content):
            name, advice = "utf-8", "Other text in the file is UTF-8, so retype this line"
    try:
        text = content.decode(name).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"`encoding=` must be one such as utf-8. Received: {name!r}") from error
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line_number}: not text in {name}. {advice}") from error
    if "\0" in text:
        line_number = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line_number}: a NUL character, so not text in {name}")
    if not encoding and not name.lower().startswith("utf") and not content.isascii():
        sample = next((word for word in text.split() if not word.isascii()), "")[:30]
        message = "%s: read as %s, which gives %r. If that is wrong: %s"
        logger.warning(message, path, name, sample, advice)
    return text


def _is_partly_utf8(content: bytes) -> bool:
    runs = re.findall(rb"[\x80-\xff]+", content)
    valid_count = sum("\ufffd" not in run.decode(errors="replace") for run in runs)
    return valid_count > _MAX_UTF8_FRACTION * len(runs)
