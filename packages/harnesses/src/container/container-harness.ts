import { create, fromJsonString, toJsonString } from "@bufbuild/protobuf";
import { Steering, type Step, textOf, type UserMessage } from "@midturn/protocol";
import {
  CallbackSchema,
  type Invocation,
  InvocationEventSchema,
  InvocationSchema,
  type Outcome,
} from "@midturn/protocol/worker";
import {
  attributeMessages,
  type Harness,
  type HarnessCapabilities,
  HarnessError,
  type HarnessFeature,
  type NodeHandler,
  type TurnContext,
} from "@midturn/sdk-server";
import { returnInput } from "../worker/capabilities.js";
import { LeaseRegistry } from "../worker/lease-registry.js";
import { fromWireReport, getOutcomeError, toAssignment, toWireEntry } from "../worker/wire.js";
import { streamEvents } from "./event-stream.js";

/** Options for `createContainerHarness`, which runs each turn as one `POST` request. */
export interface ContainerOptions {
  /** The full invocation URL, such as `http://127.0.0.1:8080/invocations`. */
  readonly url: string;
  /**
   * HTTP headers for every invocation.
   *
   * @defaultValue none
   */
  readonly headers?: Readonly<Record<string, string>> | undefined;
  /**
   * The container's capabilities. Steering requires `callbackUrl`, and so does every feature except `compaction`,
   * `rewind`, `history_import` and `context_messages`.
   *
   * @defaultValue no steering, inferred receipts, no files
   */
  readonly capabilities?: HarnessCapabilities | undefined;
  /** The URL at which the container reaches `handler`. The container gets a turn token only if its capabilities require one. */
  readonly callbackUrl?: string | Promise<string> | undefined;
  /**
   * The path prefix of every request to `handler`.
   *
   * @defaultValue none
   */
  readonly pathPrefix?: string | undefined;
}

/** A harness, and the handler for its container's callbacks. */
export interface ContainerHarness extends Harness {
  /** Serves `midturn.worker.v1.WorkerService` to callers with a turn token. */
  readonly handler: NodeHandler;
}

/** The features that need no callback, because the invocation contains all their data. */
const featuresWithoutCallback: readonly HarnessFeature[] = [
  "compaction",
  "rewind",
  "history_import",
  "context_messages",
];
/** The lease duration: how long a container with a callback keeps running without a response from the host. */
const callbackLeaseMs = 30_000;
/** How long that container has to report its remaining output after a stop, before the host disconnects. */
const stopGracePeriodMs = 2000;

/**
 * Creates a harness that runs each turn as one HTTP request, whose response is a stream of server-sent events.
 *
 * @throws TypeError if `capabilities` requires `callbackUrl` and it is missing.
 */
export function createContainerHarness({
  url,
  headers,
  capabilities = {},
  callbackUrl,
  pathPrefix,
}: ContainerOptions): ContainerHarness {
  const usesCallback = needsCallback(capabilities);
  if (usesCallback && !callbackUrl) {
    throw new TypeError("callbackUrl is required when capabilities declares steering or features.");
  }
  const allowsAgentTurns = capabilities.features?.includes("agent_turns") ?? false;
  const leases = new LeaseRegistry({ pathPrefix, pollTimeoutMs: callbackLeaseMs / 3, allowsAgentTurns });

  async function run(turn: TurnContext): Promise<void> {
    const [invocation, hostUrl] = [await createInvocation(turn), await callbackUrl];
    if (turn.signal.aborted) return returnInput(turn, capabilities);
    if (!usesCallback) return invokeContainer(turn, invocation, turn.signal);

    // The container polls for the stop signal, and then reports its remaining output, which a disconnect would drop.
    const lease = leases.openLease(turn);
    invocation.assignment = lease.assignment;
    invocation.callback = create(CallbackSchema, {
      url: hostUrl,
      lease: { token: lease.token, durationMs: callbackLeaseMs },
    });
    const disconnectController = new AbortController();
    turn.signal.addEventListener("abort", () =>
      setTimeout(() => disconnectController.abort(), stopGracePeriodMs).unref(),
    );
    try {
      await Promise.race([invokeContainer(turn, invocation, disconnectController.signal), lease.ended]);
    } finally {
      lease.end();
      disconnectController.abort();
    }
  }

  async function invokeContainer(
    turn: TurnContext,
    invocation: Invocation,
    disconnectSignal: AbortSignal,
  ): Promise<void> {
    const body = toJsonString(InvocationSchema, invocation);
    const outcome = await reportEvents(
      turn,
      streamEvents({ url, headers, body, disconnectSignal: disconnectSignal }),
    ).catch(async (error) => {
      // The container never started, and the host ignores the error of a run that it has stopped.
      if (error instanceof HarnessError && turn.signal.aborted) await returnInput(turn, capabilities);
      throw error;
    });
    const error = getOutcomeError(outcome);
    if (error) throw error;
  }

  const forget: Harness["forget"] = async (session) => leases.sessionTokens.revokeToken(session);

  return { capabilities, run, handler: leases.handler, ...(allowsAgentTurns && { forget }) };
}

function needsCallback({ steering = Steering.NONE, features = [] }: HarnessCapabilities): boolean {
  return steering !== Steering.NONE || features.some((feature) => !featuresWithoutCallback.includes(feature));
}

async function createInvocation(turn: TurnContext): Promise<Invocation> {
  const invocation = create(InvocationSchema, {
    prompt: (await attributeMessages(turn, turn.input)).map(textOf).join("\n\n"),
    assignment: toAssignment(turn),
  });
  const getFileIds = (parts: UserMessage["content"] | Step["parts"]) =>
    parts.flatMap(({ part }) => (part.case === "file" ? [part.value.id] : []));
  const fileIds = turn.input.flatMap(({ content }) => getFileIds(content));
  for await (const entry of turn.history()) {
    invocation.history.push(toWireEntry(entry));
    if (entry.entry.case === "message") fileIds.push(...getFileIds(entry.entry.value.content));
    if (entry.entry.case === "step")
      fileIds.push(
        ...getFileIds(entry.entry.value.parts),
        ...entry.entry.value.results.flatMap(({ files }) => files.map(({ id }) => id)),
      );
  }
  for (const id of fileIds) invocation.files[id] ??= await turn.file(id);
  return invocation;
}

async function reportEvents(turn: TurnContext, events: AsyncIterable<string>): Promise<Outcome> {
  for await (const data of events) {
    const { event } = fromJsonString(InvocationEventSchema, data);
    if (event.case === "outcome") return event.value;
    if (event.case === "text") await turn.emit({ type: "text", text: event.value });
    if (event.case === "report") await turn.emit(fromWireReport(event.value));
  }
  throw new Error("The container's response ended before its outcome.");
}
