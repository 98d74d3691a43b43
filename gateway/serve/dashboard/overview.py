"""The first page: how the servers are, and how much they are used."""

import asyncio
import math
import time
from contextlib import suppress
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from gateway.catalog import ServerCatalog
from gateway.metatools.registry import search_surface
from gateway.serve.dashboard.approvals import waiting_in
from gateway.serve.dashboard.changes import changes_for
from gateway.serve.dashboard.context import PageContext
from gateway.serve.dashboard.figures import duration, rounded
from gateway.serve.dashboard.health import Health, health_of
from gateway.serve.dashboard.plots import SPANS, Plot
from gateway.state import StoreError
from gateway.usage.costs import METHOD, Costs, tokens_by_tool
from gateway.usage.counts import DAY, Period, Usage
from gateway.util.values import Json

SERVERS_ON_A_PAGE = 50
MIN_SECONDS = 1e-5


async def show(request: Request) -> Response:
    context = PageContext(request)
    now = time.time()
    catalog = await context.view.catalog()
    health = await health_of(context, catalog)
    asked = context.asked.get("span", "")
    longest = SPANS.get(asked, SPANS["week"])
    usage = await context.usage(int(now // DAY) - longest.starts(now)[0] // DAY + 1)
    span = asked if asked in SPANS else _default_span(usage, now)
    servers = context.page_of(sorted(health, key=lambda key: not health[key].is_failing), SERVERS_ON_A_PAGE)

    def work() -> Json:
        costs = Costs.from_catalog(catalog, search_surface(context.view, catalog.overview))
        periods = SPANS[span].periods(usage, now)
        return {
            "tools": len(catalog.tools),
            "costs": costs,
            "total": Period.total(periods.values()),
            "plots": _plots(periods, costs),
            "rows": [_row(catalog.servers[key], health[key]) for key in servers.rows],
        }

    failed = sum(one.is_failing for one in health.values())
    figures = await asyncio.to_thread(work)
    figures |= await _awaiting_a_person(context)
    return await context.render(
        "overview", **figures, servers=servers, failed=failed, span=span, spans=SPANS, method=METHOD
    )


async def _awaiting_a_person(context: PageContext) -> Json:
    with suppress(StoreError):  # the page says so already
        changes, _ = await changes_for(context)
        return {"waiting": len(await waiting_in(context, [context.team])), "changed": len(changes)}
    return {"waiting": 0, "changed": 0}


def _default_span(usage: Usage, now: float) -> str:
    """Name the shortest span that shows all recorded use, up to a week."""
    earliest = min(usage.periods, default=now)
    return next((name for name in ("hour", "day") if SPANS[name].starts(now)[0] <= earliest), "week")


def _plots(periods: dict[str, Period], costs: Costs) -> dict[str, Plot]:
    latency = {"p95": partial(_log_latency, share=0.95), "median": partial(_log_latency, share=0.5)}
    return {
        "calls": Plot.from_periods(
            periods, {"calls": lambda one: one.calls, "failed": lambda one: one.failures}, rounded
        ),
        "latency": Plot.from_periods(
            periods, latency, lambda exponent: duration(MIN_SECONDS * 10**exponent if exponent else None)
        ),
        "savings": Plot.from_periods(periods, {"net of searches": costs.saved}, rounded),
    }


def _log_latency(period: Period, share: float) -> float:
    """Return a latency on a log scale. On a linear one, a call that waited for a start would flatten all others."""
    return math.log10((period.seconds_at(share) or MIN_SECONDS) / MIN_SECONDS)


def _row(server_catalog: ServerCatalog, health: Health) -> Json:
    return {"catalog": server_catalog, "health": health, "tokens": sum(tokens_by_tool(server_catalog).values())}
