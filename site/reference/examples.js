import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fromJson, toJson } from "@bufbuild/protobuf";
import { createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { createWorkerHarness } from "@midturn/harnesses/worker";
import { Receipt, Steering, ToolOutcome } from "@midturn/protocol";
import { createHost, listen, openSqliteStore } from "@midturn/sdk-server";
import { isStreaming, registry } from "./proto.js";

const methods = [...registry].flatMap((type) => type.methods ?? []);
const workerToken = "worker-token";
const workerFeatures = ["approvals", "agent_turns"];

/**
 * Runs one conversation with a real host, as its client and as its agent's worker. Returns a map from each method
 * to its first request and response in JSON. For a stream, the response is the first frame.
 */
export async function recordExamples() {
  const directory = mkdtempSync(join(tmpdir(), "midturn-docs-"));
  const server = await startHost(join(directory, "midturn.db"));
  const transport = createConnectTransport({ baseUrl: server.url, httpVersion: "1.1" });
  const examples = new Map();
  try {
    await runConversation(async (name, request, token = workerToken) => {
      const method = methods.find((candidate) => candidate.name === name);
      const send = createClient(method.parent, transport)[method.localName];
      const controller = new AbortController();
      const options = { headers: { authorization: `Bearer ${token}` }, signal: controller.signal };
      const result = send(fromJson(method.input, request), options);
      const message = isStreaming(method)
        ? (await result[Symbol.asyncIterator]().next()).value
        : await result;
      controller.abort();
      const response = toJson(method.output, message);
      if (!examples.has(method)) examples.set(method, normalizeExample({ request, response }));
      return response;
    });
  } finally {
    await server.close();
    rmSync(directory, { recursive: true });
  }
  const uncalledMethods = methods.filter((method) => !examples.has(method));
  if (uncalledMethods.length > 0)
    throw new Error(`site/reference/examples.js never calls ${uncalledMethods.join(", ")}.`);
  return examples;
}

/** Replaces timestamps and random values with constants, so that the generated files are reproducible. */
function normalizeExample(example) {
  return JSON.parse(JSON.stringify(example), (key, value) => {
    if (/^time$|Time$/.test(key)) return Date.UTC(2027, 0, 1);
    if (key === "token") return "turn-token";
    if (key === "sessionToken") return "session-token";
    if (key === "cursor") return `cursor-${value.split(".")[1]}`;
    return typeof value === "string" ? value.replace(/^[\w-]{12}-(?=[a-z]\d+$)/, "") : value;
  });
}

/** A harness that makes one input request in each turn. */
const deployHarness = {
  capabilities: { features: ["input_requests"] },
  async run({ emit, requestInput }) {
    await emit({ type: "toolCall", id: "c1", name: "deploy", arguments: "{}" });
    await requestInput("c1", { prompt: "Which region?", schema: { enum: ["eu", "us"] } });
    await emit({ type: "toolResult", callId: "c1", outcome: ToolOutcome.OK, output: "Deployed." });
  },
};

async function startHost(databasePath) {
  const harness = createWorkerHarness({
    token: workerToken,
    capabilities: {
      steering: Steering.NATIVE,
      receipt: Receipt.HISTORY,
      features: workerFeatures,
      mediaTypes: ["text/*"],
    },
  });
  const host = await createHost({
    agents: {
      main: { harness, description: "Triages issues." },
      deploy: { harness: deployHarness, description: "Deploys a release." },
    },
    store: openSqliteStore(databasePath),
    authenticate: () => ({ sender: "owner", mayUpdateAgents: true }),
    fallback: harness.handler,
    // The host logs the deletion as pending, because the example's worker never confirms it.
    logger: { warn() {}, error() {} },
  });
  return listen(host, { port: 0 });
}

async function runConversation(callMethod) {
  const sessionId = "s1";
  const { capabilities } = await callMethod("GetCapabilities", { agentId: "main" });
  await callMethod("ListAgents", {});
  await callMethod("UpdateAgent", { agentId: "main", midStreamBehavior: "MID_STREAM_BEHAVIOR_QUEUE" });
  await callMethod("CreateSession", { sessionId, requiredFeatures: ["approvals"] });
  await callMethod("UpdateSession", { sessionId, metadata: { title: "Issues" } });
  await callMethod("ListSessions", { pageSize: 20 });
  await callMethod("WatchSessions", { pageSize: 20 });

  const file = { mediaType: "text/plain", name: "notes.txt", data: btoa("Be brief.") };
  const content = [{ text: "Summarize the issues" }, { file }];
  const { message } = await callMethod("SendMessage", { sessionId, messageId: "m1", content });
  const { turnId } = message;
  const fileId = message.content[1].file.id;
  await callMethod("GetFile", { sessionId, fileId });
  await callMethod("StreamTurn", { sessionId, turnId });
  const { cursor } = await callMethod("GetSession", { sessionId });

  const { steering, receipt, steerPlacement, mediaTypes, steerMediaTypes } = capabilities;
  const workerCapabilities = {
    steering,
    receipt,
    steerPlacement,
    features: workerFeatures,
    mediaTypes,
    steerMediaTypes,
  };
  const { lease, assignment } = await callMethod("Claim", {
    claimId: "claim-1",
    capabilities: workerCapabilities,
  });
  const callAsWorker = (name, request) => callMethod(name, request, lease.token);
  await callAsWorker("ReadFile", { fileId });
  const toolCall = { id: "c1", name: "list_issues", arguments: "{}" };
  const reports = [{ delivered: { ids: ["m1"] } }, { text: "First I'll list them." }, { toolCall }];
  const { signals } = await callAsWorker("Act", { sequence: 1, reports, approve: "c1" });
  await callAsWorker("ReadHistory", {});
  await callMethod("StreamSessions", { sessions: [{ sessionId, cursor }] });
  const { turn } = await callMethod("GetSession", { sessionId });
  await callMethod("AnswerApproval", { sessionId, approvalId: turn.approvals[0].id, approved: true });
  await callAsWorker("Poll", { known: signals });

  await callMethod("Steer", {
    sessionId,
    messageId: "m2",
    turnId,
    content: [{ text: "Skip the closed ones" }],
  });
  await callMethod("GetMessage", { sessionId, messageId: "m1" });
  const edit = { content: [{ text: "Only the open ones" }] };
  await callMethod("UpdateMessage", { sessionId, messageId: "m2", requestId: "r1", revision: 1, edit });
  await callMethod("UpdateQueue", { sessionId, requestId: "r2", action: "QUEUE_ACTION_HOLD" });
  await callMethod("WithdrawMessage", { sessionId, messageId: "m2" });
  await callMethod("RequestTurn", { requestId: "r3" }, assignment.sessionToken);
  await callMethod("StopTurn", { sessionId, turnId });
  await callAsWorker("Finish", {});
  await callMethod("DeleteSession", { sessionId });
  await callMethod("PollDeletions", { workerId: "worker-1" });
  await answerInputRequest(callMethod);
}

async function answerInputRequest(callMethod) {
  const sessionId = "s2";
  await callMethod("CreateSession", { sessionId, agentId: "deploy" });
  await callMethod("SendMessage", { sessionId, messageId: "m1", content: [{ text: "Deploy it" }] });
  let turn;
  do ({ turn } = await callMethod("GetSession", { sessionId }));
  while (turn && !turn.inputRequests);
  await callMethod("AnswerInput", { sessionId, inputId: turn.inputRequests[0].id, json: '"eu"' });
}
