import type { Call } from "../host/call.js";
import { ScriptedHost } from "../host/host.js";
import { type Servers, startServers } from "../host/servers.js";
import type { ScriptedSession } from "../host/session.js";
import type { Stream, StreamFault } from "../host/stream.js";
import type { CallName } from "../host/unary-handlers.js";
import { assertCondition, Trace } from "../trace/trace.js";
import { Adapter, type PendingCommand } from "./adapter.js";
import type { AdapterInfo, CommandName, Commands, Reply, RetrySettings } from "./adapter-protocol.js";
import { matchesState, type View, validateView } from "./view.js";

/** Constructor options of {@link ClientTestContext}. */
export interface ClientTestContextOptions {
  readonly command: readonly string[];
  readonly timeoutMs: number;
  readonly startTimeoutMs: number;
  readonly retrySettings?: Partial<RetrySettings> | undefined;
  /** Pool of adapter processes that have no client, shared between cases. */
  readonly idleAdapters: Adapter[];
}

const observationWindowMs = 400;
const defaultRetrySettings = { attemptTimeoutMs: 60_000, giveUpAfterMs: 60_000, maxDelayMs: 50 };

const describeReply = ({ id, ...outcome }: Reply) => `The adapter replied ${JSON.stringify(outcome)}`;

/** The scripted host and the adapter of one case, with the actions and assertions that cases use. */
export class ClientTestContext {
  readonly trace: Trace;
  readonly host: ScriptedHost;
  /** The default session. Its first turn has a step in progress. */
  readonly session: ScriptedSession;
  readonly #options: ClientTestContextOptions;
  readonly #views = new Map<string, View>();
  #servers: Servers | undefined;
  #adapter: Adapter | undefined;

  constructor(options: ClientTestContextOptions) {
    this.#options = options;
    this.trace = new Trace(options.timeoutMs);
    this.host = new ScriptedHost(this.trace);
    this.session = this.host.addSession();
    this.session.startNextTurn();
  }

  async #connectClient(idleAdapter?: Adapter): Promise<AdapterInfo> {
    const { command, retrySettings, startTimeoutMs } = this.#options;
    const adapterListener = { trace: this.trace, onView: (view: View) => this.#recordView(view) };
    this.#adapter = idleAdapter?.setListener(adapterListener) ?? new Adapter(command, adapterListener);
    const adapterInfo = await this.#adapter.waitUntilReady(startTimeoutMs);
    this.#servers ??= await startServers((router) => this.host.registerRoutes(router));
    const { url, http2Url } = this.#servers;
    await this.expectSuccess(
      this.#adapter.sendCommand("connect", { url, http2Url, ...defaultRetrySettings, ...retrySettings }),
    );
    return adapterInfo;
  }

  /** Kills the adapter, and connects a client in a new process. */
  async restartClient(): Promise<void> {
    await this.#adapter?.kill();
    this.#views.clear();
    await this.#connectClient();
  }

