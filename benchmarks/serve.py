"""Loads `iarnn serve` from the same machine, for its speed, fairness, stability and shutdown."""

import asyncio
import contextlib
import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import common
import numpy as np
import uvloop
import workloads

CONNECTIONS, ROUNDS, STAGES = 16, 3, 5
REQUESTS_PER_ROUND, REQUESTS_PER_DISCONNECT, RELOAD_SECONDS = 2000, 200, 2
FAQ = Path(__file__).parent.parent / "iarnn_keras/cli/demo_faq.csv"
EDGE_CASES = ["", " \t\n", "\0", "😀 東京 مرحبا", "?" * 5000, "word " * 20_000]


@contextlib.contextmanager
def run_server(python, faq):
    """Yields the process and its port."""
    command = [Path(python).with_name("iarnn"), "serve", "--port=0", f"--answers={faq}"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            yield server, int(re.search(r":(\d+) ", server.stdout.readline())[1])
        finally:
            server.terminate()


def encode_request(path, body):
    content = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content


async def read_reply(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
    if not head.startswith(b"HTTP/1.1 200"):
        sys.exit(f"A request failed: {body}")
    return body


async def send_requests(port, requests, connection_count=CONNECTIONS):
    """Returns each request's seconds. A plain socket leaves the most CPU to the server."""
    seconds, requests = [], iter(requests)

    async def run_client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in requests:
            start = time.perf_counter()
            writer.write(request)
            await read_reply(reader)
            seconds.append(time.perf_counter() - start)
        writer.close()

    await asyncio.gather(*(run_client() for _ in range(connection_count)))
    return seconds


def generate_requests(examples, is_mixed):
    rng, texts = np.random.default_rng(is_mixed), [t for e in examples for t in e.candidates]
    while True:
        query, kind = examples[rng.integers(len(examples))].question, rng.random() * is_mixed
        size = rng.choice([0, 1, 3, 10, 100], p=[0.02, 0.45, 0.3, 0.22, 0.01]) if is_mixed else 10
        documents = [texts[i] for i in rng.integers(len(texts), size=size)]
        if kind > 0.99:
            query, *documents = (EDGE_CASES[i] for i in rng.integers(len(EDGE_CASES), size=2))
        if 0.9 < kind < 0.995:
            yield encode_request("/ask", {"question": query})
        else:
            yield encode_request("/v2/rerank", {"query": query, "documents": documents})


def format_row(name, seconds, elapsed, server):
    latencies = (f"{1000 * value:.0f}" for value in np.percentile(seconds, [50, 99]))
    memory = (f"{common.read_memory_mb(field, server.pid):,.0f}" for field in ("VmRSS", "VmHWM"))
    return [name, f"{len(seconds) / elapsed:,.0f}", *latencies, *memory]


async def measure_throughput(servers, requests):
    """The servers take turns, on the same requests."""
    seconds, elapsed = {name: [] for name in servers}, dict.fromkeys(servers, 0)
    for _ in range(ROUNDS):
        batch = list(itertools.islice(requests, REQUESTS_PER_ROUND))
        for name, (_, port) in servers.items():
            start = time.perf_counter()
            seconds[name] += await send_requests(port, batch)
            elapsed[name] += time.perf_counter() - start
    return [
        format_row(f"10 sentences, {k}", seconds[k], elapsed[k], servers[k][0]) for k in servers
    ]


async def measure_fairness(server, port, requests, maximal_request):
    start = time.perf_counter()
    large = asyncio.create_task(send_requests(port, [maximal_request], 1))
    seconds = await send_requests(
        port, itertools.takewhile(lambda _: not large.done(), requests), 1
    )
    name = f"10 sentences, beside 10,000 documents that took {large.result()[0]:.1f} s"
    return format_row(name, seconds, time.perf_counter() - start, server)


async def measure_stability(server, port, requests, count, faq):
    """Meanwhile the FAQ's file changes, and other clients disconnect in or after their request."""
    disconnects = []

    async def disconnect(request):
        _, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(request[: len(request) // (1 + len(request) % 2)])
        writer.close()

    def interleave_events():
        last_edit = 0
        for i, request in enumerate(itertools.islice(requests, count)):
            if not i % REQUESTS_PER_DISCONNECT:
                disconnects.append(asyncio.create_task(disconnect(request)))
            if time.monotonic() > last_edit + RELOAD_SECONDS:
                last_edit = time.monotonic()
                faq.write_text(FAQ.read_text().replace("Cancel.", f"Cancel {i}."))
            yield request

    start, seconds = time.perf_counter(), await send_requests(port, interleave_events())
    await asyncio.gather(*disconnects)
    return format_row(f"{count:,} mixed", seconds, time.perf_counter() - start, server)


async def measure_shutdown(server, port, requests):
    connections = [
        await asyncio.open_connection("127.0.0.1", port) for _ in range(len(requests) + 1)
    ]
    for (_, writer), request in zip(connections, [*requests, requests[0][:-9]], strict=True):
        writer.write(request)
        await writer.drain()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
    reloads = re.search(rb"\niarnn_faq_reloads_total (\d+)", await read_reply(reader))[1].decode()
    start = time.perf_counter()
    server.terminate()
    await asyncio.gather(*(read_reply(reader) for reader, _ in connections[:-1]))
    await asyncio.to_thread(server.wait)
    print(f"The FAQ was reloaded {reloads} times. After SIGTERM, {len(requests)} complete requests")
    print(f"were answered, and the process exited in {time.perf_counter() - start:.1f} s.")


async def run_benchmark(arguments, examples, faq):
    small, mixed = (generate_requests(examples, is_mixed) for is_mixed in (False, True))
    documents = [text[:960] for text in workloads.build_long_texts(examples, 10_000)]  # about 10 MB
    maximal = encode_request("/v2/rerank", {"query": "who wrote it", "documents": documents})
    with run_server(arguments.python, faq) as current, contextlib.ExitStack() as stack:
        servers = {"this release": current}
        if arguments.previous_python:
            servers["previous release"] = stack.enter_context(
                run_server(arguments.previous_python, faq)
            )
        rows = await measure_throughput(servers, small)
        stack.close()
        rows.append(await measure_fairness(*current, small, maximal))
        for _ in range(STAGES):
            rows.append(await measure_stability(*current, mixed, arguments.requests // STAGES, faq))
        common.print_machine()
        common.print_table(["Requests", "A second", "p50 ms", "p99 ms", "MB", "Peak MB"], rows)
        await measure_shutdown(*current, list(itertools.islice(small, 200)))


def main():
    parser = common.create_parser(__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument(
        "--python", default=sys.executable, help="The server's, such as a lite venv's."
    )
    parser.add_argument("--previous_python", help="The Python of a venv with another release.")
    arguments = parser.parse_args()
    examples = common.load_split(arguments, "wikiqa", "train")
    with tempfile.TemporaryDirectory() as directory:
        uvloop.run(run_benchmark(arguments, examples, Path(shutil.copy(FAQ, directory))))


if __name__ == "__main__":
    main()
