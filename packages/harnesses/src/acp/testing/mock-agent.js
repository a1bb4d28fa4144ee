// A mock ACP agent. It does not use the ACP SDK, so that it can send messages that the SDK would reject.
//
// Its first argument is a JSON object:
// - `initialize`, `session`, `load`: extra fields for the responses to initialize, session/new and session/load.
// - `rejects`: a map from a method to a file path. The method fails while that file exists.
// - `ignoresMode`: accept a mode change without applying it.
// - `ignoresEndOfInput`: keep running for a minute after standard input has closed.
// - `log`: a file to which the agent appends each method that it receives.
//
// A prompt whose last part is a JSON array is a script of `actions`. Any other prompt is echoed as JSON.
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync } from "node:fs";
import { JSONRPCClient, JSONRPCServer, JSONRPCServerAndClient } from "json-rpc-2.0";

const config = JSON.parse(process.argv[2]);
const writeMessage = (message) => void process.stdout.write(`${JSON.stringify(message)}\n`);
const server = new JSONRPCServer({ errorListener: () => {} });
const rpc = new JSONRPCServerAndClient(server, new JSONRPCClient(writeMessage), { errorListener: () => {} });
const allOptionKinds = ["allow_always", "allow_once", "reject_always", "reject_once"];
/** Resolvers of the `waitFor` action, by method. */
const waiters = new Map();
/** The current mode, by session id. */
const modes = new Map();
const signalReceived = new Promise((resolve) => process.once("SIGUSR2", resolve));

server.applyMiddleware(async (next, request) => {
  if (config.log) appendFileSync(config.log, `${request.method}\n`);
  waiters.get(request.method)?.();
  if (existsSync(config.rejects?.[request.method] ?? "")) throw new Error(`${request.method} failed`);
  return next(request);
});

function setMode(sessionId, modeId) {
  if (!config.ignoresMode) modes.set(sessionId, modeId);
  const currentValue = modes.get(sessionId) ?? "auto";
  return { configOptions: config.session.configOptions?.map((option) => ({ ...option, currentValue })) };
}

rpc.addMethod("initialize", () => ({ protocolVersion: 1, ...config.initialize }));
rpc.addMethod("session/new", () => ({ sessionId: randomUUID(), ...config.session }));
rpc.addMethod("session/load", () => config.load ?? config.session);
rpc.addMethod("session/delete", () => ({}));
rpc.addMethod("session/set_mode", ({ sessionId, modeId }) => setMode(sessionId, modeId));
rpc.addMethod("session/set_config_option", ({ sessionId, value }) => setMode(sessionId, value));
rpc.addMethod("_session/steering", () => ({ outcome: "promptRequired" }));
rpc.addMethod("session/prompt", async ({ sessionId, prompt }) => {
  const texts = prompt.map(({ text }) => text);
  const sendUpdate = (update) => rpc.notify("session/update", { sessionId, update });
  const sendText = (text, messageId) =>
    sendUpdate({ sessionUpdate: "agent_message_chunk", content: { type: "text", text }, messageId });
  let stopReason = "end_turn";
  let usage;
  let lastResponse;

  const actions = {
    text: sendText,
    update: sendUpdate,
    toolCall: (fields) => sendUpdate({ sessionUpdate: "tool_call", toolCallId: "call", ...fields }),
    toolUpdate: (fields) => sendUpdate({ sessionUpdate: "tool_call_update", toolCallId: "call", ...fields }),
    echo: () =>
      sendText(JSON.stringify({ texts, pid: process.pid, env: process.env, mode: modes.get(sessionId) })),
    request(method, params) {
      lastResponse = rpc.request(method, { sessionId, ...params }).then(
        ({ outcome }) => outcome.optionId ?? outcome.outcome,
        ({ code }) => `error ${code}`,
      );
    },
    requestPermission: (fields, kinds = allOptionKinds) =>
      actions.request("session/request_permission", {
        toolCall: { toolCallId: "call", ...fields },
        options: kinds.map((kind) => ({ kind, optionId: kind, name: kind })),
      }),
    waitForResponse: () => lastResponse,
    echoResponse: async () => sendText(JSON.stringify(await lastResponse)),
    /** Completes the tool call, with the response to the last request as its output. */
    completeTool: async () => actions.toolUpdate({ status: "completed", rawOutput: await lastResponse }),
    waitFor: (method) => new Promise((resolve) => waiters.set(method, resolve)),
    waitForSignal: () => signalReceived,
    /** Runs `script` after the prompt has ended, once the agent receives SIGUSR2. */
    runInBackground: (...script) => void signalReceived.then(() => runScript(script)),
    changeMode: (modeId) => void modes.set(sessionId, modeId),
    stopReason(reason, promptUsage) {
      [stopReason, usage] = [reason, promptUsage];
    },
  };
  async function runScript(script) {
    for (const [action, ...args] of script) await actions[action](...args);
  }
  await runScript(texts.at(-1).startsWith("[") ? JSON.parse(texts.at(-1)) : [["echo"]]);
  return { stopReason, usage };
});

console.log("A banner that is not JSON");
let partialLine = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
  const lines = (partialLine + chunk).split("\n");
  partialLine = lines.pop();
  for (const line of lines) rpc.receiveAndSend(JSON.parse(line)).catch(() => {});
}
if (config.ignoresEndOfInput) setTimeout(() => {}, 60_000);
