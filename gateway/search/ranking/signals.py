"""The signals whose weighted sum is a tool's score. A new one is a class here and a row in `WEIGHTS`."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from gateway.search.ranking.corpus import Corpus
from gateway.search.ranking.postings import Mask, Scores
from gateway.search.ranking.vectors import Embeddings
from gateway.search.text.query import Query

STRONG_WORDS = 1.2
"""The BM25 score that makes a strong hit without a model, in units of what the rarest word gives in a description."""
WORDS_AS_SIMILARITY = 0.03
"""What such a unit adds to a cosine, in judging whether a hit is weak."""


@dataclass(frozen=True)
class Evidence:
    """What one signal says about every tool. A tool that no signal matches or relates to the query is not listed."""

    scores: Scores
    matches: Mask | bool = False
    """The tools to list in any case."""
    related: Mask | bool = False
    """The tools to list if some signal has an answer."""
    has_answer: bool = False
    """Whether this signal is sure that the catalog has a tool for the query."""
    confidence: Scores | float = 0.0
    """How sure it is of each tool, whatever the others score. A hit is weak if the signals' sum is less than 1."""


class Signal(Protocol):
    """One way to score tools. It is built once for each index, and then used by several threads at once."""

    name: ClassVar[str]
    """What `--explain` and the dashboard call its part of a score."""

    def __init__(self, corpus: Corpus) -> None: ...

    def score(self, query: Query, embeddings: Embeddings | None) -> Evidence:
        """Score every tool. `embeddings` is None while ranking is by words alone."""


class Meaning:
    """The cosine between the vectors of the query and the tool, in standard deviations of all tools' cosines."""

    name: ClassVar[str] = "meaning"

    def __init__(self, corpus: Corpus) -> None:
        self._size = len(corpus.tools)

    def score(self, query: Query, embeddings: Embeddings | None) -> Evidence:
        if embeddings is None:
            return Evidence(np.zeros(self._size))
        similarities = embeddings.similarities
        return Evidence(
            similarities / embeddings.deviation,
            related=similarities >= 0.6 * embeddings.min_similarity,
            has_answer=bool(similarities.max() >= embeddings.min_similarity),
            confidence=1 + similarities - embeddings.strong_similarity,
        )


class ServerMeaning:
    """The mean of `Meaning` over the tool's server. A query about Jira is near to all of Jira's tools."""

    name: ClassVar[str] = "server"

    def __init__(self, corpus: Corpus) -> None:
        sizes = corpus.words.heights[corpus.words.heights > 0]
        self._sizes = sizes
        self._first_rows = sizes.cumsum() - sizes

    def score(self, query: Query, embeddings: Embeddings | None) -> Evidence:
        if embeddings is None:
            return Evidence(np.zeros(self._sizes.sum()))
        means = np.add.reduceat(embeddings.similarities, self._first_rows) / self._sizes
        return Evidence((means / embeddings.deviation).repeat(self._sizes))


class Words:
    """BM25 over a tool's weighted fields."""

    name: ClassVar[str] = "words"

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._unit = float(corpus.bm25.idf(1))

    def score(self, query: Query, embeddings: Embeddings | None) -> Evidence:
        scores = self._corpus.bm25.scores(query.terms)
        coverage = self._coverage(query)
        if embeddings is None:
            confidence = scores / (self._unit * STRONG_WORDS) + (coverage > 0.5)
            return Evidence(scores, matches=scores > 0, confidence=confidence)
        # Words can answer where the encoder cannot: for jargon, and for a script that it does not read.
        has_answer = bool(coverage[scores.argmax()] > (0.5 if query.passage.text.isascii() else 0))
        confidence = scores / self._unit * WORDS_AS_SIMILARITY + (coverage == 1)
        scores = scores * (1 + 0.6 / (float(scores.std()) + 0.1))  # more where only a few tools match
        return Evidence(scores, related=scores > 0, has_answer=has_answer, confidence=confidence)

    def _coverage(self, query: Query) -> Scores:
        """Return the share of the query's words that each tool has, in any of their forms."""
        matched = np.zeros(len(self._corpus.tools), np.int32)
        for forms in filter(None, query.words):
            rows = np.concatenate([self._corpus.words.lookup(term)[0] for term in forms])
            matched[rows] += 1  # once for a tool, however often its row comes
        return matched / max(query.length, 1)


