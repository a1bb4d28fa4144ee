"""A client for the streaming Chat Completions API."""

import json
import os

import aiohttp

BASE_URL = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
HEADERS = {"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', '')}"}
MODEL = os.environ.get("OPENAI_MODEL", "gpt-6.2-sol")


class ProviderError(Exception):
    """A failed request. `status` is set if the provider rejected it, so that no model read it."""

    def __init__(self, message, status=None):
        super().__init__(message)
        self.status = status
        is_permanent = status is not None and status < 500 and status not in (408, 409, 429)
        self.code = "provider_refused" if is_permanent else "provider_unavailable"


async def stream_chunks(http, messages, tools):
    """Yields the response's chunks. Raises ProviderError unless one of them has a finish reason."""
    body = {"model": MODEL, "messages": messages, "tools": tools, "stream": True}
    body["stream_options"] = {"include_usage": True}
    is_finished = False
    try:
        async with http.post(
            f"{BASE_URL}/chat/completions", json=body, headers=HEADERS, read_bufsize=2**24
        ) as response:
            if not response.ok:
                raise ProviderError(f"The provider responded with HTTP {response.status}.", response.status)
            async for line in response.content:
                if not line.startswith(b"data:") or line[5:].strip() == b"[DONE]":
                    continue
                chunk = json.loads(line[5:])
                if "error" in chunk:
                    raise ProviderError("The provider reported an error during the response.")
                is_finished |= any(choice.get("finish_reason") for choice in chunk.get("choices", []))
                yield chunk
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise ProviderError(f"The request failed: {type(error).__name__}.") from error
    if not is_finished:
        raise ProviderError("The response ended without a finish reason.")
