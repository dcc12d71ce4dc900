"""Makes the FAQ bot's files for a bundled model. Pass --help for its flags."""

from iarnn_keras.cli.main import launch_script

if __name__ == "__main__":
    launch_script("pretraining.faq.command")
