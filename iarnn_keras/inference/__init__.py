"""Scoring without TensorFlow: the `Scorer` protocol, its LiteRT implementation and its users."""
