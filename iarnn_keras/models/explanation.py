"""What a model attends to in one answer, and its rendering."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import markupsafe
import numpy as np

from iarnn_keras.errors import strip_control_characters
from iarnn_keras.inference.arguments import to_text_list
from iarnn_keras.inference.ranking import log_truncation, score_lists
from iarnn_keras.inference.vocabulary import BYTES_PER_TOKEN
from iarnn_keras.models.keras_scorer import KerasScorer


@dataclasses.dataclass(frozen=True)
class Explanation:
    """One answer, token by token. It renders itself in a notebook.

    Attributes:
        tokens: The tokens of the answer's best segment, as the model's vocabulary spells them.
        spans: Where each token starts and ends in `answer`.
        attention: The weight on each token. For GATE it is the mean update gate, and for the plain
            GRU it is 1.
        effect: How much the score drops when the token's word is removed.
    """

    question: str
    answer: str
    score: float
    probability: float
    tokens: list[str]
    spans: list[tuple[int, int]]
    attention: list[float]
    effect: list[float]

    def html(self, measure: str = "attention") -> markupsafe.Markup:
        """Returns the answer as escaped HTML, shaded by "attention" or "effect"."""
        shaded = markupsafe.Markup(
            '<span style="background:rgba({},{:.2f});border-radius:2px" title="{:.3f}">{}</span>'
        )
        warm, cool = "255,160,0", "70,130,255"
        return markupsafe.Markup().join(
            gap + shaded.format(warm if shade >= 0 else cool, 0.8 * abs(shade), value, text)
            for gap, text, value, shade in self._iterate_tokens(measure)
        )

    def ansi(self, measure: str = "attention") -> str:
        """Returns the answer with a terminal's colours, shaded by "attention" or "effect"."""
        warm, cool = (231, 230, 229, 222, 221, 214), (231, 195, 189, 153, 117, 111)
        parts = []
        for gap, text, _, shade in self._iterate_tokens(measure):
            colour = (warm if shade >= 0 else cool)[round(5 * abs(shade))]
            gap, text = map(strip_control_characters, (gap, text))
            parts.append(f"{gap}\x1b[30;48;5;{colour}m{text}\x1b[0m")
        return "".join(parts)

    def _repr_html_(self) -> str:
        page = markupsafe.Markup(
            "<p><b>{}</b> (score {:.2f}, probability {:.2f})</p>"
            "<p>Attention: {}</p><p>Effect: {}</p>"
        )
        return page.format(
            self.question, self.score, self.probability, self.html(), self.html("effect")
        )

    def _iterate_tokens(self, measure: str) -> Iterator[tuple[str, str, float, float]]:
        """Yields the text before each token, the token, its value, and a shade from −1 to 1."""
        values = np.asarray(getattr(self, measure))
        shades = values - values.min(initial=np.inf) if measure == "attention" else values
        shades = shades / (np.abs(shades).max(initial=0) or 1)
        offset = 0
        for (start, end), value, shade in zip(self.spans, values, shades, strict=True):
            yield self.answer[offset:start], self.answer[max(offset, start) : end], value, shade
            offset = max(offset, end)


def explain_pair(scorer: KerasScorer, question: str, answer: str) -> Explanation:
    """Scores the answer once for its attention, and once without each word for its effect."""
    to_text_list([question, answer])
    (outputs,) = scorer.inspect_pairs([(question, answer)])
    log_truncation(scorer, int(outputs["cut"][0]))
    tokens = [
        scorer.vocabulary.tokens[i] for i in outputs["ids"].numpy()[0, : outputs["length"][0]]
    ]
    prefix = answer[: scorer.info.max_answer_tokens * BYTES_PER_TOKEN]
    spans = scorer.tokenizer.find_spans(prefix)[slice(*outputs["token_span"][0].numpy())]
    spans += [(len(prefix), len(prefix))] * (len(tokens) - len(spans))
    start = spans[0][0] if outputs["token_span"][0, 0] else 0
    end = spans[-1][1] if spans else 0

    words = _group_into_words(tokens)
    ablated = [f"{answer[start : spans[w[0]][0]]} {answer[spans[w[-1]][1] : end]}" for w in words]
    # Without its only word an answer would be masked as empty, so it keeps a full stop.
    ablated = [text if text.strip() else "." for text in ablated]
    (result,) = score_lists(scorer, [question], [[answer, answer[start:end], *ablated]])
    effects = np.repeat(result.scores[1] - result.scores[2:], np.fromiter(map(len, words), int))
    score, probability = float(result.scores[0]), float(result.probabilities[0])
    attention = outputs["attention"].numpy()[0, : len(tokens)].tolist()
    return Explanation(
        question, answer, score, probability, tokens, spans, attention, effects.tolist()
    )


def _group_into_words(tokens: Sequence[str]) -> list[range]:
    starts = [i for i, token in enumerate(tokens) if not token.startswith("##") or not i]
    return [range(start, end) for start, end in itertools.pairwise([*starts, len(tokens)])]
