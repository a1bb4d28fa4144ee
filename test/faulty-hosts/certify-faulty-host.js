import { fileURLToPath } from "node:url";
import { certifyHost } from "@midturn/conformance";
import { findFreePort } from "../testing/free-port.js";
import { accessOptions, startFaultyHost } from "./host.js";

const mainScriptPath = fileURLToPath(new URL("main.js", import.meta.url));
const settings = {
  ...accessOptions,
  token: "owner-token",
  configuredBehavior: "none",
  timeoutMs: 4000,
  retryTimeoutMs: 0,
};

/** Runs cases against a faulty host. The host runs in this process, unless the cases need to restart it. */
export async function certifyFaultyHost(fault, options) {
  if (fault.needsRestart)
    return certifyHost({
      ...settings,
      ...options,
      command: [process.execPath, mainScriptPath, fault.name ?? ""],
    });
  const providerPort = await findFreePort();
  const providerUrl = `http://127.0.0.1:${providerPort}`;
  const host = await startFaultyHost(fault, {
    MIDTURN_MODEL_URL: `${providerUrl}/v1`,
    MIDTURN_MCP_URL: `${providerUrl}/mcp`,
    MIDTURN_TOKEN: settings.token,
  });
  return certifyHost({ ...settings, ...options, url: host.url, providerPort }).finally(host.close);
}
