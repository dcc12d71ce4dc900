"""Each command's flags, with its help as the docstring. The module of the same name runs it."""

from absl.flags import DEFINE_multi_string, FlagValues

from iarnn_keras import config
from iarnn_keras.cli import flag_groups as groups
from iarnn_keras.cli.flag_groups import define_flag


def define_demo(values: FlagValues) -> None:
    """Answer new questions from a small model-written FAQ, then train on it and export."""
    groups.define_output(values, "The directory to write. By default, a new one under runs/.")
    groups.define_settings(values)


def define_rank(values: FlagValues) -> None:
    """Rank answers for one question, or for a stream of JSON Lines.

    If --answers has questions too, it is an FAQ, and its entries are ranked as a bot does.

    Without --question, each line of standard input is {"question": ..., "candidates": [...]}, or
    has a "query" and "documents". It gets a line with its other fields, "ranking" and
    "has_answer", or with an "error". With --answers, a line may leave the candidates out. A line
    may set "top_k", "threshold", "where", "rank_fusion", "max_tokens_per_doc" and
    "max_chunks_per_doc". An FAQ's reply also has a "status" and "suggestions".
    """
    groups.define_model(values)
    groups.define_thread_count(values)
    define_flag(values, "question", "The question. Without it, JSON Lines are read from stdin.")
    define_flag(values, "top_k", "How many answers to give. By default, all.", value_type=int)
    define_flag(values, "rank_fusion", "Fuse the model's order with the candidates' own.", False)
    define_flag(values, "max_answer_tokens", "How much of a candidate to read.", value_type=int)
    help = "COLUMN=VALUE: only the FAQ's rows that have it. Repeat it for more columns or values."
    DEFINE_multi_string("where", None, help, flag_values=values)
    groups.define_faq(values, "An FAQ, a .txt file with an answer a line, or a table of answers.")


def define_search(values: FlagValues) -> None:
    """Answer questions from a directory of Markdown, text, reStructuredText, HTML and PDF files.

    It prints the best passages, each with its answering sentence highlighted. Without --question,
    a terminal asks for questions. Otherwise each line of standard input is {"question": ...}, with
    any "top_k" and "threshold", and gets a line with "ranking" and "has_answer".
    """
    groups.define_documents(values)
    define_flag(values, "question", "The question.")
    define_flag(values, "top_k", "How many passages to give.", 3)
    groups.define_threshold(values)
    groups.define_model(values)
    groups.define_thread_count(values)


def define_serve(values: FlagValues) -> None:
    """Serve rerank requests over HTTP, and questions to an FAQ or to documents.

    It listens on loopback. For another --host, set IARNN_API_KEY: clients' bearer token. The FAQ is
    reloaded when its file changes, and on SIGHUP. The documents' index follows their changes.
    """
    groups.define_model(values)
    groups.define_thread_count(values)
    groups.define_faq(values, "An FAQ to answer from, at /ask.")
    groups.define_documents(values)
    define_flag(values, "query_log", "A .jsonl file to append users' queries to. By default, none.")
    define_flag(values, "host", "The address to listen on.", "127.0.0.1")
    define_flag(values, "port", "The port, or 0 for any free one.", 8000)


def define_train(values: FlagValues) -> None:
    """Fine-tune a ranker on your files or a public corpus, evaluate it, and export it."""
    groups.define_data(values)
    groups.define_output(values, "The run directory. By default, a new or unfinished one in runs/.")
    define_flag(
        values,
        "strategy",
        "`mirrored` for this machine's devices, or `multi_worker` for the cluster in TF_CONFIG.",
    )
    groups.define_settings(values)


def define_evaluate(values: FlagValues) -> None:
    """Score a model on labelled data, an FAQ's bot or a search, beside BM25 or your first stage.

    With --documents, --test has a `question` and a `path` column. A blank path means no answer.
    """
    groups.define_documents(values)
    groups.define_threshold(values)
    define_flag(
        values, "task", "`rerank`, `faq`, or `auto` to infer it from the data.", config.AUTO
    )
    groups.define_model(values)
    groups.define_test_data(values, split="test")
    define_flag(values, "answers", "The FAQ, or all the answers, that --test's questions are for.")
    define_flag(values, "rank_fusion", "Fuse the model's order with the baseline's.", False)
    define_flag(
        values, "precision", "The precision to give the threshold for.", config.Config.precision
    )
    groups.define_output(values, "A directory for metrics, a chart, per-question and TREC files.")


def define_explain(values: FlagValues) -> None:
    """Show the attention on each token of an answer, and each word's effect on the score."""
    groups.define_model(values)
    define_flag(values, "question", "The question.")
    define_flag(values, "answer", "The answer to explain.")


def define_teach(values: FlagValues) -> None:
    """Have a teacher score pairs, and write lists that `iarnn train` distills from.

    Pass --train. Or, with no labels at all, pass --questions with --answers. The same command
    resumes.
    """
    define_flag(values, "train", "Questions with candidates, labelled or not.")
    define_flag(values, "questions", "A .txt file with a question a line, or a table of them.")
    define_flag(values, "answers", "The answers to mine candidates from. By default, --train's.")
    define_flag(values, "output", "The JSON Lines file to write.")
    groups.define_output(values, "Instead of --output, a directory for shards.")
    define_flag(values, "teacher_candidates", "BM25 matches to add.", config.TEACH_CANDIDATES)
    define_flag(values, "teacher", "A cross-encoder or a sentence encoder.", config.CROSS_ENCODER)
    groups.define_reading(values)


def define_tune(values: FlagValues) -> None:
    """Search for the settings with the best dev metric, and write the best trial's run directory.

    It searches --variant, --units, --dropout, --learning_rate, --loss, --margin and
    --occam_strength. Pass one to pin it. The first trial is the recipe itself.
    """
    groups.define_data(values)
    groups.define_output(values)
    define_flag(values, "max_trials", "How many trials to run.", config.SEARCH_TRIALS)
    define_flag(values, "algorithm", "random, bayesian or hyperband.", config.SEARCH_ALGORITHM)
    groups.define_settings(values)


def define_analyze(values: FlagValues) -> None:
    """Compare where several models' attention goes, as the paper does.

    With data, it measures attention against position in the answer, and for Occam variants the
    penalty's strength by question word. With --question and --answer, it draws heat maps.
    """
    define_flag(
        values,
        "models",
        "Run directories or .keras files, with commas between them.",
        config.GENERAL,
    )
    groups.define_test_data(values, split="dev")
    define_flag(values, "question", "The question for heat maps.")
    define_flag(values, "answer", "The answer for heat maps.")
    groups.define_output(values, "The directory for the charts and the heat maps.")


def define_export(values: FlagValues) -> None:
    """Write a model as the next version directory for TF Serving, or as a LiteRT file."""
    groups.define_model(values)
    define_flag(values, "format", "`saved_model`, or `litert` for model.tflite.", "saved_model")
    groups.define_output(values, "TF Serving's base path, or the directory for model.tflite.")
    groups.define_faq(values, "An FAQ to put in the export, for the `ask` signature.")


COMMANDS = {
    "demo": define_demo,
    "search": define_search,
    "rank": define_rank,
    "serve": define_serve,
    "train": define_train,
    "evaluate": define_evaluate,
    "explain": define_explain,
    "teach": define_teach,
    "tune": define_tune,
    "analyze": define_analyze,
    "export": define_export,
}
