import { resolve } from "node:path";
import { Receipt, Steering } from "@midturn/protocol";
import { type Harness, textMediaTypes } from "@midturn/sdk-server";
import type { AcpOptions } from "../acp/options.js";
import { createChildEnvironment } from "../environment.js";
import { imageMediaTypes } from "../media-types.js";
import { ProcessPool } from "../stdio/process-pool.js";
import { TrafficLog } from "../stdio/traffic-log.js";
import { CopilotClient } from "./client.js";
import { CopilotExchange } from "./exchange.js";
import { getSessionParams } from "./session-params.js";

/** Creates a harness for a command line that serves the protocol of Copilot's SDK on its standard streams. */
export function createCopilotHarness(
  options: Omit<AcpOptions, "mode" | "errorPattern" | "noticePattern">,
): Harness {
  const { command, args, env } = options;
  const cwd = resolve(options.cwd ?? ".");
  const sessionParams = getSessionParams(cwd, options);
  const pool = new ProcessPool<CopilotClient>(
    {
      name: "Copilot CLI",
      launchOptions: { command, args, cwd, env: createChildEnvironment(env) },
      connect: (process) =>
        new CopilotClient(process, sessionParams, new TrafficLog(options.trafficLog)).initialize(),
    },
    options,
  );
  return {
    capabilities: {
      steering: Steering.NATIVE,
      receipt: Receipt.HISTORY,
      features: ["extends_turns", "approvals", "agent_turns"],
      mediaTypes: [...imageMediaTypes, ...textMediaTypes],
    },
    run: (turn) =>
      pool.withThreads(turn, (threads) =>
        threads.runTurn(turn, (run, client) => new CopilotExchange(run, client)),
      ),
    forget: (session) => pool.withThreads(session, (threads) => threads.deleteThreads(session)),
    close: () => pool.close(),
  };
}
