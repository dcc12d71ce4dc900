"""The recurrent layer that runs every cell."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from iarnn_keras.layers.base import Shape, Tensor, get_mask_weights, serializable
from iarnn_keras.layers.cells.base import Cell, Kernels, check_cell
from iarnn_keras.layers.scan import scan

# A loop spends more ops on its own control than on a cell, so an iteration takes several steps.
STEPS_PER_ITERATION = 2


@serializable
class QuestionRNN(keras.layers.RNN):
    """A `keras.layers.RNN` that passes a question to its cell, and reads in one or both directions.

    The question and the inputs are projected once, outside the steps. A masked step leaves the
    state as it was. Without `question` the cell reads with no attention, and the same weights.

    Args:
        cell: A `Cell`. If it has `return_attention`, the output is followed by the attention.
        bidirectional: Whether a copy of the cell, with its own weights, also reads backwards. The
            two directions' states are concatenated, and their attention is averaged.
        **kwargs: The arguments of `keras.layers.RNN`, except `stateful`.

    Call arguments:
        sequences: `[batch, time, dim]`.
        question: `[batch, question_dim]`.
        initial_state: `[batch, units]`, or a list with one for each direction.
        mask: `bool[batch, time]`.

    Returns:
        The states `[batch, time, directions · units]`, or without `return_sequences` the last.
        Then any attention, which has one axis fewer. Then, with `return_state`, each final state.

    Example:
        >>> from iarnn_keras.layers import WordAttentionCell
        >>> cell = WordAttentionCell(8, question_dim=16, return_attention=True)
        >>> rnn = QuestionRNN(cell, bidirectional=True, return_sequences=True)
        >>> states, _ = rnn(ops.ones((2, 4, 3)))
        >>> states, attention = rnn(ops.ones((2, 5, 3)), question=ops.mean(states, axis=1))
        >>> tuple(states.shape), tuple(attention.shape)
        ((2, 5, 16), (2, 5))
    """

    def __init__(self, cell: Any, bidirectional: bool = False, **kwargs: Any) -> None:
        check_cell(cell)
        if kwargs.get("stateful"):
            raise ValueError("QuestionRNN can't be stateful. Received: stateful=True")
        if bidirectional and kwargs.get("go_backwards"):
            raise ValueError("Pass either `bidirectional=True` or `go_backwards=True`")
        super().__init__(cell, **kwargs)
        self.supports_masking = True
        self.bidirectional = bidirectional
        if bidirectional:
            config = {**cell.get_config(), "name": f"backward_{cell.name}"}
            self.backward_cell = type(cell).from_config(config)

    @property
    def cells(self) -> tuple[Cell, ...]:
        """The cell of each direction."""
        return (self.cell, self.backward_cell) if self.bidirectional else (self.cell,)

    def build(self, sequences_shape: Shape) -> None:
        for cell in self.cells:
            if not cell.built:
                cell.build((sequences_shape[0], sequences_shape[2]))

    def call(
        self,
        sequences: Tensor,
        question: Tensor | None = None,
        initial_state: Any = None,
        mask: Tensor | None = None,
        sequences_mask: Tensor | None = None,
    ) -> Any:
        states = [] if initial_state is None else keras.tree.flatten(initial_state)
        if question is None and len(states) > len(self.cells):
            question = states.pop()  # as Keras's `Bidirectional` passes it
        if question is not None:
            self.cell.check_question(question)
        weights = get_mask_weights(sequences, mask, sequences_mask)
        zeros = ops.zeros((ops.shape(sequences)[0], self.cell.units), sequences.dtype)
        directions = [
            _Direction.create(cell, question, is_backward=bool(i) or self.go_backwards)
            for i, cell in enumerate(self.cells)
        ]
        carries = [
            [state, zeros[:, :1] + 1] if self.cell.return_attention else [state]
            for state in states or [zeros] * len(directions)
        ]
        if self.unroll:
            if sequences.shape[1] is None:
                raise ValueError(f"`unroll` needs a static time axis. Received: {sequences.shape}")
            results = [
                d.run(sequences, weights, c) for d, c in zip(directions, carries, strict=True)
            ]
        else:
            results = _run_loop(directions, sequences, weights, carries)

        last_carries, histories = zip(*results, strict=True)
        by_kind = list(zip(*(histories if self.return_sequences else last_carries), strict=True))
        outputs = [ops.concatenate(by_kind[0], -1) if self.bidirectional else by_kind[0][0]]
        outputs += [sum(attention) / len(attention) for attention in by_kind[1:]]
        if self.return_sequences and self.zero_output_for_mask:
            outputs = [output * weights for output in outputs]
        if self.return_sequences and self.go_backwards:  # Keras returns these in reading order.
            outputs = [ops.flip(output, 1) for output in outputs]
        attention = ops.squeeze(outputs[1], -1) if outputs[1:] else None
        return self._pack_outputs(outputs[0], attention, [carry[0] for carry in last_carries])

    def compute_output_shape(self, sequences_shape: Shape) -> Any:
        leading = tuple(sequences_shape[: 2 if self.return_sequences else 1])
        units, count = self.cell.units, len(self.cells)
        states = [(sequences_shape[0], units)] * count
        return self._pack_outputs((*leading, count * units), leading, states)

    def compute_mask(self, inputs: Tensor, mask: Tensor | None) -> Any:
        mask = mask if self.return_sequences else None
        return self._pack_outputs(mask, None, [None] * len(self.cells))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "bidirectional": self.bidirectional}

    def _pack_outputs(self, output: Any, attention: Any, states: list[Any]) -> Any:
        extras = [attention] if self.cell.return_attention else []
        extras += states if self.return_state else []
        return (output, *extras) if extras else output


# The state `[batch, units]`, and then any attention `[batch, 1]`.
Carry = list[Tensor]


class _Direction(NamedTuple):
    """A cell, with what is constant over its steps."""

    cell: Cell
    kernels: Kernels
    question: Tensor | None  # projected
    is_backward: bool

    @classmethod
    def create(cls, cell: Cell, question: Tensor | None, is_backward: bool) -> _Direction:
        kernels = {name: ops.convert_to_tensor(value) for name, value in cell.kernels.items()}
        question = None if question is None else cell.project_question(kernels, question)
        return cls(cell, kernels, question, is_backward)

    def to_reading_order(self, tensors: list[Tensor]) -> list[Tensor]:
        """Reverses axis 0 of each tensor, if this direction reads backwards."""
        return [ops.flip(tensor, 0) if self.is_backward else tensor for tensor in tensors]

    def run(self, inputs: Tensor, weights: Tensor, carry: Carry) -> tuple[Carry, list[Tensor]]:
        """Runs the cell over `[batch, steps, dim]`. Returns the last carry and every step's."""
        step_count = inputs.shape[1]
        flat_inputs = ops.reshape(inputs, (-1, inputs.shape[2]))
        terms = [
            ops.split(ops.reshape(term, (-1, step_count * term.shape[-1])), step_count, axis=1)
            for term in self.cell.run_project_input(self.kernels, flat_inputs)
        ]
        step_weights = ops.split(ops.reshape(weights, (-1, step_count)), step_count, axis=1)
        order, history = slice(None, None, -1 if self.is_backward else 1), []
        for weight, *step_terms in list(zip(step_weights, *terms, strict=True))[order]:
            updates = self.cell.run_step(self.kernels, step_terms, self.question, carry[0])
            carry = [old + weight * (new - old) for old, new in zip(carry, updates, strict=False)]
            history.append(carry)
        return carry, [
            ops.reshape(ops.concatenate(values, 1), (-1, step_count, values[0].shape[-1]))
            for values in zip(*history[order], strict=True)
        ]


