"""Sends a message over gRPC and streams the answer. Each line of standard input steers the turn."""

import os
import sys
import threading
import uuid

import grpc
from midturn.v1 import session_service_pb2 as requests
from midturn.v1.message_pb2 import ContentPart, MessageState
from midturn.v1.session_service_pb2_grpc import SessionServiceStub
from midturn.v1.turn_pb2 import TURN_END_REASON_COMPLETED, TurnEndReason

METADATA = [("authorization", f"Bearer {os.environ.get('MIDTURN_TOKEN', '')}")]


def send_message(stub, session_id, text, mode):
    request = requests.SendMessageRequest(
        session_id=session_id, message_id=str(uuid.uuid4()), content=[ContentPart(text=text)], mode=mode
    )
    return stub.SendMessage(request, metadata=METADATA).message


def steer_from_input(stub, session_id):
    for line in filter(str.strip, sys.stdin):
        message = send_message(stub, session_id, line.strip(), "MODE_STEER")
        print(f"[{MessageState.Name(message.state)}]", file=sys.stderr, flush=True)


def stream_answer(stub, session_id, message_id):
    """Prints the answer without control characters, and returns the turn's end reason."""
    request = requests.StreamTurnRequest(session_id=session_id, message_id=message_id)
    for frame in stub.StreamTurn(request, metadata=METADATA):
        for event in frame.events:
            if event.HasField("text_delta"):
                text = event.text_delta.text
                print("".join(c for c in text if c.isprintable() or c in "\n\t"), end="", flush=True)
            elif event.HasField("approval_requested"):
                approval_id = event.approval_requested.id
                denial = requests.AnswerApprovalRequest(
                    session_id=session_id, approval_id=approval_id, approved=False
                )
                stub.AnswerApproval(denial, metadata=METADATA)
            elif event.HasField("turn_ended"):
                return event.turn_ended.reason
    sys.exit("The message was not delivered.")


def main(target, text):
    with grpc.insecure_channel(target) as channel:
        stub = SessionServiceStub(channel)
        session_id = str(uuid.uuid4())
        stub.CreateSession(requests.CreateSessionRequest(session_id=session_id), metadata=METADATA)
        message = send_message(stub, session_id, text, "MODE_QUEUE")
        threading.Thread(target=steer_from_input, args=[stub, session_id], daemon=True).start()
        reason = stream_answer(stub, session_id, message.id)
    if reason != TURN_END_REASON_COMPLETED:
        sys.exit(f"The turn ended with {TurnEndReason.Name(reason)}.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("Usage: client.py HOST:PORT MESSAGE")
    try:
        main(*sys.argv[1:])
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()!r}")
