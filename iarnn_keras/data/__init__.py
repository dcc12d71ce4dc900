"""Training and evaluation data: readers, BM25, negative mining, splits and augmentation."""
