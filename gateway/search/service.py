"""The gateway's search service. It keeps each catalog's index and vectors, and works off the event loop.

A catalog's index is built on first use. With `ranker: hybrid` its vectors follow, in one of these states:

    missing -> pending     `prepare`, unless the model failed within the last minute
    pending -> ready       the vectors were read from the cache or computed
    pending -> missing     the model failed; a later `prepare` tries again, without showing as pending

Until they are ready, queries are ranked by words. numpy is imported only in the worker threads.
"""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary, ref

from gateway.catalog import Catalog, ServerCatalog, Tool
from gateway.config.models.search import SearchConfig
from gateway.search import Hit, SearchError, SearchRequest, SearchResult
from gateway.search.embeddings.model import EmbeddingModel
from gateway.search.indexer import Indexer
from gateway.search.learning.store import Learning, Snapshot
from gateway.search.patterns import OUT_OF_TIME, find_matches
from gateway.search.render import result_of_matches, result_of_rankings
from gateway.search.result import EncodedQuery, Ranking
from gateway.search.text.query import Query
from gateway.state import Store
from gateway.util.tasks import Tasks, wait_for
from gateway.util.teams import RationedExecutor, TeamSlots

if TYPE_CHECKING:
    from gateway.search.ranking.index import Index
    from gateway.search.ranking.vectors import Embeddings, Vectors

T = TypeVar("T")

MAX_AT_ONCE = {"query": 256, "pattern": 16}
"""How many searches of each kind one team may have under way."""
PATTERN_BURST_SECONDS = 10
"""For each team. A runaway pattern keeps a core busy to the end of its time."""
GRACE_SECONDS = 1.0
"""How long after its index is ready a search still waits for vectors that only have to be read from the cache."""
FEW_TOOLS = 64
"""Up to this many tools are embedded within the grace period, so a search waits for them."""
PENDING = "ranking by meaning"


@dataclass
class _CatalogState:
    """One catalog's index and vectors. It must not refer to the catalog, or that would never be freed."""

    index: "asyncio.Task[Index]"
    vectors: "list[Vectors] | None" = None
    embedding: asyncio.Task[None] | None = None
    is_pending: bool = False
    tools_left: int = 0
    wait_is_over: asyncio.Event = field(default_factory=asyncio.Event)


