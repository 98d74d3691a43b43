"""What `doctor` finds out by really starting each server."""

import asyncio
from collections.abc import Callable, Iterator
from typing import Literal

from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from msgspec import Struct

from gateway.adapters.offers import offers_of
from gateway.adapters.schemas import is_acceptable
from gateway.catalog import Catalog, Shelf, Tool
from gateway.config import Caller
from gateway.config.section import did_you_mean
from gateway.core import Gateway
from gateway.core.link import Link
from gateway.core.usage.costs import tokens_by_tool
from gateway.downstream.connecting import Failure
from gateway.downstream.turns import STARTS_AT_ONCE
from gateway.errors import CallError
from gateway.search.words import terms
from gateway.state import StoreError

ENOUGH_WORDS = 3
"""In a description, besides those that search ignores."""


class Finding(Struct):
    level: Literal["error", "warning", "note"]
    kind: str
    message: str
    tools: tuple[str, ...] = ()


class Checkup(Struct):
    """One server, as one team sees it."""

    team: str
    server: str
    started: bool
    findings: list[Finding]
    start_seconds: float | None = None
    protocol: str | None = None
    era: str | None = None
    tools: int = 0
    tokens: int = 0
    """An estimate of what its definitions would cost if all were listed."""
    output: str = ""
    """What a failed server last printed."""


async def examine(gateway: Gateway, teams: list[str], on_progress: Callable[[list[str]], None]) -> list[Checkup]:
    """`on_progress` hears which servers are still awaited."""
    links = [link for team in teams for link in gateway.team(Caller(team)).links.values()]
    awaited, turns = list(links), asyncio.Semaphore(STARTS_AT_ONCE)

    async def check(link: Link) -> Checkup:
        async with turns:
            checkup = await _check(link)
        awaited.remove(link)
        on_progress([one.key for one in awaited])
        for finding in checkup.findings:
            finding.message = gateway.secrets.hide(finding.message)
        return checkup

    on_progress([link.key for link in links])
    return await asyncio.gather(*map(check, links))


async def fault_in_state(gateway: Gateway) -> str | None:
    try:
        await gateway.state.data.put("doctor", {"probe": b""}, seconds=1)
    except StoreError as error:
        return gateway.secrets.hide(str(error))
    return None


async def _check(link: Link) -> Checkup:
    await link.pool.settled.wait()
    failure = link.failure  # without a cached list, a start has just been tried
    if failure is None:
        try:
            await link.server().ready()
        except CallError as error:
            failure = link.failure or Failure(str(error))
    if failure is not None:
        unavailable = Finding("error", "unavailable", failure.reason)
        return Checkup(link.caller.team, link.key, False, [unavailable], output=failure.output)
    shelf, version = await link.shelf(), link.listing.hello["protocolVersion"]
    return Checkup(
        link.caller.team,
        link.key,
        True,
        [*_on_policy(link, shelf, await link.held()), *await _on_definitions(link, shelf)],
        start_seconds=round(link.server().start_seconds or 0, 2),
        protocol=version,
        era="modern" if version in MODERN_PROTOCOL_VERSIONS else "legacy",
        tools=len(shelf.tools),
        tokens=sum(tokens_by_tool(shelf).values()),
    )


def _on_policy(link: Link, shelf: Shelf, held: list[str]) -> Iterator[Finding]:
    names = [tool["name"] for tool in link.listing.tools]
    for key in dict.fromkeys(shelf.unmatched_keys):
        advice = did_you_mean(key, names, f"`toolsift tools --server {link.key}` lists the names.")
        yield Finding("error", "unmatched_key", f"`{key}` in `configs` matches no tool, so it has no effect. {advice}")
    if not names:
        yield Finding("warning", "no_tools", "it lists no tools. Some servers do so when they lack credentials.")
    if held:
        yield Finding("warning", "held", "new or changed, and held until `toolsift review`", tuple(held))


async def _on_definitions(link: Link, shelf: Shelf) -> list[Finding]:
    offers = await offers_of(Catalog.of([shelf]))
    findings = [Finding("warning", "left_out", f"left out: {reason}.") for reason in link.listing.left_out]
    for name, reason in offers.left_out.items():
        findings.append(Finding("warning", "left_out", f"for model APIs only. {reason.rstrip('.')}", (name,)))
    offered = [tool for name, tool in shelf.tools.items() if name in offers.by_name]
    if repaired := tuple(tool.name for tool in offered if _needs_repair(tool)):
        findings.append(Finding("note", "repaired", "schemas repaired for clients and model APIs", repaired))
    if thin := tuple(tool.name for tool in shelf.tools.values() if _is_thin(tool)):
        message = "described too thinly to be found. Under `configs`, give `keywords` or a `description` to"
        findings.append(Finding("warning", "thin_description", message, thin))
    return findings


def _needs_repair(tool: Tool) -> bool:
    return tool.input_schema != tool.definition.get("inputSchema") or not is_acceptable(tool.input_schema)


def _is_thin(tool: Tool) -> bool:
    """A pinned tool need not be searched for."""
    return tool.deferred and not tool.keywords and len(set(terms(tool.description))) < ENOUGH_WORDS
