import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { createConnectTransport, createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";
import { createClient, MessageState, textOf } from "@midturn/sdk-client";
import { startHost, token } from "../fixtures/host.js";
import { createRange, mapConcurrently, measureDuration, waitForSnapshot } from "../fixtures/measure.js";
import { encodeScript, getExpectedAnswer } from "../fixtures/script.js";
import { createSessionWithHistory, createSessionWithQueue } from "../fixtures/sessions.js";
import { formatNumber, formatTable } from "../shared/report.js";
import { computeMedian } from "../shared/stats.js";
import { inputs } from "./inputs.js";

async function readFirstFrame(stream) {
  for await (const frame of stream) return frame;
}

/** Calls every method once and verifies its response. `measureCall(label, operation)` returns the result of `operation`. */
async function callAllMethods(client, { text, file, count, deltas, busyId, answeredId }, measureCall) {
  await measureCall("GetCapabilities", () => client.getCapabilities());
  assert.equal((await measureCall("ListAgents", () => client.listAgents())).length, 1);
  await measureCall("UpdateAgent", () => client.updateAgent("main", { midStreamBehavior: "queue" }));
  const page = { pageSize: count };
  assert.equal((await measureCall("ListSessions", () => client.listSessions(page))).sessions.length, count);
  assert.equal(
    (await measureCall("WatchSessions", () => readFirstFrame(client.watchSessions(page)))).sessions.length,
    count,
  );

  const history = client.session("history");
  assert.equal((await measureCall("GetSession, history", () => history.get(page))).transcript.length, count);
  const endedTurnCount = await measureCall("StreamSessions, history", async () => {
    let turnCount = 0;
    for await (const { events, caughtUp } of client.streamSessions([{ sessionId: "history" }])) {
      turnCount += events.filter(({ event }) => event.case === "turnEnded").length;
      if (caughtUp) return turnCount;
    }
  });
  assert.equal(endedTurnCount, count);
  const replayedAnswer = await measureCall("StreamTurn", async () => {
    let answer = "";
    for await (const { events } of client.session("answered").streamTurn({ messageId: answeredId }))
      for (const { event } of events) if (event.case === "textDelta") answer += event.value.text;
    return answer;
  });
  assert.equal(replayedAnswer, getExpectedAnswer(deltas));

  const busySession = client.session(busyId);
  assert.equal((await measureCall("GetSession, queue", () => busySession.get())).session.waitingCount, count);
  assert.equal((await measureCall("UpdateQueue", () => busySession.updateQueue("hold"))).length, count);
  await busySession.updateQueue("release");

  const metadata = { title: text.slice(0, 5000).toWellFormed() };
  const session = await measureCall("CreateSession", () => client.createSession({ metadata }));
  assert.deepEqual((await measureCall("UpdateSession", () => session.update(metadata))).metadata, metadata);
  session.send(encodeScript({ end: "ask" }));
  const { turn, approvals } = await waitForSnapshot(session.view, (view) => view.approvals.length > 0);
  await session.send(encodeScript({ end: "hold" })).acknowledged();
  assert((await measureCall("AnswerApproval", () => session.answerApproval(approvals[0].id, true))).approved);
  const heldSnapshot = await waitForSnapshot(
    session.view,
    (view) => view.turn?.step && view.turn.id !== turn.id,
  );
  // The view disconnects shortly after its last unsubscribe. Exclude that from the next measurement.
  await setTimeout(5);

  const { id } = await measureCall("SendMessage, text", () => session.send(text).acknowledged());
  const message = session.message(id);
  assert.equal(textOf(await measureCall("GetMessage", () => message.get())), text);
  assert.equal(textOf(await measureCall("UpdateMessage", () => message.edit(`${text}!`))), `${text}!`);
  assert.equal(
    (await measureCall("WithdrawMessage", () => message.withdraw())).state,
    MessageState.WITHDRAWN,
  );
  const steer = await measureCall("Steer", () => session.steer(heldSnapshot.turn.id, text).acknowledged());
  assert.equal(steer.state, MessageState.STEERING);
  const attachment = { data: file, mediaType: "application/octet-stream", name: "file" };
  const { content } = await measureCall("SendMessage, file", () => session.send([attachment]).acknowledged());
  assert(file.equals(await measureCall("GetFile", () => session.getFile(content[0].part.value))));
  assert.equal(
    (await measureCall("StopTurn", () => session.stop({ turnId: heldSnapshot.turn.id }))).messages.length,
    2,
  );
  await measureCall("DeleteSession", () => session.delete());
}

/** Returns the durations of each call for each transport. */
async function measureTransports(input) {
  const host = await startHost();
  const { url: baseUrl } = host;
  await mapConcurrently(input.count, 16, () => host.client.createSession());
  await createSessionWithHistory(host, "history", input.count);
  const { id: busyId } = await createSessionWithQueue(host, input.count);
  const answeredMessage = (await host.client.createSession({ id: "answered" })).send(
    encodeScript({ deltas: input.deltas }),
  );
  await answeredMessage.answer();

  const sessionManager = new Http2SessionManager(baseUrl);
  const jsonTransport = createConnectTransport({ baseUrl, httpVersion: "1.1", useBinaryFormat: false });
  const transports = Object.entries({
    SDK: host.client,
    JSON: createClient({ token, transport: jsonTransport }),
    gRPC: createClient({ token, transport: createGrpcTransport({ baseUrl, sessionManager }) }),
  }).map(([name, client]) => ({ name, client, times: {} }));

  for (const _ of createRange(input.iterations)) {
    for (const { client, times } of transports) {
      await callAllMethods(
        client,
        { ...input, busyId, answeredId: answeredMessage.id },
        async (label, operation) => {
          let result;
          times[label] = [
            ...(times[label] ?? []),
            await measureDuration(async () => (result = await operation())),
          ];
          return result;
        },
      );
    }
  }
  sessionManager.abort();
  await host.stop();
  return transports;
}

export async function measureCalls() {
  const columns = [];
  for (const [size, input] of Object.entries(inputs))
    for (const { name, times } of await measureTransports(input))
      columns.push({ name: `${name}, ${size}`, times });
  return formatTable([
    ["Call, ms", ...columns.map(({ name }) => name)],
    ...Object.keys(columns[0].times).map((label) => [
      label,
      ...columns.map(({ times }) => formatNumber(computeMedian(times[label]))),
    ]),
  ]);
}
