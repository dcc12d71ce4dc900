"""The lazy import, and the registration of classes with Keras and TFDS in either order."""

import pytest

from tests.support import ROOT, run_python

CHECK = f"""
import keras, tensorflow_datasets as tfds
keras.models.load_model({str(ROOT / "tests/saved/format-2-default.keras")!r})
assert keras.saving.get_registered_object("iarnn_keras>NDCG")
print(tfds.builder_cls("wikiqa").name)
"""


@pytest.mark.parametrize(
    "imports",
    [
        "import iarnn_keras",
        "import keras, tensorflow_datasets, iarnn_keras",
        "import iarnn_keras, tensorflow",
        "import iarnn_keras.layers.products, iarnn_keras.datasets.wikiqa",
        "import iarnn_keras.losses",
    ],
)
def test_classes_are_registered_in_any_import_order(imports):
    assert run_python("-c", imports + CHECK) == "wikiqa\n"


def test_package_import_loads_no_heavy_library():
    script = "import sys, iarnn_keras; print(sys.modules.keys() & {'numpy', 'keras', 'tensorflow'})"
    assert run_python("-c", script) == "set()\n"
