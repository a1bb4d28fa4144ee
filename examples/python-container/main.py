"""Serves POST /invocations. Each invocation runs one turn, and its response ends with the outcome."""

import asyncio
import json
import os

import aiohttp
from aiohttp import web

from agent import run_turn
from callback import Callback
from model import ProviderError


async def get_outcome(http, invocation):
    """Runs the turn until it ends, or the host stops it or becomes unreachable."""
    host = Callback(http, invocation["callback"])
    turn = asyncio.create_task(run_turn(http, host, invocation))
    stop = asyncio.create_task(host.wait_for_stop())
    stop.add_done_callback(lambda _: turn.cancel())
    try:
        await turn
    except ProviderError as error:
        return {"failure": {"code": error.code, "message": str(error)}}
    except asyncio.CancelledError:
        await stop
    finally:
        stop.cancel()
    return {}


async def handle_invocation(request):
    invocation = await request.json()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=300)) as http:
        outcome = await get_outcome(http, invocation)
    await response.write(f"data: {json.dumps({'outcome': outcome})}\n\n".encode())
    return response


if __name__ == "__main__":
    # An invocation contains the whole transcript.
    app = web.Application(client_max_size=256 * 1024 * 1024)
    app.router.add_post("/invocations", handle_invocation)
    web.run_app(app, host=os.environ.get("HOST", "127.0.0.1"), port=int(os.environ.get("PORT", "8080")))
