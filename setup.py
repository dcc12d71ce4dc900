"""Packaging of the full install. `lite/` packages the same code. Tools are in pyproject.toml."""

import runpy
from pathlib import Path

from setuptools import setup

shared = runpy.run_path("lite/metadata.py")

setup(
    name="iarnn-keras",
    **shared["get_package_arguments"](Path()),
    # To test the lower bounds, see docs/contributing.md.
    install_requires=[
        *shared["INFERENCE_REQUIREMENTS"],
        "grpcio>=1.75.1",
        # TFDS 4.9.10 imports this without declaring it.
        "importlib-resources>=6.0",
        "jinja2>=3.1",
        "keras>=3.15.1,<4",
        "keras-tuner[bayesian]>=1.4.8,<1.5",
        "markupsafe>=3.0.3",
        "matplotlib>=3.10.5",
        # TensorFlow 2.22 fails to import under NumPy 2.6.
        "numpy<2.6",
        "requests>=2.33",
        "safetensors>=0.5",
        "scipy>=1.16.1",
        # keras-tuner 1.4.8 imports this in each trial of its own tuners, without declaring it.
        "tensorboard>=2.20",
        "tensorflow>=2.22,<2.23",
        "tensorflow-datasets>=4.9.10",
        "tensorflow-serving-api>=2.22",
        "tensorflow-text>=2.22,<2.23",
    ],
    extras_require={
        "teacher": [
            "onnx>=1.20",
            "onnxruntime>=1.24.1",
            "sentence-transformers>=6.3",
            "torch",
        ],
        "pretraining": [
            "iarnn-keras[teacher]",
            "ctranslate2>=4.6.1",
            "faiss-cpu>=1.12",
            "transformers",
        ],
        "serve": shared["SERVE_REQUIREMENTS"],
        "test": [
            "iarnn-keras[serve]",
            "fpdf2",
            "jax",
            "joblib",
            "pandas",
            "pyarrow",
            "tokenizers>=0.22",
            "hypothesis",
            "pytest",
            "pytest-xdist",
            "pytrec-eval-terrier",
            "rapidfuzz",
        ],
        "lint": ["deptry", "import-linter", "mypy", "ruff"],
        "benchmarks": ["iarnn-keras[teacher]", "model2vec"],
    },
)
