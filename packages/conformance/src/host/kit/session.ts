import { isMessage } from "@bufbuild/protobuf";
import {
  type Approval,
  GetSessionResponseSchema,
  MessageState,
  Mode,
  type Session as SessionInfo,
  StepOutcome,
  ToolOutcome,
  type ToolResult,
  type TurnEnded,
  TurnEndReason,
} from "@midturn/protocol";
import { CaseAssertionError } from "../../assertion-error.js";
import type { ScriptedProvider } from "../../provider/index.js";
import type { Caller } from "./caller.js";
import type { CaseScope } from "./case-scope.js";
import { describeEvent, formatValue } from "./describe.js";
import { EventLog, type TypedEvent } from "./event-log.js";
import { expectEqual, expectIds, expectMessage, expectThat, getIds, type MessageFields } from "./expect.js";
import { getTranscriptMessages } from "./fold.js";
import { type AutoResponder, ScriptedModel } from "./model.js";
import type { ModelExchange, ToolUse, Traceable } from "./model-exchange.js";
import { type AgentProfile, supportsFeature } from "./profile.js";
import { type IdReference, SessionClient } from "./session-client.js";
import type { SendOptions, TestMessage } from "./test-message.js";

/** A turn that stays active until the case completes its model request, tool run or approval. */
export interface ActiveTurn extends IdReference {
  /** The message that started the turn. */
  readonly openingMessage: TestMessage;
  /** The turn's first model request and its response. */
  readonly answer: ModelExchange;
}

/** A session under test: its RPCs, its scripted model, and shared setup and assertion methods. */
export class TestSession extends SessionClient {
  readonly model: ScriptedModel;
  /** The session as returned by `CreateSession`. */
  readonly created: SessionInfo;
  readonly #profile: AgentProfile;
  #openingMessageCount = 0;

  constructor(
    scope: CaseScope,
    caller: Caller,
    created: SessionInfo,
    profile: AgentProfile,
    provider: ScriptedProvider | undefined,
  ) {
    const log = new EventLog(scope, caller, created);
    const model = new ScriptedModel({
      scope,
      profile,
      provider,
      log,
      takeSnapshot: async () => (await this.takeSnapshot()).sequence,
    });
    super({ scope, caller, log, getMarker: () => model.marker });
    this.model = model;
    this.created = created;
    this.#profile = profile;
    log.onEvent = ({ event }) => event.case === "approvalRequested" && this.#autoAnswerApproval(event.value);
    log.subscribe();
  }

  /** Starts a turn, and blocks it in its first model request, before the response headers. */
  async startTurnHeldInRequest(options?: SendOptions): Promise<ActiveTurn> {
    const openingMessage = await this.send(`M${++this.#openingMessageCount}`, options);
    const answer = await this.model.nextRequest();
    answer.expectContains(openingMessage);
    return { id: openingMessage.latest.turnId, openingMessage, answer };
  }

  /** Starts a turn, and blocks it mid-response, after one text delta has reached the log. */
  async start(options?: SendOptions): Promise<ActiveTurn & { assistantText: Traceable }> {
    const turn = await this.startTurnHeldInRequest(options);
    return { ...turn, assistantText: await this.waitForText(turn.answer.streamToken()) };
  }

  /** Starts a turn, and blocks it in a running tool. */
  async startTurnHeldInTool(): Promise<ActiveTurn & { tool: ToolUse }> {
    const turn = await this.startTurnHeldInRequest();
    return { ...turn, tool: await turn.answer.startTool() };
  }

  /** Starts a turn, and blocks it on an open approval. */
  async startTurnHeldAtApproval(): Promise<ActiveTurn & { tool: ToolUse; approval: Approval }> {
    const turn = await this.startTurnHeldInRequest();
    const tool = turn.answer.callTool({ needsApproval: true });
    turn.answer.finish();
    return { ...turn, tool, approval: await this.waitForApproval(tool) };
  }

  /**
   * Responds to `exchange` with a tool call, and waits until the tool is running. If a steer makes the
   * harness abandon that request, retries with the next one.
   */
  async startTool(exchange: ModelExchange): Promise<ToolUse> {
    const tool = exchange.callTool();
    exchange.finish();
    const startedOrNextExchange = await this.scope.waitUntil(
      "the tool to start",
      () => tool.sequenceAtStart !== undefined || this.model.pollRequest(),
    );
    return startedOrNextExchange === true ? tool : this.startTool(startedOrNextExchange);
  }

