"""Text rules that Python and the TensorFlow graph share."""
