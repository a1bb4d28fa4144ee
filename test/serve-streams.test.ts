import { createClient } from "@midturn/sdk-client";
import { expect, it } from "vitest";
import { findFreePort } from "./testing/free-port.js";
import { createTemporaryDirectory, runMidturn, token } from "./testing/serve.js";

it.each(["stdout", "stderr"])("keeps serving after the reader of its %s exits", async (stream) => {
  const port = await findFreePort();
  const args = ["serve", "--port", `${port}`, "--log-level", "debug"];
  const host = runMidturn(args, { cwd: createTemporaryDirectory(), env: { MIDTURN_TOKEN: token } });
  host.child[stream].destroy();

  const client = createClient({ url: `http://127.0.0.1:${port}`, token, retry: { maxDelayMs: 200 } });
  const runTurn = async () => {
    const session = await client.createSession();
    await session.send("hello").delivered();
    await session.stop();
    return "served";
  };
  expect(await Promise.race([runTurn(), host.exited])).toBe("served");
  expect(await host.kill("SIGTERM")).toMatchObject({ code: 0 });
});
