import { z } from "zod";
import { defineHarness, type HarnessEntry } from "./entry.js";
import { capabilitiesField } from "./fields/capabilities.js";
import { environmentVariableName, httpUrl, nonEmptyString } from "./fields/common.js";
import { getWorkerPath } from "./worker.js";

/** A remote agent that receives one `POST /invocations` per turn. */
export const container: HarnessEntry = defineHarness({
  name: "container",
  fields: {
    url: httpUrl.describe("The container's full invocation URL."),
    headers: z.record(nonEmptyString, z.string()).optional().describe("Sent with each invocation."),
    tokenEnv: environmentVariableName
      .optional()
      .describe("The environment variable that holds a bearer token for each invocation."),
    capabilities: capabilitiesField.optional(),
    hostUrl: httpUrl
      .optional()
      .describe("The host's URL, as seen from the container. Default: the address that the host listens on."),
  },
  async create({ url, headers, tokenEnv, capabilities, hostUrl }, context) {
    const authorization = tokenEnv && {
      authorization: `Bearer ${context.readVariable(["tokenEnv"], tokenEnv)}`,
    };
    const pathPrefix = getWorkerPath(context.agentId);
    const callbackUrl = context.listening.then(
      (host) => `${(hostUrl ?? host.url).replace(/\/$/, "")}${pathPrefix}`,
    );

    const { createContainerHarness } = await import("@midturn/harnesses/container");
    const harness = createContainerHarness({
      url,
      headers: { ...headers, ...authorization },
      capabilities,
      callbackUrl,
      pathPrefix,
    });
    context.mount(`${pathPrefix}/`, harness.handler);
    return harness;
  },
});
