import { setTimeout } from "node:timers/promises";
import { z } from "zod";
import { createFetchHandler, type FetchHandler } from "./http/fetch-handler.js";
import { createProbes, createStoreCheck } from "./http/health.js";
import { createNodeHandler, type NodeHandler, type NodeMiddleware } from "./http/node-handler.js";
import { createOriginCheck, type OriginOptions } from "./http/origins.js";
import type { RouteTable } from "./http/route-table.js";
import { defaultLimits, type HostLimits, resolveLimits } from "./limits.js";
import { consoleLogger, describeError, type Logger } from "./logger.js";
import { createRefusal, createShutdownError } from "./refusal.js";
import type { AuthenticateRequest, Authorize } from "./rpc/auth.js";
import type { InputHook } from "./rpc/input.js";
import { SenderQuotas } from "./rpc/quotas.js";
import { createReflectionHandlers } from "./rpc/reflection.js";
import { createCallHandlers } from "./rpc/router.js";
import { type AgentOptions, type Agents, loadAgents } from "./session/agents.js";
import { Sessions } from "./session/sessions.js";
import type { Store } from "./store/store.js";
import { createTelemetry } from "./telemetry/telemetry.js";

/** Options of `createHost`. */
export interface HostOptions extends OriginOptions {
  /** The agents, by id. The first is the default. */
  readonly agents: Readonly<Record<string, AgentOptions>>;
  /** The store for sessions. The host closes it. */
  readonly store: Store;
  /** Identifies the caller of each request. See `bearerToken`. */
  readonly authenticate: AuthenticateRequest;
  /** Grants other senders access to a session. @defaultValue Only a session's creator has access. */
  readonly authorize?: Authorize | undefined;
  /** Interval at which an open stream calls `authorize` again, in milliseconds. @defaultValue 10000 */
  readonly reauthorizeMs?: number | undefined;
  /** Validates or rewrites the content of sends and edits. */
  readonly onInput?: InputHook | undefined;
  /** Overrides for individual limits. @defaultValue `defaultLimits` */
  readonly limits?: Partial<HostLimits> | undefined;
  /** Maximum interval between stream frames, in milliseconds. @defaultValue 10000 */
  readonly heartbeatMs?: number | undefined;
  /** Timeout for a stopped harness to return, in milliseconds. It is then fenced. @defaultValue 5000 */
  readonly stopDeadlineMs?: number | undefined;
  /**
   * How long `close` waits for running turns to reach a step boundary, in milliseconds.
   *
   * @defaultValue 10000
   */
  readonly drainDeadlineMs?: number | undefined;
  /**
   * If false, this host only serves calls, and other hosts on the same database run the turns.
   *
   * @defaultValue true
   */
  readonly runTurns?: boolean | undefined;
  /** Prefix for the path of every call and probe, such as `/agents`. @defaultValue `""` */
  readonly pathPrefix?: string | undefined;
  /**
   * Serves the paths that `handler` does not. It runs after the origin checks, but without `authenticate`.
   *
   * @defaultValue The next middleware, or else 404.
   */
  readonly fallback?: NodeHandler | undefined;
  /** The value of `Capabilities.host_version`, which ties a certification report to this build. */
  readonly version?: string | undefined;
  /** @defaultValue Writes warnings and errors to standard error. */
  readonly logger?: Logger | undefined;
}

/** A running host. */
export interface Host {
  /** Serves Connect, gRPC and gRPC-Web. Pass it to a Node server or to Express, or pass the host to `listen`. */
  readonly handler: NodeMiddleware;
  /** The web-standard handler. It serves Connect and gRPC-Web, but not gRPC, which needs trailers. */
  readonly fetch: FetchHandler;
  /** Hands off turns at their next step boundary, ends the streams, and closes the harnesses and the store. */
  close(): Promise<void>;
}

/** Timeout for `Harness.close`, so that an unresponsive harness cannot block the shutdown. */
const harnessCloseTimeoutMs = 10_000;

const positiveInteger = z.int32().positive();
const optionsSchema = z.object({
  agents: z
    .record(
      z.string().min(1),
      z.object({
        harness: z.custom(
          (harness) => typeof Object(harness).run === "function",
          "Expected a harness, with a run method",
        ),
        midStreamBehavior: z.enum(["queue", "steer"]).optional(),
        maxSteps: positiveInteger.optional(),
        collectDebounceMs: z.int32().nonnegative().optional(),
      }),
    )
    .refine((agents) => Object.keys(agents).length > 0, "Expected at least one agent"),
  authenticate: z.function(),
  version: z.string().optional(),
  limits: z.partialRecord(z.enum(Object.keys(defaultLimits)), positiveInteger).default({}),
  heartbeatMs: positiveInteger.default(10_000),
  reauthorizeMs: positiveInteger.default(10_000),
  stopDeadlineMs: positiveInteger.default(5_000),
  drainDeadlineMs: z.int32().nonnegative().default(10_000),
  pathPrefix: z
    .string()
    .regex(/^(\/[^/]+)*$/, "Expected a path such as /agents")
    .default(""),
});

