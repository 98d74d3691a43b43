"""What search takes from one server's tools. Making it is most of an index's build, so it is made to be kept."""

from typing import Self

from msgspec import Struct

from gateway.catalog import Shelf
from gateway.search.fields import PASSAGE_WEIGHTS, about, passages, weighted_terms
from gateway.search.pacing import paced
from gateway.search.words import terms
from gateway.values import digest

RECIPE = 2
"""Raise this when the same tools would give another reading."""


class Reading(Struct, frozen=True):
    """Each list has an item for each tool, in the shelf's order."""

    documents: list[dict[str, float]]
    name_terms: list[tuple[str, ...]]
    fingerprints: list[str]
    """Equal fingerprints mean equal vectors."""

    @classmethod
    def of(cls, shelf: Shelf) -> Self:
        tools, about_server = shelf.tools.values(), terms(about(shelf))
        return cls(
            [weighted_terms(tool, about_server) for tool in paced(tools)],
            [tuple(dict.fromkeys(terms(tool.own_name))) for tool in paced(tools)],
            [digest([PASSAGE_WEIGHTS, passages(tool)]) for tool in paced(tools)],
        )
