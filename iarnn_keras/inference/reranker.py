"""Ranks candidate answers with a `Scorer`."""

from collections.abc import Sequence

from iarnn_keras.inference.arguments import Candidate, to_candidate_list
from iarnn_keras.inference.loading import Model, load_scorer
from iarnn_keras.inference.ranking import RankedCandidate, rank_lists


class Reranker:
    """Ranks candidate answers to a question, on LiteRT. It is thread-safe, and can be pickled.

    Args:
        model: A run directory, a `.tflite` or `.keras` file, a Hugging Face name or a `Ranker`.
            One with no LiteRT file runs on TensorFlow. "general" and "multilingual" are bundled,
            and by default each question gets the one for its own and its candidates' language.
        revision: The branch, tag or commit of a Hugging Face model.
        thread_count: The most threads that score at once. Defaults to the cores that the process's
            affinity and cgroup quota allow, up to 4.

    Raises:
        InputError: If the model doesn't exist or is damaged.

    Example:
        >>> Reranker().rank("Who wrote Emma?", ["It rains.", "Austen wrote Emma."])[0]["corpus_id"]
        1
    """

    def __init__(
        self, model: Model = None, revision: str | None = None, *, thread_count: int | None = None
    ) -> None:
        self.scorer = load_scorer(model, revision, thread_count)

    @property
    def threshold(self) -> float:
        """If the top candidate's probability is below this, there is no good answer."""
        return self.scorer.info.calibration.threshold

    def rank(
        self,
        question: str,
        answers: Sequence[Candidate],
        top_k: int | None = None,
        *,
        rank_fusion: bool = False,
        max_answer_tokens: int | None = None,
    ) -> list[RankedCandidate]:
        """Ranks the candidates for one question. A long one gets the score of its best segment.

        Args:
            question: The question.
            answers: The candidates: texts, or dicts with a `text`, whose other fields their results
                then have. `corpus_id` is an index into this list.
            top_k: How many to return. Defaults to all.
            rank_fusion: Whether to sort by a `fusion_score`: the reciprocal rank fusion of the
                model's order with that of `answers`, which is the first stage's.
            max_answer_tokens: How much of a candidate is read. Defaults to the model's limit.
                Truncation is logged as a warning.

        Returns:
            A `{"corpus_id", "score", "probability", "text", "span_start", "span_end"}` for each,
            best first. The span has the offsets of the best segment in `text`.

        Raises:
            InputError: If a text isn't a string, or `top_k` or the limit isn't a count.
        """
        lists = [to_candidate_list(answers)]
        return self.rank_many(
            [question], lists, top_k, rank_fusion=rank_fusion, max_answer_tokens=max_answer_tokens
        )[0]

    def rank_many(
        self,
        questions: Sequence[str],
        answers: Sequence[Candidate] | Sequence[Sequence[Candidate]],
        top_k: int | None = None,
        *,
        rank_fusion: bool = False,
        max_answer_tokens: int | None = None,
    ) -> list[list[RankedCandidate]]:
        """Like `rank` for each question, but faster.

        Args:
            questions: The questions.
            answers: A list of candidates for each question, or one list for all of them.
            top_k: How many to return for each question. Defaults to all.
            rank_fusion: As in `rank`.
            max_answer_tokens: As in `rank`.

        Returns:
            A ranking for each question.

        Raises:
            InputError: As in `rank`, or if the numbers of questions and lists differ.
        """
        return rank_lists(self.scorer, questions, answers, top_k, rank_fusion, max_answer_tokens)
