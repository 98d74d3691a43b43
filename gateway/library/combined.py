"""A program's functions beside a gateway that runs elsewhere.

Scores of two indexes cannot be compared, and the other gateway cannot call a function here. So a gateway in this
process takes a copy of the other's catalog, searches it together with the functions, and forwards calls of its tools.
The other gateway checks each of those as it would any call: the copy decides only what a search shows.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from time import monotonic
from typing import Any

import msgspec

from gateway.adapters.history import Load
from gateway.adapters.options import Api, Options, ToolsetOptions
from gateway.adapters.service import AgentService, AgentState
from gateway.adapters.shared_catalog import SharedServer, SharedTool
from gateway.calls.client import Client
from gateway.catalog import Listing
from gateway.config import Config
from gateway.config.models.base import Section
from gateway.config.models.policy import ToolRule
from gateway.config.models.scripts import ScriptsConfig
from gateway.config.models.search import SearchConfig
from gateway.config.models.servers import ServerConfig
from gateway.config.models.settings import ResultsConfig
from gateway.core import Gateway
from gateway.errors import CallError, ConfigError, Interrupted, ToolsiftError, Unavailable
from gateway.identity import Caller
from gateway.library.backends import NOT_A_GATEWAY, Backend, RestClient
from gateway.library.embedded import Program, load
from gateway.sources.base import Failure, ToolSource
from gateway.util.tasks import Tasks
from gateway.util.values import Json, digest, mapping

logger = logging.getLogger(__name__)

CALLER = Caller("default")
FRESH_SECONDS = 1
"""How long the copy counts as current."""
UPDATE_WAIT_SECONDS = 2
"""How long a turn waits for the check, so that a gateway that hangs does not hold up the functions."""
SECTIONS: dict[str, type[Section]] = {"search": SearchConfig, "scripts": ScriptsConfig, "results": ResultsConfig}
"""The settings that are taken from the other gateway."""


@asynccontextmanager
async def combined(remote: RestClient, program: Program) -> AsyncIterator[Backend]:
    copy = _CatalogCopy(remote, program)
    config = await copy.read(partial=True)
    assert config, "the first answer is always whole"
    async with program.gateway(config, copy.sources) as gateway, aclosing(_Combined(remote, copy, gateway)) as backend:
        yield backend


class _ForwardingSource(ToolSource):
    """One server of the other gateway."""

    def __init__(self, key: str, server: SharedServer, remote: RestClient, failures: Mapping[str, str]) -> None:
        self._tools = {_own_name(tool, server.prefix): tool for tool in server.tools}
        definitions = [_definition(name, tool) for name, tool in self._tools.items()]
        self._listing = Listing.from_entries({"instructions": server.instructions}, definitions)
        self._key = key
        self._remote = remote
        self._failures = failures
        self.config = ServerConfig.model_construct(
            prefix=server.prefix,
            description=server.description,
            default_config=ToolRule(allow_unknown_arguments=True),  # the other gateway judges them
            configs={name: rule for name, tool in self._tools.items() if (rule := _rule_for(tool))},
            on_change="allow",
        )

    @property
    def listing(self) -> Listing:
        return self._listing

    @property
    def failure(self) -> Failure | None:
        return Failure(self._failures[self._key]) if self._key in self._failures else None

    async def send(self, method: str, params: Json, client: Client) -> Json:
        try:
            return await self._remote.call(self._tools[params["name"]].name, params["arguments"])
        except CallError:
            raise
        except ToolsiftError as error:
            raise CallError(str(error)) from None


def _own_name(tool: SharedTool, prefix: str) -> str:
    """Return a name that is namespaced here as it was there. One that was shortened or made unique is kept whole."""
    return tool.own_name if tool.name == f"{prefix}_{tool.own_name}" else tool.name


def _definition(name: str, tool: SharedTool) -> Json:
    """Define a tool without its `_meta`. An approval that it needs is the other gateway's to ask for."""
    optional = {"title": tool.title, "outputSchema": tool.output_schema}
    definition = {"name": name, "description": tool.description, "inputSchema": tool.input_schema}
    given = {key: value for key, value in optional.items() if value}
    return definition | given | {"annotations": {"readOnlyHint": tool.read_only}}


