"""`DocumentIndex`: its results, the files that it reads, and its cache."""

import concurrent.futures
import json
import os
import stat
import urllib.request

import pytest

import iarnn_keras as ik
from iarnn_keras.data.documents import files
from iarnn_keras.search.store import get_cache_file
from tests.server.support import run_server, wait_until

QUESTION, SENTENCE = "How much leave can I carry over?", "You can carry over five days of leave."
PAGES = {
    "hr/leave.md": f"# Leave\n\n## Carrying over leave\n\nLeave is booked online.\n{SENTENCE}\n",
    "travel.txt": "Trains are paid in full. Flights need a manager's approval.",
    "office.html": "<h1>Office</h1><p>The office opens at eight. Parking is free.</p>",
}


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "docs/hr").mkdir(parents=True)
    for name, text in PAGES.items():
        (tmp_path / "docs" / name).write_text(text)
    return tmp_path / "docs"


def list_names(index):
    return sorted(index.source.scan().versions)


def test_result_has_the_sentence_and_its_location(directory, reranker):
    result = ik.DocumentIndex(directory, reranker).ask(QUESTION)
    assert result.pop("probability") > 0.5 and result.pop("score")
    assert result == {
        "text": SENTENCE,
        "passage": f"Leave is booked online. {SENTENCE}",
        "path": str(directory / "hr/leave.md"),
        "heading": "Leave > Carrying over leave",
        "line": 6,
        "page": None,
        "span_start": 24,
        "span_end": 24 + len(SENTENCE),
    }


@pytest.mark.parametrize("question", ["", "the", "Who painted the office of the Pope?", "\ud800"])
def test_ask_abstains_without_an_answer(directory, reranker, question):
    assert ik.DocumentIndex(directory, reranker).ask(question) is None


@pytest.mark.parametrize(
    ("texts", "question", "expected"),
    [
        (
            ["Das Büro öffnet um acht. Es gibt 30 Urlaubstage im Jahr."],
            "Wie viel Urlaub gibt es?",
            "30",
        ),
        (["办公室八点开门。员工每年有二十天年假。"], "年假有多少天？", "二十天"),
        (["事務所は八時に開きます。駐車場は無料です。"], "駐車場は無料ですか？", "無料"),
    ],
)
def test_other_languages_need_no_argument(texts, question, expected):
    (result,) = ik.DocumentIndex([{"text": text} for text in texts]).search(question)
    assert expected in result["text"] != result["passage"]


def test_records_keep_their_fields(reranker):
    records = [{"text": "Parking is free."}, {"text": SENTENCE, "heading": "Leave", "url": "/l"}]
    result = ik.DocumentIndex(records, reranker).ask(QUESTION)
    assert (result["path"], result["heading"], result["url"]) == ("1", "Leave", "/l")


def test_hidden_binary_and_outside_files_are_skipped(directory, reranker, tmp_path, caplog):
    for path in (directory / ".git", tmp_path / "outside"):
        path.mkdir()
        (path / "secret.md").write_text("The password is swordfish.")
        (directory / f"{path.name[1:]}.md").symlink_to(path / "secret.md")
    (directory / "linked").symlink_to(tmp_path / "outside")
    (directory / "inside.txt").symlink_to("travel.txt")
    (directory / "binary.txt").write_bytes(bytes(range(256)))
    (directory / "broken.pdf").write_bytes(b"%PDF-1.4 password")
    os.mkfifo(directory / "pipe.md")
    for _ in range(2):  # The second index is read from the cache.
        caplog.clear()
        index = ik.DocumentIndex(directory, reranker)
        assert not index.search("What is the password?") and index.ask(QUESTION)
        assert "binary.txt" in caplog.text and "broken.pdf" in caplog.text
    assert list_names(index) == sorted([*PAGES, "inside.txt", "binary.txt", "broken.pdf"])


def test_file_and_pattern_select_documents(directory, reranker):
    for source, names in {"travel.txt": ["travel.txt"], "**/*.md": ["hr/leave.md"]}.items():
        assert list_names(ik.DocumentIndex(directory / source, reranker)) == names


def test_limits_and_empty_collections_are_reported(directory, reranker, monkeypatch, caplog):
    for source, message in {"none": "no such file", "*.rst": "no document with text"}.items():
        with pytest.raises(ik.InputError, match=message):
            ik.DocumentIndex(directory / source, reranker)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 70)
    assert (
        len(ik.DocumentIndex(directory, reranker)) == 2 and "leave.md: the file has" in caplog.text
    )
    monkeypatch.setattr(files, "MAX_FILES", 2)
    with pytest.raises(ik.InputError, match="over 2 documents"):
        ik.DocumentIndex(directory, reranker)


def test_search_never_returns_changed_or_deleted_text(directory, reranker):
    index, other = (ik.DocumentIndex(directory, reranker) for _ in range(2))
    path = directory / "hr/leave.md"
    times = path.stat()
    path.write_text(PAGES["hr/leave.md"].replace("five", "nine"))  # The size stays the same.
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "nine" in index.ask(QUESTION)["text"] and "nine" in other.ask(QUESTION)["text"]
    path.unlink()
    assert index.search(QUESTION) == other.search(QUESTION) == []
    assert b"nine days" not in get_cache_file(index.source.key).read_bytes()


