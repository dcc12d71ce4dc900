"""No command deletes or replaces a file that it didn't write."""

import pytest

import iarnn_keras as ik
from iarnn_keras.io.output_directory import MANIFEST_FILE, OutputDirectory
from tests.support import MINIMAL_FLAGS, build_toy_examples, read_files, write_pairs

SIMILAR_TEXTS = [
    "README.md",
    ".tmp-chapter1/text.md",
    "results/bm25.run",
    "results/test.run",
    "tensorboard/events.out.tfevents.00001",
    "tensorboard/unfinished/events.out.tfevents.1",
    "search/trial_notes/checkpoint.npz",
    "search/trial_9/checkpoint.npz",
    "saved_model/1/notes.txt",
    "saved_model/.tmp-x/notes.txt",
    "1/notes.txt",
    "dev.run",
    "lists-notes.txt",
]
TRAINING = ["--train=pairs.csv", "--epochs=1", *MINIMAL_FLAGS]
# Each command, with a name that it needs for itself.
COMMANDS = {
    "train": (TRAINING, "model.tflite"),
    "demo": (["--epochs=0", *MINIMAL_FLAGS], "model.keras"),
    "tune": ([*TRAINING, "--max_trials=1"], "search/trials.csv"),
    "evaluate": (["--model={run}", "--test=pairs.csv"], "test.qrels"),
    "analyze": (["--models={run}", "--test=pairs.csv"], "position.svg"),
    "teach": (["--train=pairs.csv"], "lists-00000.jsonl"),
    "export": (["--model={run}"], None),
}


def write_user_files(directory, names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(f"my own {name}")


@pytest.mark.parametrize("command", COMMANDS)
def test_commands_preserve_untracked_files(
    command, iarnn, run_dir, tmp_path, monkeypatch, no_export
):
    monkeypatch.setattr("iarnn_keras.cli.teach.teach", lambda examples, *_, **__: examples)
    write_pairs(tmp_path / "pairs.csv", build_toy_examples(10))
    flags, needed = COMMANDS[command]
    arguments = [command, *(flag.format(run=run_dir) for flag in flags), "--output_dir=out"]
    write_user_files(out := tmp_path / "out", SIMILAR_TEXTS)
    user_files = read_files(out)
    assert iarnn(*arguments)[0] == 0
    assert user_files.items() < read_files(out).items()
    if needed:
        assert iarnn(*arguments)[0] == 2
        assert iarnn(*arguments, "--overwrite")[0] == 0
        assert user_files.items() < read_files(out).items()

        write_user_files(out, [needed])
        before = read_files(out)
        status, _, err = iarnn(*arguments, "--overwrite")
        assert status == 2 and f"{needed}: iarnn didn't write this file" in err
        assert read_files(out) == before


def test_manifest_ignores_paths_outside_directory(tmp_path):
    OutputDirectory(tmp_path).write_files({"user.txt": "text"})
    (tmp_path / "inner").mkdir()
    manifest = (tmp_path / MANIFEST_FILE).read_text().replace("user.txt", "../user.txt")
    (tmp_path / "inner" / MANIFEST_FILE).write_text(manifest)
    OutputDirectory(tmp_path / "inner").delete_tracked("*")
    assert (tmp_path / "user.txt").exists()


def test_write_does_not_follow_symlink(tmp_path):
    write_user_files(tmp_path, ["user.txt"])
    (tmp_path / "metrics.json").symlink_to(tmp_path / "user.txt")
    with pytest.raises(ik.InputError, match="didn't write"):
        OutputDirectory(tmp_path).write_files({"metrics.json": "{}"})
