"""Scores by words: BM25 over weighted fields, and how much of a tool's name the query spells."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi

from gateway.search.pacing import paced

Scores = NDArray[np.floating]


class Bm25(BM25Okapi):  # type: ignore[misc]
    """`BM25Okapi` on weighted counts, behind an index of the tools that hold each term."""

    def __init__(self, documents: Sequence[Mapping[str, float]]) -> None:
        self.holders: dict[str, list[int]] = defaultdict(list)
        self._scored: dict[str, tuple[NDArray[np.intp], Scores]] = {}
        super().__init__(documents, k1=0.8, b=0.5)

    def _initialize(self, documents: Sequence[Mapping[str, float]]) -> dict[str, list[int]]:
        for row, document in paced(enumerate(documents)):
            for term in document:
                self.holders[term].append(row)
        self.corpus_size, self.doc_freqs = len(documents), documents
        self.doc_len = np.array([sum(document.values()) for document in paced(documents)])
        self.avgdl = self.doc_len.sum() / max(len(documents), 1)
        return self.holders

    def _calc_idf(self, holders: dict[str, list[int]]) -> None:
        """Lucene's, which stays positive for a term that most tools have."""
        self.idf = {term: math.log((self.corpus_size + 1) / (len(rows) + 0.5)) for term, rows in paced(holders.items())}

    def scores(self, terms: Mapping[str, float]) -> Scores:
        total = np.zeros(self.corpus_size, np.float32)
        for term, weight in terms.items():
            if term in self.idf:
                rows, scores = self._scored.get(term) or self._score(term)
                total[rows] += weight * scores
        return total

    def _score(self, term: str) -> tuple[NDArray[np.intp], Scores]:
        rows = self.holders[term]
        self._scored[term] = np.array(rows), np.array(self.get_batch_scores([term], rows), np.float32)
        return self._scored[term]


class NameCoverage:
    """The share of each name that a query spells, with rare words counting for more."""

    def __init__(self, names: Sequence[Iterable[str]], idf: Mapping[str, float]) -> None:
        holders = defaultdict(list)
        for row, name in paced(enumerate(names)):
            for term in name:
                holders[term].append(row)
        self._holders = {term: np.array(rows) for term, rows in paced(holders.items())}
        self._idf = idf
        self._whole = np.array([sum(idf[term] for term in name) or 1 for name in paced(names)], np.float32)

    def scores(self, terms: Iterable[str]) -> Scores:
        spelled = np.zeros_like(self._whole)
        for term in terms:
            if term in self._holders:
                spelled[self._holders[term]] += self._idf[term]
        return spelled / self._whole
