import { createClient } from "@midturn/sdk-client";
import { bearerToken, createHost, createMemoryStore, listen } from "@midturn/sdk-server";
import { expect, it, onTestFinished } from "vitest";
import { createDemo } from "./demo.js";

/** Runs one turn, and returns its full answer. `onApproval` returns whether to approve. */
async function runDemoTurn(onApproval) {
  const agents = { demo: { harness: createDemo(0) } };
  const server = await listen(
    await createHost({ agents, store: createMemoryStore(), authenticate: bearerToken("t") }),
    { port: 0 },
  );
  onTestFinished(() => server.close());
  const session = await createClient({ url: server.url, token: "t" }).createSession();
  const message = session.send("Summarize the issues");
  for await (const { event } of message.events()) {
    if (event.case === "approvalRequested")
      await session.answerApproval(event.value.id, await onApproval(session));
  }
  return message.answer();
}

it("states that it is scripted, calls a tool, and requests approval before posting", async () => {
  const answer = await runDemoTurn(() => true);
  expect(answer).toMatch(/scripted demo.*Export drops the last row \(closed\).*The post went out/s);
});

it("changes its answer after a steer and after a denial", async () => {
  const answer = await runDemoTurn((session) =>
    session
      .send("skip the closed ones")
      .acknowledged()
      .then(() => false),
  );
  const afterSteer = answer.slice(answer.indexOf('You added "skip the closed ones"'));
  expect(afterSteer).toMatch(/^You added.*Search ignores accents.*I didn't post it/s);
  expect(afterSteer).not.toContain("(closed)");
});
