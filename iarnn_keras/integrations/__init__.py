"""Adapters for other frameworks. Each module imports its framework, which the user installs."""
