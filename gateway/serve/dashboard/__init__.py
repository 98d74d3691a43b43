"""The dashboard: read-only pages about the caller's team.

All pages lie at one depth and link relatively, so they work under any prefix.
"""

from starlette.routing import Route

from gateway.serve.dashboard import catalog, changes, connect, insights, overview, search

ROUTES = [
    Route("/", overview.show),
    Route("/tools", catalog.show_all),
    Route("/tool", catalog.show_one),
    Route("/search", search.show),
    Route("/insights", insights.show),
    Route("/changes", changes.show),
    Route("/connect", connect.show),
]
