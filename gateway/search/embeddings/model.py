"""The configured embedding model: loaded on first use, downloaded if need be, and tried again after a failure.

The encoders need numpy, so they are imported on first use, off the event loop.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from gateway.config.models.search import SearchConfig
from gateway.search.embeddings import files
from gateway.search.embeddings.encoder import EncodeQuery, Encoder, EncoderError, Parse
from gateway.search.text.query import Query
from gateway.state import Store

if TYPE_CHECKING:
    from gateway.search.embeddings.cache import VectorCache
    from gateway.search.ranking.index import Index
    from gateway.search.ranking.vectors import Embeddings, Vectors

logger = logging.getLogger(__name__)
RETRY_SECONDS = 60
NO_RUNTIME = (
    "It needs onnxruntime, which is not installed: some systems have no build of it. "
    "Set `search.url` to use an embeddings endpoint, or `search.ranker: bm25` to keep to words."
)

Embed = Callable[[Query], "Embeddings | None"]
"""Embeds one query. It blocks."""


class EmbeddingModel:
    """Embeds tools and queries. On a failure its methods return None, and `failure` says why."""

    def __init__(self, settings: SearchConfig, store: Store, on_download: Callable[[], None]) -> None:
        self.failure: str | None = None
        self.is_downloading = False
        self._settings = settings
        self._store = store
        self._on_download = on_download
        self._cache: VectorCache | None = None
        self._loading = asyncio.Lock()
        self._retry_at = 0.0

    @property
    def is_cooling_down(self) -> bool:
        """Whether the model failed lately. It is then left alone, so that no search waits for the same failure."""
        return monotonic() < self._retry_at

    async def preload(self) -> None:
        """Load all that a query needs."""
        with self._catch_failure():
            if cache := await self._ensure_loaded():
                await cache.encoder.preload()

    async def embed_tools(self, index: "Index", report: Callable[[int], None]) -> "list[Vectors] | None":
        """Return the tools' vectors. `report` is told how many tools are left, before each batch."""
        with self._catch_failure():
            if cache := await self._ensure_loaded():
                vectors = await cache.vectors(index, report)
                if not self.is_cooling_down:  # preloading may have failed meanwhile
                    self.failure = None
                return vectors
        return None

    async def query_embedder(self, queries: Parse, tools: "list[Vectors]") -> Embed | None:
        """Return what embeds these queries, for comparing with `tools`."""
        with self._catch_failure():
            if cache := await self._ensure_loaded():
                encoder = cache.encoder
                encode = await encoder.query_encoder(queries)
                return partial(self._embed, encode, tools, encoder.strong_similarity, await encoder.identity())
        return None

    async def aclose(self) -> None:
        if self._cache:
            await self._cache.encoder.aclose()

    def _embed(
        self, encode: EncodeQuery, tools: "list[Vectors]", strong_similarity: float, model: str, query: Query
    ) -> "Embeddings | None":
        from gateway.search.ranking.vectors import Embeddings

        with self._catch_failure():
            if (vector := encode(query)) is not None:
                if len(vector) != tools[0].shape[1]:
                    raise EncoderError.resized()
                self.failure = None
                least = self._settings.min_similarity
                return Embeddings(tools, vector, least, max(least, strong_similarity), model)
        return None

    async def _ensure_loaded(self) -> "VectorCache | None":
        async with self._loading:
            if self._cache is None and not self.is_cooling_down:
                self._cache = await self._load()
            return None if self.is_cooling_down else self._cache

    async def _load(self) -> "VectorCache":
        settings = self._settings
        if settings.url:
            encoder = await asyncio.to_thread(_remote_encoder, settings.url, settings)
        elif find_spec("onnxruntime") is None:
            raise EncoderError(NO_RUNTIME)
        else:
            folder = await asyncio.to_thread(files.find_on_disk, settings) or await self._download()
            encoder = await asyncio.to_thread(_local_encoder, folder, settings)
        from gateway.search.embeddings.cache import VectorCache

        return VectorCache(encoder, self._store)

    async def _download(self) -> Path:
        logger.info("Downloading the search model %s. Until then, tools are ranked by words.", self._settings.model)
        self.is_downloading = True
        self._on_download()
        try:
            return await files.download(self._settings)
        finally:
            self.is_downloading = False

    @contextmanager
    def _catch_failure(self) -> Iterator[None]:
        try:
            yield
        except EncoderError as error:
            if str(error) != self.failure:
                logger.warning("Tools are ranked by words, since %s is unavailable. %s", self._settings.model, error)
            self.failure = str(error)
            self._retry_at = monotonic() + (error.retry_after or RETRY_SECONDS)


def _local_encoder(folder: Path, settings: SearchConfig) -> Encoder:
    from gateway.search.embeddings.local import LocalEncoder

    return LocalEncoder(folder, settings.model_file)


def _remote_encoder(url: str, settings: SearchConfig) -> Encoder:
    from gateway.search.embeddings.remote import RemoteEncoder

    return RemoteEncoder(url, settings.model, settings.api_key)
