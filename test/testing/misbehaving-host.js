// A host on SQLite with misbehaving agents. The bearer token is the sender's name.
import { createHost, listen, openSqliteStore } from "@midturn/sdk-server";

const createTextReport = (length) => ({ type: "text", text: "x".repeat(length) });

/** Emits reports without awaiting them, and emits one million more after the turn's signal aborts. */
const emitWithoutAwait = (createReport) => (turn) => {
  for (let count = 0, countAfterAbort = 0; countAfterAbort < 1e6; count++) {
    turn.emit(createReport(count));
    if (turn.signal.aborted) countAfterAbort++;
  }
  return new Promise(() => {});
};

const emitForever = (createReport) => async (turn) => {
  for (let count = 0; ; count++) await turn.emit(createReport(count));
};

const createToolCall = (count) => ({ type: "toolCall", id: `${count}`, name: "tool", arguments: "{}" });
const createAlternatingReport = (count) => ({ type: count % 2 ? "text" : "reasoning", text: "x" });
const oneCharacterReport = createTextReport(1);

const runFunctionsByAgentId = {
  good: (turn) => turn.emit(createTextReport(5)),
  async long(turn) {
    for (let step = 0; step < 400; step++)
      await turn.emit({ type: "stepStarted" }, createTextReport(1_000_000));
  },
  endlessAnswer: emitForever(() => createTextReport(1000)),
  endlessCalls: emitForever(createToolCall),
  endlessEvents: emitForever(() => ({ type: "custom", name: "noise", value: "x".repeat(100_000) })),
  unawaitedLetters: emitWithoutAwait(() => oneCharacterReport),
  unawaitedParts: emitWithoutAwait(createAlternatingReport),
  unawaitedCalls: emitWithoutAwait(createToolCall),
  oneHugeReport: (turn) => turn.emit(createTextReport(40_000_000)),
  hangs: () => new Promise(() => {}),
  throws() {
    throw new Error("Broken");
  },
  throwsNoError: () => Promise.reject(Object.create(null)),
};

const host = await createHost({
  agents: Object.fromEntries(
    Object.entries(runFunctionsByAgentId).map(([id, run]) => [id, { harness: { run } }]),
  ),
  store: openSqliteStore(process.env.DATABASE_FILE),
  authenticate: (headers) => ({ sender: headers.get("authorization").slice("Bearer ".length) }),
  stopDeadlineMs: 100,
  limits: JSON.parse(process.env.LIMITS ?? "{}"),
  fallback: (_, response) => response.end(`${process.resourceUsage().maxRSS / 1024}`),
});
console.log((await listen(host, { port: 0 })).url);
