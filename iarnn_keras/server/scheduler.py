"""Round-robin scheduling of micro-batches, so that a large request doesn't delay a small one."""

import asyncio
import bisect
import collections
import concurrent.futures
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from iarnn_keras.inference.micro_batches import disable_parallelism

MAX_QUEUED_REQUESTS = 1000

# A request, and the range of its items that a call processes.
Work = tuple[Any, slice]


class QueueFullError(Exception):
    """The server is at its limit of queued requests or bytes."""


@dataclasses.dataclass
class _Job:
    request: Any
    cumulative_costs: list[int]  # starts with 0
    future: asyncio.Future[list[Any]]
    results: dict[int, Any] = dataclasses.field(default_factory=dict)  # by their first index
    next_index: int = 0
    finished_count: int = 0

    @property
    def remaining_cost(self) -> int:
        return self.cumulative_costs[-1] - self.cumulative_costs[self.next_index]

    def take_items(self, budget: int) -> slice:
        """Returns the next items that fit `budget`, and at least one."""
        start, costs = self.next_index, self.cumulative_costs
        self.next_index = max(start + 1, bisect.bisect(costs, costs[start] + budget) - 1)
        return slice(start, self.next_index)

    def add_result(self, items: slice, result: Any) -> None:
        self.results[items.start] = result
        self.finished_count += items.stop - items.start
        if self.finished_count == len(self.cumulative_costs) - 1:
            self.future.set_result([self.results[start] for start in sorted(self.results)])


class Scheduler:
    """Runs a function on worker threads. The requests that wait share its next call.

    Args:
        function: Returns a result for each `Work`.
        budget: The cost of one call. A request that exceeds it goes to the end of the queue.
        worker_count: How many calls run at once.
    """

    def __init__(
        self, function: Callable[[list[Work]], Sequence[Any]], budget: int, worker_count: int = 1
    ) -> None:
        self._function, self._budget, self._worker_count = function, budget, worker_count
        self._queue = collections.deque[_Job]()
        self._threads = concurrent.futures.ThreadPoolExecutor(
            worker_count, initializer=disable_parallelism
        )
        self._running_count, self._min_cost = 0, budget // 3
        self.depth = 0  # the requests that are queued or running

    async def submit(self, request: Any, costs: Iterable[int]) -> list[Any]:
        """Returns the results for consecutive ranges of one or more items with positive costs.

        If the caller is cancelled, the items that haven't started are dropped.
        """
        if self.depth >= MAX_QUEUED_REQUESTS:
            raise QueueFullError
        job = _Job(request, list(itertools.accumulate(costs, initial=0)), asyncio.Future())
        self._queue.append(job)
        # Deferred, so that the requests that arrived together share a call.
        asyncio.get_running_loop().call_soon(self._start_calls)
        self.depth += 1
        try:
            return await job.future
        finally:
            self.depth -= 1

    def _start_calls(self) -> None:
        while self._can_start_call() and (batch := self._take_batch()):
            work = [(job.request, items) for job, items in batch]
            call = asyncio.get_running_loop().run_in_executor(self._threads, self._function, work)
            call.add_done_callback(functools.partial(self._finish_call, batch))
            self._running_count += 1

    def _can_start_call(self) -> bool:
        """Whether a worker is idle, and either all are or the queue has `_min_cost` of work."""
        if self._running_count in (0, self._worker_count):
            return not self._running_count
        totals = itertools.accumulate(job.remaining_cost for job in self._queue)
        return any(total >= self._min_cost for total in totals)

    def _finish_call(self, batch: list[tuple[_Job, slice]], call: asyncio.Future[Any]) -> None:
        self._running_count -= 1
        error = call.exception()
        for i, (job, items) in enumerate(batch):
            if job.future.done():
                continue
            if error:
                job.future.set_exception(error)
            else:
                job.add_result(items, call.result()[i])
        self._start_calls()

    def _take_batch(self) -> list[tuple[_Job, slice]]:
        """Returns the next requests that fit a call whole, or else a part of one."""
        budget, batch = self._budget, list[tuple[_Job, slice]]()
        if len(self._queue) == 1:  # A lone request is divided among the idle workers.
            idle_count = self._worker_count - self._running_count
            budget = min(budget, max(self._queue[0].remaining_cost // idle_count, self._min_cost))
        while self._queue and (not batch or self._queue[0].remaining_cost <= budget):
            if (job := self._queue.popleft()).future.done():
                continue
            cost = job.remaining_cost
            batch.append((job, job.take_items(budget)))
            budget -= cost
            if job.remaining_cost:
                self._queue.append(job)
        return batch
