import { Receipt, Steering } from "@midturn/protocol";
import { expect, test } from "vitest";
import { StepOutcome, ToolOutcome, textOf } from "./index.js";
import { describeSend, describeTurn } from "./labels/index.js";
import { createFixture, getIds, recordSnapshots } from "./testing/fixture.js";
import { dropResponse } from "./testing/network.js";

const capabilities = {
  steering: Steering.NATIVE,
  receipt: Receipt.MODEL_REQUEST,
  features: ["reports_steps", "context_messages", "input_requests", "agent_turns"],
  options: { model: { choices: ["small", "large"] } },
};
const toolCall = { type: "toolCall", id: "c", name: "ask", arguments: "{}" };

test("answers and declines input requests, and returns the first answer", async () => {
  const { session, other, network, startHeldTurn } = await createFixture({ capabilities });
  const { turn } = await startHeldTurn();
  const view = recordSnapshots(session.view);
  await turn.emit(toolCall);
  const result = turn.requestInput("c", { prompt: "Which?", schema: { enum: ["a", "b"] } });
  const [{ id }] = (await view.waitForSnapshot(({ inputRequests }) => inputRequests.length)).inputRequests;
  for (const value of ["c", undefined, 1n])
    await expect(session.answerInput(id, value)).rejects.toMatchObject({
      kind: "refused",
      reason: "invalid_request",
    });
  network.once("AnswerInput", dropResponse);
  expect(await session.answerInput(id, "b")).toMatchObject({ json: '"b"' });
  expect(await other.declineInput(id)).toMatchObject({ json: '"b"', declined: false });
  expect(await result).toEqual({ type: "answered", value: "b" });

  const secondResult = turn.requestInput("c", { schema: {} });
  const { inputRequests } = await view.waitForSnapshot(({ inputRequests }) =>
    inputRequests.some((request) => request.id !== id),
  );
  await session.declineInput(inputRequests[0].id, "No camera");
  expect(await secondResult).toEqual({ type: "declined", note: "No camera" });
});

test("toolProgress contains a call's latest progress until the call has a result", async () => {
  const { session, startHeldTurn } = await createFixture({ capabilities });
  const { turn } = await startHeldTurn();
  const view = recordSnapshots(session.view);
  await view.waitUntilLive();
  await turn.emit(toolCall, ...[1, 2].map((progress) => ({ type: "toolProgress", callId: "c", progress })));
  await view.waitForSnapshot(({ toolProgress }) => toolProgress.get("c")?.progress === 2);
  await turn.emit({ type: "toolResult", callId: "c", outcome: ToolOutcome.OK, output: "" });
  expect((await view.waitForSnapshot(({ turn }) => turn.step.results.length)).toolProgress.size).toBe(0);
});

test("result() has the sources, files and latest data of the steps that were not abandoned", async () => {
  const { session, startHeldTurn } = await createFixture({ capabilities });
  const run = await startHeldTurn();
  const createData = (value, id) => ({ type: "data", name: "n", value, id });
  await run.turn.emit(createData(1, "a"), createData(2));
  await run.startStep();
  await run.turn.emit(
    { type: "source", id: "abandoned" },
    { type: "stepEnded", outcome: StepOutcome.ABANDONED },
  );
  await run.startStep();
  await run.turn.emit(
    { type: "text", text: "It is" },
    { type: "source", id: "kept" },
    createData(3, "a"),
    { type: "text", text: " sunny." },
    { type: "file", file: { name: "map", mediaType: "image/png", data: new Uint8Array([1]) } },
    { type: "text", text: "Above." },
  );
  run.finish();
  const { text, sources, files, data } = await session.message("work").result();
  expect(text).toBe(textOf((await session.get()).transcript.at(-2).entry.value));
  expect([getIds(sources), data.map(({ json }) => json)]).toEqual([["kept"], ["3", "2"]]);
  expect([...(await session.getFile(files[0]))]).toEqual([1]);
});

test("collected messages and a context message share one turn and its answer", async () => {
  const { session, startHeldTurn, waitForRun } = await createFixture({ capabilities });
  const firstRun = await startHeldTurn();
  const messages = ["a", "b"].map((id) => session.send(id, { id, mode: "collect" }));
  messages.push(session.send("c", { id: "c", mode: "context" }));
  await messages[2].acknowledged();
  firstRun.finish();
  const run = await waitForRun();
  expect(getIds(run.turn.input).sort()).toEqual(["a", "b", "c"]);
  await run.completeTurn("Answer");
  expect(await Promise.all(messages.map((message) => message.answer()))).toEqual(Array(3).fill("Answer"));
});

test("describeSend() predicts the fallback of a steer whose options differ", async () => {
  const { session, startHeldTurn } = await createFixture({ capabilities });
  await startHeldTurn();
  const snapshot = await recordSnapshots(session.view).waitUntilLive();
  for (const [options, effect, fallbackReason] of [
    [{}, "steer", ""],
    [{ model: "large" }, "queue", "options_differ"],
  ]) {
    expect(describeSend({ ...snapshot, options }, "steer").effect).toBe(effect);
    const message = session.steer(snapshot.turn.id, "a", { options });
    expect(await message.acknowledged()).toMatchObject({ fallbackReason });
  }
});

test("a turn that the agent starts is visible, and can be steered", async () => {
  const { session, startHeldTurn, waitForRun } = await createFixture({ capabilities });
  const firstRun = await startHeldTurn();
  await firstRun.turn.requestTurn();
  firstRun.finish();
  const run = await waitForRun();
  expect(describeTurn((await recordSnapshots(session.view).waitUntilLive()).turn).detail).toBe(
    "the agent started this turn",
  );
  const steer = session.send("left", { mode: "steer" });
  await steer.acknowledged();
  await run.startStep(await run.turn.take());
  await run.emitText("Going left");
  run.finish();
  expect(await steer.answer()).toBe("Going left");
});
