"""Sends mixed requests to an export from many threads, and checks its scores and its memory."""

import concurrent.futures
import sys
import time

import common
import numpy as np
import systems
import workloads

EDGE_CASES = [b"", b" \t\n", b"\xff\xfe\xe6", b"\0", "😀 東京 مرحبا", "?" * 5000, "word " * 200_000]
THREADS, STAGES = 8, 10


def main():
    parser = common.create_parser(__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    arguments = parser.parse_args()
    examples = common.load_split(arguments, "wikiqa", "dev")
    calls = workloads.split_by_question(examples)
    for size, count in ((1, 600), (100, 5)):
        calls += workloads.sample_calls(examples, size, count)
    calls += [
        [(question, [answer])] for question in (*EDGE_CASES[:-1], "who") for answer in EDGE_CASES
    ] + [[]]

    score = systems.load_saved_model(systems.export_general_model())
    expected = [score(call) for call in calls]

    def compute_difference(i):
        return np.abs(score(calls[i]) - expected[i]).max(initial=0)

    rng, rows, max_error, start = np.random.default_rng(0), [], 0, time.perf_counter()
    with concurrent.futures.ThreadPoolExecutor(THREADS) as pool:
        for stage in range(1, STAGES + 1):
            size = arguments.requests // STAGES
            max_error = np.max(
                [max_error, *pool.map(compute_difference, rng.integers(len(calls), size=size))]
            )
            seconds, memory = time.perf_counter() - start, common.read_memory_mb("VmRSS")
            rows.append(
                [f"{stage * size:,}", f"{seconds:.0f}", f"{max_error:.1e}", f"{memory:.0f}"]
            )
    common.print_machine()
    texts = workloads.build_long_texts(examples, 50_000)
    long = [(f"who {i % 50}", [text]) for i, text in enumerate(texts)]
    start, batch_scores = time.perf_counter(), score(long)
    seconds, peak = time.perf_counter() - start, common.read_memory_mb()
    error = max(abs(score([long[i]])[0] - batch_scores[i]) for i in range(0, len(long), 500))
    max_error = np.max([max_error, error])
    print(
        f"{len(long):,} rows of 2.7 kB at once: {seconds:.0f} s, {peak:,.0f} MB, {error:.1e} off\n"
    )
    common.print_table(["Requests", "Seconds", "Largest score difference", "Memory, MB"], rows)
    sys.exit(0 if max_error <= 1e-4 else "The scores changed")


if __name__ == "__main__":
    main()
