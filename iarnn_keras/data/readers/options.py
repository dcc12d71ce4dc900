"""The options for reading a file."""

from typing import NamedTuple

NO_COLUMN = "none"


class ReadOptions(NamedTuple):
    """The arguments of `read_examples`, which describes them."""

    question_column: str | None = None
    answer_column: str | None = None
    label_column: str | None = None
    right_label: str | float | None = None
    encoding: str | None = None

    def get_column(self, role: str) -> str | None:
        """Returns the column name that the user passed for `role`."""
        return getattr(self, f"{role}_column", None)
