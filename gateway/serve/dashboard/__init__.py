"""The dashboard."""

from starlette.routing import Route

ROUTES: list[Route] = []
