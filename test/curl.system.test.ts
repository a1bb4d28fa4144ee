import { expect, it } from "vitest";
import { runProgram } from "./testing/program.js";
import {
  createLoopConfig,
  holdInTool,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "./testing/serve.js";

it("steers, queues and resumes after SIGKILL, using only curl", async () => {
  const provider = await startScriptedProvider();
  const model = provider.route(() => true);
  const host = await startMidturnHost({ config: createLoopConfig(provider) });

  async function callWithCurl(method, fields) {
    const body = JSON.stringify({ sessionId: "s1", ...fields });
    const args = ["-sS", "-H", `Authorization: Bearer ${token}`, "--json", body];
    const { stdout } = await runProgram("curl", [...args, `${host.url}/midturn.v1.SessionService/${method}`])
      .exited;
    return JSON.parse(stdout);
  }
  const sendMessage = async (messageId, mode) =>
    (await callWithCurl("SendMessage", { messageId, content: [{ text: messageId }], mode })).message;

  await callWithCurl("CreateSession");
  const { turnId } = await sendMessage("open");
  const firstStep = await holdInTool(model);
  expect(await sendMessage("queued", "MODE_QUEUE")).toMatchObject({ state: "MESSAGE_STATE_QUEUED" });
  expect(await sendMessage("steer", "MODE_STEER")).toMatchObject({ state: "MESSAGE_STATE_STEERING", turnId });
  firstStep.run.release("result");

  const secondStep = await holdInTool(model);
  expect(secondStep.request.items.slice(2)).toMatchObject([
    { type: "tool_result", text: "result" },
    { type: "user_text", text: "steer" },
  ]);
  await callWithCurl("Steer", { messageId: "pending", content: [{ text: "pending" }], turnId });
  await host.restart();

  const resumedRequest = await model.nextRequest();
  expect(resumedRequest.userTexts).toEqual(["open", "steer", "pending"]);
  resumedRequest.reply("Done.");
  expect((await model.nextRequest()).userTexts).toEqual(["open", "steer", "pending", "queued"]);
  expect(await sendMessage("steer", "MODE_STEER")).toMatchObject({
    state: "MESSAGE_STATE_DELIVERED",
    turnId,
    step: 2,
  });
  expect((await callWithCurl("GetMessage", { messageId: "pending" })).message).toMatchObject({
    state: "MESSAGE_STATE_DELIVERED",
    turnId,
  });
  expect([firstStep.call.executions, secondStep.call.executions]).toEqual([1, 1]);
});
