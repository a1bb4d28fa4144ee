import { create } from "@bufbuild/protobuf";
import { ConnectError } from "@connectrpc/connect";
import { CapabilitiesSchema } from "@midturn/protocol";
import { CaseAssertionError, CaseTimeoutError } from "../../assertion-error.js";
import { type ScriptedProvider, scriptedTool } from "../../provider/index.js";
import { CaseScope } from "../kit/case-scope.js";
import { describeError } from "../kit/describe.js";
import { type HostFixture, TestHost } from "../kit/host.js";
import type { AgentProfile } from "../kit/profile.js";
import { findModelError, listWarnings } from "./probe-diagnostics.js";

type BaseFixture = Omit<HostFixture, "profile">;

const emptyProfile: AgentProfile = {
  capabilities: create(CapabilitiesSchema),
  toolName: undefined,
  approvalToolName: undefined,
};

/**
 * Calls `GetCapabilities`, and returns a profile with no tool names.
 *
 * @throws Error if the call fails, times out or returns no capabilities.
 */
export async function fetchCapabilities(fixture: BaseFixture, timeoutMs: number): Promise<AgentProfile> {
  const host = new TestHost(new CaseScope(timeoutMs), { ...fixture, profile: emptyProfile });
  await fixture.getConnection();
  try {
    const { capabilities } = await host.agents.getCapabilities({ agentId: host.agentId });
    if (capabilities) return { ...emptyProfile, capabilities };
  } catch (error) {
    if (error instanceof CaseTimeoutError)
      throw new Error(`The host did not answer GetCapabilities in ${timeoutMs} ms.`);
    const cause =
      error instanceof CaseAssertionError
        ? `an invalid response. Expected ${error.expected}. Got ${error.actual}.`
        : describeError(ConnectError.from(error));
    throw new Error(`GetCapabilities failed with ${cause}`);
  }
  throw new Error("The GetCapabilities response has no capabilities field.");
}

/** The result of the probe turn. */
export interface ProbeResult {
  readonly profile: AgentProfile;
  /** Configuration problems that do not prevent a run, each with its fix. */
  readonly warnings: readonly string[];
}

/**
 * Runs a probe turn to detect the agent's names for the scripted tool, and which of them require approval.
 * Ignores protocol violations, which the cases report in more detail.
 *
 * @throws Error if a turn starts and its model request does not reach `provider`.
 */
export async function runProbeTurn(host: TestHost, provider: ScriptedProvider): Promise<ProbeResult> {
  const { scope } = host;
  const calls: { name: string; earlierApprovalCount: number }[] = [];
  try {
    const session = await host.openSession();
    await session.model.withAutoResponder(
      (exchange) => {
        const name = exchange.request.tools.filter(isScriptedTool)[calls.length];
        if (name === undefined) return void exchange.reply();
        calls.push({ name, earlierApprovalCount: session.log.getEvents("approvalRequested").length });
        exchange.callTool({ name });
        exchange.finish();
      },
      async () => {
        await session.send("M");
        await scope.waitUntil("the turn to end", () => session.log.getEvents("turnEnded")[0]);
      },
    );
  } catch {
    // Continue with the requests and events received before the error.
  } finally {
    scope.close();
  }

  const [session] = host.trackedSessions;
  if (!session) return { profile: host.profile, warnings: [] };
  const modelError = findModelError(session, provider);
  if (modelError) throw new Error(modelError);
  // The probe makes one call per step, so each approval belongs to the latest call, whatever its content.
  const approvalCount = session.log.getEvents("approvalRequested").length;
  const approvalToolNames = calls
    .filter(
      (call, index) => (calls[index + 1]?.earlierApprovalCount ?? approvalCount) > call.earlierApprovalCount,
    )
    .map(({ name }) => name);
  // A host that drops the message's text sends a request that is not routed to the session.
  const toolNames = provider.requests.flatMap(({ tools }) => tools).filter(isScriptedTool);
  const profile: AgentProfile = {
    ...host.profile,
    agentId: session.created.agentId,
    toolName: toolNames.find((name) => !approvalToolNames.includes(name)) ?? toolNames[0],
    approvalToolName: approvalToolNames[0],
    offeredToolNames: listOfferedToolNames(provider),
    reportsFinishReasons: session.log.getEvents("stepEnded").some(({ value }) => value.finishReason),
  };
  return { profile, warnings: listWarnings(session, profile) };
}

/** Returns the name of each tool in the model requests so far, except in side requests. */
export function listOfferedToolNames({ requests, unrouted }: ScriptedProvider): string[] {
  const sideRequests = new Set(unrouted.requests);
  return [...new Set(requests.flatMap((request) => (sideRequests.has(request) ? [] : request.tools)))];
}

function isScriptedTool(name: string): boolean {
  return name.includes(scriptedTool.name);
}
