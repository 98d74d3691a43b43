"""A search as a model would make it, with the reasons for each rank."""

import asyncio
from dataclasses import replace

from starlette.requests import Request
from starlette.responses import Response

from gateway.catalog import Catalog
from gateway.core import Team
from gateway.core.usage import PERSON
from gateway.search import SearchError, SearchRequest
from gateway.search.replies import search_result
from gateway.serve.dashboard.visit import Visit
from gateway.values import Json, estimated_tokens

DEPTH = 200
"""How far down an expected tool is looked for."""


async def show(request: Request) -> Response:
    visit = Visit(request)
    asked, catalog = visit.asked, await visit.team.catalog()
    outcome: Json = {}
    if asked.get("q", "").strip() or asked.get("server"):
        arguments = {"pattern" if asked.get("regex") else "query": asked.get("q"), "server": asked.get("server")}
        try:
            search = SearchRequest.parse(arguments)
            outcome = await _outcome(visit.team, search)
            if expected := asked.get("expect", "").strip():
                outcome |= await _place_of(expected, visit.team, search, catalog)
        except SearchError as error:
            outcome = {"error": str(error)}
    status = visit.gateway.services.finder.status
    return await visit.render("search", **outcome, servers=list(catalog.shelves), status=status, depth=DEPTH)


async def _outcome(team: Team, search: SearchRequest) -> Json:
    found = await team.search(search, client=PERSON)
    reply = search_result(found)
    return {"found": found, "reply": reply, "tokens": estimated_tokens(reply["structuredContent"])}


async def _place_of(name: str, team: Team, search: SearchRequest, catalog: Catalog) -> Json:
    if name not in catalog.tools:
        return {"nearest": await asyncio.to_thread(catalog.nearest, name)}
    found = await team.search(replace(search, limit=DEPTH), client=PERSON)
    ranked = ((rank, hit) for rank, hit in enumerate(found.hits, 1) if hit.tool.name == name)
    return {"place": next(ranked, None)}
