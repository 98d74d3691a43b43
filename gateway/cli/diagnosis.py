"""What `doctor` finds out by really starting each server."""

import asyncio
from collections.abc import Callable, Iterator
from typing import Literal

from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from msgspec import Struct

from gateway.adapters.definitions import api_tools_of
from gateway.catalog import Catalog, ServerCatalog, Tool
from gateway.core import Gateway
from gateway.core.binding import ServerBinding
from gateway.errors import CallError
from gateway.identity import Caller
from gateway.schema.api_schema import is_valid_for_apis
from gateway.search.text.tokenize import terms
from gateway.sources.base import STARTS_AT_ONCE, Failure
from gateway.state import StoreError
from gateway.usage.costs import tokens_by_tool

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
    """Start and check these teams' servers. `on_progress` gets the keys of those that are still awaited."""
    bindings = [binding for team in teams for binding in gateway.view_for(Caller(team)).bindings.values()]
    awaited = list(bindings)
    turns = asyncio.Semaphore(STARTS_AT_ONCE)

    async def check(binding: ServerBinding) -> Checkup:
        async with turns:
            checkup = await _check(binding)
        awaited.remove(binding)
        on_progress([one.key for one in awaited])
        for finding in checkup.findings:
            finding.message = gateway.redactor.redact(finding.message)
        return checkup

    on_progress([binding.key for binding in bindings])
    return await asyncio.gather(*map(check, bindings))


async def fault_in_state(gateway: Gateway) -> str | None:
    """Try to write to the store, and return the error if that fails."""
    try:
        await gateway.state.data.put("doctor", {"probe": b""}, seconds=1)
    except StoreError as error:
        return gateway.redactor.redact(str(error))
    return None


async def _check(binding: ServerBinding) -> Checkup:
    await binding.source.wait_for_tools()
    failure = binding.failure  # without a cached list, a start has just been tried
    doubt = None
    if failure is None:
        try:
            await binding.source.refresh()
            doubt = await binding.source.probe()
        except CallError as error:
            failure = binding.failure or Failure(str(error))
    if failure is not None:
        unavailable = Finding("error", "unavailable", failure.reason)
        return Checkup(binding.caller.team, binding.key, False, [unavailable], output=failure.output)
    server_catalog, version = await binding.catalog(), binding.listing.hello["protocolVersion"]
    findings = [Finding("warning", "probe", doubt)] if doubt else []
    findings += _on_policy(binding, server_catalog, await binding.held())
    findings += await _on_definitions(binding, server_catalog)
    return Checkup(
        binding.caller.team,
        binding.key,
        True,
        findings,
        start_seconds=round(binding.source.start_seconds, 2),
        protocol=version,
        era=_era_of(version),
        tools=len(server_catalog.tools),
        tokens=sum(tokens_by_tool(server_catalog).values()),
    )


def _era_of(version: str) -> str | None:
    if version.startswith("OpenAPI"):
        return None
    return "modern" if version in MODERN_PROTOCOL_VERSIONS else "legacy"


def _on_policy(binding: ServerBinding, server_catalog: ServerCatalog, held: list[str]) -> Iterator[Finding]:
    for code, message in binding.policy_warnings(server_catalog):
        yield Finding("warning" if code == "none_read_only" else "error", code, message)
    if not binding.listing.tools:
        yield Finding("warning", "no_tools", "it lists no tools. Some servers do so when they lack credentials.")
    if held:
        yield Finding("warning", "held", "new or changed, and held until `toolsift review`", tuple(held))


async def _on_definitions(binding: ServerBinding, server_catalog: ServerCatalog) -> list[Finding]:
    api_tools = await api_tools_of(Catalog.from_servers([server_catalog]))
    findings = [Finding("warning", "left_out", f"left out: {reason}.") for reason in binding.listing.left_out]
    for name, reason in api_tools.left_out.items():
        findings.append(Finding("warning", "left_out", f"for model APIs only. {reason.rstrip('.')}", (name,)))
    offered = [tool for name, tool in server_catalog.tools.items() if name in api_tools.by_name]
    if repaired := tuple(tool.name for tool in offered if _needs_repair(tool)):
        findings.append(Finding("note", "repaired", "schemas repaired for clients and model APIs", repaired))
    if thin := tuple(tool.name for tool in server_catalog.tools.values() if _is_thin(tool)):
        message = "described too thinly to be found. Under `configs`, give `keywords` or a `description` to"
        findings.append(Finding("warning", "thin_description", message, thin))
    return findings


def _needs_repair(tool: Tool) -> bool:
    return tool.input_schema != tool.definition.get("inputSchema") or not is_valid_for_apis(tool.input_schema)


def _is_thin(tool: Tool) -> bool:
    """Whether a tool that has to be searched for has too few words to be found by."""
    return tool.deferred and not tool.keywords and len(set(terms(tool.description))) < ENOUGH_WORDS
