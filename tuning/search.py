"""Searches for settings. It takes the flags of `iarnn tune`."""

from iarnn_keras.cli.main import launch

if __name__ == "__main__":
    launch("tune")
