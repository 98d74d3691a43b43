"""Scores by meaning: how near a query's vectors are to each tool's."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
"""Rows of length one."""

KEYWORDS_SHARE = 0.6


@dataclass(frozen=True)
class Meaning:
    tools: Vectors
    """In the catalog's order."""
    query: Vectors
    """One for each of `Query.passages`."""
    least_similarity: float
    """Below this, a tool has nothing to do with the query."""

    def similarities(self) -> NDArray[np.float32]:
        """A tool is as near as the query's keywords are, and the step of the task that suits it best."""
        # Unlike `@`, this stays on one thread.
        cosines: NDArray[np.float32] = np.vecdot(self.tools[:, None], self.query).T
        steps = cosines[1:] if len(cosines) > 1 else cosines
        blend: NDArray[np.float32] = KEYWORDS_SHARE * cosines[0] + (1 - KEYWORDS_SHARE) * steps.max(axis=0)
        return blend


def unit(vectors: NDArray[np.floating]) -> Vectors:
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)
