"""The configured model over its life: loaded on first use, fetched if need be, and tried again after a failure."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from gateway.config.search import SearchConfig
from gateway.embeddings import files
from gateway.embeddings.encoder import Encoder, EncoderError
from gateway.search.query import Query
from gateway.state import Store

if TYPE_CHECKING:
    from gateway.embeddings.cache import VectorCache
    from gateway.search.index import Index
    from gateway.search.meaning import Meaning, Vectors

logger = logging.getLogger(__name__)
RETRY_SECONDS = 60


class Model:
    """It never raises: what it cannot do is `None`, and `failure` says why."""

    def __init__(self, settings: SearchConfig, store: Store) -> None:
        self.failure: str | None = None
        self.is_downloading = False
        self._settings, self._store = settings, store
        self._encoder: Encoder | None = None
        self._cache: VectorCache | None = None
        self._loading = asyncio.Lock()
        self._retry_at = 0.0

    @property
    def is_resting(self) -> bool:
        """After a failure, nobody is kept waiting by the same failure for a while."""
        return monotonic() < self._retry_at

    async def vectors(self, index: "Index", report: Callable[[int], None]) -> "Vectors | None":
        """`report` hears how many tools are left whenever slow work begins."""
        try:
            async with self._loading:
                if self.is_resting:
                    return None
                self._cache = self._cache or await self._load(lambda: report(len(index.tools)))
            vectors = await self._cache.vectors(index, report)
        except EncoderError as error:
            self._failed(error)
            return None
        self.failure = None
        return vectors

    async def meaning(self, query: Query, tools: "Vectors") -> "Meaning | None":
        from gateway.search.meaning import Meaning

        if not self._encoder or self.is_resting:
            return None
        try:
            if not (query.terms or await self._encoder.can_read(query.text)):
                return None
            vectors = await self._encoder.encode_query(query.passages)
            if vectors.shape[1] != tools.shape[1]:
                raise EncoderError.resized()
        except EncoderError as error:
            self._failed(error)
            return None
        self.failure = None
        return Meaning(tools, vectors, self._settings.min_similarity)

    async def aclose(self) -> None:
        if self._encoder:
            await self._encoder.aclose()

    async def _load(self, on_download: Callable[[], None]) -> "VectorCache":
        settings = self._settings
        if settings.url:
            self._encoder = await asyncio.to_thread(_remote_encoder, settings.url, settings)
        else:
            folder = await asyncio.to_thread(files.on_disk, settings) or await self._download(on_download)
            self._encoder = await asyncio.to_thread(_local_encoder, folder, settings)
        from gateway.embeddings.cache import VectorCache

        return VectorCache(self._encoder, self._store)

    async def _download(self, on_download: Callable[[], None]) -> Path:
        logger.info("Downloading the search model %s. Until then, tools are ranked by words.", self._settings.model)
        self.is_downloading = True
        on_download()
        try:
            return await files.download(self._settings)
        finally:
            self.is_downloading = False

    def _failed(self, error: EncoderError) -> None:
        if str(error) != self.failure:
            logger.warning("Tools are ranked by words, since %s is unavailable. %s", self._settings.model, error)
        self.failure, self._retry_at = str(error), monotonic() + RETRY_SECONDS


def _local_encoder(folder: Path, settings: SearchConfig) -> Encoder:
    from gateway.embeddings.local import LocalEncoder

    return LocalEncoder(folder, settings.model_file)


def _remote_encoder(url: str, settings: SearchConfig) -> Encoder:
    from gateway.embeddings.remote import RemoteEncoder

    return RemoteEncoder(url, settings.model, settings.api_key)