/**
 * Starts a host, and resumes the unfinished turns of every stored session.
 *
 * @throws {TypeError} If an option is invalid.
 * @example
 * const host = await createHost({
 *   agents: { main: { harness } },
 *   store: openSqliteStore("midturn.db"),
 *   authenticate: bearerToken(token),
 * });
 * await listen(host);
 */
export async function createHost(options: HostOptions): Promise<Host> {
  const parseResult = optionsSchema.safeParse(options);
  if (!parseResult.success)
    throw new TypeError(`The host's options are invalid.\n${z.prettifyError(parseResult.error)}`);
  const { heartbeatMs, reauthorizeMs, stopDeadlineMs, drainDeadlineMs, pathPrefix, version } =
    parseResult.data;
  const {
    store,
    authenticate,
    authorize,
    onInput,
    fallback,
    logger = consoleLogger,
    runTurns = true,
  } = options;
  if (!runTurns && !store.cluster)
    throw new TypeError("runTurns: false requires a store that several hosts share.");
  const limits = resolveLimits(parseResult.data.limits);
  const checkOrigin = createOriginCheck(options);
  const telemetry = createTelemetry();

  const agents = await loadAgents(options.agents, { store, limits, heartbeatMs, version, logger });
  const streams = new Set<AbortController>();
  const abortStreams = () => {
    const error = createRefusal(
      "unavailable",
      "The store was restored or restarted. Reconnect with the last cursor.",
    );
    for (const stream of streams) stream.abort(error);
  };
  const sessions = new Sessions({
    agents,
    store,
    logger,
    telemetry,
    limits,
    stopDeadlineMs,
    runTurns,
    abortStreams,
  });
  const backend = {
    sessions,
    limits,
    quotas: new SenderQuotas(limits),
    heartbeatMs,
    reauthorizeMs,
    authenticate,
    authorize,
    onInput,
    streams,
    isClosed: false,
  };
  const callRoutes = [...createCallHandlers(backend), ...createReflectionHandlers(backend)];
  let closePromise: Promise<void> | undefined;
  const checkStore = createStoreCheck(store, logger);
  const routes = [...callRoutes, ...createProbes(checkStore, () => closePromise !== undefined)];
  const routeTable: RouteTable = {
    routes: new Map(routes.map(([path, route]) => [pathPrefix + path, route])),
    checkOrigin,
    logger,
  };

  // Logs store corruption at startup, even if nothing requests `/readyz`.
  await checkStore();
  await sessions.start();
  telemetry?.registerGauge(
    "midturn.turns.running",
    "The turns that this host runs",
    () => sessions.turnSlots.size,
  );
  telemetry?.registerGauge("midturn.streams.open", "The streams that this host serves", () => streams.size);
  logger.info?.(
    { hostId: sessions.id, agents: agents.localAgents.map(({ id }) => id), runTurns },
    "The host started.",
  );

  async function closeHost(): Promise<void> {
    logger.info?.({ turns: sessions.turnSlots.size }, "The host is draining.");
    await sessions.close(drainDeadlineMs);
    backend.isClosed = true;
    for (const stream of streams) stream.abort(createShutdownError());
    await closeHarnesses(agents, logger);
    telemetry?.close();
    await store.close();
    logger.info?.({}, "The host stopped.");
  }

  return {
    handler: createNodeHandler(routeTable, fallback),
    fetch: createFetchHandler(routeTable),
    close: () => (closePromise ??= closeHost()),
  };
}

/** Closes each distinct harness. One that throws or times out is logged, and does not block the others. */
async function closeHarnesses({ localAgents: all }: Agents, logger: Logger): Promise<void> {
  const agentIds = new Map(all.map(({ harness, id }) => [harness, id]));
  const controller = new AbortController();
  const timeout = setTimeout(harnessCloseTimeoutMs, undefined, controller).then(() => {
    throw new Error(`Timed out after ${harnessCloseTimeoutMs} ms.`);
  });
  await Promise.all(
    [...agentIds].map(([harness, agentId]) =>
      Promise.race([Promise.try(() => harness.close?.()), timeout]).catch((error) =>
        logger.error({ agentId, error: describeError(error) }, "harness.close() failed."),
      ),
    ),
  );
  controller.abort();
}
