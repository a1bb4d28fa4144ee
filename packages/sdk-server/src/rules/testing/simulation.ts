import { deepStrictEqual, rejects } from "node:assert";
import { type DescMessage, fromBinary, toBinary, toJson } from "@bufbuild/protobuf";
import { foldEvents, GetSessionResponseSchema, MessageState, SessionEventSchema } from "@midturn/protocol";
import { vi } from "vitest";
import { defaultLimits } from "../../limits.js";
import { MessageRecordSchema, RunRecordSchema, TurnRequestSchema } from "../../records.js";
import { getRefusalReason } from "../../refusal.js";
import { loadAgents } from "../../session/agents.js";
import { Batch } from "../../session/batch.js";
import { loadSession } from "../../session/head.js";
import { createMemoryStore } from "../../store/memory-store.js";
import { isCurrentRun } from "../decide.js";
import { toClientCommand, toHarnessCommand } from "./actions.js";
import { FeatureInvariantChecker } from "./feature-invariant-checker.js";
import { InvariantChecker } from "./invariant-checker.js";

const key = { tenant: "", sessionId: "s" };

/** Simulates one session command by command, with no harness or socket. `Date` must be mocked. */
export class SessionSimulation {
  idCounter = 0;
  sends = [];
  turnIds = [];
  approvalIds = [];
  inputIds = [];
  deliveredIds = [];
  runIds = [];
  lastTurn = undefined;
  store = createMemoryStore();

  static async create(options) {
    const simulation = new SessionSimulation(options);
    const { capabilities, maxSteps = 50, collectDebounceMs = 0 } = options;
    const hostSettings = {
      store: simulation.store,
      limits: { ...defaultLimits, maxQueueDepth: 12 },
      heartbeatMs: 1,
    };
    const agents = await loadAgents(
      { a: { harness: { capabilities }, maxSteps, collectDebounceMs } },
      hostSettings,
    );
    simulation.agent = agents.get("a");
    simulation.host = { agents, id: "first", claimsTurns: true };
    await simulation.commit((batch) => batch.create({ agentId: "a", metadata: {}, owner: "owner" }));
    simulation.view = {
      session: simulation.state.session,
      turn: undefined,
      queue: [],
      transcript: [],
      sequence: 0,
    };
    return simulation;
  }

  constructor({ guestPermission = "send", outcomes = new Set() }) {
    this.guestPermission = guestPermission;
    this.checker = new InvariantChecker(outcomes);
    this.featureChecker = new FeatureInvariantChecker(outcomes);
  }

  hasFeature = (feature) => this.agent.capabilities.features.includes(feature);
  getCaller = (sender) => ({
    sender,
    mayControl: sender === "owner" || this.guestPermission === "control",
    maySteer: this.guestPermission === "steer",
  });

  /** Performs one action, and checks every invariant after it. */
  async performAction(action) {
    if (action.kind === "crash") return this.restart();
    if (action.kind === "advanceTime") return this.advanceTime(action.durationMs);
    if (action.kind === "lateReport") return this.#checkFencing(action.candidateIndex);
    if (action.kind === "deploy") {
      if (!this.host.claimsTurns) return this.apply({ type: "abandon" }).then(() => this.restart());
      this.host.claimsTurns = false;
      return this.apply({ type: "drain" });
    }
    const command = toClientCommand(this, action) || toHarnessCommand(this, action);
    if (!command) return undefined;
    const decision = await this.apply(command);
    if (decision && ["send", "rewind"].includes(action.kind)) this.sends.push(command);
    if (decision && action.kind === "resend")
      deepStrictEqual(decision.events, [], "a late retry has no effect");
    if (decision && command.caller && command.type !== "setMetadata") {
      deepStrictEqual((await this.apply(command)).events, [], "a retry has no effect");
    }
    return decision;
  }

  /** Advances the clock, and wakes the session if it is due. */
  async advanceTime(durationMs) {
    vi.setSystemTime(Date.now() + durationMs);
    if (this.state.wakeTime <= Date.now()) await this.apply({ type: "wake" });
  }

