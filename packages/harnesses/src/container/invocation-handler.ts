import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { create, fromJsonString, type MessageInitShape, toJsonString } from "@bufbuild/protobuf";
import {
  type Assignment,
  type Invocation,
  InvocationEventSchema,
  InvocationSchema,
  type Outcome,
} from "@midturn/protocol/worker";
import type { Harness, TurnContext } from "@midturn/sdk-server";
import { createWorkerClient } from "../worker/client.js";
import { RemoteTurn } from "../worker/remote-turn.js";
import { captureOutcome, createReportEncoder, fromWireEntry, getAssignmentFields } from "../worker/wire.js";
import { createLocalTranscript } from "./local-transcript.js";

type SendEvent = (event: MessageInitShape<typeof InvocationEventSchema>["event"]) => Promise<void>;

/** The interval between keep-alive comments, which prevent a proxy's idle timeout from closing the response. */
const keepAliveIntervalMs = 15_000;

/**
 * Creates the container-side request listener, which serves invocations with `harness`. It does not authenticate
 * requests, and calls whichever callback URL they contain, so put it behind authentication or on a private network.
 *
 * @example
 * ```ts
 * createServer(createInvocationHandler(harness)).listen(8080, "127.0.0.1");
 * ```
 */
export function createInvocationHandler(harness: Harness): RequestListener {
  return (request, response) => {
    handleInvocation(harness, request, response).catch((error: Error) => {
      if (response.headersSent) response.destroy();
      else response.writeHead(400, { "content-type": "text/plain" }).end(error.message);
    });
  };
}

async function handleInvocation(
  harness: Harness,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const disconnectController = new AbortController();
  // Abort the run before the server closes the socket, which the host interprets as the end of the run.
  const abortRun = () => disconnectController.abort();
  request.socket.prependOnceListener("end", abortRun);
  response.once("close", () => {
    request.socket.off("end", abortRun);
    abortRun();
  });
  const invocation = fromJsonString(InvocationSchema, await text(request), { ignoreUnknownFields: true });
  const { assignment, callback } = invocation;
  if (!assignment) throw new Error("The invocation has no assignment.");

  response
    .writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-store" })
    .flushHeaders();
  const keepAliveTimer = setInterval(() => response.write(":\n\n"), keepAliveIntervalMs);
  const sendEvent: SendEvent = (event) =>
    new Promise((resolve, reject) => {
      const data = toJsonString(InvocationEventSchema, create(InvocationEventSchema, { event }));
      response.write(`data: ${data}\n\n`, (error) => (error ? reject(error) : resolve()));
    });

  try {
    const { outcome, isFenced }: { outcome: Outcome; isFenced?: boolean } = callback?.lease
      ? await new RemoteTurn(createWorkerClient(callback.url), assignment, callback.lease).run(
          harness,
          disconnectController.signal,
        )
      : {
          outcome: await captureOutcome(() =>
            harness.run(
              createTurnWithoutCallback(invocation, assignment, sendEvent, disconnectController.signal),
            ),
          ),
        };
    // The host treats a response without an outcome as an incomplete run.
    if (!isFenced) await sendEvent({ case: "outcome", value: outcome });
    response.end();
  } finally {
    clearInterval(keepAliveTimer);
  }
}

/** Creates the context of a turn without a callback. It has no steers, approvals or input requests. */
function createTurnWithoutCallback(
  { history, files }: Invocation,
  assignment: Assignment,
  sendEvent: SendEvent,
  signal: AbortSignal,
): TurnContext {
  const encodeReport = createReportEncoder();
  const transcript = createLocalTranscript(history.map(fromWireEntry), assignment.input, files);
  return {
    ...getAssignmentFields(assignment),
    signal,
    cutSignal: new AbortController().signal,
    history: () => transcript.readHistory(),
    file: async (id) => files[id] ?? Promise.reject(new Error(`The invocation has no file ${id}.`)),
    emit(...reports) {
      for (const report of reports) transcript.addReport(report);
      const reportsSent = Promise.all(
        reports.map((report) => sendEvent({ case: "report", value: encodeReport(report) })),
      ).then(() => {});
      reportsSent.catch(() => {});
      return reportsSent;
    },
    take: async () => [],
    waitForSteer: async () => false,
    approve: () => rejectWithoutCallback("The tool requires approval"),
    requestInput: () => rejectWithoutCallback("The tool requires input"),
    resumeInput: () => undefined,
    requestTurn: () => rejectWithoutCallback("The harness requested a turn"),
    denialOf: () => ({ output: "The tool was not run.", hasNote: false }),
  };
}

function rejectWithoutCallback(reason: string): Promise<never> {
  return Promise.reject(new Error(`${reason}, but the invocation has no callback.`));
}
