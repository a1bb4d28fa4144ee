// Tests that a host cannot be certified at a level by making its cases inapplicable or vacuous.
import { Receipt, Steering } from "@midturn/protocol";
import { describe, expect, it } from "vitest";
import { certifyFaultyHost } from "./certify-faulty-host.js";
import { rewriteField } from "./faults/builders.js";

const hostDefinedTool = { type: "function", name: "lookup", inputSchema: { type: "object" } };
const withoutTools = { loop: () => ({ mcpServers: {} }) };
const neverTakesSteers = { turn: () => ({ take: async () => [] }) };
const keepFeatures = (...features) => ({ capabilities: () => ({ features }) });

/** Replaces the tools of each model request with the result of `change(tools, isProbeTurn)`. */
const rewriteTools = (change) => ({
  model: (options, send) =>
    send({ ...options, tools: change(options.tools, JSON.stringify(options.prompt).includes("ref_M_")) }),
});

/** Changes the call in each approval, and leaves the `tool_call` event unchanged. */
const rewriteApprovalCall = (change) => ({
  reviver: (value, key) => (key === "call" ? { ...value, ...change(value) } : value),
});

async function runCase(fault, caseId, options = {}) {
  const result = await certifyFaultyHost(fault, { select: [caseId], ...options });
  return { result, ...result.cases.find(({ id }) => id === caseId) };
}

describe("the tool cases", { timeout: 60_000 }, () => {
  it.each([
    [
      "never takes a steer, and offers only its own tool",
      { ...neverTakesSteers, ...rewriteTools(() => [hostDefinedTool]) },
      /offers tools \(lookup\), but not the suite's.*MIDTURN_MCP_URL/,
    ],
    [
      "renames the suite's tool",
      rewriteTools((tools) => [{ ...tools[0], name: "run_task" }]),
      /offers tools \(run_task\).*must contain scripted_tool/,
    ],
    [
      "offers no tools in the probe turn only",
      rewriteTools((tools, isProbeTurn) => (isProbeTurn ? undefined : tools)),
      /offers scripted_tool, but not in its first turn/,
    ],
  ])("are not run, and the reason states the fix, for a host that %s", async (_, fault, expectedReason) => {
    const select = ["steer/during-tool", "event/a-plain-turn"];
    const { outcome, reason } = await runCase(fault, "steer/during-tool", { select });
    expect({ outcome, reason }).toEqual({
      outcome: "not_run",
      reason: expect.stringMatching(expectedReason),
    });
  });

  it("are not applicable to a host that offers no tools", async () => {
    expect((await runCase(withoutTools, "steer/during-tool")).outcome).toBe("not_applicable");
  });

  it("cannot be disabled by classifying the probe turn as a side request", async () => {
    const fault = rewriteTools(() => [hostDefinedTool]);
    const { result } = await runCase(fault, "steer/during-tool", { sideRequestTexts: ["lookup"] });
    expect(result.error).toMatch(/Every model request of the probe turn matches --side-request/);
  });
});

describe("steer/joins-its-turn, for a host without tools,", { timeout: 60_000 }, () => {
  const caseId = "steer/joins-its-turn";

  it("passes if a steer extends the turn", async () => {
    const fault = { ...withoutTools, ...keepFeatures("extends_turns", "reports_steps") };
    expect((await runCase(fault, caseId)).outcome).toBe("passed");
  });

  it("is not run if the turn has no step boundary", async () => {
    const { outcome, reason } = await runCase(
      { ...withoutTools, ...neverTakesSteers, ...keepFeatures() },
      caseId,
    );
    expect({ outcome, reason }).toEqual({
      outcome: "not_run",
      reason: expect.stringMatching(/no step boundary/),
    });
  });

  it("fails if the harness confirms a steer that no model request contained", async () => {
    const fault = {
      ...withoutTools,
      ...neverTakesSteers,
      capabilities: () => ({ steering: Steering.EMULATED, receipt: Receipt.HISTORY, features: [] }),
      ...rewriteField("features", (features) => [...features, "extends_turns"]),
      async run(turn, loop) {
        await loop.run(turn);
        const steers = await Object.getPrototypeOf(turn).take();
        if (steers.length > 0) await turn.emit({ type: "delivered", messageIds: steers.map(({ id }) => id) });
      },
    };
    expect((await runCase(fault, caseId)).failure?.expected).toBe(
      "a model request of the turn that contains a steer",
    );
  });
});

describe("declared limits and media types", { timeout: 60_000 }, () => {
  it("a maxTextBytes too low to fill a stream's buffers leaves stream/slow-reader not run", async () => {
    const { outcome, reason } = await runCase(
      { options: { limits: { maxTextBytes: 200 } } },
      "stream/slow-reader",
    );
    expect({ outcome, reason }).toEqual({
      outcome: "not_run",
      reason: expect.stringMatching(/at least 2000/),
    });
  });

  it("the files feature with empty media_types fails capability/is-consistent", async () => {
    const { failure } = await runCase(
      rewriteField("mediaTypes", () => []),
      "capability/is-consistent",
    );
    expect(failure?.expected).toMatch(/media_types to be set/);
  });

  it("a steer media type that only a wildcard of media_types covers is tested", async () => {
    const fault = {
      capabilities: () => ({ mediaTypes: ["image/*"], steerMediaTypes: [] }),
      ...rewriteField("capabilities", (declared) => ({ ...declared, steerMediaTypes: ["image/gif"] })),
    };
    expect((await runCase(fault, "file/joins-a-turn")).outcome).toBe("failed");
  });
});

describe("an approval", { timeout: 60_000 }, () => {
  const caseId = "approval/has-the-models-arguments";

  it.each([
    ["another name", () => ({ name: "read_file" }), /the name "read_file"/],
    ["no arguments", () => ({ arguments: "{}" }), /the arguments \{\} in/],
    [
      "one changed argument",
      (call) => ({ arguments: call.arguments.replace("/srv/data", "/tmp") }),
      /the arguments .*"\/tmp"/,
    ],
  ])("with %s fails TOOL-4, and the report has the difference", async (_, change, expectedActual) => {
    const { failure } = await runCase(rewriteApprovalCall(change), caseId);
    expect(failure).toMatchObject({
      requirements: ["TOOL-4"],
      actual: expect.stringMatching(expectedActual),
    });
  });

  it("may wrap the model's arguments, and change the name's prefix", async () => {
    const wrapCall = (call) => ({
      name: "work/scripted_tool",
      arguments: `{"server": "work", "arguments": ${call.arguments}}`,
    });
    expect(await runCase(rewriteApprovalCall(wrapCall), caseId)).toMatchObject({ outcome: "passed" });
  });
});
