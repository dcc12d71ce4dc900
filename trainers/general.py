"""Makes a general model from passages and questions. Pass --help for its flags."""

from iarnn_keras.cli.main import launch_script

if __name__ == "__main__":
    launch_script("pretraining.general_command")
