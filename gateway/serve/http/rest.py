"""The REST paths under `/v1`."""

from starlette.routing import Route

ROUTES: list[Route] = []
