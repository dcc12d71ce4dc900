import gzip
import json

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

import iarnn_keras as ik
from iarnn_keras.layers import Vocabulary
from iarnn_keras.layers.tokenizer import encode_texts
from iarnn_keras.models.embeddings import load_embeddings
from iarnn_keras.models.embeddings.hugging_face import read_input_embeddings
from iarnn_keras.models.embeddings.idf import compute_idf, count_tokens
from iarnn_keras.models.embeddings.vector_file import read_vector_file
from tests.support import MINIMAL, build_toy_examples, get_scores, run_python, run_signatures
from trainers.pretraining.static_embeddings import fit_static_embeddings

ROWS = {"cat": [1.0, 2.0], ". . .": [0.1, 0.2], "2": [3.0, -4.0]}
GLOVE = "".join(f"{word} {a} {b}\n" for word, (a, b) in ROWS.items()).encode()
UNUSUAL_TOKENS = ["[PAD]", "[UNK]", "café", "東京", "a\u2028b", "\x85", "Paris", "who", "##s"]


def write_model_directory(directory, tokens=UNUSUAL_TOKENS):
    (directory / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
    table = np.random.default_rng(0).normal(size=(len(tokens), 4)).astype("float32")
    safetensors.numpy.save_file(
        {"bert.embeddings.word_embeddings.weight": table}, directory / "model.safetensors"
    )
    return table


def encode_binary_vectors(rows, end=b"\n"):
    body = b"".join(w.encode() + b" " + np.array(v, "<f4").tobytes() + end for w, v in rows.items())
    return f"{len(rows)} 2\n".encode() + body


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE),
        ("fasttext.vec", b"3 2\n" + GLOVE.replace(b"\n", b" \n")),
        ("windows.txt", b"\xef\xbb\xbf3 2\r\n\r\n" + GLOVE.replace(b"\n", b"\r\n")),
        ("mac.txt", GLOVE.replace(b"\n", b"\r")),
        ("tabs.txt", GLOVE.replace(b" ", b"\t")),
        ("glove.txt.gz", gzip.compress(GLOVE, mtime=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_vector_files_are_read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    vocabulary, vectors, _ = read_vector_file(tmp_path / name)
    assert vocabulary.tokens == ("[UNK]", *ROWS)
    np.testing.assert_allclose(vectors[1:], list(ROWS.values()))


@pytest.mark.parametrize("end", [b"\n", b""])
def test_binary_word2vec_keeps_accents_and_first_duplicate(tmp_path, end):
    (tmp_path / "w.bin").write_bytes(
        encode_binary_vectors({"Café": [1, 2], "café": [3, 4], "cafe": [5, 6]}, end)
    )
    vocabulary, vectors, _ = read_vector_file(tmp_path / "w.bin")
    assert (vocabulary.tokens[1:], vectors[1:].tolist()) == (("café", "cafe"), [[1, 2], [5, 6]])
    assert encode_texts(vocabulary, tf.constant(["CAFÉ cafe"])).to_list() == [[1, 2]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", b"a 0.1 0.2\nb 0.3\n", "line 2"),
        ("v.txt", b"a 0.1 0.2\nb 0.3 0.4 0.5\n", "line 2"),
        ("v.txt", b"a 0.1 0.2\n\nb nan 0.4\n", "line 3"),
        ("v.txt", b"just some prose\n", "line 1"),
        ("v.txt", b"", "no vectors"),
        ("v.bin", encode_binary_vectors({"a": [1, 2], "b": [3, 4]})[:-4], "word 2 of 2"),
        ("v.txt.gz", b"not an archive", "damaged"),
    ],
    ids=range(7),
)
def test_invalid_vector_file_error_names_line(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ik.InputError, match=f"{name}.*{message}"):
        read_vector_file(tmp_path / name)


def test_model_directory_provides_table_and_casing(tmp_path):
    table = write_model_directory(tmp_path)
    vocabulary, vectors, _ = read_input_embeddings(str(tmp_path))
    assert vocabulary == Vocabulary(tuple(UNUSUAL_TOKENS), lowercase=False)
    np.testing.assert_array_equal(vectors, table)
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    assert read_input_embeddings(str(tmp_path)).vocabulary.lowercase
    options = '{"do_lower_case": true, "strip_accents": false}'
    (tmp_path / "tokenizer_config.json").write_text(options)
    vocabulary = read_input_embeddings(str(tmp_path)).vocabulary
    assert encode_texts(vocabulary, tf.constant(["CAFÉ"])).to_list() == [[2]]


def test_missing_embeddings_raise(tmp_path):
    for source, message in [(tmp_path, "vocab.txt"), (tmp_path / "glove.txt", "no such file")]:
        with pytest.raises(ik.InputError, match=message):
            load_embeddings(str(source), 8, ["a"], 0)


def test_unreachable_default_embeddings_name_the_alternatives(monkeypatch):
    def fail(*arguments, **options):
        raise OSError("No route")

    monkeypatch.setattr("huggingface_hub.HfApi.resolve_revision", fail)
    with pytest.raises(ik.InputError, match=r"Hugging Face Hub \(No route\).*`random`"):
        ik.build_ranker(examples=build_toy_examples(3), init_from="none")


def test_saved_model_file_is_self_contained_in_any_locale(tmp_path):
    write_model_directory(tmp_path)
    model = ik.build_ranker("GRU", build_toy_examples(3), **MINIMAL | {"embeddings": tmp_path})
    model.save(tmp_path / "model.keras")
    (tmp_path / "vocab.txt").unlink()
    script = (
        "import json, sys, keras, iarnn_keras; model = keras.models.load_model(sys.argv[1]);"
        "print(json.dumps([model.vocabulary.tokens, model.rank('caf\\xe9', ['Paris caf\\xe9s'])]))"
    )
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = run_python("-c", script, tmp_path / "model.keras", HF_HUB_OFFLINE="1", **ascii_locale)
    tokens, ranking = json.loads(output)
    assert tokens[: len(UNUSUAL_TOKENS)] == UNUSUAL_TOKENS
    assert ranking == model.rank("café", ["Paris cafés"])


def test_training_words_get_vectors_and_unknown_words_do_not_match(tmp_path):
    (tmp_path / "v.txt").write_bytes(GLOVE)
    train = [ik.Example("zebra?", ["Zebra stripes", "cat"], [1, 0])]
    model = ik.build_ranker("GRU", train, embeddings=tmp_path / "v.txt")
    assert model.explain("zebra", "zebra okapi").tokens == ["zebra", "[UNK]"]
    same, other = get_scores(model, "okapi", ["okapi", "cat"])
    assert same == other


@pytest.mark.parametrize("kind", ["file", "directory"])
def test_all_embedding_sources_train_and_export(tmp_path, kind):
    (tmp_path / "v.txt").write_bytes(GLOVE)
    write_model_directory(tmp_path)
    source = tmp_path / "v.txt" if kind == "file" else tmp_path
    settings = MINIMAL | {"embeddings": source, "train_embeddings": True}
    model = ik.build_ranker("GRU", build_toy_examples(9), **settings)
    before = model.word_vectors.table.numpy()
    model.compile("adam", ik.losses.Softmax())
    model.fit(ik.to_dataset(build_toy_examples(9)), verbose=0, shuffle=False)
    assert (model.word_vectors.table.numpy() != before).any()
    inputs = {"question": ["who cat"], "candidate": ["café cat person"]}
    (reply,) = run_signatures([(ik.export(model, tmp_path / "serving"), "serving_default", inputs)])
    np.testing.assert_allclose(
        reply["score"], get_scores(model, "who cat", ["café cat person"]), atol=1e-5
    )


def test_default_embeddings_use_bert_tokens_and_match_synonyms():
    vocabulary, vectors, _ = load_embeddings(ik.Config.embeddings, 128, [], 0)
    assert encode_texts(vocabulary, tf.constant(["Hello, World!"])).to_list() == [
        [7592, 1010, 2088, 999]
    ]
    car, automobile, banana = (
        vectors[vocabulary.tokens.index(w)] for w in ("car", "automobile", "banana")
    )
    assert car @ automobile > 2 * abs(car @ banana)


def test_idf_counts_each_text_once():
    idf = compute_idf(Vocabulary(("[UNK]", "a", "b", "c")), ["a a a b", "a x"])
    np.testing.assert_allclose(
        idf, [0, np.log(3 / 2.5) / np.log(6), np.log(2) / np.log(6), 1], rtol=1e-6
    )


def test_low_vocabulary_coverage_is_logged_and_words_get_own_vectors(caplog):
    load_embeddings(ik.Config.embeddings, 128, ["How do I cancel order 4711-0815?"], 0)
    assert not caplog.text
    for text in (
        "Wie storniere ich die Bestellung?",
        "如何取消订单",
        "किताब कहाँ है",
        "Как отменить заказ",
    ):
        caplog.clear()
        vocabulary, *_ = load_embeddings(ik.Config.embeddings, 128, [text], 0)
        assert "init_from='multilingual'" in caplog.text
    assert encode_texts(vocabulary, tf.constant([text])).row_lengths().numpy().tolist() == [3]


@pytest.mark.parametrize("source", ["random", ik.Config.embeddings])
def test_unspaced_script_is_tokenized_by_character(source):
    phrase = "ฉันจะยกเลิกคำสั่งซื้อของฉันได้อย่างไร" * 2 + "ภาษาไทยไม่มีช่องว่าง"
    assert len(phrase.encode()) > 256
    vocabulary, *_ = load_embeddings(source, 128, [phrase, "𐌰" * 70, "x" * 300], 0)
    (ids,) = encode_texts(vocabulary, tf.constant([phrase[5:20]])).to_list()
    assert len(ids) > 5 and vocabulary.unknown_id not in ids


def test_fitted_static_embeddings_approximate_encoder():
    rng = np.random.default_rng(0)
    vocabulary = Vocabulary(("[UNK]", *"abcdefgh"))
    truth = dict(zip(vocabulary.tokens, rng.normal(size=(9, 6)).astype("float32"), strict=True))
    texts = [" ".join(rng.choice(list("abcdefgh"), 3)) for _ in range(500)]

    def embed(inputs):
        sums = np.array([sum(map(truth.get, text.split())) for text in inputs])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    sums = count_tokens(vocabulary, texts) @ fit_static_embeddings(vocabulary, texts, embed, 6)
    centred = embed(texts) - embed(texts).mean(axis=0)
    agreement = np.corrcoef(*((matrix @ matrix.T).ravel() for matrix in (sums, centred)))[0, 1]
    assert agreement > 0.8
