"""Downloads a corpus, and reads its files from an archive or a directory."""

import gzip
import hashlib
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import requests

from iarnn_keras.errors import InputError
from iarnn_keras.io.files import PathLike, get_cache_directory, write_atomically

# TFDS's own downloader has no timeout, and retries for minutes.
_TIMEOUT_SECONDS = 5


class Download(NamedTuple):
    """A remote file and its checksum."""

    url: str
    sha256: str


def download_files(corpus: str, downloads: Sequence[Download]) -> Path:
    """Downloads what isn't cached yet, and returns the single archive or the files' directory."""
    advice = f"Get {corpus} another way and pass its archive or directory as `source=`."
    if not downloads:
        raise InputError(f"{corpus} has no checked download. {advice}")
    directory = get_cache_directory() / "downloads" / corpus
    for url, sha256 in downloads:
        path = directory / url.rpartition("/")[2]
        if path.exists():
            continue
        try:
            response = requests.get(url, timeout=_TIMEOUT_SECONDS)
            response.raise_for_status()
        except requests.RequestException as error:
            cause = error if isinstance(error, requests.HTTPError) else type(error).__name__
            raise InputError(f"Can't download {url} ({cause}). {advice}") from error
        if hashlib.sha256(response.content).hexdigest() != sha256:
            raise InputError(f"{url} doesn't match its checksum. {advice}")
        with write_atomically(path) as temporary_file:
            temporary_file.write_bytes(response.content)
    return path if path.suffix == ".zip" else directory


def read_source(source: PathLike, names: Sequence[str]) -> dict[str, str]:
    """Returns the text of each named file, at any depth of a zip archive or a directory."""
    source = Path(source)
    if not source.exists():
        raise InputError(f"{source}: no such archive or directory")
    if source.is_dir():
        return {name: _read_member(source, sorted(source.rglob(name)), name) for name in names}
    if not zipfile.is_zipfile(source):
        raise InputError(f"{source}: neither a directory nor a zip archive")
    with zipfile.ZipFile(source) as archive:
        members = [zipfile.Path(archive, member) for member in archive.namelist()]
        return {
            name: _read_member(
                source, [path for path in members if f"/{path.at}".endswith(f"/{name}")], name
            )
            for name in names
        }


def _read_member(source: Path, matches: Sequence[Path | zipfile.Path], name: str) -> str:
    if len(matches) != 1:
        raise InputError(f"{source}: expected one file named {name}, found {len(matches)}")
    try:
        content = matches[0].read_bytes()
        text = (gzip.decompress(content) if name.endswith(".gz") else content).decode("utf-8-sig")
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, UnicodeError) as error:
        raise InputError(f"{matches[0]}: damaged file ({error})") from error
    return text.replace("\r\n", "\n")
