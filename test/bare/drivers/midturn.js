import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { createClient, MessageState, Receipt, textOf } from "@midturn/sdk-client";
import { timeoutMs } from "../journal.js";

const token = "comparison-token";
const steerObserverUrl = new URL("steer-observer.js", import.meta.url).href;
const { QUEUED, STEERING, PROCESSING, DELIVERED } = MessageState;

/** Drives any harness behind `midturn serve`, through the client. `launch` is the command that certify would run. */
export async function startDriver({ launch: { command, env }, agent, subject }) {
  const host = spawn(command[0], ["--import", steerObserverUrl, ...command.slice(1)], {
    env: { ...env, MIDTURN_TOKEN: token },
    stdio: ["ignore", "pipe", "pipe", "ipc"],
  });
  process.once("exit", () => host.kill());
  let stderrText = "";
  host.stderr.setEncoding("utf8").on("data", (text) => (stderrText += text));
  const exited = once(host, "exit");
  const [line] = await Promise.race([once(createInterface(host.stdout), "line"), exited]);
  const url = /http:\S+/.exec(line)?.[0];
  if (!url) throw new Error(`The host did not start: ${stderrText}`);
  const client = createClient({ url, token });
  return {
    open: async (journal) =>
      createConversation(await client.createSession(), journal, { host, agent, subject }),
    stop() {
      host.kill();
      return exited;
    },
  };
}

async function createConversation(session, journal, { host, agent, subject }) {
  const { view } = session;
  const messages = new Map();
  let isInTurn = false;
  let isToolAwaitingSteer = false;
  const unsubscribe = view.subscribe(() => journal.notifyChange());
  const stopListening = view.onEvent(({ event: { case: kind, value } }) => {
    if (kind === "textDelta") journal.appendText(value.text);
    if (kind === "approvalRequested")
      session.answerApproval(value.id, true).catch((error) => journal.fail(error));
    if (kind === "toolCall") isToolAwaitingSteer = true;
    if (kind === "turnStarted") isInTurn = true;
    if (kind === "turnEnded") {
      isInTurn = false;
      journal.endTurn();
    }
    if (value.message?.id) {
      messages.set(value.message.id, value.message);
      journal.steerStatuses.set(textOf(value.message), formatSteerStatus(value.message));
    }
    journal.notifyChange();
  });
  await journal.waitUntil(() => view.getSnapshot().connection === "live");

  async function send(text, options) {
    const { id } = await session.send(text, options).acknowledged();
    await journal.waitUntil(() => messages.has(id));
  }
  // A harness with `reports_steps` takes steers at a step boundary, so the host's acknowledgement is sufficient. Any
  // other receives a steer immediately, unless it pulls steers or an earlier steer has no receipt yet.
  const { features, receipt } = view.getSnapshot().capabilities;
  const hasExactReceipts = [Receipt.HISTORY, Receipt.MODEL_REQUEST].includes(receipt);
  let forwardsImmediately = !features.includes("reports_steps") && !subject.pullsSteers;
  const isOpen = ({ state }) => [QUEUED, STEERING, PROCESSING].includes(state);
  return {
    prompt: send,
    async steer(text) {
      const steerAcknowledged =
        forwardsImmediately && isInTurn && once(host, "message", { signal: AbortSignal.timeout(timeoutMs) });
      await Promise.all([send(text, { mode: "steer" }), steerAcknowledged]);
      // opencode receives the first steer during each tool call.
      if (isToolAwaitingSteer) await subject.waitUntilStored?.(agent, text);
      isToolAwaitingSteer = false;
      if (hasExactReceipts) forwardsImmediately = false;
    },
    abort: () => session.stop(),
    waitUntilIdle: () => journal.waitUntil(() => !isInTurn && ![...messages.values()].some(isOpen)),
    close() {
      stopListening();
      unsubscribe();
      return session.delete();
    },
  };
}

function formatSteerStatus({ state, fallbackReason }) {
  if (state !== DELIVERED) return `marked ${MessageState[state].toLowerCase()}`;
  return fallbackReason ? `marked \`${fallbackReason}\`` : "marked delivered";
}
