"""Runs the `iarnn` command, as `python -m iarnn_keras`."""

from iarnn_keras.cli.main import launch

if __name__ == "__main__":
    launch()
