import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from iarnn_keras.inference.micro_batches import _limit_threads
from iarnn_keras.server import scheduler


@given(
    st.lists(st.lists(st.integers(1, 15), min_size=1, max_size=20), max_size=6), st.integers(1, 3)
)
def test_each_item_is_processed_once_and_in_order(requests, worker_count):
    async def submit_all():
        queue = scheduler.Scheduler(
            lambda work: [items[part] for items, part in work], 10, worker_count
        )
        return await asyncio.gather(*(queue.submit(costs, costs) for costs in requests))

    assert [
        [item for part in parts for item in part] for parts in asyncio.run(submit_all())
    ] == requests


def test_small_requests_overtake_large_ones_and_cancelled_work_is_dropped(monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_QUEUED_REQUESTS", 4)
    calls, permits = [], threading.Semaphore(0)

    def record_call(work):
        calls.append([name for name, _ in work])
        permits.acquire()
        return work

    async def submit_all():
        queue = scheduler.Scheduler(record_call, budget=10)
        costs = {"large": [5] * 6, "cancelled": [5] * 100, "a": [1], "b": [1], "rejected": [1]}
        tasks = {}
        for name in costs:
            tasks[name] = asyncio.create_task(queue.submit(name, costs[name]))
            await asyncio.sleep(0.02)
        tasks["cancelled"].cancel()
        permits.release(100)
        with pytest.raises(scheduler.QueueFullError):
            await tasks["rejected"]
        await tasks["large"]

    asyncio.run(submit_all())
    assert calls == [["large"], ["large"], ["a", "b"], ["large"]]


def test_lone_request_runs_on_all_workers_with_one_core_each():
    barrier = threading.Barrier(2, timeout=10)

    def wait_for_other_worker(work):
        barrier.wait()
        return [(items, _limit_threads(2)) for _, items in work]

    queue = scheduler.Scheduler(wait_for_other_worker, budget=12, worker_count=2)
    assert asyncio.run(queue.submit(None, [1] * 8)) == [(slice(0, 4), 1), (slice(4, 8), 1)]


def test_error_reaches_its_requests_and_later_ones_succeed():
    async def submit_all():
        queue = scheduler.Scheduler(lambda work: [1 / number for number, _ in work], budget=1)
        return await asyncio.gather(
            queue.submit(0, [1]), queue.submit(2, [1]), return_exceptions=True
        )

    error, result = asyncio.run(submit_all())
    assert isinstance(error, ZeroDivisionError) and result == [0.5]
