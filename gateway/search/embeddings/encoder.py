"""What search needs of an embedding model."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol, Self

from gateway.errors import ToolsiftError
from gateway.search.text.query import Passage, Query

if TYPE_CHECKING:
    from gateway.search.ranking.vectors import Vectors

Parse = Callable[[], Sequence[Query]]
"""Returns a request's queries. It blocks."""
EncodeQuery = Callable[[Query], "Vectors | None"]
"""Returns one vector, or None if the model cannot read the query, as with gibberish or mere jargon. It blocks."""


class EncoderError(ToolsiftError):
    """The model cannot be had, or gave no vectors."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The seconds that an endpoint has asked to be left alone."""

    @classmethod
    def resized(cls) -> Self:
        return cls(
            "Its vectors differ in size from the cached ones. Give the new model a new name, or clear the cache."
        )


class Encoder(Protocol):
    strong_similarity: float
    """The cosine that makes a strong hit, or 0 if it has not been measured for this model."""

    async def identity(self) -> str:
        """Return a name for the model. Equal identities give equal vectors."""

    async def preload(self) -> None:
        """Get ready to encode."""

    async def encode_tools(self, passages: Sequence[Passage]) -> "Vectors": ...

    async def query_encoder(self, queries: Parse) -> EncodeQuery:
        """Return what encodes these queries. Only an encoder that has to wait for I/O does the work beforehand.

        Any other then needs no turn of its own on a thread, which would add a tenth to a search.
        """

    async def aclose(self) -> None: ...
