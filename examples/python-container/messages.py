"""Converts Midturn's transcript to Chat Completions messages. Protobuf JSON omits fields with default values."""

import json


def convert_history(history):
    messages = []
    for entry in (item["transcript"] for item in history):
        if "message" in entry:
            messages.append(convert_user_message(entry["message"]))
        elif "step" in entry:
            parts = entry["step"].get("parts", [])
            text = "".join(part.get("text", "") for part in parts)
            calls = [part["toolCall"] for part in parts if "toolCall" in part]
            messages += convert_step(text, calls, entry["step"].get("results", []))
    return messages


def convert_user_message(message):
    return {
        "role": "user",
        "content": [{"type": "text", "text": part["text"]} for part in message["content"]],
    }


def convert_step(text, calls, results):
    if not calls:
        return [{"role": "assistant", "content": text}] if text.strip() else []
    outputs = {result["callId"]: result.get("output", "") for result in results}
    return [
        {"role": "assistant", "content": text or None, "tool_calls": [convert_call(call) for call in calls]},
        *({"role": "tool", "tool_call_id": call["id"], "content": outputs[call["id"]]} for call in calls),
    ]


def convert_call(call):
    arguments = call.get("arguments", "")
    try:
        json.loads(arguments)
    except ValueError:
        # Servers reject a history with malformed arguments.
        arguments = "{}"
    return {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": arguments}}
