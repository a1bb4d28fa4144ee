import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { CertifyHostOptions, HostEnvironment, Launch } from "@midturn/conformance";
import { getLargePackageVersion } from "@midturn/harnesses";
import type { HarnessSetup, ProviderFormat } from "./harness-setup.js";

const midturnPath = fileURLToPath(new URL("../../bin/midturn.js", import.meta.url));

// Low limits, so that the cases that exceed them run quickly.
const defaultHostSettings = {
  heartbeatMs: 1000,
  limits: {
    maxTextBytes: 262_144,
    maxQueueBytes: 600_000,
    maxFileBytes: 262_144,
    maxQueueDepth: 36,
    maxSessionsPerStream: 12,
    maxImportEntries: 100,
    maxImportBytes: 262_144,
  },
};

/** Creates suite options that start `midturn serve` with one harness. */
export function createHarnessTarget(
  name: string,
  setup: HarnessSetup,
  format: ProviderFormat,
): CertifyHostOptions {
  const largePackage = setup.getLargePackage?.(format);
  return {
    ...setup.options,
    ...(largePackage && { versions: { [largePackage]: getLargePackageVersion(largePackage) } }),
    subject: name,
    subjectArguments: ["--harness", name, "--provider-format", format],
    configuredBehavior: "none",
    command: createServeCommand({
      launcher: setup.launcher,
      createAgentConfig: (environment) => setup.createAgentConfig(environment, format),
    }),
  };
}

/** The options of `createServeCommand`, which serves one agent. */
export interface ServeCommandOptions {
  createAgentConfig(environment: HostEnvironment): object;
  /** @defaultValue `"main"` */
  readonly agentId?: string | undefined;
  /** The config's other fields. @defaultValue low limits and a short heartbeat interval */
  readonly hostSettings?: object | undefined;
  /** A script to run with the arguments of `midturn serve`. @defaultValue the `midturn` command */
  readonly launcher?: string | undefined;
}

/** Creates a command that starts `midturn serve` with an empty environment, a new home directory and a dummy key. */
export function createServeCommand({
  createAgentConfig,
  agentId = "main",
  hostSettings = defaultHostSettings,
  launcher = midturnPath,
}: ServeCommandOptions): (environment: HostEnvironment) => Launch {
  return (environment) => {
    const { MIDTURN_DATA: dataDirectory, MIDTURN_PORT: port } = environment;
    const [configFile, homeDirectory] = [join(dataDirectory, "config.json"), join(dataDirectory, "home")];
    mkdirSync(homeDirectory, { recursive: true });
    writeFileSync(
      configFile,
      JSON.stringify({ agents: { [agentId]: createAgentConfig(environment) }, ...hostSettings }),
    );
    const serveArguments = ["--config", configFile, "--data", join(dataDirectory, "host"), "--port", port];
    return {
      command: [process.execPath, launcher, "serve", ...serveArguments],
      env: { PATH: process.env.PATH, HOME: homeDirectory, SCRIPTED_KEY: "dummy-key" },
    };
  };
}
