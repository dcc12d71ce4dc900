"""Teachers, and the examples that they score. They need the `teacher` extra."""