  /** Runs a case. Afterwards, returns the adapter to the pool if it supports `disconnect`. */
  async runCase(run: (context: ClientTestContext) => Promise<void>): Promise<AdapterInfo> {
    const adapterInfo = await this.#connectClient(this.#options.idleAdapters.pop());
    await run(this);
    if (this.#adapter && adapterInfo.commands.includes("disconnect")) {
      await this.expectSuccess(this.#adapter.sendCommand("disconnect", {}));
      this.#options.idleAdapters.push(this.#adapter);
      this.#adapter = undefined;
    }
    return adapterInfo;
  }

  /** Rejects pending waits, kills the adapter and closes the host. */
  async close(): Promise<void> {
    this.trace.fail(new Error("The case has ended."));
    await this.#adapter?.kill();
    this.#servers?.close();
  }

  /** Sends a command to the adapter, without waiting for its reply. */
  sendCommand<N extends CommandName>(
    name: N,
    fields: Commands[N],
    session: ScriptedSession = this.session,
  ): PendingCommand {
    return (this.#adapter as Adapter).sendCommand(name, { sessionId: session.id, ...fields });
  }

  /** Sends the `send` command. */
  send(text: string, mode: "queue" | "steer" = "queue"): PendingCommand {
    return this.sendCommand("send", { text, mode });
  }

  /** Sends a message, acknowledges it, and returns its id. */
  async sendAndAcknowledge(text: string, mode?: "queue" | "steer"): Promise<string> {
    const pendingSend = this.send(text, mode);
    const call = await this.waitForCall("sendMessage");
    call.respond();
    await this.expectSuccess(pendingSend, { messageId: call.request.messageId });
    return call.request.messageId;
  }

  /** Dequeues the oldest held call to method `name`, if there is one. */
  dequeueCall<N extends CallName>(name: N): Call<N> | undefined {
    const call = this.host.calls.find((call) => !call.isHandled && call.name === name);
    if (call) call.isHandled = true;
    return call as Call<N> | undefined;
  }

  /** Waits for a held call to method `name`, and dequeues it. */
  waitForCall<N extends CallName>(name: N, expected: string = `The client calls ${name}.`): Promise<Call<N>> {
    return this.trace.waitUntil(
      expected,
      () => this.dequeueCall(name),
      () => `no matching ${name} call had arrived.`,
    );
  }

  /** Waits for a call whose request equals that of `originalCall`. Fails if `pendingCommand` gets a reply first. */
  async waitForRetry<N extends CallName>(
    originalCall: Call<N>,
    pendingCommand: PendingCommand,
  ): Promise<Call<N>> {
    const expected = `The client retries ${originalCall.name} ${originalCall.json}`;
    const callOrReply = await this.trace.waitUntil(
      expected,
      () => this.dequeueCall(originalCall.name) ?? pendingCommand.reply,
      () => "no retry had arrived.",
    );
    assertCondition("json" in callOrReply, expected, `${describeReply(callOrReply as Reply)} instead.`);
    assertCondition(callOrReply.json === originalCall.json, expected, `The client sent ${callOrReply.json}`);
    return callOrReply;
  }

  /** Fails if `findViolation` returns a description within `observationWindowMs`. */
  async expectNoViolation(expected: string, findViolation: () => string | false | undefined): Promise<void> {
    const violation = await this.trace.tryWaitUntil(observationWindowMs, findViolation);
    assertCondition(!violation, expected, violation ?? "");
  }

  /** Fails if an unhandled call exists, or arrives within `observationWindowMs`. */
  expectNoCall(expected: string): Promise<void> {
    return this.expectNoViolation(expected, () => {
      const call = this.host.calls.find(({ isHandled }) => !isHandled);
      return call && `The client called ${call.name} ${call.json}`;
    });
  }

  /** Waits for the reply to `pendingCommand`, and asserts that it has `fields` and no error. */
  async expectSuccess(
    pendingCommand: PendingCommand,
    fields: Pick<Reply, "messageId" | "turnId"> = {},
  ): Promise<void> {
    const expected = [
      `${pendingCommand.name} succeeds`,
      ...Object.entries(fields).map((pair) => pair.join(" ")),
    ].join(" with ");
    const reply = await this.trace.waitUntil(
      expected,
      () => pendingCommand.reply,
      () => "there was no reply.",
    );
    const hasFields = Object.entries(fields).every(([name, value]) => Reflect.get(reply, name) === value);
    assertCondition(!reply.error && hasFields, expected, describeReply(reply));
  }

  /** Waits for an error reply with `kind` and `reason`. A call that arrives first is a retry, and fails the case. */
  async expectError(
    pendingCommand: PendingCommand,
    kind: "refused" | "unknown",
    reason?: string,
  ): Promise<void> {
    const expected = `${pendingCommand.name} is reported as ${kind}${reason ? ` with ${reason}` : ""}, with no further call.`;
    const callOrReply = await this.trace.waitUntil(
      expected,
      () => pendingCommand.reply ?? this.host.calls.find(({ isHandled }) => !isHandled),
      () => "there was no reply.",
    );
    if ("json" in callOrReply)
      assertCondition(false, expected, `The client called ${callOrReply.name} ${callOrReply.json}`);
    assertCondition(
      callOrReply.error?.kind === kind && (!reason || callOrReply.error.reason === reason),
      expected,
      describeReply(callOrReply),
    );
  }

  /** Sends the `watch` command, and waits for a current view and an open stream of `session`. */
  async watch(session: ScriptedSession = this.session): Promise<PendingCommand> {
    const pendingWatch = this.sendCommand("watch", {}, session);
    await this.expectView(session);
    await this.waitForOpenStream(session);
    return pendingWatch;
  }

  /** Returns the client's latest view of `session`. */
  getView(session: ScriptedSession = this.session): View | undefined {
    return this.#views.get(session.id);
  }

  /** Waits until the client's view includes every event that streams of `session` may send. */
  async expectView(session: ScriptedSession = this.session): Promise<void> {
    const state =
      session.foldedStates.findLast(({ sequence }) => sequence <= session.maxStreamedSequence) ??
      session.state;
    await this.trace.waitUntil(
      `The view of ${session.id} becomes the fold of its events up to #${state.sequence}.`,
      () => matchesState(this.getView(session), state),
      () => {
        const view = this.getView(session)?.state;
        return view ? `the view differed, at #${view.sequence}.` : "there was no view.";
      },
    );
  }

  /** Waits until an open stream serves a session. */
  waitForOpenStream(session: ScriptedSession = this.session): Promise<Stream> {
    const findStream = () =>
      this.host.streams.findLast(({ isOpen, sentSequences }) => isOpen && sentSequences.has(session.id));
    return this.trace.waitUntil(`The client streams ${session.id} with StreamSessions.`, findStream);
  }

  /** Waits for a stream, opened after this call, that requests `session`. */
  waitForNextStream(expected: string, session: ScriptedSession = this.session): Promise<Stream> {
    const { streams } = this.host;
    const startIndex = streams.length;
    const findStream = () =>
      streams.slice(startIndex).find((stream) => stream.getCursor(session) !== undefined);
    return this.trace.waitUntil(expected, findStream, () => "the client had opened no new stream.");
  }

  /** Injects `fault` into the open streams, and asserts that the client resumes from its view's sequence. */
  async expectResume(fault: StreamFault, whileDisconnected?: () => void): Promise<void> {
    const cursor = this.session.issueCursor(this.getView()?.state.sequence ?? 0);
    const expected = `The client reconnects from the cursor of the last frame that it applied, ${JSON.stringify(cursor)}.`;
    this.host.injectStreamFault(fault);
    whileDisconnected?.();
    const actualCursor = (await this.waitForNextStream(expected)).getCursor(this.session);
    assertCondition(
      actualCursor === cursor,
      expected,
      `The client sent cursor ${JSON.stringify(actualCursor)}.`,
    );
  }

  #recordView(view: View) {
    const session = this.host.sessions.get(view.state.session?.id ?? "");
    if (!session) throw new Error("view.session.id is not a known session id");
    this.#views.set(session.id, view);
    const viewError = validateView(view, session);
    if (viewError) this.trace.fail(viewError);
  }
}
