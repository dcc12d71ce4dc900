"""Shares LiteRT interpreters among threads."""

import functools
import os
import random
import threading
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


class InterpreterPool:
    """The interpreters of one flatbuffer. A forked process gets its own."""

    def __init__(self, content: bytes, resolver: OpResolverType = OpResolverType.AUTO) -> None:
        self._arguments = content, resolver
        self._pools: dict[tuple[int, int], list[LockedInterpreter]] = {}

    def choose(self, pool_size: int) -> LockedInterpreter:
        """Returns the first idle one of `pool_size` interpreters, or else a random busy one."""
        key = os.getpid(), pool_size
        if (pool := self._pools.get(key)) is None:
            pool = [LockedInterpreter(*self._arguments) for _ in range(pool_size)]
            pool = self._pools.setdefault(key, pool)
        return next((item for item in pool if not item.lock.locked()), None) or random.choice(pool)


class LockedInterpreter:
    """An interpreter that is created on first use, and serves one thread at a time.

    It is locked and not checked out of its pool, so a `KeyboardInterrupt` can't leak it.
    """

    def __init__(self, content: bytes, resolver: OpResolverType) -> None:
        self.lock = threading.Lock()
        self._content, self._resolver = content, resolver
        self._get_runner: Any = None

    def load(self) -> Any:
        """Returns a function from a signature's name to its runner."""
        if self._get_runner is None:
            interpreter = Interpreter(
                model_content=self._content,
                num_threads=1,
                experimental_op_resolver_type=self._resolver,
            )
            interpreter.allocate_tensors()
            self._get_runner = functools.cache(interpreter.get_signature_runner)
        return self._get_runner

    def run(self, name: str, inputs: dict[str, np.ndarray], is_retained: bool = True) -> Any:
        """Runs a signature. Unless `is_retained`, the interpreter's memory is then released."""
        with self.lock:
            # A call that raises leaves the interpreter in an unknown state, so it is discarded.
            get_runner, self._get_runner = self.load(), None
            outputs = get_runner(name)(**inputs)
            self._get_runner = get_runner if is_retained else None
            return outputs
