"""Makes a bundled model from the last release's general model. Pass --help for its flags."""

from iarnn_keras.cli.main import launch_script

if __name__ == "__main__":
    launch_script("pretraining.bundled_command")