class NameCoverage:
    """The share of a tool's name that the query spells, with rare words counting for more."""

    name: ClassVar[str] = "name"

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    @cached_property
    def _totals(self) -> Scores:
        """The weight of each whole name. It is made on first use, since ranking by meaning does without it."""
        corpus = self._corpus
        frequencies = corpus.words.frequencies(corpus.name_words)
        idf = corpus.bm25.idf(list(frequencies.values())).tolist()
        totals = corpus.name_words.weighted_totals(dict(zip(frequencies, idf, strict=True)))
        return np.where(totals > 0, totals, 1)

    def score(self, query: Query, embeddings: Embeddings | None) -> Evidence:
        corpus = self._corpus
        spelled = np.zeros_like(self._totals)
        for term in query.terms:
            if term in corpus.name_words:
                spelled[corpus.name_words.lookup(term)[0]] += corpus.bm25.idf(len(corpus.words.lookup(term)[0]))
        return Evidence(spelled / self._totals)


class Summary:
    """How nearly the query and a REST operation's summary have the same words. Its id is often a poor name."""

    name: ClassVar[str] = "summary"

    def __init__(self, corpus: Corpus) -> None:
        self._words = corpus.summaries
        self._has_summaries = bool(corpus.summaries)

    def score(self, query: Query, embeddings: Embeddings | None) -> Evidence:
        shared = np.zeros(self._words.height, np.float32)
        if not self._has_summaries:
            return Evidence(shared)
        for term, weight in query.terms.items():
            shared[self._words.lookup(term)[0]] += weight
        dice = np.minimum(2 * shared / (self._words.totals + max(query.length, 1)), 1)
        return Evidence(dice**3)  # so that a few words in common give no lead over tools without a summary


class Detail:
    """How much a tool says about itself. Words and meaning favour terse tools, which are right no more often."""

    name: ClassVar[str] = "detail"

    def __init__(self, corpus: Corpus) -> None:
        self._scores = np.log1p(np.minimum(corpus.words.totals, 300))

    def score(self, query: Query, embeddings: Embeddings | None) -> Evidence:
        return Evidence(self._scores)


class ExactName:
    """3 if the query is a tool's namespaced name, 2 if it is its own name, and 1 if it is either in another case."""

    name: ClassVar[str] = "exact name"

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def score(self, query: Query, embeddings: Embeddings | None) -> Evidence:
        name = query.written.strip().strip("`'\"")
        if name.lower() not in self._corpus.names:
            name = name.rpartition("__")[2]  # without a host's own prefix
        scores = np.zeros(len(self._corpus.tools), np.float32)
        rows, _ = self._corpus.names.lookup(name.lower())
        for row in rows.tolist():
            tool = self._corpus.tools[row]
            scores[row] = {tool.own_name: 2, tool.name: 3}.get(name, 1)
        return Evidence(scores, matches=scores > 0, confidence=scores * 10)


class Weight(NamedTuple):
    """A signal's weight with each ranker. `hybrid` ranks as `bm25` until it has its vectors."""

    bm25: float
    hybrid: float


WEIGHTS: dict[type[Signal], Weight] = {
    Meaning: Weight(bm25=0, hybrid=1),
    ServerMeaning: Weight(bm25=0, hybrid=0.19),
    Words: Weight(bm25=1, hybrid=0.07),
    NameCoverage: Weight(bm25=3, hybrid=0),  # a tool's vector has its name
    Summary: Weight(bm25=6, hybrid=2),
    Detail: Weight(bm25=0.7, hybrid=0.08),
    ExactName: Weight(bm25=10_000, hybrid=10_000),  # more than all others can add up to
}
