"""Makes the bundled models. It is not part of the package, and needs the `pretraining` extra."""
