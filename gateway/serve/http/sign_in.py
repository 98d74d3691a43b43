"""Paths by which clients and users sign in. They need no credentials."""

from starlette.routing import Route

ROUTES: list[Route] = []
