"""Sends a message and streams the answer. Each line of standard input steers the turn."""

import json
import os
import struct
import sys
import threading
import urllib.error
import urllib.request
import uuid

URL = os.environ.get("MIDTURN_URL", "http://127.0.0.1:7420").rstrip("/")
END_OF_STREAM = 2


class RequestError(Exception):
    pass


def post_request(method, content_type, body):
    request = urllib.request.Request(f"{URL}/midturn.v1.SessionService/{method}", body)
    request.add_header("Content-Type", content_type)
    request.add_unredirected_header("Authorization", f"Bearer {os.environ.get('MIDTURN_TOKEN', '')}")
    try:
        # The host sends a heartbeat every 10 s by default, so this timeout means a dead connection.
        return urllib.request.urlopen(request, timeout=60)
    except urllib.error.HTTPError as error:
        is_connect_error = error.headers.get_content_type() == "application/json"
        raise RequestError(json.load(error).get("message") if is_connect_error else error) from None


def call_unary(method, **fields):
    with post_request(method, "application/json", json.dumps(fields).encode()) as response:
        return json.load(response)


def call_streaming(method, **fields):
    """Calls a server-streaming method. Each frame has a 5-byte header: flags and length."""
    body = json.dumps(fields).encode()
    with post_request(
        method, "application/connect+json", struct.pack(">BI", 0, len(body)) + body
    ) as response:
        while len(header := response.read(5)) == 5:
            flags, length = struct.unpack(">BI", header)
            frame = json.loads(response.read(length))
            if not flags & END_OF_STREAM:
                yield frame
            elif "error" in frame:
                raise RequestError(frame["error"].get("message"))
            else:
                return
    raise ConnectionError("The stream closed without an end-of-stream frame.")


def send_message(session_id, text, mode):
    fields = {"messageId": str(uuid.uuid4()), "content": [{"text": text}], "mode": mode}
    return call_unary("SendMessage", sessionId=session_id, **fields)["message"]


def print_escaped(text, file=sys.stdout):
    """Prints text with control characters escaped, so that model output cannot control the terminal."""
    print(
        "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text),
        end="",
        file=file,
        flush=True,
    )


def steer_from_input(session_id):
    for line in filter(str.strip, sys.stdin):
        try:
            print_escaped(f"[{send_message(session_id, line.strip(), 'MODE_STEER')['state']}]\n", sys.stderr)
        except (RequestError, OSError) as error:
            print_escaped(f"[steer failed: {error}]\n", sys.stderr)


def main(text):
    session_id = str(uuid.uuid4())
    call_unary("CreateSession", sessionId=session_id)
    message = send_message(session_id, text, "MODE_QUEUE")
    threading.Thread(target=steer_from_input, args=[session_id], daemon=True).start()

    turn_ended = {}
    for frame in call_streaming("StreamTurn", sessionId=session_id, messageId=message["id"]):
        # Protobuf JSON omits every field that has its default value.
        for event in frame.get("events", []):
            if "textDelta" in event:
                print_escaped(event["textDelta"].get("text", ""))
            elif "stepEnded" in event:
                print_escaped("\n")
            elif "approvalRequested" in event:
                call_unary(
                    "AnswerApproval",
                    sessionId=session_id,
                    approvalId=event["approvalRequested"]["id"],
                    approved=False,
                )
                print_escaped("[denied a tool that needs approval]\n", sys.stderr)
            elif "turnEnded" in event:
                turn_ended = event["turnEnded"]
    if turn_ended.get("reason") != "TURN_END_REASON_COMPLETED":
        raise RequestError(f"The turn did not complete: {json.dumps(turn_ended)}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: client.py MESSAGE")
    try:
        main(sys.argv[1])
    except (RequestError, OSError) as error:
        print_escaped(f"{error}\n", sys.stderr)
        sys.exit(1)