def test_cache_is_private_and_only_changed_files_are_read(directory, reranker, monkeypatch):
    cache_file = get_cache_file(ik.DocumentIndex(directory, reranker).source.key)
    assert [stat.S_IMODE(p.stat().st_mode) for p in (cache_file, cache_file.parent)] == [
        0o600,
        0o700,
    ]
    assert len(list(directory.rglob("*"))) == len(PAGES) + 1
    (directory / "pets.md").write_text("Dogs are welcome on Fridays.")
    read_blocks, names = files.DocumentFiles.read_blocks, []
    monkeypatch.setattr(
        files.DocumentFiles, "read_blocks", lambda s, n: names.append(n) or read_blocks(s, n)
    )
    index = ik.DocumentIndex(directory, reranker)
    assert index.ask("Are dogs welcome?") and index.ask(QUESTION) and names == ["pets.md"]


def test_damaged_cache_is_rebuilt(directory, reranker):
    get_cache_file(files.DocumentFiles(directory).key).write_bytes(b"not a database" * 100)
    assert ik.DocumentIndex(directory, reranker).ask(QUESTION)["text"] == SENTENCE


def test_threads_search_while_files_change(directory, reranker):
    index = ik.DocumentIndex(directory, reranker)

    def change_and_ask(number):
        (directory / "notes.txt").write_text(f"Leave request number {number} was approved.")
        return index.ask(QUESTION)["text"]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert set(pool.map(change_and_ask, range(40))) == {SENTENCE}


def test_search_command_prints_location_and_highlights_sentence(directory, iarnn):
    (directory / "hr/leave.md").write_text(PAGES["hr/leave.md"].replace("online", "\x1b[2J"))
    status, out, _ = iarnn("search", "--documents=docs", f"--question={QUESTION}")
    assert status == 0 and out.startswith("docs/hr/leave.md:6 ") and "\x1b" not in out
    assert f"**{SENTENCE}**" in out


def test_search_command_answers_json_lines(directory, iarnn):
    bodies = [{"question": QUESTION, "id": 7}, {"question": QUESTION, "where": {"a": 1}}]
    out = iarnn("search", "--documents=docs", stdin="\n".join(map(json.dumps, bodies)))[1]
    reply, error = map(json.loads, out.splitlines())
    assert (reply["id"], reply["has_answer"], reply["ranking"][0]["text"]) == (7, True, SENTENCE)
    assert "takes only" in error["error"]


def test_evaluate_command_scores_expected_paths(directory, iarnn, tmp_path):
    rows = [f"{QUESTION},hr/leave.md", "Is parking free?,docs/travel.txt", "Who wrote Emma?,"]
    (tmp_path / "test.csv").write_text("\n".join(["Question,Path", *rows]))
    flags = "evaluate", "--documents=docs", "--test=test.csv"
    assert (
        "33.3% correct answers, 33.3% incorrect, 33.3% abstained"
        in iarnn(*flags, "--output_dir=out")[1]
    )
    metrics = json.loads((tmp_path / "out/metrics.json").read_bytes())
    assert (metrics["p_at_1"], metrics["missed"]) == (0.5, ["Is parking free?"])
    (tmp_path / "test.csv").write_text("question,path\nWhy?,hr/other.md")
    assert "test.csv, line 2: no document 'hr/other.md'" in iarnn(*flags)[2]


def test_server_gives_relative_paths_and_finds_new_files(directory):
    with run_server(f"--documents={directory}", key="") as server:

        def search(question):
            body = json.dumps({"question": question}).encode()
            request = urllib.request.Request(
                f"{server.url}/search", body, {"Content-Type": "application/json"}
            )
            with urllib.request.urlopen(request) as response:
                return json.load(response)

        assert search(QUESTION)["ranking"][0]["path"] == "hr/leave.md"
        (directory / "pets.md").write_text("Dogs are welcome on Fridays.")
        wait_until(lambda: search("Are dogs welcome?")["has_answer"])


def test_ask_answers_when_several_documents_agree(reranker):
    records = [{"text": f"{SENTENCE} {rest}"} for rest in ("", "Ask HR.", "Thanks.", "See above.")]
    assert ik.DocumentIndex(records, reranker).ask(QUESTION)["text"] == SENTENCE


def test_copies_do_not_displace_other_passages(reranker):
    records = [*[{"text": "Carry over leave: much leave."}] * 25, {"text": SENTENCE}]
    assert len(ik.DocumentIndex(records, reranker).search(QUESTION)) == 2


def test_outer_heading_tells_equal_passages_apart(tmp_path, reranker):
    for city in ("Berlin", "Paris", "Rome"):
        (tmp_path / f"{city}.md").write_text(f"# {city} office\n\n## Hours\n\nWe open at nine.")
    assert "Paris" in ik.DocumentIndex(tmp_path, reranker).ask("When does Paris open?")["path"]


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("The cafe\u0301 is shut.", "cafe"),
        ("Re\u00adfunds.", "refund"),
        ("Set max_retry.", "retry"),
    ],
)
def test_accents_soft_hyphens_and_underscores_do_not_hide_a_term(reranker, text, question):
    assert ik.DocumentIndex([{"text": text}], reranker).search(question)
