"""Writes to a user's directory, replacing or deleting only the files that this package wrote."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from iarnn_keras.errors import InputError
from iarnn_keras.io import files

MANIFEST_FILE = ".iarnn-written"
OVERWRITE_ADVICE = "Choose another `output_dir=`, or pass `overwrite=True`"
_HEADER = b"# iarnn_keras wrote these files. It replaces no other, and none that has changed.\n"


class OutputDirectory:
    """A directory with a manifest: the relative path and hash of each file written to it.

    A file is tracked if it matches its manifest entry. The manifest is append-only and is updated
    before a file is moved in, so a killed process leaves no written file untracked.
    """

    def __init__(self, path: files.PathLike) -> None:
        self.path = Path(path)

    def list_tracked(self, *patterns: str) -> list[str]:
        """Returns the tracked files that match a pattern: a name, optionally ending in `*`."""
        prefixes = tuple(pattern[:-1] for pattern in patterns if pattern.endswith("*"))
        return [
            name
            for name, hashes in self._read_manifest().items()
            if name in patterns or name.startswith(prefixes)
            if _hash_file(self.path / name) in hashes
        ]

    def check_available(self, names: Iterable[str], overwrite: bool = True) -> None:
        """Raises `InputError` if a file exists and is untracked, or `overwrite` is false."""
        files.check_writable(self.path)
        manifest = self._read_manifest()
        for name in names:
            path = self.path / name
            files.check_writable(path.parent)
            if not path.exists() and not path.is_symlink():
                continue
            if _hash_file(path) not in manifest.get(name, ()):
                raise InputError(
                    f"{path}: iarnn didn't write this file, or it was modified since, so it won't "
                    "be replaced. Move it, or choose another output path"
                )
            if not overwrite:
                raise InputError(
                    f"{path}: it holds earlier results. Choose another output path, or pass "
                    "`overwrite=True`"
                )

    @contextlib.contextmanager
    def stage_files(self, replace: Iterable[str] = (), commit_file: str = "") -> Iterator[Path]:
        """Yields an empty temporary directory, whose files are moved here on success.

        Args:
            replace: Patterns of tracked files to delete.
            commit_file: The file whose presence marks the others as complete. It is moved last.
        """
        with (
            files.add_path_to_disk_errors(self.path),
            files.create_temporary_directory(self.path) as staging,
        ):
            yield staging
            paths = sorted(path for path in staging.rglob("*") if path.is_file())
            staged = {path.relative_to(staging).as_posix(): path for path in paths}
            self.check_available(staged)
            self._append_to_manifest(staged)
            if commit_file:
                self.delete_tracked(commit_file)
            self._delete_files(name for name in self.list_tracked(*replace) if name not in staged)
            for name in sorted(staged, key=commit_file.__eq__):
                files.move_path(staged[name], self.path / name)

    def write_files(self, contents: Mapping[str, str | bytes], replace: Iterable[str] = ()) -> None:
        """Writes the content of each file, with text as UTF-8."""
        with self.stage_files(replace) as staging:
            write_contents(staging, contents)

    def delete_tracked(self, *patterns: str) -> None:
        """Deletes the tracked files that match, and the subdirectories that become empty."""
        self._delete_files(self.list_tracked(*patterns))

    def track_files(self, names: Iterable[str]) -> None:
        """Adds existing files to the manifest."""
        paths = {name: self.path / name for name in names}
        self._append_to_manifest({name: path for name, path in paths.items() if path.is_file()})

    def _delete_files(self, names: Iterable[str]) -> None:
        for name in list(names):
            (self.path / name).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (self.path / parent).rmdir()

    def _append_to_manifest(self, paths: Mapping[str, Path]) -> None:
        self._read_manifest()  # Raises if a user's file has the manifest's name.
        # Each entry starts with a newline, in case a full disk truncated the previous one.
        lines = "".join(f"\n{json.dumps([name, _hash_file(path)])}" for name, path in paths.items())
        with (self.path / MANIFEST_FILE).open("ab") as manifest:
            manifest.write((b"" if manifest.tell() else _HEADER) + lines.encode())

    def _read_manifest(self) -> dict[str, set[str]]:
        path = self.path / MANIFEST_FILE
        content = path.read_bytes() if path.exists() else b""
        if content and not content.startswith(_HEADER):
            raise InputError(f"{path}: iarnn needs this filename. Move the file")
        hashes: dict[str, set[str]] = {}
        for line in content.splitlines():
            with contextlib.suppress(ValueError, TypeError):
                name, digest = json.loads(line)
                # An untrusted manifest could list files outside its directory.
                if not Path(name).is_absolute() and ".." not in Path(name).parts:
                    hashes.setdefault(name, set()).add(str(digest))
        return hashes


def write_contents(directory: Path, contents: Mapping[str, str | bytes]) -> None:
    """Writes files to a directory from `OutputDirectory.stage_files`."""
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)


def _hash_file(path: Path) -> str | None:
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
