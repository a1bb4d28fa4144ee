import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { createScriptedProvider, textOf } from "@midturn/conformance/provider";
import { createClient } from "@midturn/sdk-client";
import { expect, it, onTestFinished } from "vitest";
import { createHarnessTarget } from "../../../packages/cli/src/certify/harness-target.js";
import { harnessSetups } from "../../../packages/cli/src/certify/harnesses.js";
import { launchProcessGroup } from "../../../packages/conformance/src/process-group.js";
import { findFreePort } from "../../testing/free-port.js";
import { createTemporaryDirectory, runMidturn, token } from "../../testing/serve.js";

const timeout = 30 * 60_000;

/** Runs `midturn certify`, expects the exit code 0, and returns the report. */
async function runCertify(options) {
  const reportPath = join(createTemporaryDirectory(), "report.json");
  const { code, stdout, stderr } = await runMidturn(["certify", "--json", reportPath, ...options]).exited;
  expect(code, stdout + stderr).toBe(0);
  return JSON.parse(readFileSync(reportPath, "utf8"));
}

/** Defines a test that runs the whole suite and expects exactly `levels`. */
export function testCertification(levels, ...options) {
  it(`is certified at ${levels.join(", ")} with ${options.join(" ")}`, { timeout }, async () => {
    const certified = (await runCertify(options)).levels.filter(({ status }) => status === "certified");
    expect(certified.map(({ level }) => level)).toEqual(levels);
  });
}

/** Defines a test that passes the cases that match `globs`. `npm run certify:all` runs the whole suite. */
export function testCases(globs, ...options) {
  it(`passes ${globs.join(", ")} with ${options.join(" ")}`, { timeout }, async () => {
    const { cases } = await runCertify([
      ...globs.flatMap((glob) => ["--select", glob]),
      "--timeout",
      "60000",
      ...options,
    ]);
    expect(cases.filter(({ outcome }) => outcome === "passed").length).toBeGreaterThan(globs.length);
  });
}

/** The client program for every harness. It depends on the harness only to learn when the tool is running. */
async function runConversation(url, agent) {
  const session = await createClient({ url, token }).createSession();
  // An ACP agent decides for itself which tools require approval.
  const stopApproving = session.view.subscribe(() => {
    for (const { id } of session.view.getSnapshot().approvals) session.answerApproval(id, true);
  });
  const firstMessage = session.send("marker-opening");
  await agent.toolStarted;
  const queued = session.send("marker-queued", { mode: "queue" });
  const withdrawn = session.send("marker-withdrawn", { mode: "queue" });
  const steers = ["marker-first-steer", "marker-second-steer"].map((text) =>
    session.send(text, { mode: "steer" }),
  );
  await Promise.all(steers.map((steer) => steer.acknowledged()));
  await Promise.all([withdrawn.withdraw(), queued.edit("marker-edited")]);
  await agent.finishTool();
  await Promise.all([firstMessage, ...steers, queued].map((message) => message.delivered()));
  await queued.answer();
  stopApproving();
  return session.get();
}

/** Defines a test that calls `runConversation` on the harness `name`, and checks what the model received. */
export function testConversation(name) {
  it(`runs the same conversation on ${name}`, { timeout: 180_000 }, async () => {
    const setup = harnessSetups[name];
    const target = createHarnessTarget(name, setup, setup.formats[0]);
    const findTool = ({ tools }) =>
      tools.find((tool) => tool.includes("scripted_tool") && !tool.includes("asking"));
    const provider = await createScriptedProvider({
      timeoutMs: 120_000,
      isSideRequest: (request) => !findTool(request) || target.isSideRequest?.(request),
    });
    onTestFinished(() => provider.close());
    const model = provider.route("marker-opening");

    const environment = {
      ...{
        MIDTURN_MODEL_URL: provider.modelUrl,
        MIDTURN_MCP_URL: provider.mcpUrl,
        MIDTURN_TOOL_URL: provider.toolUrl,
      },
      ...{
        MIDTURN_PORT: `${await findFreePort()}`,
        MIDTURN_TOKEN: token,
        MIDTURN_DATA: createTemporaryDirectory(),
      },
    };
    const { command, env } = target.command(environment);
    // The setup resolves scripts relative to its own source file, and only the built scripts can run.
    const builtCommand = command.map((part) => part.replace("/cli/src/", "/cli/dist/"));
    const host = launchProcessGroup(builtCommand, { env: { ...env, ...environment } });
    onTestFinished(() => host.kill());
    const [line] = await Promise.race([
      once(createInterface(host.child.stdout), "line"),
      host.ended.then(() => [host.getStderr()]),
    ]);
    expect(line).toMatch(/^midturn listening on /);

    const toolStarted = model.nextRequest().then((request) => {
      const call = request.toolCall({ name: findTool(request) });
      request.finish();
      model.respondWith((laterRequest) => laterRequest.reply("Done."));
      return call.started();
    });
    const { queue, transcript } = await runConversation(line.split(" ").at(-1), {
      toolStarted,
      finishTool: async () => (await toolStarted).release("done"),
    });

    const expected = ["marker-opening", "marker-first-steer", "marker-second-steer", "marker-edited"];
    const findMarkers = (text) => text.match(/marker-[a-z-]+/g);
    expect(findMarkers(model.requests.at(-1).items.map(textOf).join(" "))).toEqual(expected);
    expect([queue, findMarkers(JSON.stringify(transcript)), model.refusals]).toEqual([[], expected, []]);
  });
}
