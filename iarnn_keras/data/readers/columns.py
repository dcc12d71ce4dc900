"""Infers each column's role from its name."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.readers.table import to_text

_QUESTION = "question(text)?|quer(y|ie)|fragen?|pregunta|domanda|pergunta|vraag|pytanie|вопрос|问题"
_ANSWER = (
    "answer(text)?|antwort(en)?|respuesta|reponse|risposta|resposta|antwoord|odpowiedz|ответ"
    "|答案|回答"
)
# For each role, patterns for its name, from the most specific to the least. Plurals match too.
_NAMES = {
    "question": (
        rf"({_QUESTION})s?\d*",
        r"q\d*|prompt|anchor|instruction|sentence1|text([1a]|left)",
        "title|input",
    ),
    "paraphrase": (
        rf"((alt(ernat(e|ive))?|similar|other|extra|more|additional|sample|example|training|trigger)"
        rf"({_QUESTION}|phras(e|ing)|wording|formulation|utterance)"
        rf"|({_QUESTION})(variant|variation|alternative)|variation|paraphrase|(re)?phrasing|rephr"
        r"|utterance|pattern|alsoasked(as)?|otherwaystoask)s?\d*",
    ),
    "candidate": ("candidate(answer|text)?|options|choices",),
    "correct": ("(correct|right|gold)answer",),
    "positive": ("positive(answer|passage|ctx|context)?|pos",),
    "answer": (
        _ANSWER,
        "response|reply|output|completion|sentence2?|passage(text)?|text([2b]|right)",
        "a|text|body|(page)?content|doc(ument)?",
    ),
    "negative": (
        r"((hard)?negative(answer|passage|ctx|context)?|neg|(wrong|incorrect)answer|distractor)\d*",
    ),
    "label": (
        "label",
        "relevance|(is)?(relevant|correct)|is(answer|selected|right)",
        "target|gold|y",
    ),
    "teacher": ("teacherscore",),
    "filter": ("loggedwhere",),
    "id": ("id", "(faq|entry|answer|qna|q|question|doc|article)id|uu?id|key|nr|no|pos|tag|intent"),
}
_LABEL_LIKE = re.compile(
    "label|correct|relevan|score|gold|match|accept|judg|verdict|answer(index|idx|key)"
)

_QUESTION_TEXT = re.compile(r"(?i)^(wh(at|en|ere|ich|o|y)|how|can|do|does|is|are)\s|[?？؟]$")

Roles = dict[str, list[int]]


def find_roles(cells: Sequence[Any], options: ReadOptions) -> Roles:
    """Maps each role, such as "question", to the indices of the header cells that name it best.

    If there is both a `candidate` and an `answer`, the answer identifies the positive candidate.
    """
    names = [normalize_name(cell) for cell in cells]
    explicit = {role: normalize_name(name) for role in _NAMES if (name := options.get_column(role))}
    roles = {
        role: [i for i, name in enumerate(names) if name == explicit[role]] for role in explicit
    }
    unassigned = [(i, name) for i, name in enumerate(names) if name not in explicit.values()]
    for role, patterns in _NAMES.items():
        if role in (*explicit, "id") or (
            role in ("candidate", "positive") and "answer" in explicit
        ):
            continue
        needs_specific_name = role == "answer" and any(map(roles.get, ("correct", "candidate")))
        roles[role] = _match_names(unassigned, patterns[:1] if needs_specific_name else patterns)
    if correct := roles.pop("correct"):
        roles |= {"candidate": roles.get("candidate") or roles["answer"], "answer": correct}
    if positive := roles.pop("positive", None):
        roles["answer"] = positive  # Beside passages, `answers` are short spans.
    # A column of paraphrases takes precedence over a generic name such as `title`.
    is_generic = not any(re.fullmatch(_NAMES["question"][0], names[i]) for i in roles["question"])
    if roles["paraphrase"] and is_generic and "question" not in explicit:
        roles["question"] = roles.pop("paraphrase")
    return {role: indices for role, indices in roles.items() if indices}


def is_header(cells: Sequence[Any], options: ReadOptions) -> bool:
    """Whether the row names a question column and an answer column."""
    roles = find_roles(cells, options)
    return "question" in roles and ("answer" in roles or "candidate" in roles)


def find_id_column(names: Sequence[str]) -> str | None:
    """Returns the name of the column of row ids, if there is one."""
    indices = _match_names(list(enumerate(map(normalize_name, names))), _NAMES["id"])
    return names[indices[0]] if indices else None


def is_question_text(text: str) -> bool:
    """Whether `text` starts or ends like a question."""
    return bool(_QUESTION_TEXT.search(text))


def is_specific_name(role: str, name: Any) -> bool:
    """Whether `name` unambiguously denotes the "question" or the "answer" role."""
    pattern = (
        f"{_QUESTION}|{_NAMES['paraphrase'][0]}"
        if role == "question"
        else f"{_ANSWER}|candidate|positive"
    )
    return bool(re.search(pattern, normalize_name(name)))


def suggests_role(role: str, name: Any) -> bool:
    """Whether a name such as "Customer question" suggests the role."""
    pattern = "question(s|text)?$|^input$" if role == "question" else f"{role}(s|text)?$"
    return bool(re.search(pattern, normalize_name(name)))


def are_numbered(names: Sequence[Any]) -> bool:
    """Whether the names are one name, repeated or numbered."""
    return len({normalize_name(name).rstrip("0123456789") for name in names}) == 1


def is_label_like_name(name: Any) -> bool:
    """Whether a column with this name may hold relevance labels."""
    return bool(_LABEL_LIKE.search(normalize_name(name)))


def normalize_name(name: Any) -> str:
    """Returns a name's letters and digits, in lower case and with no accents."""
    return _normalize_text(to_text(name)[:100])


@functools.lru_cache(1024)
def _normalize_text(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())


def _match_names(names: Sequence[tuple[int, str]], patterns: Sequence[str]) -> list[int]:
    """Returns the indices of the names that match the first pattern that any name matches."""
    matches = ([i for i, name in names if re.fullmatch(f"({p})s?", name)] for p in patterns)
    return next(filter(None, matches), [])
