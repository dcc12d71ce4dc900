"""Resolves a model on the Hugging Face Hub, or in a local directory, to its files."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from iarnn_keras.errors import InputError, summarize_error

# A socket's timeout is in milliseconds, as a C int. The Hub client passes on any larger value.
_MAX_TIMEOUT_SECONDS = (2**31 - 1) // 1000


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

        _limit_timeouts()
        self.name, _, suffix = name.partition("@")
        if suffix and revision and suffix != revision:
            raise InputError(f"{name}: the name conflicts with `revision={revision!r}`")
        with self._translate_errors("look it up on the Hugging Face Hub"):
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

    @property
    def is_offline(self) -> bool:
        """Whether only cached files are used."""
        import huggingface_hub

        return bool(self._options.get("local_files_only")) or huggingface_hub.is_offline_mode()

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
        except errors.HFValidationError as error:
            raise InputError(f"{self.name}: no such file, directory or Hub model") from error
        except Exception as error:  # The Hub client re-raises the errors of its HTTP library.
            raise self._convert_error(error, action) from error

    def _convert_error(self, error: Exception, action: str) -> InputError:
        from huggingface_hub import errors

        # The client reports any failed request for a file as a cache miss, with this cause.
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status in (401, 403):
            return InputError(
                f"{self.name}: can't {action}, as the Hub denied access (HTTP {status}). Check "
                "the name. For a private model, run `hf auth login` or set HF_TOKEN"
            )
        if isinstance(error, errors.RepositoryNotFoundError):
            return InputError(f"{self.name}: no such file, directory or Hub model")
        message = f"{self.name}: can't {action} ({summarize_error(error.__cause__ or error)})"
        is_offline = cause is None or isinstance(cause, errors.OfflineModeIsEnabled)
        if isinstance(error, errors.EntryNotFoundError) and (status == 404 or is_offline):
            return _MissingFileError(message)
        return InputError(message)


def _limit_timeouts() -> None:
    """Lowers the timeouts from the environment to the longest that a socket accepts."""
    from huggingface_hub import constants

    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        setattr(constants, name, min(getattr(constants, name), _MAX_TIMEOUT_SECONDS))
