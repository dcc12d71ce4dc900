"""An `Example` takes lists as Python programs hold them, and rejects what would be misread."""

import numpy as np
import pandas
import pytest

import iarnn_keras as ik

TEXTS = ["It rains.", "Austen did."]


@pytest.mark.parametrize("kind", [tuple, np.array, lambda v: pandas.Series(v, index=[1, 0])])
def test_example_accepts_any_sequence_type(kind):
    example = ik.Example("Who?", kind(TEXTS), kind([False, True]), kind([-3, 5]))
    assert example.select([1]) == ik.Example("Who?", ["Austen did."], [1], [5])
    ((inputs, labels),) = ik.to_dataset([example])
    assert inputs["teacher_scores"].numpy().tolist() == [[-3, 5]]
    assert labels.numpy().tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("candidates", "labels", "cause"),
    [
        (TEXTS, [-1, 1], "0 for a negative.*-1"),
        (TEXTS, [0, 0.9], "0 for a negative.*0.9"),
        (TEXTS, [np.nan, 1], "0 for a negative.*nan"),
        (TEXTS, ["no", "yes"], "'no'"),
        (TEXTS, [1], "each of the 2 candidates"),
        (["It rains.", np.nan], [0, 1], "must be strings"),
        ("ab", [0, 1], "one string"),
    ],
)
def test_invalid_example_error_names_question(candidates, labels, cause):
    with pytest.raises(ik.InputError, match=f"'Who.'.*{cause}"):
        ik.Example("Who?", candidates, labels)
