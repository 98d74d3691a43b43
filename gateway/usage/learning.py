"""Infers from requests' records which query led to which successful call, so that search can learn from it.

No request says so. A caller's searches between two successful calls form a run. A call belongs to the latest run that
found its tool, and there to the query that ranked it best. Each query teaches one tool. The queries just before it
that have led to nothing are taken for failed tries at the same tool, until a call of one of their own hits shows
that they were other steps.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from time import perf_counter

from gateway.calls.records import RequestRecord
from gateway.catalog import Tool
from gateway.identity import Caller
from gateway.search import SearchResult
from gateway.search.learning.lessons import Lesson
from gateway.search.result import EncodedQuery
from gateway.usage.attribution import MAX_HITS, MAX_TRIES, RETRY_SECONDS, WAIT_SECONDS
from gateway.usage.recorder import PERSON

MAX_OPEN = 60
"""Searches of one caller that can still lead to a call."""
MAX_CALLERS = 1000


@dataclass(slots=True, eq=False)
class _Search:
    query: EncodedQuery | None
    """None for a pattern or a listing."""
    hits: dict[str, tuple[int, Tool]]
    """By name, with their ranks. A tool is taken out when it is called."""
    lead: float | None
    """That of the first hit."""
    client: object
    started_at: float
    ended_at: float
    run: int
    is_answered: bool = False
    guess: Lesson | None = None
    """What it has taught as a failed try."""


@dataclass(slots=True)
class _History:
    """One caller's latest searches."""

    searches: deque[_Search] = field(default_factory=lambda: deque(maxlen=MAX_OPEN))
    uncalled: set[str] = field(default_factory=set)
    """At least the names in all `hits`. It spares most calls a look at the searches."""
    run: int = 0


class LessonObserver:
    def __init__(self, is_enabled: Callable[[], bool], learn: Callable[[Lesson], None]) -> None:
        self._is_enabled = is_enabled
        self._learn = learn
        self._histories: dict[Caller, _History] = {}
        """The caller who has searched last comes last. A cache's lookup would cost every call a microsecond."""

    def observe(self, record: RequestRecord) -> None:
        if record.result is not None:
            if history := self._histories.get(record.caller):
                history.run += 1
                if record.name in history.uncalled:
                    self._note_call_of_hit(record, history)
        elif record.found and record.client_id is not PERSON and self._is_enabled():
            self._note_search(record, record.found)

    def _note_search(self, record: RequestRecord, found: SearchResult) -> None:
        now = perf_counter()
        history = self._histories.pop(record.caller, None) or _History()
        self._drop_histories_before(now - WAIT_SECONDS)
        self._histories[record.caller] = history
        while history.searches and history.searches[0].ended_at < now - WAIT_SECONDS:
            history.searches.popleft()
        for query, tools, lead in _queries_and_hits(found):
            hits = {tool.name: (rank, tool) for rank, tool in enumerate(islice(tools, MAX_HITS))}
            history.searches.append(
                _Search(query, hits, lead, record.client_id, now - record.seconds, now, history.run)
            )
            history.uncalled.update(hits)

    def _drop_histories_before(self, moment: float) -> None:
        while self._histories:
            caller, history = next(iter(self._histories.items()))
            if history.searches[-1].ended_at > moment and len(self._histories) < MAX_CALLERS:
                return
            del self._histories[caller]

    def _note_call_of_hit(self, call: RequestRecord, history: _History) -> None:
        history.uncalled.remove(call.name)
        finders = [search for search in history.searches if call.name in search.hits]
        if (answered := _search_behind(call, finders)) and self._is_enabled():
            for lesson in _lessons_of(call, answered, history.searches):
                self._learn(lesson)
        for search in finders:
            del search.hits[call.name]


def _queries_and_hits(found: SearchResult) -> list[tuple[EncodedQuery | None, Iterable[Tool], float | None]]:
    """List each query with its hits and the lead of the first."""
    if found.rankings:
        return [(ranking.encoded, [hit.tool for hit in ranking.hits], ranking.lead) for ranking in found.rankings]
    if found.request.is_listing and (server := found.request.server_in(found.catalog)):
        return [(None, server.tools.values(), 0)]
    return [(None, (hit.tool for hit in found.hits), 0)]


def _search_behind(call: RequestRecord, finders: list[_Search]) -> _Search | None:
    """Choose the search that led to a call, among those that found its tool."""
    called_at = perf_counter() - call.seconds
    waiting = [one for one in finders if not one.is_answered and one.ended_at > called_at - WAIT_SECONDS]
    # Stateless requests all look like different clients, so there the caller has to do.
    waiting = [one for one in waiting if one.client == call.client_id] or waiting
    return max(waiting, key=lambda one: (one.run, -one.hits[call.name][0], one.ended_at), default=None)


def _lessons_of(call: RequestRecord, answered: _Search, searches: deque[_Search]) -> Iterator[Lesson]:
    """Yield what a call teaches about the search that led to it, and about the failed tries before that."""
    rank, tool = answered.hits[call.name]
    answered.is_answered = True
    if answered.guess:
        yield replace(answered.guess, is_withdrawal=True)
    query = answered.query if answered.query and answered.query.text != tool.name else None  # a name teaches nothing
    if query:
        yield Lesson(call.caller, query, tool, lead=None if rank else answered.lead)
    is_one_client = answered.client == call.client_id
    tries = (one for one in reversed(searches) if _may_be_try_for(answered, one, is_one_client))
    for earlier in islice(tries, MAX_TRIES):
        if earlier.query and not (earlier.is_answered or earlier.guess):
            retried_as = None if call.name in earlier.hits else query
            earlier.guess = Lesson(call.caller, earlier.query, tool, retried_as)
            yield earlier.guess


def _may_be_try_for(search: _Search, earlier: _Search, is_one_client: bool) -> bool:
    """Whether `search` began shortly after `earlier` had its answer. Queries that were sent together are steps."""
    is_soon_after = 0 < search.started_at - earlier.ended_at < RETRY_SECONDS
    return earlier.run == search.run and is_soon_after and (earlier.client == search.client or not is_one_client)
