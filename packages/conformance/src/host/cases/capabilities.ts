import { Code } from "@connectrpc/connect";
import { type Agent, CapabilitiesSchema, Feature, MidStreamBehavior, Steering } from "@midturn/protocol";
import { type CaseContext, defineCase, type HostCase } from "../define-case.js";
import { expectProtosEqual } from "../invariants/reads.js";
import { describeError, formatValue } from "../kit/describe.js";
import {
  captureConnectError,
  expectEqual,
  expectMessage,
  expectRefusal,
  expectThat,
  getRefusalDetail,
} from "../kit/expect.js";
import type { TestHost } from "../kit/host.js";
import { supportsSteering } from "../kit/profile.js";
import type { TestSession } from "../kit/session.js";
import { change } from "../kit/session-client.js";
import { createMessageEntry } from "./history-import.js";
import { getSampleCalls } from "./sample-calls.js";
import { createSampleFile } from "./sample-files.js";

const { QUEUE, STEER, DEFAULT, UNSPECIFIED } = MidStreamBehavior;
const settingsSpec = { covers: ["CAP-5", "ADMIT-4"], needs: ["agent_settings"], exclusive: true } as const;

async function expectUnsupported(
  session: TestSession,
  feature: Feature,
  call: () => Promise<unknown>,
): Promise<void> {
  const { missingFeatures } = await session.expectNoChange(() =>
    expectRefusal(call(), "feature_unsupported"),
  );
  expectEqual(missingFeatures, [feature], "missing_features");
}

function defineUnsupportedCallsCase(feature: Feature): HostCase {
  return defineCase(
    `lacking/${feature.replace("_", "-")}-calls`,
    { covers: ["CAP-3"], needs: [`no ${feature}`] },
    async ({ host, session }) => {
      await session.start();
      await session.send("A");
      const calls = getSampleCalls(host, session.id).filter((call) => call.feature === feature);
      const rpcCalls = calls.map(({ path, send }) => ({ path, call: () => send(host) }));
      if (feature === "session_management")
        rpcCalls.push({
          path: "WatchSessions",
          call: () => host.openStream((options) => host.sessions.watchSessions({}, options)).waitForEnd(),
        });
      for (const { path, call } of rpcCalls) {
        const error = await session.expectNoChange(() => captureConnectError(call()));
        const isRefused = [
          "feature_unsupported",
          "approval_not_found",
          "input_not_found",
          "file_not_found",
        ].includes(getRefusalDetail(error)?.reason ?? "");
        expectThat(
          isRefused || error?.code === Code.Unimplemented,
          `${path} to fail with unimplemented`,
          error ? describeError(error) : "success",
        );
      }
    },
  );
}

/** Also accepts `invalid_argument`, which a host with an earlier schema returns for an unknown field or enum value. */
function defineUnsupportedFieldCase(
  feature: Feature,
  ...calls: ((context: CaseContext) => Promise<unknown>)[]
): HostCase {
  return defineCase(
    `lacking/${feature.replace("_", "-")}`,
    { covers: ["CAP-3", "CALL-6"], needs: [`no ${feature}`] },
    async (context) => {
      for (const call of calls) {
        const error = await captureConnectError(call(context));
        expectThat(
          error?.code === Code.InvalidArgument || getRefusalDetail(error)?.missingFeatures.includes(feature),
          `feature_unsupported with ${feature}, or the code invalid_argument`,
          error ? describeError(error) : "success",
        );
      }
    },
  );
}

/** Runs `action` with a setter for the agent's `mid_stream_behavior`, then restores the stored value. */
export async function withBehaviorSetting(
  host: TestHost,
  { created: { agentId } }: TestSession,
  action: (setBehavior: (behavior: MidStreamBehavior) => Promise<Agent | undefined>) => Promise<void>,
): Promise<void> {
  const setBehavior = async (midStreamBehavior: MidStreamBehavior) =>
    (await host.agents.updateAgent({ agentId, midStreamBehavior })).agent;
  const originalAgent = (await host.agents.listAgents({})).agents.find(({ id }) => id === agentId);
  try {
    await action(setBehavior);
  } finally {
    await setBehavior(originalAgent?.storedMidStreamBehavior || DEFAULT);
  }
}

