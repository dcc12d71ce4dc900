"""The package metadata that the full and the lite install share."""

import runpy
from pathlib import Path

from setuptools import find_packages

INFERENCE_REQUIREMENTS = [
    "absl-py>=2.1",
    "ai-edge-litert>=2.5.1",
    "arro3-io>=0.9.1",
    "bm25s>=0.3.19",
    "chardet>=7.4.3",
    "huggingface-hub>=2.4",
    "markdown-it-py>=3.0",
    "numpy>=2.3.2",
    "openpyxl>=3.1",
    "pypdfium2>=5.16",
    "pystemmer>=3.1",
    "python-calamine>=0.12",
    "regex>=2026.4.4",
    "tqdm>=4.66",
]
SERVE_REQUIREMENTS = [
    "prometheus-client>=0.23",
    "starlette>=0.37.2",
    "httptools>=0.7.1",
    "uvicorn>=0.38",
    "uvloop>=0.22.1; sys_platform != 'win32'",
]


def get_package_arguments(root: Path) -> dict[str, object]:
    """Returns the arguments of `setup`, given the relative path of the repository."""
    return {
        "version": runpy.run_path(str(root / "iarnn_keras/version.py"))["__version__"],
        "description": "Inner Attention RNNs for answer selection, in Keras 3",
        "long_description": (root / "README.md").read_text(encoding="utf-8"),
        "long_description_content_type": "text/markdown",
        "license": "Apache-2.0",
        "license_files": ["LICENSE"],
        "python_requires": ">=3.14",  # TensorFlow and LiteRT have no build for 3.15 yet.
        "packages": find_packages(str(root), include=["iarnn_keras*"]),
        "package_dir": {"iarnn_keras": (root / "iarnn_keras").as_posix()},
        "package_data": {"": ["py.typed", "*.csv", "templates/*", "general/*", "multilingual/*"]},
        "entry_points": {"console_scripts": ["iarnn = iarnn_keras.cli.main:launch"]},
    }
