"""What search takes from one server's tools. Making it is most of an index's build, so it is made to be kept."""

from typing import Self

from msgspec import Struct

from gateway.catalog import Shelf
from gateway.search.fields import PASSAGE_WEIGHTS, about, passages, weighted_terms
from gateway.search.pacing import paced
from gateway.search.postings import Counts
from gateway.search.words import terms
from gateway.values import digest


class Reading(Struct, frozen=True):
    """After a change to what it holds, raise `RECIPE` in `core/indexing.py`."""

    words: Counts
    name_words: Counts
    names: Counts
    """Whole names, namespaced and own, in lower case."""
    fingerprints: list[str]
    """One for each tool. Equal fingerprints mean equal vectors."""

    @classmethod
    def of(cls, shelf: Shelf) -> Self:
        tools, about_server = shelf.tools.values(), terms(about(shelf))
        return cls(
            Counts.of(weighted_terms(tool, about_server) for tool in tools),
            Counts.of(dict.fromkeys(terms(tool.own_name), 1) for tool in tools),
            Counts.of({tool.name.lower(): 1, tool.own_name.lower(): 1} for tool in tools),
            [digest([PASSAGE_WEIGHTS, passages(tool)]) for tool in paced(tools)],
        )
