"""Timeouts, shutdown, reloading and the query log."""

import contextlib
import json
import os
import re
import signal
import socket
import time

import pytest
import requests

import iarnn_keras as ik
from iarnn_keras.json_api import Request, ask_faq
from iarnn_keras.server.query_log import QueryLog
from iarnn_keras.server.reloading import FaqReloader
from tests.server.support import DOCUMENTS, QUERY, run_server, wait_until
from tests.support import DEMO_FAQ

HEAD = "POST /v2/rerank HTTP/1.1\r\nHost: localhost\r\n"
HEAD += "Content-Type: application/json\r\nContent-Length: {}\r\n\r\n"
FAQ = "question,answer\nIs there parking?,Behind the shop.\nCan I cancel?,Within a day.\n"


def send_bytes(server, text):
    connection = socket.create_connection(server.address, timeout=30)
    connection.sendall(text.encode())
    return connection


def send_documents(server, documents):
    body = json.dumps({"query": QUERY, "documents": documents, "top_n": 1})
    return send_bytes(server, HEAD.format(len(body)) + body)


def read_until_closed(connection):
    with connection, contextlib.suppress(ConnectionResetError):
        return connection.makefile("rb").read()
    return b""


def get_text(server, path):
    return requests.get(server.url + path, timeout=30).text


def test_stalled_connections_are_closed_and_do_not_block_others():
    setup = (
        "from iarnn_keras.server import protocol\n"
        "protocol.TIMEOUT_SECONDS, protocol.TimeoutProtocol.max_connections = 1, 20"
    )
    with run_server(key="", setup=setup) as server:
        stalled = [
            send_bytes(server, text) for text in ("", "POST /v2", HEAD.format(99) + "{") * 10
        ]
        assert '"ok"' in get_text(server, "/health")
        assert list(map(read_until_closed, stalled)) == [b""] * 30


def test_disconnect_drops_work_and_sigterm_answers_complete_requests():
    with run_server(key="") as server:
        with send_documents(server, ["a. " * 300] * 10_000):
            wait_until(lambda: 'depth{queue="rerank"} 1' in get_text(server, "/metrics"))
        wait_until(lambda: 'status="499"' in get_text(server, "/metrics"))
        assert 'depth{queue="rerank"} 0' in get_text(server, "/metrics")
        half_sent = send_bytes(server, HEAD.format(99))
        complete = send_documents(server, DOCUMENTS * 1000)
        server.process.terminate()
        assert read_until_closed(complete).startswith(b"HTTP/1.1 200")
        assert server.process.wait(30) == 0 and not read_until_closed(half_sent)


def test_request_that_outlasts_the_shutdown_timeout_gets_503():
    setup = "from iarnn_keras.server import runner; runner.SHUTDOWN_TIMEOUT_SECONDS = 0"
    with run_server(key="", setup=setup) as server:
        connection = send_documents(server, ["a. " * 300] * 10_000)
        wait_until(lambda: 'depth{queue="rerank"} 1' in get_text(server, "/metrics"))
        server.process.terminate()
        assert read_until_closed(connection).startswith(b"HTTP/1.1 503")
        server.process.wait(30)


def test_faq_reloads_on_change_and_on_sighup(tmp_path):
    (path := tmp_path / "faq.csv").write_text(FAQ)

    def get_health():
        assert requests.post(
            f"{server.url}/ask", json={"question": "can i cancel"}, timeout=30
        ).json()["has_answer"]
        health = json.loads(get_text(server, "/health"))
        return health["faq_entries"], health["faq_stale"]

    with run_server(f"--answers={path}", key="") as server:
        path.write_text(f"{FAQ}Do you deliver?,On weekdays.\n")
        wait_until(lambda: get_health() == (3, False))
        path.write_text(FAQ[:-5])
        wait_until(lambda: get_health() == (3, True))
        assert "iarnn_faq_reload_failures_total 1" in get_text(server, "/metrics")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: get_health() == (2, False))


@pytest.fixture
def reloader(tmp_path, reranker):
    (path := tmp_path / "faq.csv").write_bytes(DEMO_FAQ.read_bytes())
    return FaqReloader(path, lambda: ik.Faq(path, reranker))


@pytest.mark.parametrize(
    ("edit", "is_loaded"),
    [
        (lambda text: text.replace("order", "purchase"), True),
        (lambda text: text.rstrip(), True),
        (lambda text: "".join(text.splitlines(keepends=True)[:-3]), True),
        (lambda text: "", False),
        (lambda text: "one,two\n\0", False),
        (lambda text: text[:-9], False),
        (lambda text: "".join(text.splitlines(keepends=True)[:40]), False),
        (lambda text: "".join(text.replace("e", "é", 9).splitlines(keepends=True)[:11]), False),
        (lambda text: FAQ, False),
        (lambda text: "".join(text.splitlines(keepends=True)[::4]), True),
    ],
)
def test_only_a_complete_file_replaces_the_faq(reloader, tmp_path, caplog, edit, is_loaded):
    old = reloader.faq
    (tmp_path / "faq.csv").write_text(edit(DEMO_FAQ.read_text()))
    for _ in range(4):
        reloader.poll()
    assert (reloader.faq is not old, reloader.is_stale) == (is_loaded, not is_loaded)
    assert caplog.text.count("The old FAQ stays in service") == (not is_loaded)


