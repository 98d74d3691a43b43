"""Callers with equal policies share one catalog."""

import asyncio

import pytest

from gateway.catalog import Listing, ServerCatalog
from gateway.core.catalogs import SharedCatalogs

pytestmark = pytest.mark.anyio


async def test_of_callers_who_ask_at_once_one_builds_the_catalog():
    built = []

    async def build():
        await asyncio.sleep(0)
        built.append(ServerCatalog.from_listing("a", "a", "", Listing.from_entries({}, [{"name": "echo"}], [])))
        return built[-1]

    catalogs = SharedCatalogs()
    shared = await asyncio.gather(*(catalogs.of_server(key, build) for key in "aaab"))
    assert [built.index(catalog) for catalog in shared] == [0, 0, 0, 1]
    assert len(built) == 2
