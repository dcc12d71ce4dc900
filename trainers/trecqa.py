"""Trains on TrecQA. It takes the flags of `iarnn train`."""

from iarnn_keras.cli.main import launch

if __name__ == "__main__":
    launch("train", "--dataset=trecqa")
