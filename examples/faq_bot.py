"""Answers each line that you type from an FAQ, or says that it can't. It needs no training.

python examples/faq_bot.py faq.csv

With a run directory as well, it trains there once, and uses that model.
"""

import sys
from pathlib import Path

import iarnn_keras as ik

faq_file, *run_directory = sys.argv[1:]
if run_directory and not Path(*run_directory, "metrics.json").exists():
    ik.train(ik.read_examples(faq_file), *run_directory)
faq = ik.Faq(faq_file, *run_directory)
print("Ask a question. Ctrl-D ends.", file=sys.stderr)
for question in sys.stdin:
    entry = faq.ask(question)
    print(entry["answer"] if entry else "I have no answer to that.")