def _run_loop(
    directions: Sequence[_Direction], inputs: Tensor, weights: Tensor, carries: list[Carry]
) -> list[tuple[Carry, list[Tensor]]]:
    """Like `_Direction.run` for each direction, in a loop over a dynamic time axis."""
    size, (batch_size, step_count, _) = STEPS_PER_ITERATION, ops.shape(inputs)
    chunk_count = (step_count + size - 1) // size

    def split_chunks(values: Tensor) -> Tensor:
        padded = ops.pad(values, [[0, 0], [0, chunk_count * size - step_count], [0, 0]])
        chunks = ops.reshape(padded, (batch_size, chunk_count, size, values.shape[-1]))
        return ops.transpose(chunks, (1, 0, 2, 3))

    def join_chunks(chunks: Tensor) -> Tensor:
        shape = batch_size, chunk_count * size, chunks.shape[-1]
        return ops.reshape(ops.transpose(chunks, (1, 0, 2, 3)), shape)[:, :step_count]

    def run_chunk(carries: list[Carry], chunks: list[list[Tensor]]) -> Any:
        results = (d.run(x, w, c) for d, (x, w), c in zip(directions, chunks, carries, strict=True))
        return tuple(map(list, zip(*results, strict=True)))

    chunks = [split_chunks(inputs), split_chunks(weights)]
    zeros = [
        ops.zeros((chunk_count, batch_size, size, value.shape[-1]), inputs.dtype)
        for value in carries[0]
    ]
    carries, histories = scan(
        run_chunk,
        carries,
        [d.to_reading_order(chunks) for d in directions],
        [zeros] * len(directions),
    )
    return [
        (carry, list(map(join_chunks, direction.to_reading_order(history))))
        for direction, carry, history in zip(directions, carries, histories, strict=True)
    ]
