"""Imports modules after a library is imported, which registers their classes with that library.

`wrapt` has such hooks too, but importing it would add a third to the start-up time.
"""

import contextlib
import importlib
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any


def import_after(library: str, modules: Sequence[str]) -> None:
    """Imports `modules` now if `library` is imported already, or else as soon as it is."""
    finder = _PostImportFinder(library, modules)
    if library in sys.modules:
        finder.import_modules()
    else:
        sys.meta_path.insert(0, finder)


class _PostImportFinder:
    def __init__(self, library: str, modules: Sequence[str]) -> None:
        self._library, self._modules = library, modules

    def find_spec(self, name: str, *arguments: Any) -> Any:
        """Returns the other finders' spec for the library, whose loader then runs the hook."""
        if name != self._library:
            return None
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (f.find_spec(name, *arguments) for f in finders)), None)
        if spec and spec.loader:
            exec_library = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                exec_library(module)
                if module.__name__ == name:  # A loader may be shared.
                    self.import_modules()

            spec.loader.exec_module = exec_module
        return spec

    def import_modules(self) -> None:
        # A lite install may be beside Keras without TensorFlow, and must not break its import.
        with contextlib.suppress(ModuleNotFoundError):
            for module in self._modules:
                importlib.import_module(module)
