import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { MessageState, ToolOutcome } from "@midturn/sdk-client";
import { describe, expect, it } from "vitest";
import {
  createLoopConfig,
  runMidturn,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "../testing/serve.js";
import { callWorkerService, createSessionOnHost, getStepTexts } from "./testing/remote.js";

describe("workers", () => {
  const capabilities = {
    steering: "native",
    receipt: "model_request",
    features: ["reports_steps", "resumes_turns"],
  };
  const env = { MIDTURN_WORKER_TOKEN: "worker-token", DUMMY_KEY: "dummy" };

  async function startSession(declaredCapabilities = capabilities) {
    const provider = await startScriptedProvider();
    const host = await startMidturnHost({
      config: {
        agents: { remote: { harness: "worker", capabilities: declaredCapabilities, leaseMs: 3000 } },
      },
      env,
    });
    writeFileSync(join(host.directory, "worker.json"), JSON.stringify(createLoopConfig(provider)));
    const startWorker = (variables) =>
      runMidturn(["worker", "--config", "worker.json", "--url", `${host.url}/workers/remote`], {
        cwd: host.directory,
        env: { ...env, ...variables },
      });
    return { host, model: provider.route(() => true), startWorker, session: await createSessionOnHost(host) };
  }

  it.each(["SIGKILL", "SIGSTOP"])(
    "lose no message after %s during a tool call, and the stale worker is fenced",
    async (signal) => {
      const { model, startWorker, session } = await startSession();
      const firstMessage = session.send("open");
      const firstWorker = startWorker();
      const request = await model.nextRequest();
      const call = request.toolCall();
      request.finish();
      const run = await call.started();
      await session.send("steer").acknowledged();
      firstWorker.child.kill(signal);

      const secondWorker = startWorker();
      const resumedRequest = await model.nextRequest();
      expect(resumedRequest.userTexts).toEqual(["open", "steer"]);
      run.release("stale result");
      firstWorker.child.kill("SIGCONT");
      resumedRequest.reply("Done.");
      expect(await firstMessage.answer()).toBe("Done.");

      // Only the resumed worker can run the next turn, so by then it has attempted its stale write.
      await secondWorker.kill("SIGTERM");
      if (signal === "SIGKILL") startWorker();
      session.send("again");
      const lastRequest = await model.nextRequest();
      expect([lastRequest.includes("stale result"), call.executions, model.requests.length]).toEqual([
        false,
        1,
        3,
      ]);
      expect((await session.get()).transcript[1].entry.value.results).toMatchObject([
        { outcome: ToolOutcome.UNKNOWN },
      ]);
    },
  );

  it.each(["SIGINT", "SIGHUP"])(
    "finish a running tool after %s, sent twice, with closed output streams",
    async (signal) => {
      const { model, startWorker, session } = await startSession();
      const firstMessage = session.send("open");
      const worker = startWorker();
      worker.child.stdout.destroy();
      worker.child.stderr.destroy();
      const request = await model.nextRequest();
      const call = request.toolCall();
      request.finish();
      const run = await call.started();

      worker.child.kill(signal);
      run.release("tool result");
      const secondRequest = await model.nextRequest();
      expect(secondRequest.includes("tool result")).toBe(true);
      worker.child.kill(signal);
      secondRequest.reply("Done.");
      expect(await firstMessage.answer()).toBe("Done.");
      expect((await worker.exited).code).toBe(0);
    },
  );

  it("lose no message when a worker is killed before the model has responded", async () => {
    const { model, startWorker, session } = await startSession();
    const firstMessage = session.send("open");
    const firstWorker = startWorker();
    await model.nextRequest();
    const queued = session.send("queued", { mode: "queue" });
    await Promise.all([session.send("steer").acknowledged(), queued.acknowledged()]);
    await firstWorker.kill();

    model.respondWith((request) => request.reply("Done."));
    startWorker();
    expect(await Promise.all([firstMessage.answer(), queued.answer()])).toEqual(["Done.", "Done."]);
    expect(model.requests.map(({ userTexts }) => userTexts)).toEqual([
      ["open"],
      ["open", "steer"],
      ["open", "steer", "queued"],
    ]);
  });

  it("have every call rejected after their lease has expired", async () => {
    const { host, session } = await startSession({ receipt: "model_request", features: ["resumes_turns"] });
    const callWorkerMethod = (method, token, body) =>
      callWorkerService(`${host.url}/workers/remote`, method, token, body);
    async function claimTurn(claimId) {
      const capabilities = {
        steering: "STEERING_NONE",
        receipt: "RECEIPT_MODEL_REQUEST",
        features: ["resumes_turns"],
      };
      const { lease } = await (
        await callWorkerMethod("Claim", env.MIDTURN_WORKER_TOKEN, { claimId, capabilities })
      ).json();
      return lease?.token ?? claimTurn(claimId);
    }
    const firstMessage = session.send("open");
    const [staleToken, currentToken] = [await claimTurn("first"), await claimTurn("second")];

    const createTextReport = (text) => ({
      sequence: 1,
      reports: [{ delivered: { ids: [firstMessage.id] } }, { text }],
    });
    const staleResponses = await Promise.all([
      callWorkerMethod("Act", staleToken, createTextReport("Stale.")),
      callWorkerMethod("Finish", staleToken, {}),
    ]);
    expect(staleResponses.map(({ status }) => status)).toEqual([401, 401]);
    await callWorkerMethod("Act", currentToken, createTextReport("Current."));
    await callWorkerMethod("Finish", currentToken, {});
    expect([await firstMessage.answer(), await getStepTexts(session)]).toEqual(["Current.", ["Current."]]);
  });

  it("leave a message withdrawable until one has claimed it", async () => {
    const { model, startWorker, session } = await startSession();
    const [withdrawn, kept] = [session.send("withdrawn"), session.send("kept", { mode: "queue" })];
    expect(await withdrawn.acknowledged()).toMatchObject({ state: MessageState.PROCESSING });
    await kept.acknowledged();
    expect(await withdrawn.withdraw()).toMatchObject({
      state: MessageState.WITHDRAWN,
      mayHaveBeenSeen: false,
    });

    startWorker();
    expect((await model.nextRequest()).userTexts).toEqual(["kept"]);
    await expect(kept.withdraw()).rejects.toMatchObject({ reason: "too_late" });
  });

  it("claim a turn that was unclaimed when the host was killed, even without resumes_turns", async () => {
    const { host, model, startWorker, session } = await startSession({ receipt: "model_request" });
    const firstMessage = session.send("open");
    await firstMessage.acknowledged();
    await host.restart();
    startWorker();
    (await model.nextRequest()).reply("Done.");
    expect(await firstMessage.answer()).toBe("Done.");
  });

  it("return the input of a turn that is stopped before it is claimed", async () => {
    const { session } = await startSession({});
    const message = session.send("open");
    await session.stop({ turnId: (await message.acknowledged()).turnId });
    await expect(message.delivered()).rejects.toMatchObject({
      userMessage: { state: MessageState.HELD, mayHaveBeenSeen: false },
    });
  });

  it("are rejected with the host's token, or with a harness that lacks a declared capability", async () => {
    const { startWorker } = await startSession({ ...capabilities, mediaTypes: ["audio/*"] });
    expect(await startWorker({ MIDTURN_WORKER_TOKEN: token }).exited).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("token is missing or invalid"),
    });
    expect(await startWorker().exited).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("lacks: audio/*."),
    });
  });
});
