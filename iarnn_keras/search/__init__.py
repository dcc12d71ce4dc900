"""Answers questions from a collection of documents."""
