"""An OpenAI-compatible embeddings endpoint."""

import asyncio
from collections.abc import Sequence

import httpx2
import msgspec
import numpy as np
from pydantic import SecretStr

from gateway.search.embeddings.encoder import EncodeQuery, EncoderError, Parse
from gateway.search.ranking.vectors import Vectors, unit
from gateway.search.text.query import Passage
from gateway.util.http import retry_after_seconds, ssl_context
from gateway.util.values import digest

TOOLS_SECONDS = 60
QUERY_SECONDS = 3


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Reply(msgspec.Struct):
    data: list[_Embedding]


class RemoteEncoder:
    """Encodes through the endpoint. Errors never quote the address or the reply, since either may hold a key."""

    strong_similarity = 0.0

    def __init__(self, url: str, model: str, api_key: SecretStr | None) -> None:
        self._identity = digest([url, model])
        self._url = url.rstrip("/").removesuffix("/embeddings") + "/embeddings"
        self._model = model
        headers = {b"Authorization": f"Bearer {api_key.get_secret_value().strip()}".encode()} if api_key else {}
        self._http = httpx2.AsyncClient(headers=headers, timeout=None, verify=ssl_context())

    async def identity(self) -> str:
        return self._identity

    async def preload(self) -> None:
        pass

    async def encode_tools(self, passages: Sequence[Passage]) -> Vectors:
        return await self._encode([passage.text for passage in passages], TOOLS_SECONDS)

    async def query_encoder(self, queries: Parse) -> EncodeQuery:
        texts = [query.passage.text for query in await asyncio.to_thread(queries)]
        vectors = dict(zip(texts, await self._encode(texts, QUERY_SECONDS), strict=True))
        return lambda query: vectors[query.passage.text]

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _encode(self, texts: Sequence[str], seconds: float) -> Vectors:
        try:
            async with asyncio.timeout(seconds):
                response = await self._http.post(self._url, json={"model": self._model, "input": texts})
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
            raise EncoderError(f"The endpoint did not answer ({type(error).__name__}). Check `search.url`.") from None
        if not response.is_success:
            retry_after = retry_after_seconds(response.headers.get("retry-after"))
            status = response.status_code
            raise EncoderError(f"The endpoint answered HTTP {status}. {_advice_for(status)}", retry_after)
        try:
            data = sorted(msgspec.json.decode(response.content, type=_Reply).data, key=lambda each: each.index)
        except ValueError:
            data = []
        if len(data) != len(texts) or len({len(each.embedding) for each in data}) != 1 or not data[0].embedding:
            raise EncoderError("The endpoint's reply is not one embedding for each text. Check `search.url`.")
        return unit(np.array([each.embedding for each in data]))


def _advice_for(status: int) -> str:
    if status == 429:
        return "Its rate limit or quota is used up. It is tried again later."
    if status >= 500:
        return "It is failing, and is tried again later."
    if status in (401, 403):
        return "Check `search.api_key`."
    return "Check `search.url` and `search.model`."
