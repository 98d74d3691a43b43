"""Tools' vectors, kept by model and content: a restart, a changed tool or another team embeds only what is new."""

import asyncio
from collections.abc import Callable

import numpy as np

from gateway.catalog import Tool
from gateway.embeddings.encoder import Encoder, EncoderError
from gateway.search.fields import PASSAGE_WEIGHTS, passages
from gateway.search.index import Index
from gateway.search.meaning import Vectors, unit
from gateway.state import Store

SPACE = "vectors"
CAPACITY = 256_000_000
BATCH = 16
"""Tools. A batch is how long an exit, or another catalog's turn, may have to wait."""


class VectorCache:
    def __init__(self, encoder: Encoder, store: Store) -> None:
        self._encoder, self._store = encoder, store
        self._turn = asyncio.Lock()

    async def vectors(self, index: Index, report: Callable[[int], None]) -> Vectors:
        """A row for each tool. `report` hears how many are still to be embedded, before each batch."""
        keys = [self._encoder.identity + fingerprint for fingerprint in index.fingerprints]
        rows = await self._store.get(SPACE, keys)
        missing = [(key, tool) for key, tool in zip(keys, index.tools, strict=True) if key not in rows]
        for start in range(0, len(missing), BATCH):
            report(len(missing) - start)
            rows |= await self._embed(dict(missing[start : start + BATCH]))
        if missing:
            await self._store.put(SPACE, {}, capacity=CAPACITY)
        return await asyncio.to_thread(_matrix, [rows[key] for key in keys])

    async def _embed(self, tools: dict[str, Tool]) -> dict[str, bytes]:
        async with self._turn:
            rows = await self._store.get(SPACE, list(tools))  # another catalog or process may have got there first
            if new := [key for key in tools if key not in rows]:
                encoded = await self._encoder.encode_tools([text for key in new for text in passages(tools[key])])
                vectors = unit(np.array(PASSAGE_WEIGHTS) @ encoded.reshape(len(new), len(PASSAGE_WEIGHTS), -1))
                rows |= {key: vector.astype("<f2").tobytes() for key, vector in zip(new, vectors, strict=True)}
                await self._store.put(SPACE, rows)
            return rows


def _matrix(rows: list[bytes]) -> Vectors:
    if len(set(map(len, rows))) > 1:
        raise EncoderError.resized()
    return np.frombuffer(b"".join(rows), "<f2").reshape(len(rows), -1).astype(np.float32)
