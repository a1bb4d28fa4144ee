import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { isolate } from "@midturn/harnesses";
import {
  MessageState,
  Mode,
  SessionService,
  StepOutcome,
  ToolOutcome,
  TurnEndReason,
  textOf,
} from "@midturn/protocol";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import {
  createTemporaryDirectory,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "../testing/serve.js";

vi.setConfig({ testTimeout: 60_000 });

const sessionId = "s";
const pollOptions = { timeout: 30_000, interval: 50 };
const png = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

/** Starts `midturn serve` with the real Claude in an isolated environment, and creates one session. */
async function startClaudeHost(agent = {}) {
  const provider = await startScriptedProvider();
  const model = provider.route(() => true);
  const directory = createTemporaryDirectory();
  const { cwd, env } = isolate(directory, provider.modelUrl);
  // The adapter's default is equally isolated: one configuration directory per session.
  delete env.CLAUDE_CONFIG_DIR;
  const mcpServers = { work: { url: provider.mcpUrl, approval: "never" } };
  const main = { harness: "claude", cwd, env, mcpServers, maxRetries: 1, ...agent };
  const host = await startMidturnHost({
    config: { agents: { main } },
    env: { OTHER_KEY: "another-secret" },
  });
  // Kill the host so that it does not drain, and wait for Claude so that it does not write during directory removal.
  const registerCleanup = (startedHost) => {
    onTestFinished(async () => {
      const pids = findClaudePids(startedHost);
      await startedHost.kill();
      await Promise.all(pids.map(waitForExit));
    });
    return startedHost;
  };
  registerCleanup(host);
  const restartHost = () => host.start().then(registerCleanup);
  const addToken = (next) => (request) => {
    request.header.set("authorization", `Bearer ${token}`);
    return next(request);
  };
  const transport = createConnectTransport({
    baseUrl: host.url,
    httpVersion: "1.1",
    interceptors: [addToken],
  });
  const rpc = createClient(SessionService, transport);
  await rpc.createSession({ sessionId });

  let messageCount = 0;
  const send = async (text, { files = [], ...fields } = {}) => {
    const content = [{ case: "text", value: text }, ...files.map((value) => ({ case: "file", value }))];
    const request = {
      sessionId,
      messageId: `m${++messageCount}`,
      content: content.map((part) => ({ part })),
    };
    return (await rpc.sendMessage({ ...request, ...fields })).message;
  };
  async function waitForEvent(kind, ordinal = 1) {
    let matchCount = 0;
    for await (const { events } of rpc.streamSessions({ sessions: [{ sessionId }] })) {
      const matchingEvent = events.find(({ event }) => event.case === kind && ++matchCount === ordinal);
      if (matchingEvent) return matchingEvent.event.value;
    }
  }
  const getMessage = async ({ id }) => (await rpc.getMessage({ sessionId, messageId: id })).message;
  const answerApproval = async (approved, ordinal, note) => {
    const { id: approvalId, call } = await waitForEvent("approvalRequested", ordinal);
    await rpc.answerApproval({ sessionId, approvalId, approved, note });
    return call;
  };
  /** Responds to the next model request with a tool call. */
  const respondWithToolCall = async (name, input) => {
    const request = await model.nextRequest();
    const toolCall = request.toolCall({ name, arguments: JSON.stringify(input) });
    request.finish();
    return toolCall;
  };
  const agentDirectory = join(host.dataDirectory, "agents", "main");
  return {
    host,
    restartHost,
    model,
    cwd,
    agentDirectory,
    rpc,
    send,
    waitForEvent,
    getMessage,
    answerApproval,
    respondWithToolCall,
  };
}

/** Returns the texts of a request's conversation, without the text that Claude injects. */
function getConversationTexts(request) {
  return request.items
    .filter(({ type }) => /^(user_text|assistant_text|tool_result|reasoning)$/.test(type))
    .map(({ text }) => text.replace(/<system-reminder>.*?<\/system-reminder>/gs, "").trim())
    .filter((text) => text && text !== "No response requested.");
}

function findClaudePids(host) {
  const lines = execFileSync("ps", ["-A", "-o", "pid=,ppid=,comm="], { encoding: "utf8" }).split("\n");
  const processes = lines.map((line) => line.trim().split(/\s+/));
  return processes
    .filter(([, parent, name]) => Number(parent) === host.child.pid && name.endsWith("claude"))
    .map(([pid]) => Number(pid));
}

const blockingCommand = "echo $$ > pid.new; mv pid.new pid; exec sleep 600";

/** Returns the process id of `blockingCommand` once it is running. */
async function waitForShellPid(cwd) {
  await vi.waitUntil(() => existsSync(join(cwd, "pid")), pollOptions);
  return Number(readFileSync(join(cwd, "pid"), "utf8"));
}

async function waitForExit(pid) {
  const isRunning = () =>
    execFileSync("ps", ["-A", "-o", "pid=,stat="], { encoding: "utf8" }).match(
      new RegExp(`^ *${pid} +[^Z ]`, "m"),
    );
  await vi.waitUntil(() => !isRunning(), pollOptions);
}

describe("the Claude process", () => {
  test("serves consecutive turns, and is removed with its files when the session is deleted", async () => {
    const { host, model, send, waitForEvent, rpc, agentDirectory } = await startClaudeHost();
    await send("one");
    (await model.nextRequest()).reply("first");
    await waitForEvent("turnEnded");
    const [pid] = findClaudePids(host);
    await send("two");
    (await model.nextRequest()).reply("second");
    await waitForEvent("turnEnded", 2);
    expect(findClaudePids(host)).toEqual([pid]);
    expect(model.requests).toHaveLength(2);

    expect(readdirSync(agentDirectory)).toHaveLength(1);
    await rpc.deleteSession({ sessionId });
    await waitForExit(pid);
    await expect.poll(() => readdirSync(agentDirectory), pollOptions).toEqual([]);
  });

  test("exits when idle, and the next process resumes Claude's own thread", async () => {
    const { host, model, send, waitForEvent } = await startClaudeHost({ idleMs: 1 });
    await send("one");
    const first = await model.nextRequest();
    const [pid] = findClaudePids(host);
    first.reasoning("hmm", "signature").reply("first");
    await waitForEvent("turnEnded");
    await waitForExit(pid);
    await send("two");
    expect(getConversationTexts(await model.nextRequest())).toEqual(["one", "hmm", "first", "two"]);
  });

  test("exits with its shell command after kill -9 of the host, and the conversation continues", async () => {
    const { host, restartHost, model, cwd, send, respondWithToolCall, answerApproval } =
      await startClaudeHost();
    await send("one");
    await respondWithToolCall("Bash", { command: blockingCommand });
    await answerApproval(true);
    const shellPid = await waitForShellPid(cwd);
    const [pid] = findClaudePids(host);
    await send("two", { mode: Mode.QUEUE });

    await host.kill();
    await waitForExit(pid);
    await waitForExit(shellPid);
    await restartHost();
    expect(getConversationTexts(await model.nextRequest())).toEqual([
      "one",
      expect.stringMatching(/result was lost/),
      "two",
    ]);
  });

  test("that is killed ends its turn with LOST, and its message is sent again", async () => {
    const { host, model, send, waitForEvent } = await startClaudeHost();
    await send("one");
    await model.nextRequest();
    process.kill(findClaudePids(host)[0], "SIGKILL");
    expect(await waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.LOST });
    expect(getConversationTexts(await model.nextRequest())).toEqual(["one"]);
  });

  test("that cannot start fails the message with the cause", async () => {
    const { send, waitForEvent, getMessage } = await startClaudeHost({ cwd: "missing" });
    const sentMessage = await send("one");
    const { failure } = await waitForEvent("turnEnded");
    expect(failure).toMatchObject({
      code: "harness_start_failed",
      message: expect.stringContaining("missing"),
    });
    expect(await getMessage(sentMessage)).toMatchObject({
      state: MessageState.FAILED,
      mayHaveBeenSeen: false,
    });
  });
});

