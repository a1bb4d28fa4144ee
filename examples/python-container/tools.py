"""The agent's tools."""

import json
import os
from datetime import datetime, timezone


async def get_time(_http, _arguments):
    """Returns the current time in UTC."""
    return datetime.now(timezone.utc).isoformat()


async def scripted_tool(http, arguments):
    """Runs the task that the ticket identifies."""
    async with http.post(os.environ["TOOL_URL"], json=arguments) as response:
        if not response.ok:
            raise RuntimeError(await response.text())
        return await response.text()


# Each function, with the JSON Schema of each of its parameters.
TOOLS = {"get_time": (get_time, {})}
if "TOOL_URL" in os.environ:
    # The conformance suite's tool, which lets the suite hold a turn at a tool call.
    TOOLS["scripted_tool"] = (scripted_tool, {"ticket": {"type": "string"}})

TOOL_DEFINITIONS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": function.__doc__,
            "parameters": {"type": "object", "properties": properties, "required": list(properties)},
        },
    }
    for name, (function, properties) in TOOLS.items()
]


async def run_tool(http, call):
    """Runs a tool call, and returns its ToolResult."""
    try:
        function, _ = TOOLS[call["name"]]
        outcome, output = "TOOL_OUTCOME_OK", await function(http, json.loads(call["arguments"] or "{}"))
    except Exception as error:  # noqa: BLE001 - The model receives every error of a tool.
        outcome, output = "TOOL_OUTCOME_ERROR", f"{type(error).__name__}: {error}"
    return {"callId": call["id"], "outcome": outcome, "output": output}
