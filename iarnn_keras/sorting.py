"""Selects the indices of the largest values."""

import numpy as np

_MIN_PARTITION_SIZE = 256  # Fewer values are faster to sort than to partition first.


def find_top_k(values: np.ndarray, top_k: int | None = None) -> np.ndarray:
    """Returns the indices of a vector's largest values, largest first. Ties keep their order."""
    if top_k and len(values) > max(_MIN_PARTITION_SIZE, top_k):
        indices = np.flatnonzero(values >= np.partition(values, -top_k)[-top_k])
        return indices[(-values[indices]).argsort(kind="stable")[:top_k]]
    return (-values).argsort(kind="stable")[:top_k]
