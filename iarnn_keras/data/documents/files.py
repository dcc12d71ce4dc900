"""Lists the documents in a directory, and reads each in the format that its suffix names."""

import collections
import glob
import itertools
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from iarnn_keras.data.documents.blocks import Block
from iarnn_keras.data.documents.plain_text import read_plain_text
from iarnn_keras.errors import InputError
from iarnn_keras.io.files import PathLike

MAX_FILE_BYTES, MAX_PDF_BYTES, MAX_FILES = 50 * 10**6, 500 * 10**6, 200_000
_MARKDOWN, _HTML = (".md", ".markdown", ".mdx"), (".html", ".htm", ".xhtml")
SUFFIXES = (*_MARKDOWN, ".txt", ".rst", *_HTML, ".pdf")
_SPHINX_SOURCES = "_sources"  # It holds a second copy of each page, which would compete with it.
_OFFICE_SUFFIXES = ".doc", ".docx", ".odt", ".rtf", ".pptx", ".xlsx", ".epub"


class Listing(NamedTuple):
    """The result of a scan."""

    versions: dict[str, str]  # each document's `get_version`, by its path relative to the root
    problems: list[str]  # messages about what was left out


class DocumentFiles:
    """The documents that a directory, a file or a glob pattern names.

    Attributes:
        root: The directory that paths are relative to, as the user wrote it.
        key: An absolute form of the argument.
    """

    def __init__(self, source: PathLike) -> None:
        self._source = path = Path(source).expanduser()
        if not str(source).strip():
            raise InputError("Expected a directory, a file or a pattern. Received: an empty path")
        if path.is_dir():
            self.root, self._pattern = path, "**"
        elif path.exists():
            self.root, self._pattern = path.parent, glob.escape(path.name)
        elif glob.has_magic(str(path)):
            self.root = Path(*itertools.takewhile(lambda p: not glob.has_magic(p), path.parts))
            self._pattern = path.relative_to(self.root).as_posix()
        else:
            raise InputError(f"{path}: no such file or directory")
        self._absolute_root, self._is_file = self.root.resolve(), path.is_file()
        self.key = f"{self._absolute_root}/{self._pattern}"

    def scan(self) -> Listing:
        """Lists the documents. Raises `InputError` if there are over `MAX_FILES`."""
        listing, other_formats = Listing({}, []), collections.Counter[str]()
        names = [self._source.name] if self._is_file else self._walk(listing.problems)
        for name in names:
            suffix = name[name.rfind(".") :].lower()
            if suffix in SUFFIXES and (version := self.get_version(name)):
                listing.versions[name] = version
            elif suffix in _OFFICE_SUFFIXES:
                other_formats[suffix] += 1
            if len(listing.versions) > MAX_FILES:
                raise InputError(f"{self._source}: it has over {MAX_FILES:,} documents")
        for suffix, count in other_formats.items():
            listing.problems.append(f"{self._source}: {count} {suffix} files. Save them as PDF")
        return listing

    def get_version(self, name: str) -> str:
        """Returns the file's inode, size and times as a string, or "" if it can't be searched."""
        path = f"{self._absolute_root}/{name}"
        try:
            if stat.S_ISLNK((status := os.lstat(path)).st_mode):
                target = Path(path).resolve()
                if not (self._is_file or self._is_visible(target)):
                    return ""
                status = target.stat()
        except OSError:
            return ""
        fields = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return str(fields) if stat.S_ISREG(status.st_mode) else ""

    def get_path(self, name: str) -> str:
        """Returns a path that opens the document from the working directory."""
        return str(self.root / name)

    def get_fields(self, name: str) -> dict[str, Any]:
        """Returns the user's own fields for a result, which only records have."""
        return {}

    def read_blocks(self, name: str) -> Iterable[Block]:
        """Reads one document. Raises `InputError` or `OSError` if it can't."""
        # Imported on demand, as a command that has a cached index needs none of the parsers.
        from iarnn_keras.data.documents import html, markdown, pdf, restructured_text
        from iarnn_keras.data.readers.decoding import read_text

        path = self._absolute_root / name
        suffix = path.suffix.lower()
        if path.stat().st_size > (limit := MAX_PDF_BYTES if suffix == ".pdf" else MAX_FILE_BYTES):
            raise InputError(f"{path}: the file has over {limit // 10**6} MB")
        if suffix == ".pdf":
            return pdf.read_pdf(path)
        text = (
            read_text(path, None, can_name_encoding=False).replace("\r\n", "\n").replace("\r", "\n")
        )
        if suffix in _HTML:
            return html.read_html(text)
        if path.name.lower().endswith((".rst", ".rst.txt")):
            return restructured_text.read_restructured_text(text)
        return markdown.read_markdown(text) if suffix in _MARKDOWN else read_plain_text(text)

    def _is_visible(self, target: Path) -> bool:
        """Whether a link's target is inside the root, and not hidden."""
        if not target.is_relative_to(self._absolute_root):
            return False
        return not any(part[0] == "." for part in target.relative_to(self._absolute_root).parts)

    def _walk(self, problems: list[str]) -> Iterator[str]:
        """Yields the matching files. It enters no hidden directory, and no link to a directory."""

        def report_error(error: OSError) -> None:
            problems.append(f"{error.filename}: {error.strerror}")

        max_depth = None if "**" in self._pattern else self._pattern.count("/")
        for directory, subdirectories, names in os.walk(self._absolute_root, onerror=report_error):
            relative = Path(directory).relative_to(self._absolute_root)
            is_deepest = len(relative.parts) == max_depth
            visible = (d for d in subdirectories if d[0] != "." and d != _SPHINX_SOURCES)
            subdirectories[:] = [] if is_deepest else sorted(visible)
            prefix = "".join(f"{part}/" for part in relative.parts)
            for name in sorted(names):
                is_match = self._pattern == "**" or (relative / name).full_match(self._pattern)
                if is_match and name[0] != ".":
                    yield prefix + name
