import { createClient, MessageState, ToolOutcome, textOf } from "@midturn/sdk-client";
import { describe, expect, it } from "vitest";
import { createLoopConfig, startMidturnHost, startScriptedProvider, token } from "./testing/serve.js";

const getItemTypes = (request) => request.items.map(({ type }) => type);

describe.each(["anthropic", "openai", "openai-compatible"])("midturn serve on %s, from the SDK", (kind) => {
  async function startInTool(options) {
    const provider = await startScriptedProvider();
    const model = provider.route(() => true);
    const host = await startMidturnHost({ config: createLoopConfig(provider, { kind, ...options }) });
    const session = await createClient({ url: host.url, token, retry: { maxDelayMs: 100 } }).createSession();
    const firstMessage = session.send("Summarize the issues");
    const request = await model.nextRequest();
    const call = request.toolCall();
    request.finish();
    return { host, model, session, firstMessage, call };
  }

  it("inserts a steer after the tool result, and runs a queued message after the turn", async () => {
    const { model, session, firstMessage, call } = await startInTool();
    const run = await call.started();
    const queued = session.send("Then write a haiku", { mode: "queue" });
    const steer = session.send("Skip the closed ones");
    expect(await steer.acknowledged()).toMatchObject({ state: MessageState.STEERING });
    run.release("12 issues");

    const secondRequest = await model.nextRequest();
    expect(secondRequest.items.slice(2)).toMatchObject([
      { type: "tool_result", text: "12 issues" },
      { type: "user_text", text: "Skip the closed ones" },
    ]);
    secondRequest.reply("Seven are open.");
    expect(await steer.answer()).toBe("Seven are open.");

    const thirdRequest = await model.nextRequest();
    expect(thirdRequest.userTexts.at(-1)).toBe("Then write a haiku");
    thirdRequest.reply("Seven issues wait.");
    expect(await queued.answer()).toBe("Seven issues wait.");
    const turnIds = await Promise.all(
      [firstMessage, steer, queued].map(async (message) => (await message.get()).turnId),
    );
    expect(turnIds.map((id) => id === turnIds[0])).toEqual([true, true, false]);
  });

  it("resumes after SIGKILL with its pending steer, continues the queue, and runs no tool twice", async () => {
    const { host, model, session, firstMessage, call } = await startInTool();
    await call.started();
    const queued = session.send("Then write a haiku", { mode: "queue" });
    const steer = session.send("Skip the closed ones");
    const { turnId } = await steer.acknowledged();
    const answers = Promise.all([firstMessage.answer(), queued.answer()]);
    await host.restart();

    const resumedRequest = await model.nextRequest();
    expect(getItemTypes(resumedRequest)).toEqual(["user_text", "tool_call", "tool_result", "user_text"]);
    expect(resumedRequest.userTexts).toEqual(["Summarize the issues", "Skip the closed ones"]);
    resumedRequest.reply("Seven are open.");
    (await model.nextRequest()).reply("Seven issues wait.");
    expect(await answers).toEqual(["Seven are open.", "Seven issues wait."]);

    expect(await steer.delivered()).toMatchObject({ turnId });
    expect([call.executions, model.requests.length, model.refusals]).toEqual([1, 3, []]);
    const entries = (await session.get()).transcript.map(({ entry }) => entry);
    expect(entries[1].value.results).toMatchObject([{ outcome: ToolOutcome.UNKNOWN }]);
    expect(entries.filter((entry) => entry.case === "message").map(({ value }) => textOf(value))).toEqual(
      model.requests[2].userTexts,
    );
  });

  it("keeps an approval open across SIGKILL, and then runs its tool once", async () => {
    const { host, model, session, firstMessage, call } = await startInTool({ approval: "always" });
    let approval;
    for await (const { event } of firstMessage.events()) {
      if (event.case !== "approvalRequested") continue;
      approval = event.value;
      break;
    }
    await host.restart();
    expect(call.executions).toBe(0);
    await session.answerApproval(approval.id, true);
    (await call.started()).release("approved and run");
    expect((await model.nextRequest()).items.at(-1)).toMatchObject({
      type: "tool_result",
      text: "approved and run",
    });
    expect(call.executions).toBe(1);
  });
});
