import { MessageState } from "@midturn/protocol";
import * as fc from "fast-check";
import { expect, it } from "vitest";
import { combinations, startServers, toolResults } from "./normalization-setup.js";

const numRuns = Number(process.env.MIDTURN_RUNS ?? 2);
const seed = Number(process.env.MIDTURN_SEED ?? 1);

const textArbitrary = fc.constantFrom(
  undefined,
  "",
  " \n",
  "Text.",
  "Trailing space ",
  "half \ud83d",
  "\u0000",
);
const callArbitrary = fc.record({
  id: fc.constantFrom(undefined, "", "0", "same", "functions.lookup:0", "a|b", "x".repeat(90), "é \ud83d"),
  name: fc.oneof(
    fc.constant("lookup"),
    fc.constantFrom("orders.lookup", "removed_tool", "1 ünï\ud83d", "n".repeat(90), "__proto__"),
  ),
  arguments: fc.oneof(
    fc.constantFrom(...Object.keys(toolResults)).map((result) => ({ result })),
    fc.constantFrom(
      "",
      "[1]",
      "null",
      '"text"',
      '{"result":',
      '{"a\\ud83d":"\\udc00"}',
      '{"__proto__":{"a":1}}',
    ),
  ),
});
const outputFields = { reasoning: textArbitrary, text: textArbitrary };
const stepArbitrary = fc.record({
  ...outputFields,
  calls: fc.array(callArbitrary, { minLength: 1, maxLength: 3 }),
  steerCount: fc.nat(2),
});
const turnArbitrary = fc.record({
  toolSteps: fc.array(stepArbitrary, { minLength: 1, maxLength: 2 }),
  answer: fc.record(outputFields),
});

/** The rules on which Chat Completions servers conflict. Each is learned from one rejection. */
const chatRules = ["no_user_after_tool", "short_call_ids", "no_reasoning_content"];

/** Serializes the part of an Anthropic request that is cached, as a list of blocks without their breakpoints. */
function listCachedBlocks({ raw }) {
  const { tools, system, messages } = typeof raw.body === "string" ? JSON.parse(raw.body) : raw.body;
  const blocks = messages.flatMap(({ role, content }) =>
    (typeof content === "string" ? [{ type: "text", text: content }] : content).map((block) => [role, block]),
  );
  return [tools, system, ...blocks].map((block) =>
    JSON.stringify(block, (key, value) => (key === "cache_control" ? undefined : value)),
  );
}

it.each(combinations)(
  "%s on %s sends valid requests after any model and tool output",
  async (name, provider) => {
    const property = fc.asyncProperty(
      fc.array(turnArbitrary, { minLength: 2, maxLength: 3 }),
      async (turns) => {
        const { model, start } = await startServers({ profile: "strict" });
        const host = await start(name, provider, { instructions: "Be brief." });
        const sentTexts = [];
        const steerIds = [];
        const toResponder =
          ({ reasoning, text, calls = [], steerCount = 0 }) =>
          async (request) => {
            for (let index = 0; index < steerCount; index++) {
              steerIds.push(`steer-${steerIds.length}`);
              // Equal texts make receipts depend on more than the text.
              sentTexts.push("again");
              await host.send(steerIds.at(-1), { content: [{ part: { case: "text", value: "again" } }] });
            }
            if (reasoning !== undefined) request.reasoning(reasoning);
            if (text !== undefined) request.text(text);
            // Gemini's arguments are an object on the wire, and cannot be malformed text.
            const isValidOnWire = (call) => provider !== "google" || typeof call.arguments !== "string";
            for (const call of calls)
              request.toolCall(isValidOnWire(call) ? call : { ...call, arguments: {} });
            request.finish();
          };

        for (const { toolSteps, answer } of [...turns, { toolSteps: [], answer: { text: "Done." } }]) {
          sentTexts.push(`message ${sentTexts.length}`);
          expect(await host.runTurn(sentTexts.at(-1), ...[...toolSteps, answer].map(toResponder))).toBe(
            "COMPLETED",
          );
        }

        const { requests, refusals } = model;
        expect(requests.at(-1).userTexts.filter((text) => !text.startsWith("[Files from"))).toEqual(
          sentTexts,
        );
        for (const id of steerIds)
          expect(await host.getMessage(id)).toMatchObject({
            state: MessageState.DELIVERED,
            fallbackReason: "",
          });
        for (const [index, request] of provider === "anthropic" ? requests.entries() : []) {
          expect(JSON.stringify(request.raw.body)).toContain("cache_control");
          const previousBlocks = index > 0 ? listCachedBlocks(requests[index - 1]) : [];
          expect(listCachedBlocks(request).slice(0, previousBlocks.length)).toEqual(previousBlocks);
        }
        const rules = refusals.map(({ rule }) => rule);
        const expectedRules = ["alternating_roles", ...(provider === "openai-compatible" ? chatRules : [])];
        expect(rules).toEqual([...new Set(rules)].filter((rule) => expectedRules.includes(rule)));
        await host.close();
      },
    );
    await fc.assert(property, { seed, numRuns, endOnFailure: true });
  },
);
