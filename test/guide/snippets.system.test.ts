import { fileURLToPath } from "node:url";
import { createClient } from "@midturn/sdk-client";
import { expect, it } from "vitest";
import { runProgram } from "../testing/program.js";
import { startMidturnHost, startScriptedProvider } from "../testing/serve.js";
import {
  createLoopHarness,
  generateGuide,
  metacharacterId,
  parseMarkdown,
  startHost,
  token,
} from "./testing/guide.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const commands = { sh: ["sh", "-ec"], js: [process.execPath, "--input-type=module", "-e"] };

/** Runs the last agent's snippet in a language, as the guide prints it. */
async function runSnippet(url, language) {
  const { content } = parseMarkdown(await generateGuide(url)).findLast(({ info }) => info === language);
  const [program, ...args] = commands[language];
  return runProgram(program, [...args, content], { cwd: root, env: { MIDTURN_TOKEN: token } });
}

async function readStdout(snippet) {
  const { code, stdout, stderr } = await (await snippet).exited;
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout;
}

it.each([
  ["sh", /"id":"m2".*MESSAGE_STATE_STEERING/],
  ["js", /^First\.Second\.\nThe second message is DELIVERED\n$/],
])(
  "the %s snippet steers the selected agent when its id and the path prefix contain metacharacters",
  async (language, expectedOutput) => {
    const provider = await startScriptedProvider();
    const model = provider.route(() => true);
    const agents = {
      other: { harness: { run: async () => {} } },
      [metacharacterId]: { harness: createLoopHarness(provider.modelUrl) },
    };
    const pathPrefix = "/it's;$(x)[1]";
    const { url } = await startHost(agents, { pathPrefix });

    const snippet = await runSnippet(url + pathPrefix, language);
    const firstRequest = await model.nextRequest();
    const client = createClient({ url: url + pathPrefix, token });
    const getWaitingCount = async () => (await client.listSessions()).sessions[0].waitingCount;
    await expect.poll(getWaitingCount, { timeout: 30_000 }).toBe(1);
    firstRequest.reply("First.");
    const secondRequest = await model.nextRequest();
    expect(secondRequest.userTexts).toEqual(["Tell me what you can do", "Keep it short"]);
    secondRequest.reply("Second.");
    expect(await readStdout(snippet)).toMatch(expectedOutput);
  },
);

it("the SDK snippet answers an approval request", async () => {
  const { url } = await startMidturnHost({ env: { MIDTURN_TOKEN: token } });
  expect(await readStdout(runSnippet(url, "js"))).toMatch(/\S\nThe second message is DELIVERED\n$/);
});

it("both snippets work on a host that neither steers nor lists its agents", async () => {
  const provider = await startScriptedProvider();
  const host = runProgram(process.execPath, [`${root}examples/minimal-host/main.js`], {
    env: { MIDTURN_MODEL_URL: provider.modelUrl, MIDTURN_TOKEN: token },
  });
  await expect.poll(() => host.output.stdout, { timeout: 30_000 }).toContain("\n");
  const [url] = /http\S+/.exec(host.output.stdout);

  const guide = await generateGuide(url);
  expect(guide).toContain("## The default agent");
  expect(guide).toContain("| `MODE_STEER` | Falls back, with `steering_unsupported`. |");
  expect(guide).toContain("| `MODE_INTERRUPT` | Refused with `feature_unsupported`. |");
  expect(guide).toContain("| Parts in a message | not stated |");
  expect(await readStdout(runSnippet(url, "sh"))).toMatch(/"id":"m2".*"MODE_QUEUE"/);
  expect(await readStdout(runSnippet(url, "js"))).toMatch(/\S\nThe second message is [A-Z]+\n$/);
});
