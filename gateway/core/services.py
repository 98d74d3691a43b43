"""What all callers of one gateway share."""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from gateway.catalog import Catalog, Shelf
from gateway.config.settings import ResultsConfig
from gateway.core.approvals import Approvals
from gateway.core.finder import Finder
from gateway.core.questions import Questions
from gateway.core.records import Observer
from gateway.downstream.origin import Origin
from gateway.downstream.server import Server
from gateway.state import Store
from gateway.tasks import Tasks
from gateway.values import Json

Send = Callable[[Server, str, Json, Origin], Awaitable[Json]]


@dataclass
class Services:
    finder: Finder
    data: Store
    results: ResultsConfig
    approvals: Approvals
    questions: Questions
    observers: list[Observer] = field(default_factory=list)
    tasks: Tasks = field(default_factory=Tasks)
    send: Send = Server.request
    """How a caller's request goes to its server. Tracing wraps it."""
    shelves: WeakValueDictionary[Hashable, Shelf] = field(default_factory=WeakValueDictionary)
    catalogs: WeakValueDictionary[Hashable, Catalog] = field(default_factory=WeakValueDictionary)
    """Equal shelves, and equal catalogs, are one object."""
