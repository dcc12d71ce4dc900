"""Teachers, query generation and teacher-scored examples. The models need the `teacher` extra."""
