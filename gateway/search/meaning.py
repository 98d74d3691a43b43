"""Scores by meaning: how near a query is to each tool."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
"""Rows of length one."""


@dataclass(frozen=True)
class Meaning:
    tools: Vectors
    """In the catalog's order."""
    query: Vectors
    """One for each of `Query.passages`."""
    least_similarity: float
    """Below this, a tool has nothing to do with the query."""

    def similarities(self) -> NDArray[np.float32]:
        # Unlike `@`, this stays on one thread.
        cosines: NDArray[np.float32] = np.vecdot(self.tools, unit(self.query.sum(axis=0)))
        return cosines


def unit(vectors: NDArray[np.floating]) -> Vectors:
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)
