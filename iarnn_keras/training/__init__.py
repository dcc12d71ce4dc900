"""The input pipeline, the fit loop, checkpoints, workers and the run directory."""
