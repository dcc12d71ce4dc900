"""What every cell shares: its weights, its states, and `call`."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import keras
from keras import ops

from iarnn_keras.layers.base import Shape, Tensor

Kernels = Mapping[str, Tensor]


class Cell(keras.layers.Layer):
    """A Keras RNN cell, written in three parts so that `QuestionRNN` can run it fast.

    A subclass lists its weights in `kernel_shapes`, and writes its equations in
    `project_question`, `project_input` and `step`. These get the weights as an argument, so that
    `QuestionRNN` reads each variable once, not once a step.

    In a stock `RNN`, a cell that attends has the states `[h, question]`, and never changes the
    second. Given `[h]` alone it reads with no attention.

    Args:
        units: The size of the state.
        question_dim: The size of the question vector. By default, `units`.
        return_attention: Whether to append the attention to the output, as one more column.
        kernel_initializer: Initialises the matrices. The default has largest singular value 1.
        kernel_regularizer: Penalises the matrices.
    """

    attends: ClassVar[bool] = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Cell:
        """Records a subclass's arguments for `get_config`, as Keras does for a plain layer."""
        cell = super().__new__(cls, *args, **kwargs)
        parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
        names = (p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD)
        vars(cell)["_arguments"] = dict(zip(names, args, strict=False)) | kwargs
        return cell

    def __init__(
        self,
        units: int,
        question_dim: int | None = None,
        return_attention: bool = False,
        kernel_initializer: Any = "orthogonal",
        kernel_regularizer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if units < 1:
            raise ValueError(f"`units` must be positive. Received: units={units}")
        if return_attention and not self.attends:
            raise ValueError(f"{type(self).__name__} has no attention for `return_attention`")
        if not self.attends and type(self).project_question is not Cell.project_question:
            raise ValueError(f"{type(self).__name__} would get no question: set `attends = True`")
        self.units = units
        self.question_dim = question_dim or units
        self.return_attention = return_attention
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.state_size = [units, self.question_dim] if self.attends else [units]
        self.output_size = units + 1 if return_attention else units

    def kernel_shapes(self, input_dim: int) -> Mapping[str, tuple[int, ...]]:
        """Maps each weight's name to its shape. Vectors, and names ending in "bias", start at 0."""
        raise NotImplementedError(f"{type(self).__name__} must define `kernel_shapes`")

    def project_question(self, kernels: Kernels, question: Tensor) -> Tensor:
        """Returns `step`'s `question` argument, from the `[batch, question_dim]` question."""
        return question

    def project_input(self, kernels: Kernels, inputs: Tensor) -> list[Tensor]:
        """Returns `step`'s `inputs` argument, a list of `[batch, *]`, from `[batch, input_dim]`."""
        raise NotImplementedError(f"{type(self).__name__} must define `project_input`")

    def step(
        self, kernels: Kernels, inputs: Sequence[Tensor], question: Tensor | None, state: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """Returns the next state `[batch, units]`, and the attention `[batch, 1]` or None."""
        raise NotImplementedError(f"{type(self).__name__} must define `step`")

    def run_project_input(self, kernels: Kernels, inputs: Tensor) -> list[Tensor]:
        """Calls `project_input`. Raises `ValueError` unless it returns a list."""
        terms = self.project_input(kernels, inputs)
        if not isinstance(terms, list | tuple):
            raise ValueError(f"{type(self).__name__}.project_input must return a list of tensors")
        return list(terms)

    def run_step(
        self, kernels: Kernels, inputs: Sequence[Tensor], question: Tensor | None, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Calls `step` and validates its result. An attention of None becomes 1."""
        result = self.step(kernels, inputs, question, state)
        parts: list[Tensor] = list(result) if isinstance(result, tuple | list) else [result]
        if len(parts) == 2 and parts[1] is None:
            parts[1] = ops.ones_like(state[..., :1])
        shapes = [tuple(getattr(part, "shape", ())) for part in parts]
        is_valid = len(shapes) == 2 and all(
            len(shape) == len(state.shape) and shape[-1] in (size, None)
            for shape, size in zip(shapes, (self.units, 1), strict=True)
        )
        if not is_valid:
            raise ValueError(
                f"{type(self).__name__}.step must return one state `[batch, {self.units}]`, and "
                f"the attention `[batch, 1]` or None. Received the shapes {shapes}"
            )
        return parts[0], parts[1]

    def check_question(self, question: Tensor) -> None:
        """Raises `ValueError` unless the cell attends and `question` has `question_dim` values."""
        name, size = type(self).__name__, question.shape[-1]
        if not self.attends:
            raise ValueError(f"{name} has no attention, so it takes no `question`")
        if size != self.question_dim:
            raise ValueError(
                f"The question has {size} values, not {self.question_dim}. "
                f"Pass `question_dim={size}` to {name}"
            )

    @property
    def kernels(self) -> Kernels:
        """The weights, by name."""
        return {weight.name: weight.value for weight in self.weights}

    def build(self, input_shape: Shape) -> None:
        for name, shape in self.kernel_shapes(input_shape[-1] or 0).items():
            if name.endswith("bias") or len(shape) == 1:
                self.add_weight(shape, "zeros", name=name)
                continue
            # An initializer gives the same values each time it is called, but a copy does not.
            initializer = self.kernel_initializer.clone()
            self.add_weight(shape, initializer, regularizer=self.kernel_regularizer, name=name)

    def call(self, inputs: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        kernels = self.kernels
        state, constants = states[0], states[1:]
        question = self.project_question(kernels, constants[0]) if constants else None
        terms = self.run_project_input(kernels, inputs)
        state, attention = self.run_step(kernels, terms, question, state)
        output = ops.concatenate([state, attention], axis=-1) if self.return_attention else state
        return output, [state, *constants]

    def get_config(self) -> dict[str, Any]:
        return {
            **(self._arguments if type(self).get_config is Cell.get_config else {}),
            **super().get_config(),
            "units": self.units,
            "question_dim": self.question_dim,
            "return_attention": self.return_attention,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "kernel_regularizer": keras.regularizers.serialize(self.kernel_regularizer),
        }


def check_cell(cell: Any) -> None:
    """Raises `TypeError` unless `cell` is a `Cell`. Keras's own `GRUCell` isn't one."""
    if not isinstance(cell, Cell):
        raise TypeError(f"`cell` must be an instance of `ik.layers.Cell`. Received: {cell!r}")
