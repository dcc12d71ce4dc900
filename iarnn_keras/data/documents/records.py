"""Documents that a program passes as dicts."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from iarnn_keras.data.documents.blocks import Block
from iarnn_keras.data.documents.files import Listing
from iarnn_keras.data.documents.plain_text import read_plain_text
from iarnn_keras.errors import InputError


class DocumentRecords:
    """Dicts behind the interface of `DocumentFiles`. A record's name is its index, as a string."""

    root = Path()

    def __init__(self, records: Iterable[Mapping[str, Any]]) -> None:
        self._records: dict[str, dict[str, Any]] = {}
        for index, record in enumerate(records if isinstance(records, Iterable) else [records]):
            if not isinstance(record, Mapping) or not isinstance(record.get("text"), str):
                raise InputError(
                    f"Document {index}: expected a dict with a string as its `text`. For files, "
                    f"pass one directory or pattern. Received: {record!r:.60}"
                )
            self._records[str(index)] = dict(record)

    def scan(self) -> Listing:
        return Listing(dict.fromkeys(self._records, "1"), [])

    def get_version(self, name: str) -> str:
        return "1"

    def get_path(self, name: str) -> str:
        return str(self._records[name].get("path") or name)

    def get_fields(self, name: str) -> dict[str, Any]:
        return {
            k: v for k, v in self._records[name].items() if k not in ("text", "path", "heading")
        }

    def read_blocks(self, name: str) -> Iterator[Block]:
        if heading := self._records[name].get("heading"):
            yield Block(str(heading), None, heading_level=-1)
        yield from read_plain_text(self._records[name]["text"].replace("\r\n", "\n"))