  /**
   * Returns the model request after a step boundary, and asserts that it contains `steers`. An agent without
   * `reports_steps` may deliver them one request later.
   */
  async nextRequestWith(...steers: TestMessage[]): Promise<ModelExchange> {
    let nextExchange = await this.model.nextRequest();
    if (
      !supportsFeature(this.#profile, "reports_steps") &&
      !steers.every((steer) => nextExchange.contains(steer))
    ) {
      await (await this.startTool(nextExchange)).release();
      nextExchange = await this.model.nextRequest();
    }
    nextExchange.expectContains(...steers);
    return nextExchange;
  }

  /**
   * Runs one turn to completion. Also a barrier: any earlier pending work of the session has finished
   * afterwards.
   */
  async runTurn(options?: SendOptions): Promise<IdReference & { openingMessage: TestMessage }> {
    const openingMessage = await this.send(`M${++this.#openingMessageCount}`, options);
    await this.runUntilIdle();
    expectMessage(openingMessage.latest, { state: "DELIVERED" });
    return { id: openingMessage.latest.turnId, openingMessage };
  }

  /**
   * Responds to every model request, tool run and approval until the session is idle. `autoResponder`
   * defaults to a short text reply.
   */
  runUntilIdle(autoResponder: AutoResponder = (exchange) => exchange.reply()): Promise<void> {
    return this.model.withAutoResponder(autoResponder, async () => {
      for (const approval of this.log.state.turn?.approvals ?? []) this.#autoAnswerApproval(approval);
      const maxTurns = this.log.getEvents("turnStarted").length + this.log.state.queue.length + 50;
      do {
        await this.scope.waitUntil(
          "the session to become idle",
          () => !this.log.state.turn && !this.#isDebouncing(),
        );
        if (this.log.getEvents("turnStarted").length > maxTurns)
          throw new CaseAssertionError("the session to stay idle", `more than ${maxTurns} turns`);
      } while (!this.#isKnownIdle() && ((await this.takeSnapshot()).turn || this.#isDebouncing()));
    });
  }

  /** Takes snapshots in a loop while `action` runs, to expose inconsistent intermediate states. */
  async withConcurrentSnapshots(action: () => Promise<unknown>): Promise<void> {
    let isRunning = true;
    const takeSnapshots = async () => {
      while (isRunning) await this.takeSnapshot();
    };
    await Promise.all([action().finally(() => (isRunning = false)), takeSnapshots()]);
  }

  /** Waits until the `text_delta` events contain `assistantText`. */
  async waitForText(assistantText: Traceable): Promise<Traceable> {
    const getStreamedText = () =>
      this.log
        .getEvents("textDelta")
        .map(({ value }) => value.text)
        .join("");
    await this.scope.waitUntil(`text_delta events containing ${assistantText.token}`, () =>
      getStreamedText().includes(assistantText.token),
    );
    return assistantText;
  }

  /** Waits for `turn` to end, and asserts that it ended with `reason`. */
  async ends(turn: IdReference, reason: keyof typeof TurnEndReason): Promise<TurnEnded> {
    const turnEndedEvent = await this.scope.waitUntil(
      `the turn to end with reason ${reason}`,
      () => this.log.getEvents("turnEnded", turn)[0],
    );
    expectThat(
      turnEndedEvent.value.reason === TurnEndReason[reason],
      `the turn to end with reason ${reason}`,
      describeEvent(turnEndedEvent),
    );
    return turnEndedEvent.value;
  }

  /** Waits until `message` is in one of `states`. */
  async waitForState(message: TestMessage, ...states: Parameters<TestMessage["hasState"]>): Promise<void> {
    await this.scope.waitUntil(`message ${message.id} to become ${states.join(" or ")}`, () =>
      message.hasState(...states),
    );
  }

  /** Waits for the `approval_requested` event of a tool call, and returns the approval. */
  async waitForApproval({ token }: ToolUse): Promise<Approval> {
    const findEvent = () =>
      this.log.getEvents("approvalRequested").find(({ value }) => value.call?.arguments.includes(token));
    return (await this.scope.waitUntil("approval_requested", findEvent)).value;
  }

  /** Returns the `tool_call` event of a tool call, if the host has emitted it. */
  findToolCallEvent({ token }: ToolUse): TypedEvent<"toolCall"> | undefined {
    return this.log.getEvents("toolCall").find(({ value }) => value.arguments.includes(token));
  }

  /** Waits for the `tool_result` event of `tool`, and asserts that its outcome is one of `outcomes`. */
  async expectToolResult(tool: ToolUse, ...outcomes: (keyof typeof ToolOutcome)[]): Promise<ToolResult> {
    const expected = `a tool_result with outcome ${outcomes.join(" or ")}`;
    const result = await this.scope.waitUntil(expected, () => {
      const call = this.findToolCallEvent(tool);
      return (
        call &&
        this.log
          .getEvents("toolResult")
          .find(({ sequence, value }) => sequence > call.sequence && value.callId === call.value.id)
      );
    });
    expectThat(
      outcomes.some((name) => ToolOutcome[name] === result.value.outcome),
      expected,
      describeEvent(result),
    );
    return result.value;
  }

  /** Returns the outcome name of each ended step of `turn`. */
  getStepOutcomes(turn: IdReference): string[] {
    return this.log.getEvents("stepEnded", turn).map(({ value }) => StepOutcome[value.outcome]);
  }

  /** Waits until `log` has every stored event, then asserts that each of `messages` has `fields`. */
  async expectStored(messages: TestMessage | readonly TestMessage[], fields: MessageFields): Promise<void> {
    if (!this.#isKnownIdle()) await this.takeSnapshot();
    for (const message of [messages].flat()) expectMessage(message.latest, fields);
  }

  /** Asserts that `messages` are in the queue, in this relative order. */
  async expectQueueOrder(...messages: TestMessage[]): Promise<void> {
    const { queue } = await this.takeSnapshot();
    expectIds(
      queue.filter(({ id }) => getIds(messages).includes(id)),
      messages,
      "the order of the queue",
    );
  }

  /**
   * Asserts that `messages` are `DELIVERED`, in this transcript order. The invariants compare the transcript
   * with the model requests.
   */
  expectDelivered(...messages: TestMessage[]): void {
    for (const message of messages) expectMessage(message.latest, { state: "DELIVERED" });
    const delivered = getTranscriptMessages(this.log.state.transcript);
    expectIds(
      delivered.filter(({ id }) => getIds(messages).includes(id)),
      messages,
      "the order of the transcript",
    );
  }

  /**
   * Like `expectDelivered`, and also asserts that each array of messages was delivered by one distinct turn.
   */
  expectTurns(...turns: TestMessage[][]): void {
    this.expectDelivered(...turns.flat());
    const turnIds = [...new Set(turns.flat().map(({ latest }) => latest.turnId))];
    const actual = turnIds.map((turnId) =>
      getIds(turns.flat().filter(({ latest }) => latest.turnId === turnId)),
    );
    expectEqual(actual, turns.map(getIds), "the messages of each turn");
  }

  /** Takes a snapshot, and asserts that its transcript has exactly `messages`, in order. */
  async expectTranscript(...messages: IdReference[]): Promise<void> {
    const { transcript } = await this.takeSnapshot();
    expectIds(getTranscriptMessages(transcript), messages, "the messages in the transcript");
  }

  /** Runs `action`, and asserts that it caused no event. The session must be idle, or its turn blocked. */
  async expectNoChange<T>(action: () => Promise<T>): Promise<T> {
    const sequence = this.#isKnownIdle() ? this.log.length : (await this.takeSnapshot()).sequence;
    const result = await action();
    await this.takeSnapshot();
    const causedEvents = this.log.events.slice(sequence).filter(({ actor }) => actor);
    expectThat(causedEvents.length === 0, "no event", formatValue(causedEvents.map(describeEvent)));
    return result;
  }

  #isDebouncing(): boolean {
    return this.log.state.queue.some(
      ({ mode, state }) => mode === Mode.COLLECT && state === MessageState.QUEUED,
    );
  }

  /** Whether the latest call was a snapshot of an idle session, which makes another snapshot redundant. */
  #isKnownIdle(): boolean {
    const latestCall = this.scope.calls.findLast(({ request }) => request.sessionId === this.id);
    const snapshot = latestCall?.response;
    const isSinceCrash = (latestCall?.startedAt ?? 0) > (this.scope.crashTimes.at(-1) ?? 0);
    return (
      isMessage(snapshot, GetSessionResponseSchema) &&
      !snapshot.turn &&
      snapshot.sequence === this.log.length &&
      isSinceCrash
    );
  }

  // An agent may require approval for every tool call, which would block cases that do not test approvals.
  #autoAnswerApproval({ id, call }: Approval): void {
    const toolUse = this.model.toolUses.find(({ token }) => call?.arguments.includes(token));
    if (toolUse?.needsApproval && !this.model.isAutoResponding) return;
    // In a live run (empty marker) the tools have real side effects, so deny them.
    const approved = this.model.marker !== "";
    const crashCount = this.scope.crashTimes.length;
    this.caller.sessions.answerApproval({ sessionId: this.id, approvalId: id, approved }).catch((error) => {
      if (this.scope.crashTimes.length === crashCount) this.scope.fail(error);
      else this.#autoAnswerApproval({ id, call } as Approval);
    });
  }
}
