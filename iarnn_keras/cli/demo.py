"""Runs `iarnn demo`."""

from absl import flags

from iarnn_keras.cli import options, output
from iarnn_keras.faq.bot import Faq
from iarnn_keras.training.run import train
from iarnn_keras.training.run_directory import choose_run_directory

NEW_QUESTIONS = (
    "I can't remember my password, what now?",
    "Can I be refunded for a damaged parcel?",
    "how do i cancle my order",
    "Do you deliver to other countries?",
    "How are you today?",
    "What is the capital of Peru?",
)


def run(values: flags.FlagValues) -> None:
    settings = options.get_settings(values)
    faq = Faq(options.DEMO_FAQ)
    print(f"A shop's FAQ of {len(faq)} entries, with no training:")
    for question in NEW_QUESTIONS:
        best = faq.ask(question)
        reply = f"{best['answer']} (probability {best['probability']:.2f})" if best else None
        print(f"\n> {question}\n  {reply or 'No good answer'}", flush=True)

    print("\nTraining on it, which is kept only if it helps:", flush=True)
    path = choose_run_directory(values.output_dir, "demo")
    result = train(options.DEMO_FAQ, path, overwrite=values.overwrite, **settings)
    output.print_metrics(result.metrics)
    print(f"\nWrote {path}, with the export in {path / 'saved_model'}")
    print('Next, with your own file: iarnn rank --answers faq.csv --question "..." --top_k 3')
