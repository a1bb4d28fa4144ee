"""A client for the host's WorkerService, for the duration of one invocation."""

import asyncio


class Callback:
    def __init__(self, http, callback):
        self._http = http
        self._url = f"{callback['url']}/midturn.worker.v1.WorkerService"
        self._headers = {"Authorization": f"Bearer {callback['lease']['token']}"}
        self._sequence = 0
        # The host accepts one Act call at a time, and tools run concurrently.
        self._act_lock = asyncio.Lock()

    async def emit_reports(self, *reports, take=False):
        """Stores `reports`. With `take`, also takes the waiting steers, and returns them."""
        async with self._act_lock:
            self._sequence += 1
            response = await self._call_method("Act", sequence=self._sequence, reports=reports, take=take)
        if response["signals"].get("stop"):
            # No request or tool may start now. The caller of wait_for_stop cancels this task.
            await asyncio.Future()
        return response.get("taken", [])

    async def wait_for_stop(self):
        """Returns when the turn must end. Raises an error if the host is unreachable or has ended the lease."""
        signals = {}
        while not signals.get("stop"):
            signals = (await self._call_method("Poll", known=signals))["signals"]

    async def _call_method(self, method, **fields):
        async with self._http.post(f"{self._url}/{method}", json=fields, headers=self._headers) as response:
            response.raise_for_status()
            return await response.json()
