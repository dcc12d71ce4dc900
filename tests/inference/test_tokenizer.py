"""The Python and the TensorFlow tokenizer, against each other and against Hugging Face's."""

import dataclasses
import unicodedata

import pytest
import tensorflow as tf
import tokenizers
from hypothesis import example, given
from hypothesis import strategies as st

from iarnn_keras.hub import ModelRepository
from iarnn_keras.inference.tokenizer import get_tokenizer
from iarnn_keras.layers import Vocabulary
from iarnn_keras.layers.tokenizer import encode_texts, tokenize_groups
from tests.support import encode, get_scores

SCRIPTS = [
    "Schön, dass du da bist! Où ça? Việt Nam có nhiều món ăn ngon.",
    "Как отменить высокопревосходительство" + "я" * 40 + " заказ?",
    "Πού είναι τα βιβλία της για τους φίλους;",
    "كيف يمكنني إلغاء طلبي؟",
    "איך אני מבטל את ההזמנה?",
    "मैं अपना ऑर्डर कैसे रद्द करूँ?",
    "আমি কিভাবে অর্ডার বাতিল করব?",
    "எனது ஆர்டரை எப்படி ரத்து செய்வது?",
    "ฉันจะยกเลิกคำสั่งซื้อของฉันได้อย่างไรและต้องใช้เวลานานเท่าไร",
    "如何取消订单？注文をキャンセルできますか",
    "주문을 어떻게 취소하나요?",
    "როგორ გავაუქმო შეკვეთა? Ինչպե՞ս չեղարկել",
    f"{'ab' * 50} {'ab' * 50}c {'я' * 101} end",
]


FRAGMENTS = (
    "<b> </p> <br/> <img> tag ` &amp; &#8217; &lt; &x; \\n \\r\\n C:\\ notes.txt "
    "](/a) 👍 \ufe0f \u200d é İ Σ ß ² \u0301 \uf0b7 \ufffd ™ ° 東 \0 \x01 \xad The un ##a"
)
# TF Text has Unicode 15.1, so characters that were assigned later are left out.
CHARACTERS = st.characters(exclude_categories=["Cs", "Cn"]).filter(
    lambda character: (
        unicodedata.ucd_3_2_0.category(character) != "Cn" or 0x1F300 <= ord(character) < 0x1F650
    )
)
TEXTS = st.lists(
    st.sampled_from([*FRAGMENTS.split(" "), " ", " ", "\n", "a" * 60])
    | st.text(CHARACTERS, max_size=4)
).map("".join)


@pytest.fixture(scope="module")
def multilingual_tokens():
    path = ModelRepository("google-bert/bert-base-multilingual-cased").get_file("vocab.txt")
    return tuple(path.read_text("utf-8").rstrip("\n").split("\n"))


@pytest.fixture(scope="module", params=["general", "format 1", "cased", "accents"])
def vocabulary(request, reranker, multilingual_tokens):
    return {
        "general": reranker.scorer.vocabulary,
        "format 1": dataclasses.replace(reranker.scorer.vocabulary, plain=True),
        "cased": Vocabulary(multilingual_tokens, lowercase=False),
        "accents": Vocabulary(multilingual_tokens, keep_accents=True),
    }[request.param]


@given(st.lists(TEXTS, min_size=10, max_size=20), st.sampled_from([3, 512]))
@example(["a" * 71 + "é"], 3)  # The byte limit splits a character.
def test_python_and_tensorflow_tokenizers_agree(vocabulary, texts, limit):
    ((ids, truncated),) = tokenize_groups(vocabulary, [tf.constant(texts)], [limit])
    expected = [tensor.numpy().tolist() for tensor in (ids.values, ids.row_lengths(), truncated)]
    assert [array.tolist() for array in get_tokenizer(vocabulary).encode(texts, limit)] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("AT&amp;T caf&eacute; it&#8217;s &lt;b&gt;", "AT&T café it’s < b >"),
        ("\uf0b7Refunds take\ufffd a week", "Refunds take a week"),
        ("⯈Refunds", "⯈ Refunds"),
        (
            r"Open C:\new\notes.txt or docs\notes.txt",
            r"Open C : \ new \ notes.txt or docs \ notes.txt",
        ),
        (
            r"%APPDATA%\npm src\main\notes \newcommand{",
            r"%APPDATA% \ npm src \ main \ notes \ newcommand{",
        ),
        (r"Q:\nWhy\nnot", "Q: Why not"),
        ("the <img> tag, or <b>bold</b> text", "the < img > tag, or bold text"),
    ],
)
def test_markup_and_symbols_leave_adjoining_words_intact(reranker, text, expected):
    actual_ids, expected_ids = encode(reranker.scorer.vocabulary, [text, expected])
    assert actual_ids == expected_ids


@pytest.mark.parametrize(
    ("lowercase", "keep_accents"), [(False, False), (True, False), (True, True)]
)
def test_tokens_match_hugging_face_across_scripts(multilingual_tokens, lowercase, keep_accents):
    tokens = multilingual_tokens
    ids = {token: i for i, token in enumerate(tokens)}
    reference = tokenizers.Tokenizer(
        tokenizers.models.WordPiece(ids, unk_token="[UNK]", max_input_chars_per_word=100)
    )
    strips = lowercase and not keep_accents
    reference.normalizer = tokenizers.normalizers.BertNormalizer(
        strip_accents=strips, lowercase=lowercase
    )
    reference.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    actual = Vocabulary(tuple(tokens), lowercase, keep_accents)
    # With accents, TF Text also folds compatibility characters, such as `²` and Thai's `ำ`.
    texts = [unicodedata.normalize("NFKC", text) for text in SCRIPTS] if strips else SCRIPTS
    # `transformers` still requires a release before 1.0, which encodes without compiling.
    encoder = reference.compile() if hasattr(reference, "compile") else reference
    expected = [list(encoder.encode(text).ids) for text in texts]
    assert encode_texts(actual, tf.constant(SCRIPTS)).to_list() == expected
    assert encode(actual, SCRIPTS) == expected


@pytest.mark.parametrize(
    ("marked", "plain"),
    [
        (
            '<p>Parking is <A href="https://example.org/map">behind</a> it.</p>',
            "Parking is behind it.",
        ),
        (
            r"Hours:\n\nweekdays at seven,<br/>weekends&nbsp;at nine",
            "Hours: weekdays at seven, weekends at nine",
        ),
    ],
)
def test_markup_does_not_change_score_or_returned_text(general, marked, plain):
    first, second = get_scores(general, "Where do I park?", [marked, plain])
    assert first == pytest.approx(second, abs=1e-5)
    assert general.rank("Where?", [marked])[0]["text"] == marked
    spans = get_tokenizer(general.vocabulary).find_spans
    assert [marked[a:b] for a, b in spans(marked)] == [plain[a:b] for a, b in spans(plain)]


def test_non_html_angle_brackets_are_tokenized(general):
    assert "string" in general.explain("q", "List<String> if a<b and c>d").tokens
    assert len(general.explain("q", "a<b and c>d").tokens) == 7


def test_emoji_match_themselves(general):
    same, other = get_scores(general, "what does🚚mean", ["🚚 is on its way", "🎁 is on its way"])
    assert same > other + 1


@given(TEXTS)
def test_each_token_has_span(general, text):
    spans = get_tokenizer(general.vocabulary).find_spans(text)
    assert len(spans) == len(encode_texts(general.vocabulary, tf.constant([text])).values)
    assert all(0 <= start <= end <= len(text) for start, end in spans)