def test_file_is_not_loaded_while_it_is_missing_or_open_for_writing(reloader, tmp_path):
    def count_entries():
        reloader.poll(), reloader.poll()
        return len(reloader.faq)

    count = count_entries()
    (tmp_path / "faq.csv").unlink()
    assert count_entries() == count
    with (tmp_path / "faq.csv").open("w") as file:
        print(DEMO_FAQ.read_text(), "Why?,So.", sep="", file=file, flush=True)
        assert count_entries() == count
    assert count_entries() == count + 1


def confirm_records(path, count):
    path.write_text(
        re.sub('"confirmed": false', '"confirmed": true', path.read_text(), count=count)
    )


def test_query_log_is_evaluated_once_confirmed(iarnn, tmp_path):
    (tmp_path / "faq.csv").write_text(FAQ)
    with run_server("--answers=faq.csv", "--query_log=log.jsonl", key="") as server:
        for question in ("where can i park", "cancel please", QUERY):
            requests.post(f"{server.url}/ask", json={"question": question}, timeout=30)
    flags = ["evaluate", "--test=log.jsonl", "--answers=faq.csv"]
    assert os.stat("log.jsonl").st_mode & 0o777 == 0o600  # noqa: PTH116
    assert "`confirmed` set to true" in iarnn(*flags)[2]
    confirm_records(tmp_path / "log.jsonl", 2)
    assert "2 held-out questions" in iarnn(*flags)[1]


def test_rerank_log_is_read_as_examples_and_other_files_are_not_appended_to(iarnn, tmp_path):
    with run_server("--query_log=log.jsonl", key="") as server:
        requests.post(
            f"{server.url}/rerank", json={"query": QUERY, "documents": DOCUMENTS}, timeout=30
        )
    confirm_records(tmp_path / "log.jsonl", 1)
    assert ik.read_examples("log.jsonl") == [ik.Example(QUERY, DOCUMENTS, [0, 1, 0])]
    (tmp_path / "own.jsonl").write_text("{}")
    assert "isn't a query log" in iarnn("serve", "--port=0", "--query_log=own.jsonl")[2]


def log_question(log, faq, question, where=None):
    request = Request(question, top_k=1, where=where)
    log.write_faq_reply(request, ask_faq(faq, request), faq)


def test_query_log_keeps_the_filter(bot, tmp_path):
    log = QueryLog(path := tmp_path / "log.jsonl")
    for where in (None, {"topic": "orders"}, {"topic": "no such topic"}):
        log_question(log, bot, "can i cancel my order", where)
    confirm_records(path, 3)
    assert [example.where for example in ik.read_examples(path)] == [None, {"topic": "orders"}]


def test_query_log_names_an_entry_by_its_answer_if_its_id_repeats(reranker, tmp_path):
    rows = [(1, "Is there parking?", "Yes."), (1, "Can I cancel?", "No."), (2, "Why?", "So.")]
    faq = ik.Faq([{"nr": n, "question": q, "answer": a} for n, q, a in rows], reranker)
    log = QueryLog(path := tmp_path / "log.jsonl")
    for _, question, _ in rows:
        log_question(log, faq, question)
    confirm_records(path, 3)
    assert [example.right for example in ik.read_examples(path)] == [["Yes."], ["No."], ["2"]]


def test_failed_log_write_prints_no_question_and_leaves_no_partial_line(tmp_path):
    path = tmp_path / "log.jsonl"
    setup = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))"
    with run_server(f"--query_log={path}", key="", setup=setup) as server:
        for _ in range(3):
            body = {"query": QUERY, "documents": DOCUMENTS}
            assert requests.post(f"{server.url}/rerank", json=body, timeout=30).ok
    assert json.loads(path.read_text())["question"] == QUERY


def test_record_that_a_crash_cut_short_is_skipped(bot, tmp_path):
    log = QueryLog(path := tmp_path / "log.jsonl")
    log_question(log, bot, "can i cancel my order")
    path.write_text(path.read_text() + path.read_text()[:60])
    log_question(log, bot, "where is my parcel")
    confirm_records(path, 2)
    assert len(ik.read_examples(path)) == 2


def test_api_key_may_end_in_a_newline():
    with run_server(key="secret\n") as server:
        replies = [
            requests.get(
                f"{server.url}/info", headers={"Authorization": f"Bearer {key}"}, timeout=30
            )
            for key in ("secret", "other")
        ]
    assert [reply.status_code for reply in replies] == [200, 401]
    assert list(replies[0].json()["model_type"]) == ["reranker"]


def test_h2c_upgrade_is_declined_and_the_body_is_read():
    body = json.dumps({"query": QUERY, "documents": DOCUMENTS})
    upgrade = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEA\r\nHost:"
    head = HEAD.format(len(body)).replace("Host:", upgrade)
    last_head = head.replace("Connection:", "Connection: close,")
    with run_server(key="") as server:
        connection = send_bytes(server, head + body + last_head)
        time.sleep(0.1)  # Java sends the body in a later packet.
        connection.sendall(body.encode())
        assert read_until_closed(connection).count(b"HTTP/1.1 200") == 2


def test_low_file_limit_evicts_idle_connections():
    setup = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (64, 128))"
    with run_server(key="", setup=setup) as server, contextlib.ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(socket.create_connection(server.address))
            time.sleep(0.002)
        assert requests.get(f"{server.url}/health", timeout=5).ok
