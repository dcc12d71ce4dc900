"""Resolves a model on the Hugging Face Hub, or in a local directory, to its files."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from iarnn_keras.errors import InputError, summarize_error


class _MissingFileError(InputError):
    pass


class ModelRepository:
    """A model's files, all from one commit. Offline, that is the last commit that was resolved.

    Args:
        name: A local directory, or a Hub name with an optional revision: `team/model@v2`.
        revision: A branch, tag or commit hash. Defaults to the main branch.
        **options: `cache_dir`, `local_files_only` and `token`, as in `huggingface_hub`.

    Attributes:
        name: The directory, or the Hub name without the revision.
        commit: The resolved commit hash, or None for a directory.

    Raises:
        InputError: If the model or the revision doesn't exist, or the Hub is unreachable.
    """

    def __init__(self, name: str, revision: str | None = None, **options: Any) -> None:
        self.name, self._options = name, options
        self.commit: str | None = None
        if Path(name).is_dir():
            return
        import huggingface_hub  # Slow to import, and local models don't need it.

        self.name, _, suffix = name.partition("@")
        if suffix and revision and suffix != revision:
            raise InputError(f"{name}: the name conflicts with `revision={revision!r}`")
        with self._translate_errors("resolve the revision"):
            self.commit = (
                huggingface_hub.HfApi()
                .resolve_revision(self.name, revision=revision or suffix or None, **options)
                .resolved
            )

    @property
    def version(self) -> str:
        """`name@commit`. A directory has its last modification time instead of a commit."""
        if self.commit:
            return f"{self.name}@{self.commit}"
        times = (path.stat().st_mtime_ns for path in Path(self.name).iterdir())
        return f"{self.name}@{max(times, default=0)}"

    def find_file(self, filename: str) -> Path | None:
        """Like `get_file`, but returns None if the file doesn't exist or, offline, isn't cached."""
        try:
            return self.get_file(filename)
        except _MissingFileError:
            return None

    def get_file(self, filename: str) -> Path:
        """Returns a file's local path, downloading it if necessary, or raises `InputError`."""
        if self.commit is None:
            if not (path := Path(self.name, filename)).is_file():
                raise _MissingFileError(f"{self.name}: the model has no {filename}")
            return path
        import huggingface_hub

        with self._translate_errors(f"download {filename}"):
            return Path(
                huggingface_hub.hf_hub_download(
                    self.name, filename, revision=self.commit, **self._options
                )
            )

    @contextlib.contextmanager
    def _translate_errors(self, action: str) -> Iterator[None]:
        from huggingface_hub import errors

        try:
            yield
        except errors.GatedRepoError as error:
            advice = "Accept its terms on the Hub, and run `hf auth login`"
            raise InputError(f"{self.name}: the model is gated. {advice}") from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise InputError(f"{self.name}: no such file, directory or Hub model") from error
        except Exception as error:  # The Hub client re-raises the errors of its HTTP library.
            # This base class also covers a mirror's plain 404, and an offline cache miss.
            is_missing = isinstance(error, errors.EntryNotFoundError)
            error_type = _MissingFileError if is_missing else InputError
            cause = summarize_error(error.__cause__ or error)
            raise error_type(f"{self.name}: can't {action} ({cause})") from error
