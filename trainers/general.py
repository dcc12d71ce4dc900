"""Makes a general model. It takes the flags of `iarnn pretrain`."""

from iarnn_keras.cli.main import launch

if __name__ == "__main__":
    launch("pretrain")
