"""What `toolsift insights` prints, as a page."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response

from gateway.core.usage.costs import Costs
from gateway.core.usage.insights import Insights
from gateway.core.usage.suggestions import suggested_yaml
from gateway.serve.dashboard.visit import Visit
from gateway.values import Json

DAYS = {"1": "Today", "7": "7 days", "30": "30 days"}


async def show(request: Request) -> Response:
    visit = Visit(request)
    days = asked if (asked := visit.asked.get("days", "")) in DAYS else "7"
    catalog, usage = await visit.team.catalog(), await visit.usage(int(days))

    def work() -> Json:
        report = Insights.of(usage, catalog, Costs.of(catalog))
        return {"report": report, "yaml": suggested_yaml(report, catalog, visit.gateway.config, visit.team.caller.team)}

    return await visit.render("insights", **await asyncio.to_thread(work), days=days, choices=DAYS)
