import { escapeControlCharacters, quoteShellArguments } from "@midturn/conformance/text";
import { Feature, hasFeature, Steering } from "@midturn/sdk-client";
import type { Block } from "./blocks.js";
import type { AgentInfo } from "./host-info.js";

/** Formats `value` as a single-line JSON and JavaScript string literal, with control characters escaped. */
const toStringLiteral = (value: string) => escapeControlCharacters(JSON.stringify(value));

const selectMode = ({ capabilities }: AgentInfo) =>
  capabilities.steering === Steering.NONE ? "queue" : "steer";

/** Builds a POSIX shell script that starts a turn and sends a second message during it. */
export function buildCurlSnippet(url: string, agent: AgentInfo): Block {
  const code = String.raw`host=${quoteShellArguments([url])}
session="example-$(date +%s)-$$"
call() {
  curl -gsS --fail-with-body -w '\n' -H "Authorization: Bearer $MIDTURN_TOKEN" \
    --json "{\"sessionId\":\"$session\",$2}" "$host/midturn.v1.SessionService/$1"
}

call CreateSession ${quoteShellArguments([`"agentId":${toStringLiteral(agent.id)}`])}
call SendMessage '"messageId":"m1","content":[{"text":"Tell me what you can do"}]'
call SendMessage '"messageId":"m2","content":[{"text":"Keep it short"}],"mode":"MODE_${selectMode(agent).toUpperCase()}"'
call GetMessage '"messageId":"m2"'
call GetSession '"pageSize":20'`;
  return { language: "sh", code };
}

/** Builds a Node module that sends the same two messages and streams the answer. */
export function buildSdkSnippet(url: string, agent: AgentInfo): Block {
  const approvalHandler = `
  // The turn blocks until the approval is answered. This example denies it; prompt your user instead.
  if (event.case === "approvalRequested") await session.answerApproval(event.value.id, false);`;
  const inputHandler = `
  // The turn blocks until the input request is closed. This example declines it; call answerInput instead.
  if (event.case === "inputRequested") await session.declineInput(event.value.id);`;
  const code = String.raw`import { createClient, MessageState } from "@midturn/sdk-client";

const client = createClient({ url: ${toStringLiteral(url)}, token: process.env.MIDTURN_TOKEN });
const session = await client.createSession(${agent.id && `{ agentId: ${toStringLiteral(agent.id)} }`});
const first = session.send("Tell me what you can do");
const second = session.send("Keep it short", { mode: "${selectMode(agent)}" });

for await (const { event } of first.events()) {
  if (event.case === "textDelta") process.stdout.write(event.value.text);${hasFeature(agent.capabilities, Feature.APPROVALS) ? approvalHandler : ""}${hasFeature(agent.capabilities, Feature.INPUT_REQUESTS) ? inputHandler : ""}
}
console.log("\nThe second message is", MessageState[(await second.get()).state]);`;
  return { language: "js", code };
}
