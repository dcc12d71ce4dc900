"""The Keras `Ranker`: building, loading, calibrating and exporting it."""

import keras  # noqa: F401  # First, so that its post-import hook finds no half-imported module.