/** Capability declarations, unsupported features and agent settings. */
export const capabilityCases: HostCase[] = [
  defineCase("capability/is-consistent", { covers: ["CAP-1"], live: true }, async ({ host }) => {
    const { steering, receipt, heartbeatIntervalMs, steerPlacement, mediaTypes, steerMediaTypes } =
      host.capabilities;
    const formattedCapabilities = formatValue(host.capabilities);
    expectThat(
      steering && receipt && heartbeatIntervalMs,
      "steering, receipt and heartbeat_interval_ms to be set",
      formattedCapabilities,
    );
    expectThat(
      !!steerPlacement === supportsSteering(host.profile),
      "steer_placement to be set if and only if the agent supports steering",
      formattedCapabilities,
    );
    expectThat(
      mediaTypes.length > 0 === host.hasFeature("files"),
      "media_types to be set if and only if the agent declares files",
      formattedCapabilities,
    );
    expectThat(
      steerMediaTypes.length === 0 || (supportsSteering(host.profile) && host.hasFeature("files")),
      "steer_media_types only with steering and files",
      formattedCapabilities,
    );
    const isMediaTypePattern = (pattern: string) =>
      /^(\*\/\*|[^\sA-Z/*;]+\/(\*|[^\sA-Z/*;]+))$/.test(pattern);
    expectThat(
      [...mediaTypes, ...steerMediaTypes].every(isMediaTypePattern),
      "media types as lower-case patterns",
      formattedCapabilities,
    );
  }),

  defineCase(
    "capability/is-alike-everywhere",
    { covers: ["CAP-1"], live: true },
    async ({ host, session }) => {
      const { agentId } = session.created;
      const responses: Pick<Agent, "capabilities">[] = [
        await host.agents.getCapabilities({ agentId }),
        await host.sessions.createSession({ sessionId: host.generateSessionId(), agentId }),
        await host.sessions.createSession({ sessionId: session.id }),
        await session.takeSnapshot(),
      ];
      if (host.hasFeature("agent_settings"))
        responses.push((await host.agents.listAgents({})).agents.find(({ id }) => id === agentId) ?? {});
      expectProtosEqual(
        CapabilitiesSchema,
        responses.map(({ capabilities }) => capabilities),
        responses.map(() => host.capabilities),
        "the capabilities",
      );
    },
  ),

  defineCase(
    "capability/required-and-missing",
    { covers: ["CAP-2"], live: true },
    async ({ host, session }) => {
      const { features } = host.capabilities;
      const undeclaredFeatures = [
        "x_unheard_of",
        ...Object.values(Feature).filter((feature) => !features.includes(feature)),
      ];
      const sessionId = host.generateSessionId();
      for (const id of [sessionId, session.id]) {
        const request = {
          sessionId: id,
          agentId: host.agentId,
          requiredFeatures: [...features, ...undeclaredFeatures],
        };
        const { missingFeatures } = await expectRefusal(
          host.sessions.createSession(request),
          "feature_unsupported",
        );
        expectEqual(missingFeatures.toSorted(), undeclaredFeatures.toSorted(), "missing_features");
      }
      await expectRefusal(host.sessions.getSession({ sessionId }), "session_not_found");
      await host.sessions.createSession({ sessionId, agentId: host.agentId, requiredFeatures: features });
    },
  ),

  defineCase(
    "lacking/interrupt",
    { covers: ["CAP-3"], needs: ["no interrupt"] },
    async ({ host, session }) => {
      for (const isBusy of [false, true]) {
        if (isBusy) await session.start();
        await expectUnsupported(session, "interrupt", () => session.interrupt("A"));
        await expectUnsupported(session, "interrupt", () => session.steer("A", { fallback: "INTERRUPT" }));
      }
      const queuedMessage = await session.send("Q");
      if (host.hasFeature("queue_editing"))
        await expectUnsupported(session, "interrupt", () =>
          session.updateMessage(queuedMessage, change.mode("INTERRUPT")),
        );
    },
  ),

  defineCase(
    "lacking/graceful-stop",
    { covers: ["CAP-3"], needs: ["no graceful_stop"] },
    async ({ session }) => {
      const turn = await session.start();
      await expectUnsupported(session, "graceful_stop", () => session.stop(turn, { graceful: true }));
      await session.runUntilIdle();
      await session.ends(turn, "COMPLETED");
      await expectUnsupported(session, "graceful_stop", () => session.stop(turn, { graceful: true }));
    },
  ),

  defineCase("lacking/files", { covers: ["CAP-3"], needs: ["no files"] }, async ({ host, session }) => {
    const createContent = (text: string) => [text, createSampleFile("image/png")];
    await expectUnsupported(session, "files", () => session.send("A", { content: createContent }));
    await session.start();
    for (const mode of ["QUEUE", "STEER"] as const)
      await expectUnsupported(session, "files", () => session.send("A", { mode, content: createContent }));
    const queuedMessage = await session.send("Q");
    if (host.hasFeature("queue_editing"))
      await expectUnsupported(session, "files", () =>
        session.updateMessage(queuedMessage, change.edit(...createContent("new"))),
      );
  }),

  defineUnsupportedFieldCase("rewind", async ({ session }) =>
    session.send("R", { replaces: (await session.runTurn()).openingMessage }),
  ),
  defineUnsupportedFieldCase(
    "history_import",
    ({ host }) => host.openSession({ history: [createMessageEntry("H")] }),
    ({ host, session }) => host.openSession({ forkFrom: { sessionId: session.id } }),
  ),
  defineUnsupportedFieldCase("context_messages", ({ session }) => session.send("A", { mode: "CONTEXT" })),
  defineUnsupportedFieldCase("collect", ({ session }) => session.send("A", { mode: "COLLECT" })),
  defineUnsupportedFieldCase("message_options", ({ session }) =>
    session.send("A", { options: { model: "other" } }),
  ),

  ...(
    ["queue_editing", "approvals", "files", "session_management", "agent_settings", "input_requests"] as const
  ).map(defineUnsupportedCallsCase),

  defineCase(
    "agent/default-one-is-first",
    { covers: ["CAP-5"], needs: ["agent_settings"], live: true },
    async ({ host }) => {
      const { agents } = await host.agents.listAgents({});
      const { session } = await host.sessions.createSession({ sessionId: host.generateSessionId() });
      expectEqual(agents[0]?.id, session?.agentId, "the first agent");
      for (const { id, midStreamBehavior } of agents)
        expectThat(
          [QUEUE, STEER].includes(midStreamBehavior),
          `a resolved mid_stream_behavior (QUEUE or STEER) for agent ${id}`,
          MidStreamBehavior[midStreamBehavior],
        );
    },
  ),

  defineCase("agent/setting-holds-for-the-next-message", settingsSpec, ({ host, session }) =>
    withBehaviorSetting(host, session, async (setBehavior) => {
      const otherSession = await host.openSession();
      await setBehavior(QUEUE);
      await session.start();
      const queuedMessage = await session.send("A", { mode: "UNSPECIFIED" });
      expectMessage((await session.steer("S")).ack, { mode: "STEER" });
      await setBehavior(STEER);
      expectMessage((await session.send("B", { mode: "UNSPECIFIED" })).ack, { mode: "STEER" });
      expectMessage((await otherSession.send("C", { mode: "UNSPECIFIED" })).ack, { mode: "STEER" });
      expectMessage((await session.send("D")).ack, { mode: "QUEUE" });
      expectMessage(await session.submit(queuedMessage), { mode: "QUEUE", state: "QUEUED" });
    }),
  ),

  defineCase("agent/unset-keeps-and-default-removes", settingsSpec, ({ host, session }) =>
    withBehaviorSetting(host, session, async (setBehavior) => {
      const getBehaviors = (agent: Agent | undefined) =>
        [agent?.midStreamBehavior, agent?.storedMidStreamBehavior].map(
          (value) => MidStreamBehavior[value ?? 0],
        );
      const agentWithDefault = await setBehavior(DEFAULT);
      const defaultMode = host.capabilities.steering === Steering.NATIVE ? "STEER" : "QUEUE";
      const configuredMode = host.fixture.target.configuredBehavior
        ?.toUpperCase()
        .replace("NONE", defaultMode);
      expectEqual(
        getBehaviors(agentWithDefault),
        [configuredMode ?? getBehaviors(agentWithDefault)[0], "DEFAULT"],
        "the resolved and stored behaviors",
      );

      const oppositeBehavior = agentWithDefault?.midStreamBehavior === STEER ? QUEUE : STEER;
      const expectedBehaviors = [MidStreamBehavior[oppositeBehavior], MidStreamBehavior[oppositeBehavior]];
      expectEqual(
        getBehaviors(await setBehavior(oppositeBehavior)),
        expectedBehaviors,
        "the behaviors after an update",
      );
      expectEqual(
        getBehaviors(await setBehavior(UNSPECIFIED)),
        expectedBehaviors,
        "the behaviors after an update with UNSPECIFIED",
      );
      expectEqual(
        getBehaviors((await host.agents.listAgents({})).agents.find(({ id }) => id === agentWithDefault?.id)),
        expectedBehaviors,
        "the behaviors in ListAgents",
      );
      expectEqual(
        getBehaviors(await setBehavior(DEFAULT)),
        getBehaviors(agentWithDefault),
        "the behaviors after a reset to DEFAULT",
      );
      expectMessage((await session.send("A", { mode: "UNSPECIFIED" })).ack, {
        mode: oppositeBehavior === STEER ? "QUEUE" : "STEER",
      });
    }),
  ),
];
