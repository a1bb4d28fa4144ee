import { createAnthropic } from "@ai-sdk/anthropic";
import { experimental_createSteering, isStepCount, jsonSchema, streamText } from "ai";
import { callScriptedTool, scriptedTool } from "./scripted-tool.js";

/** Drives `streamText`. As in an application, the driver keeps the history between calls. */
export function startDriver({ provider }) {
  globalThis.AI_SDK_LOG_WARNINGS = false;
  const settings = {
    model: createAnthropic({ baseURL: provider.modelUrl, apiKey: "dummy-key" })("scripted"),
    stopWhen: isStepCount(10),
    tools: {
      [scriptedTool.name]: {
        description: scriptedTool.description,
        inputSchema: jsonSchema(scriptedTool.parameters),
        execute: (input, { abortSignal }) => callScriptedTool(provider, input, abortSignal),
      },
    },
  };
  return { open: (journal) => createConversation(settings, journal) };
}

function createConversation(settings, journal) {
  const messages = [];
  const steerOutcomes = [];
  let steering;
  let abortController;
  let call;

  async function runCall() {
    const { signal: abortSignal } = abortController;
    const result = streamText({ ...settings, messages, abortSignal, experimental_steering: steering });
    for await (const text of result.textStream) journal.appendText(text);
    // `responseMessages` omits the steers, so the history is built from the steps.
    for (const step of abortSignal.aborted ? [] : await result.steps) {
      messages.push(...(step.experimental_steeringMessages ?? []), ...step.response.messages);
    }
    journal.endTurn();
  }

  function recordOutcome(text, { type, reason }) {
    const status =
      type === "delivered" ? "reported as delivered" : `reported as not delivered: \`${reason}\``;
    journal.steerStatuses.set(text, status);
  }

  return {
    prompt(text) {
      messages.push({ role: "user", content: text });
      [steering, abortController] = [experimental_createSteering(), new AbortController()];
      call = runCall().catch((error) => journal.fail(error));
    },
    steer: (text) =>
      void steerOutcomes.push(steering.steer(text).then((outcome) => recordOutcome(text, outcome))),
    abort: () => abortController.abort(),
    waitUntilIdle: () => Promise.all([call, ...steerOutcomes]),
  };
}