  async #checkFencing(candidateIndex) {
    const fencedRuns = this.runIds.filter((run) => !isCurrentRun(this.state, run));
    const run = fencedRuns[candidateIndex % fencedRuns.length];
    if (run)
      await rejects(
        this.apply({ type: "report", run, reports: [{ type: "text", text: "late" }] }),
        /no longer current/,
      );
  }

  async apply(command) {
    const before = this.state;
    let decision;
    try {
      decision = await this.commit((batch) => batch.apply(command));
    } catch (error) {
      if (!getRefusalReason(error)) throw error;
      this.checker.outcomes.add(`refused ${getRefusalReason(error)}`);
      return undefined;
    }

    // The events as a client receives them, after a serialization round trip.
    const events = decision.events.map((event) =>
      fromBinary(SessionEventSchema, toBinary(SessionEventSchema, event)),
    );
    const previousView = this.view;
    this.view = foldEvents(this.view, events);
    for (const { event, turnId } of events) {
      if (event.case === "turnStarted") this.turnIds.push(turnId);
      if (event.case === "approvalRequested") this.approvalIds.push(event.value.id);
      if (event.case === "inputRequested") this.inputIds.push(event.value.id);
      if (event.value.message?.state === MessageState.DELIVERED)
        this.deliveredIds.push(event.value.message.id);
    }
    if (command.run) this.runIds.push(command.run);
    this.lastTurn = this.state.turn ?? this.lastTurn;
    const { consumedAnswer } = decision;
    this.featureChecker.check({
      command,
      events,
      consumedAnswer,
      before,
      after: this.state,
      previousView,
      view: this.view,
      capabilities: this.agent.capabilities,
    });
    this.checker.check({
      command,
      events,
      before,
      after: this.state,
      view: this.view,
      removedIds: this.featureChecker.removedIds,
    });
    return decision;
  }

  /** Simulates a crash: discards all state except the store. */
  async restart() {
    await this.checkStore();
    this.state = await loadSession(this.store, key);
    Object.assign(this.host, { id: `host${this.idCounter++}`, claimsTurns: true });
    await this.apply({ type: "adopt" });
  }

  /** Asserts that the folded events, the in-memory state and the stored state are equal. */
  async checkStore() {
    const loadedState = await loadSession(this.store, key);
    const entries = await this.store.listEntries(loadedState.logId, { toward: "newer", limit: 10_000 });
    const transcript = entries.map(({ entry }) => entry);
    deepStrictEqual(toSnapshotJson({ ...loadedState, transcript }), toSnapshotJson(this.view));
    deepStrictEqual(toSnapshotJson({ ...this.state, transcript }), toSnapshotJson(this.view));
    deepStrictEqual(toInternalStateJson(loadedState), toInternalStateJson(this.state));
    deepStrictEqual(
      (await this.store.listUnfinishedSessions()).length,
      loadedState.turn || loadedState.wakeTime ? 1 : 0,
    );
  }

  async commit(operation) {
    const batch = new Batch(this.host, key, this.store, this.state);
    const result = await operation(batch);
    await this.store.transact(key, async () => batch.getChanges());
    // Rules must not mutate their input state.
    this.state = { ...batch.slot, transcript: undefined };
    for (const value of [this.state, this.state.queue, this.state.records, this.state.turn, this.state.run])
      Object.freeze(value);
    return result;
  }
}

function encodeJson(schema: DescMessage, fields) {
  return fields && toJson(schema, { ...fields, $typeName: schema.typeName });
}

function toSnapshotJson({ session, turn, queue, transcript, sequence }) {
  return encodeJson(GetSessionResponseSchema, {
    session,
    turn,
    queue,
    transcript,
    sequence,
    cursor: "",
    nextPageToken: "",
  });
}

function toInternalStateJson({ records, queueBytes, run, saved, rewindSequence, wakeTime, turnRequest }) {
  return {
    rewindSequence,
    wakeTime,
    turnRequest: encodeJson(TurnRequestSchema, turnRequest),
    queueBytes,
    records: records.map((record) => encodeJson(MessageRecordSchema, record)),
    run: encodeJson(RunRecordSchema, run),
    saved,
  };
}
