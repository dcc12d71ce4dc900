"""Packaging of the lite install: the same package, with only the dependencies of inference."""

import runpy
from pathlib import Path

from setuptools import setup

shared = runpy.run_path("metadata.py")

setup(
    name="iarnn-keras-lite",
    **shared["get_package_arguments"](Path("..")),
    install_requires=shared["INFERENCE_REQUIREMENTS"],
    extras_require={"serve": shared["SERVE_REQUIREMENTS"]},
)
