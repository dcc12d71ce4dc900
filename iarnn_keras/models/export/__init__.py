"""Exports a ranker as a SavedModel for TF Serving, or as a LiteRT file."""
