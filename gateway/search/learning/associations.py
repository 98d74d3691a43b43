"""What one caller's searches have taught about one tool: sums of its queries' vectors, which fade."""

from collections.abc import Iterable
from hashlib import shake_128
from typing import Self
from zlib import crc32

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gateway.catalog import Tool
from gateway.search.learning.lessons import Lesson
from gateway.search.ranking.vectors import Vectors, unit
from gateway.search.result import EncodedQuery
from gateway.search.text.tokenize import terms

HALF_LIFE_SECONDS = 30 * 86400
MAX_COUNT = 30
"""Past this many queries, the old ones give way to each new one."""
MIN_COUNT = 0.02
"""A sum that has faded below this is dropped."""
WORD_DIMENSIONS = 512
DOUBTFUL_WEIGHT = 0.3
"""For a query that is unlike its retry. It may be a team's jargon, or a step that was given up."""
MIN_RETRY_SIMILARITY = 0.35
CORRECTION_WEIGHT = 2.5
"""For a tool that would not have been first."""
CLEAR_LEAD = 0.5
CONFIRMATION_WEIGHT = 0.15
"""For a tool that had a clear lead. To pull it further would only take queries from its neighbours."""
MIN_SHARED_DESCRIPTION = 0.3
"""A tool that keeps less of its description's words counts as another tool."""


class VectorSum(Struct, frozen=True):
    """A weighted sum of unit vectors. Its fields are stored."""

    count: float = 0.0
    """The sum of the weights."""
    data: bytes = b""

    @property
    def vector(self) -> Vectors:
        return np.frombuffer(self.data, "<f4")

    def plus(self, vector: Vectors, weight: float) -> "VectorSum":
        if len(vector) != len(self.vector):
            return _vector_sum(weight, weight * vector)
        added = _vector_sum(self.count + weight, self.vector + weight * vector)
        return added.times(MAX_COUNT / added.count) if added.count > MAX_COUNT else added

    def times(self, factor: float) -> "VectorSum":
        return _vector_sum(self.count * factor, self.vector * factor)


class Association(Struct, frozen=True):
    """Its fields are stored."""

    user: str
    tool: str
    description: frozenset[int]
    """Checksums of the first terms of the tool's description."""
    updated_at: float
    words: VectorSum = VectorSum()
    """Of `word_vector`s, which need no model."""
    meaning: VectorSum = VectorSum()
    model: str = ""
    """The identity of the model whose vectors `meaning` adds up."""

    @classmethod
    def after(cls, before: Self | None, lessons: Iterable[Lesson], now: float) -> Self | None:
        """Add lessons of one caller about one tool. Return None if nothing is left."""
        association = before
        for lesson in lessons:
            description = description_of(lesson.tool)
            if association is None or not association.is_about(description):
                association = cls(lesson.caller.user, lesson.tool.name, description, now)
            association = replace(association._plus(lesson, now), description=description)
        return association if association and (association.words.count or association.meaning.count) else None

    def is_about(self, description: frozenset[int]) -> bool:
        """Whether a tool with this description is still the one that was called."""
        shorter = min(len(description), len(self.description))
        return len(description & self.description) >= MIN_SHARED_DESCRIPTION * shorter

    def _plus(self, lesson: Lesson, now: float) -> Self:
        left = float(share_left(now - self.updated_at))
        weight = _weight_of(lesson)
        query = lesson.query
        words = self.words.times(left).plus(word_vector(query.text), weight)
        if query.vector is None:
            return replace(self, updated_at=now, words=words, meaning=self.meaning.times(left))
        meaning = self.meaning.times(left) if query.model == self.model else VectorSum()
        return replace(self, updated_at=now, words=words, meaning=meaning.plus(query.vector, weight), model=query.model)


def share_left(seconds: float | np.ndarray) -> np.ndarray:
    """Return what remains of a lesson after this time. Another replica's clock may be ahead."""
    return np.asarray(0.5 ** (np.maximum(seconds, 0) / HALF_LIFE_SECONDS))


def word_vector(text: str) -> Vectors:
    """Project a text's terms at random, so that the cosine of two texts is about the share of terms in common."""
    distinct = set(terms(text))
    hashes = b"".join(shake_128(term.encode()).digest(WORD_DIMENSIONS // 8) for term in distinct)
    bits = np.unpackbits(np.frombuffer(hashes, np.uint8)).reshape(len(distinct), WORD_DIMENSIONS)
    return unit(2 * bits.sum(axis=0, dtype=np.float32) - len(distinct))


def description_of(tool: Tool) -> frozenset[int]:
    return frozenset(crc32(term.encode()) for term in terms(tool.description[:300]))


def _weight_of(lesson: Lesson) -> float:
    if lesson.retried_as and _similarity(lesson.query, lesson.retried_as) < MIN_RETRY_SIMILARITY:
        weight = DOUBTFUL_WEIGHT
    elif lesson.lead is None:
        weight = CORRECTION_WEIGHT
    else:
        weight = max(1 - lesson.lead / CLEAR_LEAD, CONFIRMATION_WEIGHT)
    return -weight if lesson.is_withdrawal else weight


def _similarity(one: EncodedQuery, other: EncodedQuery) -> float:
    by_words = float(word_vector(one.text) @ word_vector(other.text))
    if one.vector is None or other.vector is None or one.model != other.model:
        return by_words
    return max(by_words, float(one.vector @ other.vector))


def _vector_sum(count: float, vector: np.ndarray) -> VectorSum:
    return VectorSum(count, vector.astype("<f4").tobytes()) if count >= MIN_COUNT else VectorSum()
