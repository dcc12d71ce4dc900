"""What all corpus builders share: finding the files, and storing examples with TFDS."""

import abc
import functools
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from iarnn_keras.datasets.sources import Download, download_files, read_source
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example
from iarnn_keras.io.files import PathLike, get_cache_directory


class Corpus(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A TFDS builder of questions with their candidates. A subclass supplies `parse`.

    Args:
        source: The corpus's archive or directory. By default it is downloaded.
        data_dir: Where TFDS prepares the data. By default a cache directory named after the files'
            content, so that a changed source is prepared again.
        **kwargs: Passed to `tfds.core.GeneratorBasedBuilder`.
    """

    VERSION = tfds.core.Version("1.0.0")
    HOMEPAGE: ClassVar[str]
    DOWNLOADS: ClassVar[tuple[Download, ...]]
    FILES: tuple[str, ...]
    SPLITS: tuple[str, ...]
    TRAIN_SPLIT: ClassVar[str] = "train"

    def __init__(
        self, *, source: PathLike | None = None, data_dir: PathLike | None = None, **kwargs: Any
    ) -> None:
        self._source = source
        if data_dir is None:
            content = hashlib.sha256("\0".join(self.texts.values()).encode()).hexdigest()
            data_dir = get_cache_directory() / "corpora" / content[:16]
        super().__init__(data_dir=data_dir, **kwargs)

    @functools.cached_property
    def texts(self) -> Mapping[str, str]:
        """The text of each of `FILES`."""
        source = download_files(self.name, self.DOWNLOADS) if self._source is None else self._source
        return read_source(source, self.FILES)

    @abc.abstractmethod
    def parse(self, split: str) -> Iterable[Any]:
        """Reads one of `SPLITS` from `texts`: as examples, unless `_get_features` is overridden."""

    def load_examples(self, split: str) -> list[Example]:
        """Returns one split of the prepared corpus."""
        if split not in self.SPLITS:
            raise InputError(f"{self.name} has the splits {self.SPLITS}. Received: {split!r}")
        return [self._to_example(record) for record in self._read_records(split)]

    def load_training_examples(self, split: str = "") -> list[Example]:
        """Returns one of the training splits: by default, the usual one."""
        choices = [name for name in self.SPLITS if name.startswith("train")]
        if split and split not in choices:
            raise InputError(f"`train_split` must be one of {choices}. Received: {split!r}")
        return self.load_examples(split or self.TRAIN_SPLIT)

    def load_test_splits(self) -> dict[str, list[Example]]:
        """Returns every test split."""
        return {name: self.load_examples(name) for name in self.SPLITS if name.startswith("test")}

    def _read_records(self, split: str) -> Iterator[dict[str, Any]]:
        in_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
        return self.as_dataset(split, read_config=in_order).as_numpy_iterator()

    def _to_example(self, record: Mapping[str, Any]) -> Example:
        candidates = [text.decode() for text in record["candidates"]]
        return Example(record["question"].decode(), candidates, record["labels"].tolist())

    def _get_features(self) -> dict[str, Any]:
        return {
            "question": tfds.features.Text(),
            "candidates": tfds.features.Tensor(shape=(None,), dtype=np.str_),
            "labels": tfds.features.Tensor(shape=(None,), dtype=np.float32),
        }

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(self._get_features()),
            homepage=self.HOMEPAGE,
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {split: self._generate_examples(split) for split in self.SPLITS}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        examples = list(self.parse(split))
        if not examples:
            raise InputError(f"{self._source}: the {split} split of {self.name} has no questions")
        for key, example in enumerate(examples):
            yield key, {name: getattr(example, name) for name in self._get_features()}


def filter_clean(examples: list[Example]) -> list[Example]:
    """Keeps the questions that have both a positive and a negative."""
    return [example for example in examples if example.right and example.has_negative]
