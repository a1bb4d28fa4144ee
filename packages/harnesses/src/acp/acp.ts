import { resolve } from "node:path";
import { Steering } from "@midturn/protocol";
import { type Harness, type HarnessFeature, textMediaTypes } from "@midturn/sdk-server";
import { createChildEnvironment } from "../environment.js";
import { imageMediaTypes } from "../media-types.js";
import { ProcessPool } from "../stdio/process-pool.js";
import { withRequestTimeout } from "../stdio/shared-process.js";
import { AcpClient } from "./client.js";
import { AcpExchange } from "./exchange.js";
import type { AcpOptions } from "./options.js";
import { isApprovalMode, type TargetMode } from "./session-mode.js";
import type { SteerChannelFactory } from "./steering/channel.js";
import { createExtensionChannel } from "./steering/extension.js";

/** Agent-specific extension points that a preset implements. */
export interface AcpHooks {
  /** Creates the agent-specific steering channel. Unused if the agent advertises `_session/steering`. */
  readonly createSteerChannel?: SteerChannelFactory;
  /** Runs concurrently with each new process's handshake. The first session opens after it resolves. */
  prepareProcess?(): Promise<void>;
}

/**
 * Creates a harness that runs an ACP agent, by default in one process for all sessions. The agent starts immediately,
 * because the harness's capabilities depend on what it advertises and on the modes that it offers.
 *
 * @throws HarnessError with the code `harness_start_failed` if the agent cannot start.
 * @example
 * ```ts
 * const harness = await createAcp({ command: "my-agent", args: ["--acp"], folder: "data/acp" });
 * ```
 */
export function createAcp(options: AcpOptions): Promise<Harness> {
  return createAcpWithHooks(options, {});
}

/** Implements `createAcp`, and the presets that are built on it. */
export async function createAcpWithHooks(options: AcpOptions, hooks: AcpHooks): Promise<Harness> {
  const { command, args = [], env, cwd = "." } = options;
  let probedMode: TargetMode | undefined;
  const pool = new ProcessPool<AcpClient>(
    {
      name: "The ACP agent",
      launchOptions: { command, args, cwd: resolve(cwd), env: createChildEnvironment(env) },
      async connect(process) {
        const client = new AcpClient(process, options, () => probedMode);
        await Promise.all([client.initialize(), hooks.prepareProcess?.()]);
        return client;
      },
    },
    options,
  );
  const { agent, advertisesSteering, supportsCompaction } = await pool.withThreads(undefined, ({ process }) =>
    process.withClient(async (client) => {
      // If the probe session fails to open, as before a sign-in, `approvals` is not declared. Turns report the cause.
      probedMode = await withRequestTimeout(client.probeMode()).catch(() => undefined);
      return client;
    }),
  );
  const createSteerChannel = advertisesSteering ? createExtensionChannel : hooks.createSteerChannel;

  const features: HarnessFeature[] = ["agent_turns"];
  if (isApprovalMode(probedMode)) features.push("approvals");
  if (createSteerChannel) features.push("extends_turns");
  if (supportsCompaction) features.push("compaction");
  const supportsImages = agent.agentCapabilities?.promptCapabilities?.image;
  return {
    capabilities: {
      steering: createSteerChannel ? Steering.NATIVE : Steering.NONE,
      features,
      mediaTypes: [...(supportsImages ? imageMediaTypes : []), ...textMediaTypes],
    },
    run: (turn) =>
      pool.withThreads(turn, (threads) =>
        threads.runTurn(turn, (run, client) => new AcpExchange(run, client, options, createSteerChannel)),
      ),
    forget: (session) => pool.withThreads(session, (threads) => threads.deleteThreads(session)),
    close: () => pool.close(),
  };
}
