"""A few lines that tell a model what it can reach."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from textwrap import shorten

BUDGET = 1200
"""Characters for the overview. Some hosts cut a description at 2 KB, and the whole surface stays below 5,000."""
BUDGET_WITH_TOPICS = 900
"""Topics are added only while the overview is shorter than this."""


def overview_of(descriptions: Mapping[str, str], topics: Mapping[str, Sequence[str]]) -> str:
    """List every server with its description, or else with some of its topics.

    To fit the budget, topics go first, then descriptions shrink, and then the list.
    """
    for width in (200, 100, 60, 40, 32, 25):
        about = {server: shorten(text, width, placeholder="…").rstrip(".") for server, text in descriptions.items()}
        if len(_join(about)) <= BUDGET:
            return _join(_with_topics(about, topics)) or "none"
    lengths = accumulate(len(server) + 2 for server in descriptions)
    shown = [server for server, length in zip(descriptions, lengths, strict=True) if length <= BUDGET]
    rest = len(descriptions) - len(shown)
    return "; ".join([*shown, f"and {rest} more"] if rest else shown)


def _with_topics(about: dict[str, str], topics: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Give each server without words its first topic, then each its second, and so on while there is room."""
    room = BUDGET_WITH_TOPICS - len(_join(about))
    taken: dict[str, list[str]] = {server: [] for server, words in about.items() if not words}
    offers = [(place, server, topic) for server in taken for place, topic in enumerate(topics.get(server, ()))]
    for place, server, topic in sorted(offers, key=lambda offer: offer[0]):
        room -= len(topic) + len(", " if place else " ()")
        if room < 0:
            break
        taken[server].append(topic)
    return about | {server: ", ".join(words) for server, words in taken.items()}


def _join(about: Mapping[str, str]) -> str:
    return "; ".join(f"{server} ({words})" if words else server for server, words in about.items())
