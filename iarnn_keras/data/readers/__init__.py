"""Reads users' files as examples, texts or FAQ rows. `formats.py` lists the file formats."""