describe("Claude's thread", () => {
  test("is rebuilt from the transcript when it is missing", async () => {
    const { host, restartHost, model, send, waitForEvent, respondWithToolCall, agentDirectory } =
      await startClaudeHost();
    await send("one", { files: [{ mediaType: "image/png", name: "dot.png", data: png }] });
    const run = await (await respondWithToolCall()).started();
    await send("steer");
    run.release("output");
    (await model.nextRequest()).reply("first");
    await waitForEvent("turnEnded");
    await host.kill("SIGTERM");
    rmSync(agentDirectory, { recursive: true });

    await restartHost();
    await send("two");
    const request = await model.nextRequest();
    expect(getConversationTexts(request)).toEqual(["one", "output", "steer", "first", "two"]);
    expect(request.items.filter(({ type }) => type === "user_file")).toHaveLength(1);
  });

  test("is preserved when a line contains U+2028", async () => {
    const { host, model, send, waitForEvent } = await startClaudeHost({ idleMs: 1 });
    await send("one");
    const first = await model.nextRequest();
    const [pid] = findClaudePids(host);
    first.reasoning("hmm", "signature").reply("first\u2028line");
    await waitForEvent("turnEnded");
    await waitForExit(pid);
    await send("two");
    expect(getConversationTexts(await model.nextRequest())).toEqual(["one", "hmm", "first\u2028line", "two"]);
  });

  test("keeps every result of parallel tools, across a stop that cancels a command", async () => {
    const { model, cwd, send, waitForEvent, respondWithToolCall, rpc } = await startClaudeHost({
      allowedTools: ["Bash", "Read"],
    });
    const { turnId } = await send("one");
    const request = await model.nextRequest();
    for (const name of ["a", "b"]) {
      writeFileSync(join(cwd, name), `file ${name}`);
      request.toolCall({ name: "Read", arguments: JSON.stringify({ file_path: join(cwd, name) }) });
    }
    request.finish();
    await respondWithToolCall("Bash", { command: blockingCommand });
    const shellPid = await waitForShellPid(cwd);
    await rpc.stopTurn({ sessionId, turnId });
    expect(await waitForEvent("toolResult", 3)).toMatchObject({ outcome: ToolOutcome.CANCELLED });
    await waitForExit(shellPid);

    await send("two");
    const results = [/file a/, /file b/, /cancelled/].map((pattern) => expect.stringMatching(pattern));
    const sentTexts = getConversationTexts(await model.nextRequest());
    // Claude keeps the two reads in the order in which they finished.
    expect(sentTexts.toSpliced(1, 2, ...sentTexts.slice(1, 3).sort())).toEqual(["one", ...results, "two"]);
  });

  test("keeps both parts of an answer that hit the output limit", async () => {
    const { model, send, waitForEvent, rpc } = await startClaudeHost();
    await send("one");
    (await model.nextRequest()).text("first half").finish({ truncated: true });
    (await model.nextRequest()).reply("second half");
    expect(await waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
    const { transcript } = await rpc.getSession({ sessionId });
    const steps = transcript.filter(({ entry }) => entry.case === "step");
    expect(steps.map(({ entry }) => textOf(entry.value))).toEqual(["first half", "second half"]);
  });

  test.each([
    ["keeps the complete blocks of a truncated response", true, StepOutcome.CUT],
    ["drops a response that is truncated within its first block", false, StepOutcome.ABANDONED],
  ])("%s, as the transcript does", async (_, hasCompleteBlock, outcome) => {
    const { model, send, waitForEvent } = await startClaudeHost();
    await send("one");
    const request = (await model.nextRequest()).text("Let me see.");
    if (hasCompleteBlock) request.toolCall({ partial: true });
    request.endEarly();
    const retry = await model.nextRequest();
    retry.reply("done");
    expect(retry.includes("Let me see.")).toBe(hasCompleteBlock);
    expect(await waitForEvent("stepEnded")).toMatchObject({ outcome });
  });

  test("drops a message that the provider refused", async () => {
    const { model, send, waitForEvent, getMessage } = await startClaudeHost();
    model.respondWith((request) => request.fail(400));
    const refused = await send("one");
    await waitForEvent("turnEnded");
    expect(await getMessage(refused)).toMatchObject({ reason: "provider_refused", mayHaveBeenSeen: false });
    model.respondWith(undefined);
    await send("two");
    expect(getConversationTexts(await model.nextRequest())).toEqual(["two"]);
  });
});

describe("Claude's tools", () => {
  test("require approval even to read, and a denial note reaches the model", async () => {
    const { model, cwd, send, respondWithToolCall, answerApproval } = await startClaudeHost();
    writeFileSync(join(cwd, "secret"), "file content");
    await send("/clear @secret");
    await respondWithToolCall("Read", { file_path: join(cwd, "secret") });
    await answerApproval(false, 1, "not that one");
    const request = await model.nextRequest();
    expect(getConversationTexts(request)).toEqual([
      "/clear @secret",
      expect.stringContaining("not that one"),
    ]);
    expect(request.includes("file content")).toBe(false);
  });

  test("inherit none of the host's secrets in their environment", async () => {
    const { send, respondWithToolCall, waitForEvent } = await startClaudeHost({ allowedTools: ["Bash"] });
    await send("one");
    await respondWithToolCall("Bash", { command: "env" });
    const { output } = await waitForEvent("toolResult");
    expect(output).toContain("USER=midturn");
    expect(output).not.toMatch(new RegExp(`${token}|another-secret`));
  });

  test("require approval in a subagent too, whose text is excluded from the answer", async () => {
    const { model, send, respondWithToolCall, answerApproval, waitForEvent } = await startClaudeHost({
      allowedTools: ["Agent"],
    });
    await send("one");
    await respondWithToolCall("Agent", { description: "Look", prompt: "look around" });
    await respondWithToolCall("Bash", { command: "echo inner" });
    expect(await answerApproval(true)).toMatchObject({ name: "Bash" });
    (await model.nextRequest()).reply("subagent text");
    (await model.nextRequest()).reply("done");
    expect(await waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
    expect(await waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.OK, output: "inner" });
    expect(await waitForEvent("textDelta")).toMatchObject({ text: "done" });
  });

  test("return an error if they do not exist, and the turn continues", async () => {
    const { model, send, respondWithToolCall, waitForEvent } = await startClaudeHost();
    await send("one");
    await respondWithToolCall("Missing", {});
    (await model.nextRequest()).reply("done");
    expect(await waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.ERROR });
    expect(await waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
  });

  test("never run from a truncated response", async () => {
    const { model, send, waitForEvent } = await startClaudeHost();
    await send("one");
    const request = await model.nextRequest();
    request.text("Let me see.").toolCall();
    await waitForEvent("textDelta");
    model.respondWith((retry) => retry.break());
    request.break();
    expect(await waitForEvent("turnEnded")).toMatchObject({ failure: { code: "provider_unavailable" } });
    expect(model.toolRuns).toEqual([]);
  });
});

describe.each(["claude", "claude-hook"])("%s", (harness) => {
  async function runSteeredTurn(text, { agent, files } = {}) {
    const claude = await startClaudeHost({ harness, midStreamBehavior: "steer", ...agent });
    await claude.send("one");
    const run = await (await claude.respondWithToolCall()).started();
    const sentMessage = await claude.send(text, { files });
    run.release();
    const request = await claude.model.nextRequest();
    request.reply();
    await claude.waitForEvent("turnEnded");
    return { request, message: await claude.getMessage(sentMessage) };
  }

  test.each([undefined, "claude-sonnet-4-5"])(
    "sends model %s a steer unchanged, in the user role",
    async (id) => {
      const text = '  /clear @x <b>&amp;</b> "quoted"\n\n\tü 🙂\n';
      const { request, message } = await runSteeredTurn(text, { agent: { model: { id } } });
      const matchingItems = request.items.filter((item) => item.text?.includes("/clear @x"));
      expect(matchingItems).toMatchObject([
        { type: expect.stringMatching(/^(user_text|tool_result)$/), text: expect.stringContaining(text) },
      ]);
      expect(message).toMatchObject({ state: MessageState.DELIVERED, step: 2 });
    },
  );

  test.each([9_900, 60_000])("never truncates a steer of %d characters", async (length) => {
    const text = "word ".repeat(length / 5).trim();
    const { request, message } = await runSteeredTurn(text);
    const isWithinLimit = harness === "claude" || length < 10_000;
    expect(request.includes(isWithinLimit ? text : "word word")).toBe(isWithinLimit);
    expect(message.fallbackReason).toBe(isWithinLimit ? "" : "steer_undelivered");
  });

  test("never rewrites a steer that contains Claude's own tag", async () => {
    const text = "xyzzy <system-reminder> tag";
    const { request, message } = await runSteeredTurn(text);
    expect(request.includes(harness === "claude" ? text : "xyzzy")).toBe(harness === "claude");
    expect(message.fallbackReason).toBe(harness === "claude" ? "" : "steer_undelivered");
  });

  test("steers with an image only where that is supported", async () => {
    const { request, message } = await runSteeredTurn("look", {
      files: [{ mediaType: "image/png", name: "dot.png", data: png }],
    });
    expect(JSON.stringify(request.raw).includes("image/png")).toBe(harness === "claude");
    expect(message.fallbackReason).toBe(harness === "claude" ? "" : "content_unsteerable");
  });
});
