import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { Receipt, Steering } from "@midturn/protocol";
import { bearerToken, createHost, createMemoryStore, listen } from "@midturn/sdk-server";
import { createLoop } from "@midturn/sdk-server/loop";
import MarkdownIt from "markdown-it";
import { expect, onTestFinished } from "vitest";
import { createTemporaryDirectory, runMidturn } from "../../testing/serve.js";

/** Contains characters that both quoting and escaping change. */
export const token = `to'k"en<&>-1`;

/** A valid id with Markdown, HTML, shell and JavaScript metacharacters. */
export const metacharacterId = `a'b"c\\| \`\`\` $(echo x) \${x} <img src=x> [a](b) *b* www.example.test \u202e`;
export const metacharacterText = `${metacharacterId}\n\n# Heading\n\u001b[2J\u009b</pre><script>document.title = "ran"</script> ${token}`;

export const createLoopHarness = (modelUrl) =>
  createLoop({ model: createOpenAICompatible({ name: "scripted", baseURL: modelUrl })("scripted") });

/** An agent with metacharacters in every free-text field. It is never run. */
export const metacharacterAgent = {
  description: metacharacterText,
  harness: {
    capabilities: {
      steering: Steering.EMULATED,
      receipt: Receipt.HISTORY,
      features: [metacharacterText],
      mediaTypes: [metacharacterText],
    },
    run: async () => {},
  },
};

/** Starts a reference host that is closed when the test ends. */
export async function startHost(agents, { port = 0, ...options } = {}) {
  const authenticate = bearerToken(token);
  const host = await createHost({
    agents,
    store: createMemoryStore(),
    authenticate,
    drainDeadlineMs: 0,
    ...options,
  });
  const server = await listen(host, { port });
  onTestFinished(() => server.close());
  return server;
}

/** Runs `midturn docs`. */
export const runDocs = (url, args = [], bearer = token) =>
  runMidturn(["docs", "--url", url, ...args], {
    cwd: createTemporaryDirectory(),
    env: { MIDTURN_TOKEN: bearer },
  }).exited;

/** Runs `midturn docs`, asserts that it succeeds, and returns its stdout. */
export async function generateGuide(...args) {
  const { code, stdout, stderr } = await runDocs(...args);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout;
}

/** Parses Markdown into block and inline tokens, with raw HTML and autolinking enabled. */
export const parseMarkdown = (markdown) =>
  new MarkdownIt({ html: true, linkify: true }).parse(markdown, {}).flatMap((item) => item.children ?? item);
