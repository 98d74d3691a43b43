"""The first page: how the servers are, and how much they are used."""

import asyncio
import math
import time
from dataclasses import dataclass
from functools import partial
from typing import Self

from starlette.requests import Request
from starlette.responses import Response

from gateway.catalog import Shelf
from gateway.core.link import Link
from gateway.core.usage.costs import METHOD, Costs, tokens_by_tool
from gateway.core.usage.counts import DAY, Period, Usage
from gateway.downstream.connecting import Failure
from gateway.serve.dashboard.figures import duration, rounded
from gateway.serve.dashboard.plots import SPANS, Plot
from gateway.serve.dashboard.visit import Visit
from gateway.values import Json

SERVERS_ON_A_PAGE = 50
FLOOR_SECONDS = 1e-5


@dataclass(frozen=True)
class Health:
    state: str
    failure: Failure | None
    offered: int
    """Its tools before policy."""
    left_out: int

    @classmethod
    def of(cls, link: Link) -> Self:
        signs = {"Failed": link.failure, "Running": link.is_running, "Starting": link.is_starting}
        state = next((state for state, holds in signs.items() if holds), "Idle")
        return cls(state, link.failure, len(link.listing.tools), len(link.listing.left_out))


async def show(request: Request) -> Response:
    visit, now = Visit(request), time.time()
    catalog = await visit.team.catalog()
    health = {key: Health.of(link) for key, link in visit.team.links.items() if key in catalog.shelves}
    asked = visit.asked.get("span", "")
    longest = SPANS.get(asked, SPANS["week"])
    usage = await visit.usage(int(now // DAY) - longest.starts(now)[0] // DAY + 1)
    span = asked if asked in SPANS else _shortest_holding(usage, now)
    servers = visit.page_of(sorted(health, key=lambda key: not health[key].failure), SERVERS_ON_A_PAGE)

    def work() -> Json:
        costs, periods = Costs.of(catalog), SPANS[span].periods(usage, now)
        return {
            "tools": len(catalog.tools),
            "costs": costs,
            "total": Period.total(periods.values()),
            "plots": _plots(periods, costs),
            "rows": [_row(catalog.shelves[key], health[key]) for key in servers.rows],
        }

    failed = sum(bool(one.failure) for one in health.values())
    figures = await asyncio.to_thread(work)
    return await visit.render(
        "overview", **figures, servers=servers, failed=failed, span=span, spans=SPANS, method=METHOD
    )


def _shortest_holding(usage: Usage, now: float) -> str:
    earliest = min(usage.periods, default=now)
    return next((name for name in ("hour", "day") if SPANS[name].starts(now)[0] <= earliest), "week")


def _plots(periods: dict[str, Period], costs: Costs) -> dict[str, Plot]:
    latency = {"p95": partial(_decades, share=0.95), "median": partial(_decades, share=0.5)}
    return {
        "calls": Plot.of(periods, {"calls": lambda one: one.calls, "failed": lambda one: one.failures}, rounded),
        "latency": Plot.of(
            periods, latency, lambda decades: duration(FLOOR_SECONDS * 10**decades if decades else None)
        ),
        "savings": Plot.of(periods, {"net of searches": costs.saved}, rounded),
    }


def _decades(period: Period, share: float) -> float:
    """On a linear scale, one call that waited for its server to start would flatten all others."""
    return math.log10((period.seconds_at(share) or FLOOR_SECONDS) / FLOOR_SECONDS)


def _row(shelf: Shelf, health: Health) -> Json:
    return {"shelf": shelf, "health": health, "tokens": sum(tokens_by_tool(shelf).values())}
