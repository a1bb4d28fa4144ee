"""The agent loop: it takes steers at each step boundary, and reports a receipt for each message."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, field

from messages import convert_history, convert_step, convert_user_message
from model import ProviderError, stream_chunks
from tools import TOOL_DEFINITIONS, run_tool


@dataclass
class Response:
    text: str = ""
    calls_by_index: dict = field(default_factory=dict)
    finish_reason: str = ""
    usage: dict | None = None


async def run_turn(http, host, invocation):
    messages = convert_history(invocation.get("history", []))
    # A turn that resumes after a crash can have no input.
    new_messages = invocation["assignment"].get("input") or await host.emit_reports(take=True)

    while new_messages or messages[-1]["role"] != "assistant":
        messages += map(convert_user_message, new_messages)
        await host.emit_reports({"stepStarted": {}})
        try:
            response = await stream_response(
                http, host, messages, [message["id"] for message in new_messages]
            )
        except ProviderError as error:
            await host.emit_reports(
                {"stepEnded": {"outcome": "STEP_OUTCOME_ABANDONED", "refused": bool(error.status)}}
            )
            raise

        # The calls of a truncated or filtered response may be incomplete.
        is_complete = response.finish_reason not in ("length", "content_filter")
        calls = list(response.calls_by_index.values()) if is_complete else []
        # The calls are stored before any of them runs.
        await host.emit_reports({"usage": response.usage or {}}, *({"toolCall": call} for call in calls))
        results = await asyncio.gather(*(run_and_report_tool(http, host, call) for call in calls))
        messages += convert_step(response.text, calls, results)
        step_end = {"stepEnded": {"finishReason": response.finish_reason}}
        new_messages = await host.emit_reports(step_end, take=bool(calls))
        if not calls:
            # With extends_turns, the host invokes the container again if a steer is waiting.
            return


async def stream_response(http, host, messages, undelivered_ids):
    response = Response()
    high_surrogate = ""
    async with aclosing(stream_chunks(http, messages, TOOL_DEFINITIONS)) as chunks:
        async for chunk in chunks:
            if usage := chunk.get("usage"):
                response.usage = {
                    "inputTokens": usage["prompt_tokens"],
                    "outputTokens": usage["completion_tokens"],
                }
            for choice in chunk.get("choices", []):
                delta = choice.get("delta", {})
                text, call_deltas = delta.get("content") or "", delta.get("tool_calls") or []
                response.finish_reason = choice.get("finish_reason") or response.finish_reason
                # Only output proves that the provider has accepted the request.
                if undelivered_ids and (text or call_deltas or response.finish_reason):
                    await host.emit_reports({"delivered": {"ids": undelivered_ids}})
                    undelivered_ids = []
                text, high_surrogate = split_high_surrogate(high_surrogate + text)
                if text:
                    response.text += text
                    await host.emit_reports({"text": text})
                for call_delta in call_deltas:
                    append_call_delta(response.calls_by_index, call_delta)
    return response


def split_high_surrogate(text):
    """A delta can end in the middle of a surrogate pair, and a report must have whole characters."""
    return (text[:-1], text[-1]) if "\ud800" <= text[-1:] <= "\udbff" else (text, "")


def append_call_delta(calls_by_index, delta):
    call = calls_by_index.setdefault(delta["index"], {"id": delta.get("id"), "name": "", "arguments": ""})
    for key in ("name", "arguments"):
        call[key] += delta.get("function", {}).get(key) or ""


async def run_and_report_tool(http, host, call):
    result = await run_tool(http, call)
    await host.emit_reports({"toolResult": result})
    return result