def _rule_for(tool: SharedTool) -> ToolRule | None:
    if tool.deferred and not (tool.keywords or tool.input_examples):
        return None
    return ToolRule(defer_loading=tool.deferred, keywords=tool.keywords, input_examples=tool.input_examples)


class _CatalogCopy:
    def __init__(self, remote: RestClient, program: Program) -> None:
        self.sources = dict(program.sources)
        """What the gateway here looks its sources up in, whenever it is configured."""
        self._remote = remote
        self._program = program
        self._digest: str | None = None
        self._failures: dict[str, str] = {}

    async def read(self, partial: bool) -> Config | None:
        """Ask for the catalog. If it has changed, update `sources` and return the config that goes with them."""
        try:
            reply = await self._remote.catalog(self._digest, partial)
        except (Unavailable, Interrupted) as error:
            if self._digest is None or not partial:
                raise
            self._failures.update(dict.fromkeys(self.sources.keys() - self._program.sources.keys(), str(error)))
            return None
        self._failures.clear()
        self._failures.update(mapping(reply.get("unavailable")))
        if self._digest is not None and reply.get("digest") == self._digest:
            return None
        config, sources = await asyncio.to_thread(self._convert, reply)
        self.sources.clear()
        self.sources.update(sources | self._program.sources)
        self._digest = reply["digest"]
        return config

    def _convert(self, reply: Json) -> tuple[Config, dict[str, ToolSource]]:
        try:
            servers = msgspec.convert(reply["servers"], dict[str, SharedServer])
            settings = {
                name: {key: value for key, value in reply["settings"][name].items() if key in kind.model_fields}
                for name, kind in SECTIONS.items()
            }
        except (KeyError, msgspec.ValidationError):
            raise ConfigError(NOT_A_GATEWAY) from None
        sources = {key: _ForwardingSource(key, one, self._remote, self._failures) for key, one in servers.items()}
        config = load(settings).with_program_servers({key: one.config for key, one in sources.items()}, CALLER.team)
        team = config.teams[CALLER.team].model_copy(update={"overview": reply.get("overview")})
        # Stored state goes by what a config has written. It is one caller's, and outlasts a change of settings.
        written = {"gateway": digest([self._remote.address, reply.get("caller")])}
        config = replace(config, teams={CALLER.team: team}, written=written)
        return config.with_program_servers(self._program.servers, CALLER.team), dict(sources)


class _Combined:
    def __init__(self, remote: RestClient, copy: _CatalogCopy, gateway: Gateway) -> None:
        self._remote = remote
        self._copy = copy
        self._gateway = gateway
        self._service = AgentService(gateway.view_for(CALLER), AgentState(gateway.state.data), gateway.config)
        self._tasks = Tasks()
        self._updating = asyncio.Lock()
        self._checked_at = monotonic()

    async def tools(self, options: Options, snapshot_id: str | None, partial: bool) -> Json:
        await self._update(partial)
        return await self._service.tools(options, snapshot_id, partial)

    async def answer(self, api: Api, message: Any, snapshot_id: str | None, held: Load) -> Json:
        await self._update_if_due()
        return await self._service.answer(api, message, snapshot_id, held)

    async def toolset(self, options: ToolsetOptions) -> Json:
        return await self._remote.toolset(options)

    async def search(self, arguments: Json) -> Json:
        await self._update_if_due()
        return await self._service.search(arguments)

    async def call(self, name: str, arguments: Json) -> Json:
        await self._update_if_due()
        return await self._service.call(name, arguments)

    async def aclose(self) -> None:
        await self._tasks.aclose()

    async def _update(self, partial: bool) -> None:
        async with self._updating:
            if config := await self._copy.read(partial):
                self._gateway.reconfigure(config)

    async def _update_if_due(self) -> None:
        if monotonic() - self._checked_at > FRESH_SECONDS and not self._updating.locked():
            self._checked_at = monotonic()
            await asyncio.wait([self._tasks.start(self._try_update())], timeout=UPDATE_WAIT_SECONDS)

    async def _try_update(self) -> None:
        try:
            await self._update(partial=True)
        except ToolsiftError as error:
            logger.warning("toolsift: The gateway's tools could not be read again: %s", error)
