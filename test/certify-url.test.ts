import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { certifyHost } from "@midturn/conformance";
import { describeHost } from "@midturn/conformance/vitest";
import { textOf } from "@midturn/protocol";
import { createHost, listen, openSqliteStore } from "@midturn/sdk-server";
import { createLoop } from "@midturn/sdk-server/loop";
import { expect, onTestFinished, test } from "vitest";
import { findFreePort } from "./testing/free-port.js";
import { createTemporaryDirectory, startScriptedProvider } from "./testing/serve.js";

const longTimeout = { timeout: 300_000 };
const principals = {
  "Bearer owner-token": { sender: "owner", mayUpdateAgents: true },
  "Bearer guest-token": { sender: "guest" },
  "Bearer stranger-token": { sender: "stranger" },
};

/** Starts a host with three senders, two agents and input screening. */
async function startSharedHost(providerUrl, mcpServers) {
  const model = createOpenAICompatible({ name: "scripted", baseURL: `${providerUrl}/v1` })("scripted");
  const host = await createHost({
    agents: {
      first: { harness: createLoop({ model }) },
      second: { harness: createLoop({ model, mcpServers }) },
    },
    store: openSqliteStore(join(createTemporaryDirectory(), "midturn.db")),
    authenticate: (headers) => principals[headers.get("authorization")],
    authorize: ({ sender }) => (sender === "guest" ? ["read", "send"] : []),
    onInput: (input) => (textOf(input).includes("forbidden") ? { reject: "Not that word." } : undefined),
  });
  const server = await listen(host, { port: 0 });
  onTestFinished(() => server.close());
  return { url: server.url, token: "owner-token" };
}

const getCaseIds = ({ cases }, outcome) =>
  cases.filter((caseResult) => caseResult.outcome === outcome).map(({ id }) => id);
const getFailures = ({ cases }) => cases.flatMap(({ id, failure }) => (failure ? [{ id, ...failure }] : []));

test(
  "tests a running host with extra senders and a tool that requires approval, and skips restart cases",
  longTimeout,
  async () => {
    const providerPort = await findFreePort();
    const providerUrl = `http://127.0.0.1:${providerPort}`;
    const result = await certifyHost({
      ...(await startSharedHost(providerUrl, { work: { url: `${providerUrl}/mcp` } })),
      providerPort,
      agent: "second",
      strangerToken: "stranger-token",
      guestToken: "guest-token",
      rejectedText: "forbidden",
      select: ["auth", "tool", "approval", "session/another-agent-conflicts", "crash"],
    });
    expect(getFailures(result)).toEqual([]);
    expect(
      getCaseIds(result, "not_applicable").filter((id) => /^(auth|tool|approval|session)\//.test(id)),
    ).toEqual([]);
    expect(result.cases.find(({ id }) => id === "crash/keeps-the-log")).toMatchObject({
      outcome: "not_run",
      reason: expect.stringContaining("restart"),
    });
  },
);

test(
  "a live run executes the cases that need no scripted model, and certifies nothing",
  longTimeout,
  async () => {
    // A mock of a real model: the suite does not control it, and it replies automatically.
    const model = await startScriptedProvider();
    const result = await certifyHost({
      ...(await startSharedHost(model.url)),
      live: true,
      select: ["!limit"],
    });
    expect(getFailures(result)).toEqual([]);
    expect(getCaseIds(result, "passed")).toContain("admit/nothing-vanishes-while-busy");
    expect(getCaseIds(result, "not_run")).toContain("steer/during-tool");
    expect([result.kind, result.certified, result.levels[0].status]).toEqual(["live", false, "unverified"]);
  },
);

describeHost("a host within vitest", {
  command: [process.execPath, fileURLToPath(new URL("../examples/minimal-host/main.js", import.meta.url))],
  select: ["fallback/unsupported-queues", "withdraw/too-late"],
});
