import { randomUUID } from "node:crypto";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Capabilities, CreateSessionRequestSchema, Feature } from "@midturn/protocol";
import type { ScriptedProvider } from "../../provider/index.js";
import { truncateText } from "../../text/truncate.js";
import { type Caller, createCaller } from "./caller.js";
import type { CaseScope } from "./case-scope.js";
import type { BufferedResponse, Connection, HeaderMap } from "./connection.js";
import { formatValue } from "./describe.js";
import { expectThat } from "./expect.js";
import { type AgentProfile, supportsFeature } from "./profile.js";
import { TestSession } from "./session.js";
import type { SessionClient } from "./session-client.js";
import { EventReader, type OpenStream, StreamReader } from "./stream-reader.js";
import type { HostTarget } from "./target.js";

/** Empties the host's data directory, copies it, or replaces it with that copy. */
export type DataAction = "wipe" | "backup" | "restore";

/** Options of `TestHost.crashAndRestart`. */
export interface CrashOptions {
  /** Runs immediately before the kill, which is delayed until all concurrent cases have requested it. */
  readonly beforeKill?: () => Promise<unknown>;
  /** What to do with the data directory while the host is down. Requires an `exclusive` case. */
  readonly dataAction?: DataAction | undefined;
}

/** The fields of `CreateSession` that a case can set. `id` defaults to a unique id. */
export type SessionOptions = { readonly id?: string } & Pick<
  MessageInitShape<typeof CreateSessionRequestSchema>,
  "metadata" | "history" | "forkFrom"
>;

/** The host instance and provider shared by the cases of a run. */
export interface HostFixture {
  readonly target: HostTarget;
  readonly profile: AgentProfile;
  /** Undefined in a live run. */
  readonly provider: ScriptedProvider | undefined;
  readonly credentials: HeaderMap;
  /** Returns the current connection. Waits while the host is restarting. */
  getConnection(): Promise<Connection>;
  /**
   * Kills and restarts the host once every running case has called this. `onKill` runs just before the kill.
   */
  crashAndRestart(options: CrashOptions, onKill: () => void): Promise<void>;
}

/** The RPC clients, sessions and process control that one case uses on the host under test. */
export class TestHost implements Caller {
  readonly sessions: Caller["sessions"];
  readonly agents: Caller["agents"];
  readonly scope: CaseScope;
  readonly fixture: HostFixture;
  readonly profile: AgentProfile;
  readonly capabilities: Capabilities;
  /** The id of the agent under test. Empty for the host's default agent. */
  readonly agentId: string;
  /** The sessions whose invariants are checked when the case ends. */
  readonly trackedSessions: TestSession[] = [];

  constructor(scope: CaseScope, fixture: HostFixture) {
    this.scope = scope;
    this.fixture = fixture;
    this.profile = fixture.profile;
    this.capabilities = fixture.profile.capabilities;
    this.agentId = fixture.target.agent ?? "";
    ({ sessions: this.sessions, agents: this.agents } = this.withCredentials(fixture.credentials));
  }

  /** Whether the agent declares `feature`. */
  hasFeature(feature: Feature): boolean {
    return supportsFeature(this.profile, feature);
  }

  /** Returns RPC clients that send `credentials` as their headers. */
  withCredentials(credentials: HeaderMap): Caller {
    return createCaller(this.scope, this.fixture.getConnection, credentials);
  }

  /** Returns RPC clients that send `token` instead of the suite's bearer token. */
  withBearerToken(token = ""): Caller {
    return this.withCredentials({ ...this.fixture.credentials, authorization: `Bearer ${token}` });
  }

  /** Returns a client for `session` that authenticates with the guest token. */
  createGuestClient(session: TestSession): SessionClient {
    return session.withCaller(this.withBearerToken(this.fixture.target.guestToken));
  }

  /** Generates a unique session id. */
  generateSessionId(): string {
    return `certify-${randomUUID()}`;
  }

  /** Creates a session, subscribes to its events, and tracks it for the invariant checks. */
  async openSession({ id = this.generateSessionId(), ...fields }: SessionOptions = {}): Promise<TestSession> {
    const { session } = await this.sessions.createSession({
      sessionId: id,
      agentId: this.agentId,
      ...fields,
    });
    expectThat(
      session?.id === id,
      `CreateSession to return session ${formatValue(id)}`,
      formatValue(session),
    );
    const testSession = new TestSession(this.scope, this, session, this.profile, this.fixture.provider);
    this.trackedSessions.push(testSession);
    return testSession;
  }

  /** Opens a server stream, and buffers its frames. */
  openStream<Frame>(open: OpenStream<Frame>): StreamReader<Frame> {
    return new StreamReader(this.scope, open);
  }

  /** Opens a `StreamSessions` stream for `sessions`. */
  openSessionsStream(...sessions: { sessionId: string; cursor?: string }[]): EventReader {
    const ids = sessions.map(({ sessionId }) => sessionId);
    return new EventReader(this.scope, ids, (options) => this.sessions.streamSessions({ sessions }, options));
  }

  /**
   * Posts `body` to `method` over Connect JSON, regardless of the run's protocol. `headers` defaults to the
   * suite's credentials.
   */
  async postJson(
    method: string,
    body: string | object,
    headers: HeaderMap = this.fixture.credentials,
  ): Promise<BufferedResponse> {
    const text = typeof body === "string" ? body : JSON.stringify(body);
    this.scope.record("call", `POST ${method}`, truncateText(text, 600));
    const connection = await this.fixture.getConnection();
    const response = await connection.post(
      `/midturn.v1.${method}`,
      text,
      headers,
      AbortSignal.timeout(this.scope.timeoutMs),
    );
    this.scope.record("call", `POST ${method} returned ${response.status}`, truncateText(response.body, 600));
    return response;
  }

  /** Kills the host's process group with SIGKILL, and waits until the host has restarted. */
  async crashAndRestart(options: CrashOptions = {}): Promise<void> {
    await this.fixture.crashAndRestart(options, () => {
      this.scope.crashTimes.push(performance.now());
      this.scope.record("process", "killed with SIGKILL");
    });
    this.scope.record(
      "process",
      `restarted${options.dataAction ? ` after a ${options.dataAction} of the data directory` : ""}`,
    );
    this.scope.throwIfFailed();
  }
}
