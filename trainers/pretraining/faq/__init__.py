"""Makes the FAQ bot's files for a bundled model."""
