"""Copies of a model in other processes, CPU limits, and interrupts."""

import concurrent.futures
import copy
import math
import os
import pickle
import signal
import threading

import joblib
import pytest

import iarnn_keras as ik
from iarnn_keras.inference import interpreters
from iarnn_keras.io import cpu
from tests.server.support import DOCUMENTS, QUERY
from tests.support import DEMO_FAQ, TINY, build_toy_examples

COPIERS = [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


@pytest.mark.parametrize("copy_object", COPIERS)
def test_copies_give_the_same_results(copy_object, reranker, bot, model):
    for original in (reranker, ik.Reranker(model), ik.CrossEncoder(max_length=8)):
        assert copy_object(original).rank(QUERY, DOCUMENTS) == original.rank(QUERY, DOCUMENTS)
    for faq in (bot, ik.Faq(build_toy_examples(3))):
        assert copy_object(faq).rank("who is it") == faq.rank("who is it")
    expected = bot.ask("can i cancel", where={"topic": "orders"})
    assert copy_object(bot).ask("can i cancel", where={"topic": "orders"}) == expected


def test_process_pool_and_joblib_score_as_this_process_does(reranker, bot):
    questions = [QUERY, "can i cancel my order"]
    with concurrent.futures.ProcessPoolExecutor(2) as pool:
        assert list(pool.map(bot.ask, questions)) == [bot.ask(text) for text in questions]
    jobs = (joblib.delayed(reranker.rank)(question, DOCUMENTS) for question in questions)
    assert joblib.Parallel(2)(jobs) == [reranker.rank(text, DOCUMENTS) for text in questions]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, math.inf),
        ({"cgroup": "0::/", "cpu.max": "max 100000"}, math.inf),
        ({"cgroup": "0::/", "cpu.max": "150000 100000"}, 1.5),
        ({"cgroup": "0::/a/b", "a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}, 0.5),
        (
            {
                "cgroup": "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1",
                "cpu,cpuacct/cpu.cfs_quota_us": "200000\n",
                "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            },
            2,
        ),
        (
            {"cgroup": "4:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1"},
            math.inf,
        ),
    ],
)
def test_cgroup_quota_is_read(tmp_path, files, expected):
    for name, content in files.items():
        path = tmp_path / ("proc/self" if name == "cgroup" else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    assert cpu.read_cpu_quota(tmp_path) == expected


@pytest.mark.parametrize(
    ("quota", "thread_count", "limit"), [(1.5, None, 2), (math.inf, None, 4), (math.inf, 1, 1)]
)
def test_interpreter_count_is_bounded_on_64_cores(monkeypatch, quota, thread_count, limit):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(cpu, "read_cpu_quota", lambda: quota)
    created, interpreter_class = [], interpreters.Interpreter

    def create_interpreter(**options):
        created.append(options)
        return interpreter_class(**options)

    monkeypatch.setattr(interpreters, "Interpreter", create_interpreter)
    reranker = ik.Reranker(thread_count=thread_count)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(reranker.rank, [QUERY] * 8, [DOCUMENTS * 500] * 8))
    assert reranker.scorer.thread_count == limit and 1 <= len(created) <= limit


def test_thread_count_applies_to_a_loaded_model_and_is_validated(reranker):
    assert ik.Faq(DEMO_FAQ, reranker, thread_count=7).scorer.thread_count == 7
    assert ik.CrossEncoder(reranker, thread_count=7).model.scorer.thread_count == 7
    assert reranker.scorer.thread_count != 7
    with pytest.raises(ik.InputError, match="`thread_count` must be a positive"):
        ik.Reranker(thread_count=0)


def test_interrupts_lose_no_interpreter():
    reranker, is_armed, interrupt_count = ik.Reranker(thread_count=1), False, 0
    expected = reranker.rank(QUERY, DOCUMENTS)

    def interrupt(*_):
        if is_armed:
            raise KeyboardInterrupt

    previous_handler = signal.signal(signal.SIGALRM, interrupt)
    for microseconds in range(5, 1000, 10):
        try:
            is_armed = True
            signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6)
            reranker.rank(QUERY, DOCUMENTS)
            is_armed = False
        except KeyboardInterrupt:
            is_armed, interrupt_count = False, interrupt_count + 1
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous_handler)
    results = []
    thread = threading.Thread(
        target=lambda: results.extend(reranker.rank(QUERY, DOCUMENTS)), daemon=True
    )
    thread.start()
    thread.join(30)
    assert interrupt_count and results == expected


def test_first_calls_from_several_threads_trace_the_graph_once(monkeypatch):
    scorer = ik.build_ranker(examples=build_toy_examples(3), **TINY).scorer
    traced_names, trace = [], type(scorer).trace_signature

    def record_trace(scorer, name):
        traced_names.append(name)
        return trace(scorer, name)

    monkeypatch.setattr(type(scorer), "trace_signature", record_trace)
    reranker = ik.Reranker(scorer.ranker.copy())
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        rankings = list(pool.map(reranker.rank, [QUERY] * 4, [DOCUMENTS] * 4))
    assert traced_names == ["score"] and rankings == rankings[:1] * 4