class SearchService:
    def __init__(self, settings: SearchConfig, cache: Store, learning: Learning | None = None) -> None:
        self.settings = settings
        self._learning = learning if settings.learn else None
        self._model = EmbeddingModel(settings, cache, self._stop_waiting) if settings.ranker == "hybrid" else None
        self._states: WeakKeyDictionary[Catalog, _CatalogState] = WeakKeyDictionary()
        self._indexer = Indexer(cache)
        self._tasks = Tasks()
        self._catalog_of: dict[asyncio.Task[Any], ref[Catalog]] = {}
        """The unfinished work on indexes and vectors."""
        self._preloading: asyncio.Task[None] | None = None
        self._query_slots = _slots_for("query")
        self._pattern_slots = _slots_for("pattern")
        self._pattern_threads = RationedExecutor("pattern", PATTERN_BURST_SECONDS, _out_of_time)

    async def run(self) -> None:
        """Run until cancelled, and then end the background work."""
        try:
            await asyncio.Event().wait()
        finally:
            await self._tasks.aclose()
            if self._model:
                await self._model.aclose()

    @property
    def failure(self) -> str | None:
        """Why the model is unavailable, if it is."""
        return self._model.failure if self._model else None

    @property
    def status(self) -> str:
        model = self._model
        name = self.settings.model
        if model is None:
            return "ranking by words"
        if model.failure:
            return f"ranking by words, since {name} is unavailable. {model.failure}"
        if model.is_downloading:
            return f"ranking by words while {name} is downloaded"
        if left := max((each.tools_left for each in self._states.values() if each.is_pending), default=0):
            return f"ranking by words while {left} tools are embedded"
        return f"ranking by words and by meaning ({name})"

    def prepare(self, catalog: Catalog) -> None:
        """Start to build the catalog's index and vectors, if they are missing."""
        if (state := self._states.get(catalog)) is None:
            self._cancel_outdated_work()
            index = self._start_for(catalog, self._indexer.index(list(catalog.servers.values())))
            state = self._states[catalog] = _CatalogState(index)
        model = self._model
        if model and catalog.tools and state.vectors is None and not state.embedding and not model.is_cooling_down:
            state.is_pending = model.failure is None  # a retry promises nothing
            state.embedding = self._start_for(catalog, _embed(model, state))

    def preload(self) -> None:
        """Start to load the model, so that it overlaps with building the catalog and its index."""
        if self._model and not self._preloading:
            self._preloading = self._tasks.start(self._model.preload())

    def is_pending(self, catalog: Catalog) -> bool:
        """Whether the catalog's vectors are on their way."""
        return catalog in self._states and self._states[catalog].is_pending

    async def find(self, catalog: Catalog, request: SearchRequest, team: str | None = None) -> SearchResult:
        """Rank, match or list tools, as the request asks, and with what `team` has taught. Raises `SearchError`."""
        server = request.server_in(catalog)
        if request.texts:
            with self._query_slots.take():
                return await self._rank(catalog, request, server.server if server else None, team)
        if request.pattern:
            servers = [server] if server else list(catalog.servers.values())
            with self._pattern_slots.take():
                matching = self._pattern_threads.submit(_match, catalog, request, request.pattern, servers)
                return await asyncio.wrap_future(matching)
        return await asyncio.to_thread(_list, catalog, request, list((server or catalog).tools.values()))

    async def _rank(
        self, catalog: Catalog, request: SearchRequest, server: str | None, team: str | None
    ) -> SearchResult:
        self.prepare(catalog)
        state = self._states[catalog]
        model = self._model
        index = await _wait_for_index(state.index)
        if model and state.is_pending and not model.is_downloading:
            await wait_for(state.wait_is_over, GRACE_SECONDS)
            state.wait_is_over.set()
        pending = (PENDING,) if state.is_pending else ()
        vectors = state.vectors
        learnt = await self._learning.of_team(team).current() if self._learning and team else Snapshot({})

        def parse() -> list[Query]:
            return [index.parser.parse(text) for text in request.texts]

        embed = await model.query_embedder(parse, vectors) if model and vectors is not None else None

        def rank() -> SearchResult:
            boost_for = learnt.boost_for(index)
            rankings = []
            for query in parse():
                embeddings = embed(query) if embed else None
                hits = index.search(query, request.limit, server, embeddings, boost_for)
                rankings.append(Ranking(_encoded(query, embeddings), hits))
            return replace(result_of_rankings(request, catalog, rankings), pending=pending)

        return await asyncio.to_thread(rank)

    def _start_for(self, catalog: Catalog, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self._tasks.start(work)
        self._catalog_of[task] = ref(catalog)
        task.add_done_callback(self._catalog_of.pop)
        return task

    def _cancel_outdated_work(self) -> None:
        """Cancel the work for catalogs that are gone, or a server that keeps changing would pile it up."""
        for task, catalog in self._catalog_of.items():
            if catalog() is None:
                task.cancel()

    def _stop_waiting(self) -> None:
        for state in self._states.values():
            state.wait_is_over.set()


def _encoded(query: Query, embeddings: "Embeddings | None") -> EncodedQuery:
    if embeddings is None:
        return EncodedQuery(query.written)
    return EncodedQuery(query.written, embeddings.model, embeddings.query)


def _out_of_time(wait: float) -> SearchError:
    return SearchError(OUT_OF_TIME.format(wait), "too_many_requests")


def _slots_for(kind: str) -> TeamSlots:
    message = f"The team has {MAX_AT_ONCE[kind]} searches by {kind} running. Try again."
    return TeamSlots(MAX_AT_ONCE[kind], lambda: SearchError(message, "too_many_requests"))


def _match(catalog: Catalog, request: SearchRequest, pattern: str, servers: list[ServerCatalog]) -> SearchResult:
    matches = find_matches(pattern, servers)
    return result_of_matches(request, catalog, matches, len(matches))


def _list(catalog: Catalog, request: SearchRequest, tools: list[Tool]) -> SearchResult:
    return result_of_matches(request, catalog, map(Hit, tools), len(tools))


async def _wait_for_index(build: "asyncio.Task[Index]") -> "Index":
    """Wait for a shared build. It outlives a caller who gives up, and its cancellation does not cancel a caller."""
    if not build.done():
        await asyncio.wait([build])
    if build.cancelled():
        raise SearchError("Search is restarting. Try again.", "unavailable")
    return build.result()


async def _embed(model: EmbeddingModel, state: _CatalogState) -> None:
    def report(left: int) -> None:
        state.tools_left = left
        if left > FEW_TOOLS:
            state.wait_is_over.set()

    try:
        state.vectors = await model.embed_tools(await _wait_for_index(state.index), report)
    finally:
        state.embedding = None
        state.is_pending = False
        state.wait_is_over.set()
