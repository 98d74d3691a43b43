"""A call after a reload waits for its own server's catalog alone."""

import asyncio

import pytest

from gateway.calls.client import Client
from gateway.config import load_config
from gateway.core import Gateway
from gateway.identity import Caller
from gateway.serve.mcp.surfaces import FullSurface, SearchSurface
from tests.support.harness import fake, write_config

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("kind", [SearchSurface, FullSurface])
async def test_a_call_does_not_wait_for_the_catalog_of_another_server(tmp_path, monkeypatch, kind):
    config = load_config(write_config(tmp_path, {"large": fake(), "small": fake()}))
    async with Gateway.open(config) as gateway:
        view = gateway.view_for(Caller("default"))
        await view.complete_catalog()
        gateway.reconfigure(config)
        monkeypatch.setattr(view.bindings["large"], "catalog", asyncio.Event().wait)
        result = await asyncio.wait_for(kind(view).call("small_echo", {"word": "jam"}, Client(), {}), 20)
    assert "jam" in str(result)
    assert not result.get("isError")
