"""Runs a cell over padded tensors, with the question as a constant."""

from typing import Any

import keras
from keras import ops

from iarnn_keras.layers.base import Shape, Tensor, serializable
from iarnn_keras.layers.cells.base import check_cell


@serializable
class QuestionRNN(keras.layers.RNN):
    """A `keras.layers.RNN` that passes a question to its cell. It takes the same arguments.

    Call it without `question` to read with no attention, and the same weights. If the cell has
    `return_attention`, the output is followed by the attention, which has one axis fewer.

    Example:
        >>> from iarnn_keras.layers import WordAttentionCell
        >>> rnn = QuestionRNN(WordAttentionCell(8, return_attention=True), return_sequences=True)
        >>> states, _ = rnn(ops.ones((2, 4, 3)))
        >>> states, attention = rnn(ops.ones((2, 5, 3)), question=ops.mean(states, axis=1))
        >>> tuple(states.shape), tuple(attention.shape)
        ((2, 5, 8), (2, 5))
    """

    def __init__(self, cell: Any, **kwargs: Any) -> None:
        check_cell(cell)
        if kwargs.get("stateful"):
            raise ValueError("QuestionRNN can't be stateful. Received: stateful=True")
        super().__init__(cell, **kwargs)
        self.supports_masking = True

    def call(
        self,
        sequences: Tensor,
        question: Tensor | None = None,
        initial_state: Tensor | None = None,
        mask: Tensor | None = None,
        sequences_mask: Tensor | None = None,
    ) -> Any:
        # Keras passes the mask as `mask` to a call with one tensor, and by name otherwise.
        mask = sequences_mask if mask is None else mask
        if initial_state is None:
            initial_state = self.get_initial_state(ops.shape(sequences)[0])
        states = keras.tree.flatten(initial_state)[:1]
        if self.cell.return_attention:
            # On JAX, a masked step's output is the first state, so the two must be alike.
            states = [ops.pad(states[0], [[0, 0], [0, 1]])]
        if question is not None:
            self.cell.check_question(question)
            states.append(question)
        output, *states = keras.tree.flatten(super().call(sequences, states, mask))
        if self.cell.return_attention:
            return self._pack_outputs(
                output[..., :-1], output[..., -1], [s[..., :-1] for s in states[:1]]
            )
        return self._pack_outputs(output, None, states)

    def compute_output_shape(self, sequences_shape: Shape) -> Any:
        leading = tuple(sequences_shape[: 2 if self.return_sequences else 1])
        units = self.cell.units
        return self._pack_outputs((*leading, units), leading, [(sequences_shape[0], units)])

    def compute_mask(self, inputs: Tensor, mask: Tensor | None) -> Any:
        return self._pack_outputs(mask if self.return_sequences else None, None, [None])

    def _pack_outputs(self, output: Any, attention: Any, states: list[Any]) -> Any:
        extras = [attention] if self.cell.return_attention else []
        extras += states[:1] if self.return_state else []
        return (output, *extras) if extras else output
