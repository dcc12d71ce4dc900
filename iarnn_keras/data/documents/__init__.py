"""Finds documents, and reads each as headings and blocks of text."""
