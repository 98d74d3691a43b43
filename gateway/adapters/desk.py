"""All that an agent can ask of a team. REST, the library and `export` only carry these questions and answers."""

import asyncio
import logging
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from gateway.adapters import claude, responses
from gateway.adapters.archive import Archive
from gateway.adapters.known import Known
from gateway.adapters.offers import offers_of, once
from gateway.adapters.options import Api, BadRequest, Options, ToolsetOptions
from gateway.adapters.snapshot import Snapshot
from gateway.adapters.toolset import Toolsets, team_address
from gateway.adapters.turn import Turn
from gateway.catalog import Catalog
from gateway.core import Gateway, Team
from gateway.search import SearchRequest
from gateway.search.replies import search_reply
from gateway.tasks import wait_for
from gateway.text import printable
from gateway.values import Json

logger = logging.getLogger(__name__)

START_SECONDS = 20
"""A conversation never gains a server that it began without, so the first ones wait longer than a list does."""

_archives: WeakKeyDictionary[Gateway, Archive] = WeakKeyDictionary()


class Desk:
    """Its answers may hold encoded parts (`msgspec.Raw`), so they are for encoding."""

    def __init__(self, gateway: Gateway, team: Team) -> None:
        self._gateway, self._team = gateway, team
        self._archive = _archives.get(gateway) or _archives.setdefault(gateway, Archive(gateway.state.data))

    async def tools(self, options: Options, snapshot_id: str | None = None, partial: bool = True) -> Json:
        """What a new conversation sends; or, whatever the options, what the one with this snapshot has sent."""
        if snapshot_id is None:
            snapshot = await self.snapshot(options, partial)
            snapshot_id = await self._archive.keep(self._team.caller, snapshot)
        else:
            snapshot = await self._recall(options.api, snapshot_id)
        sent = snapshot.sent
        away = dict.fromkeys(self._team.starting, "it is still starting") | self._team.unavailable
        unavailable = {server: reason for server, reason in away.items() if server in sent.servers}
        report = {"left_out": sent.left_out, "unavailable": unavailable}
        return {"tools": sent.tools, "system": sent.system, "snapshot": snapshot_id, **report}

    async def snapshot(self, options: Options, partial: bool) -> Snapshot:
        self._team.expects_searches |= options.search in ("toolsift", "client")
        catalog = await self._catalog(partial)
        offers = await offers_of(catalog)
        return await once(catalog, options, lambda: Snapshot.of(catalog, offers, options))

    async def answer(self, api: Api, message: Any, snapshot_id: str | None = None) -> Json:
        """Run the searches and calls of a model's message. Without a snapshot, on the current catalog."""
        team = self._team
        if snapshot_id is None:
            catalog = await team.catalog()
            known = Known((await offers_of(catalog)).by_name, catalog.shelves, catalog.digest)
            turn = Turn(team, known, self._archive.names_sent[team.caller.team])
        else:
            held = await self._recall(api, snapshot_id)
            known = Known(held.offers, held.sent.servers, held.digest)
            turn = Turn(team, known, held.own_tools, held.sent.options.read_result)
        return await (claude.answer if api == "anthropic" else responses.answer)(turn, message)

    async def toolset(self, options: ToolsetOptions) -> Json:
        """What is merged into a Messages request, which leaves only the log for what is amiss."""
        toolsets = await self.toolsets(options)
        for name, reason in toolsets.left_out.items():
            logger.warning("%s", printable(f"{name}: {reason}"))
        for shelf in toolsets.catalog.shelves.values():
            for key in shelf.unmatched_keys:
                logger.warning("`%s` in the `configs` of %s matches no tool.", key, shelf.server)
        return toolsets.request

    async def toolsets(self, options: ToolsetOptions) -> Toolsets:
        address = team_address(self._gateway.config, self._team.caller.team, options.url)
        catalog = await self._catalog(options.partial)
        return await asyncio.to_thread(Toolsets, address, catalog, await offers_of(catalog), options)

    async def search(self, arguments: Json) -> Json:
        return search_reply(await self._team.search(SearchRequest.parse(arguments)))

    async def _catalog(self, partial: bool) -> Catalog:
        if not partial:
            return await self._team.complete_catalog()
        for link in list(self._team.links.values()):
            if link.is_starting:
                await wait_for(link.pool.settled, link.pool.created_at + START_SECONDS - monotonic())
        return await self._team.catalog()

    async def _recall(self, api: Api, snapshot_id: str) -> Snapshot:
        snapshot = await self._archive.recall(self._team.caller, snapshot_id)
        if (its_api := snapshot.sent.options.api) != api:
            raise BadRequest(f"That snapshot holds tools for {its_api}, not for {api}.")
        return snapshot
