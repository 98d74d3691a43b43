import asyncio

import pytest

from gateway.jsonrpc.dispatcher import REQUEST_CANCELLED, Exchange, LeanDispatcher

pytestmark = pytest.mark.anyio


async def test_stopping_cancels_a_request_that_waits_for_the_peers_answer():
    async def ask(exchange, method, params):
        return await exchange.send_raw_request("roots/list", None)

    sent = asyncio.Queue()
    dispatcher = LeanDispatcher(sent.put_nowait)
    dispatcher.start(ask, ask)
    answering = asyncio.create_task(dispatcher.answer(Exchange(dispatcher, 1, dispatcher.send), "tools/call", None))
    assert (await sent.get())["method"] == "roots/list"
    dispatcher.stop()
    assert (await answering)["error"]["code"] == REQUEST_CANCELLED
