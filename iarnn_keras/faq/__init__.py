"""The FAQ bot."""
