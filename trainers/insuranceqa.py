"""Trains on InsuranceQA V1, or with `--dataset insuranceqa/v2-500` on V2. See `iarnn train`."""

from iarnn_keras.cli.main import launch

if __name__ == "__main__":
    launch("train", "--dataset=insuranceqa")
