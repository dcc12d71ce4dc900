"""The FAQ bot on whole messages, on opposites, and on answers that link to other entries."""

import json
from pathlib import Path

import pytest

import iarnn_keras as ik
from iarnn_keras.examples import FaqRow

CASES = Path(__file__).parent / "cases"
SHOP = json.loads((CASES / "faq_short_greeting.json").read_bytes())["entries"]


def get_answer(faq, message):
    return (faq.ask(message) or {}).get("answer")


@pytest.mark.parametrize("path", sorted(CASES.glob("faq_*.json")), ids=lambda path: path.stem)
def test_case_file_passes_nine_times_in_ten(reranker, path):
    case = json.loads(path.read_bytes())
    faq = ik.Faq(case["entries"], reranker)
    failures = [q for q in case["queries"] if get_answer(faq, q["question"]) != q["expected"]]
    assert len(failures) <= len(case["queries"]) / 10, failures


@pytest.mark.parametrize(
    ("message", "question"),
    [
        ("hello there!", "Hello"),
        ("Thank you so much!\n\nAda Byrne\nPhone: 555 0199", "Thank you"),
        (
            "Hi,<br><br>where do I get my invoice?<br>Thanks,<br>Ada",
            "Where can I download an invoice?",
        ),
        (
            "How do I track my parcel?\r\n\r\n> How do I reset my password?",
            "How do I track my order?",
        ),
        ("Hello,\nphone number?\nRegards\nAda", "What is your phone number?"),
        ("> How do I reset my password?\n\nNo. Do you sell gift cards", "Do you sell gift cards?"),
        ("Good morning! Who won the 1998 cup? Thank you", None),
    ],
)
def test_request_decides_and_small_talk_matches_only_by_itself(reranker, message, question):
    assert (ik.Faq(SHOP, reranker).ask(message) or {}).get("question") == question


def test_multilingual_bot_ignores_greeting_and_signature():
    faq, question = ik.Faq(CASES / "faq_german.csv"), "Wo finde ich meine Rechnung?"
    message = f"Guten Abend,\n\n{question}\n\nHerzliche Grüße\nAnke Roth\nTelefon: 030 555 0199"
    assert faq.ask(message) == faq.ask(f"Hallo! {question}") is not None
    assert faq.ask(message)["answer"] == faq.ask(question)["answer"]


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("How do I lock my card?", "unlocking my card"),
        ("How do I mute a channel?", "How do I unmute a channel?"),
        ("How do I log in?", "How do I log out?"),
        ("How do I turn on dark mode?", "how do I turn dark mode off"),
        ("How do I import my contacts?", "How do I export my contacts?"),
        ("I want to renew my plan", "I don't want to renew my plan"),
        ("I do not want to renew my plan", "I want to renew my plan"),
        ("Which port does SMTP use?", "which port does sftp use"),
        ("How do I lock my domain?", "My domain is locked. How do I unlock it?"),
        ("How do I cancel my plan?", "Please don't ever cancel my plan"),
        ("How do I reserve a seat?", "How do I cancel my seat?"),
        ("Do you support Ubuntu?", "Do you support Debian?"),
        ("Where is terminal A?", "Where is terminal B?"),
        ("Is there a C++ client?", "Is there a C# client?"),
        ("What does error 404 mean?", "What does error 500 mean?"),
    ],
)
def test_opposite_is_a_suggestion_and_loses_to_its_own_entry(reranker, stored, asked):
    rows = [FaqRow(stored, "Stored."), FaqRow("Where is your shop?", "On Mill Road.")]
    decision = ik.Faq(rows, reranker).decide(asked)
    assert decision.status == "ambiguous"
    assert [entry["question"] for entry in decision.suggestions] == [stored]
    assert ik.Faq(rows, reranker).ask(asked, threshold=0) is None
    assert get_answer(ik.Faq([*rows, FaqRow(f"{asked} now", "Own.")], reranker), asked) == "Own."


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        (["How do I lock or unlock my card?"], "unlock my card"),
        (["Where is the manual for the WX-300?"], "manual for the wx300"),
        (["Can I send $1,000?"], "could I send 1000 dollars"),
        (["Are dogs allowed?"], "Aren't dogs allowed?"),
        (["How do I download my invoices?"], "My invoices are not downloading"),
        (["My coupon is invalid"], "my coupon is not valid"),
        (["I don't recognise this payment"], "I can't recognise this payment"),
        (["Set a timer for 5 minutes", "I need a 20 minute timer"], "set a timer for 10 minutes"),
    ],
)
def test_other_wording_is_no_conflict(reranker, stored, asked):
    assert get_answer(ik.Faq([{"question": stored, "answer": "Yes."}], reranker), asked) == "Yes."


def test_direction_holds_when_the_target_comes_first(reranker):
    faq = ik.Faq(json.loads((CASES / "faq_direction.json").read_bytes())["entries"], reranker)
    assert "Withdraw" in get_answer(faq, "how can I move money to checking from savings")


@pytest.mark.parametrize(
    "link",
    [
        "See [How do I reset my password?](/faq/reset) first.",
        'Read <a href="/reset">How do I reset my password?</a>',
        "See also: how do I reset my password",
    ],
)
def test_link_to_a_title_does_not_compete_with_its_entry(reranker, link):
    faq = ik.Faq([*SHOP, {"question": "Why is my account locked?", "answer": link}], reranker)
    best, second = faq.rank("how can i reset the password", top_k=2)
    assert best["question"] == "How do I reset my password?" and best["probability"] > 0.9
    assert second["probability"] < 0.1
    assert faq.ask("why is my account locked")["answer"] == link
