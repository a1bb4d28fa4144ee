// The `midturn certify-client` adapter for @midturn/sdk-client. See docs/certify-client.md.
import { readFileSync } from "node:fs";
import { create, toJson } from "@bufbuild/protobuf";
import { GetSessionResponseSchema } from "@midturn/protocol";
import { MidturnError } from "@midturn/sdk-client";

const printLine = (line) => console.log(JSON.stringify(line));
const waitForever = () => new Promise(() => {});

function toViewLine({ session, turn, queue, transcript, sequence, outbox }) {
  const view = create(GetSessionResponseSchema, { session, turn, queue, transcript, sequence });
  return { view: toJson(GetSessionResponseSchema, view), outbox: outbox.map(({ id }) => id) };
}

async function trackSend(message, handles) {
  handles.set(message.id, message);
  await message.acknowledged();
  return { messageId: message.id };
}

const features = ["input_requests", "output_parts", "history_import", "message_options", "context_messages"];

// Each handler returns the fields of its reply, if any. Ordering and retries are left to the client.
const commands = {
  async createSession({ id }, { requiredFeatures }, { client }) {
    await client.createSession({ id, requiredFeatures });
  },
  watch: (session, _, { signal }) =>
    new Promise((_resolve, reject) => {
      const unsubscribe = session.view.subscribe((snapshot) => {
        if (snapshot.connection === "failed") reject(snapshot.error);
        else if (snapshot.session) printLine(toViewLine(snapshot));
      });
      signal.addEventListener("abort", unsubscribe);
    }),
  send: (session, { text, mode }, { handles }) => trackSend(session.send(text, { mode }), handles),
  replace: (session, { messageId, text }, { handles }) =>
    trackSend(session.send(text, { replaces: messageId }), handles),
  async awaitDelivery(_, { messageId }, { handles }) {
    const { turnId } = await handles.get(messageId).delivered();
    return { turnId };
  },
  async edit(session, { messageId, revision, text }) {
    await session.message({ id: messageId, revision }).edit(text);
  },
  async withdraw(session, { messageId }) {
    await session.message(messageId).withdraw();
  },
  async updateQueue(session, { action }) {
    await session.updateQueue(action);
  },
  async stop(session) {
    await session.stop();
  },
  async answerApproval(session, { approvalId, approved }) {
    await session.answerApproval(approvalId, approved);
  },
  async answerInput(session, { inputId, json }) {
    await session.answerInput(inputId, JSON.parse(json));
  },
};

/** Reads commands from standard input, runs them concurrently, and prints each reply when it is ready. */
export function runAdapter(createClient) {
  let connection;

  async function runCommand({ command, sessionId, ...fields }) {
    if (command === "disconnect") return connection.end();
    if (command === "connect") {
      connection = createConnection(createClient, fields);
      return;
    }
    const { client, signal } = connection;
    const reply = await commands[command](client.session(sessionId), fields, connection).catch((error) => {
      if (!(error instanceof MidturnError)) throw error;
      return { error: { kind: error.kind, reason: error.reason, message: error.message } };
    });
    return signal.aborted ? waitForever() : reply;
  }

  const manifest = new URL("../package.json", import.meta.resolve("@midturn/sdk-client"));
  const { name, version } = JSON.parse(readFileSync(manifest, "utf8"));
  printLine({ ready: { name, version, commands: ["disconnect", ...Object.keys(commands)], features } });
  // Split only at LF. `node:readline` also splits at U+2028 and U+2029, which JSON strings can contain.
  let partialLine = "";
  process.stdin
    .setEncoding("utf8")
    .on("data", (chunk) => {
      const lines = (partialLine + chunk).split("\n");
      partialLine = lines.pop();
      for (const { id, ...command } of lines.map((line) => JSON.parse(line))) {
        void runCommand(command).then((reply) => printLine({ id, ...reply }));
      }
    })
    .on("end", () => process.exit());
}

function createConnection(createClient, { url, http2Url, ...retry }) {
  const controller = new AbortController();
  const { signal } = controller;
  // The client keeps retrying sends in the background, so block its network access after `disconnect`.
  const gatedFetch = (...request) => (signal.aborted ? waitForever() : fetch(...request));
  const client = createClient({ url, retry, fetch: gatedFetch }, { http2Url, signal });
  return { client, signal, handles: new Map(), end: () => controller.abort() };
}
