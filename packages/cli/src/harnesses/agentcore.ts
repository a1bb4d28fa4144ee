import { importPeer } from "@midturn/harnesses";
import { z } from "zod";
import { defineHarness, type HarnessEntry } from "./entry.js";
import { httpUrl, nonEmptyString, positiveInteger } from "./fields/common.js";
import { mcpServersField, resolveMcpServers } from "./fields/mcp-servers.js";

/** The required packages, as `npm install` arguments. */
export const agentCorePackages: readonly string[] = ["@aws-sdk/client-bedrock-agentcore@3.1197.0"];

/** AWS's managed harness. */
export const agentcore: HarnessEntry = defineHarness({
  name: "agentcore",
  fields: {
    harnessArn: z
      .string()
      .regex(
        /^arn:[\w-]+:bedrock-agentcore:[\w-]+:/,
        "expected an ARN that begins with arn:aws:bedrock-agentcore:REGION:",
      )
      .describe(
        "The harness's ARN, which also sets the region. Credentials come from the AWS SDK's default provider chain.",
      ),
    qualifier: nonEmptyString.optional().describe("The harness's endpoint name. Default: the service's."),
    endpoint: httpUrl.optional().describe("Overrides the service's URL."),
    mcpServers: mcpServersField
      .optional()
      .describe("MCP servers by name. Their tools are offered as inline functions, and run from the host."),
    bridgeAfterTools: z
      .boolean()
      .optional()
      .describe(
        "Inserts a short assistant message between tool results and a steer. The service stores that message. Default: false.",
      ),
    maxSteps: positiveInteger.optional(),
  },
  async create({ harnessArn, qualifier, endpoint, bridgeAfterTools, maxSteps, ...agent }, context) {
    const mcpServers = resolveMcpServers(agent.mcpServers, context);
    const { createAgentCore } = await importPeer(
      agentCorePackages,
      () => import("@midturn/harnesses/agentcore"),
    );
    const client = { region: harnessArn.split(":")[3], endpoint };
    return createAgentCore({
      request: { harnessArn, qualifier },
      client,
      mcpServers,
      bridgeAfterTools,
      maxSteps,
    });
  },
});
