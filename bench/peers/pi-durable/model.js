// A mock model whose output the benchmark writes. Responses are keyed by the conversation's first message.
import { createAssistantMessageEventStream, createModels, createProvider } from "@earendil-works/pi-ai";
import { fauxAssistantMessage, fauxProvider } from "@earendil-works/pi-ai/providers/faux";

const answers = new Map();
const getAnswerResolvers = (responseKey) =>
  answers.getOrInsertComputed(responseKey, () => Promise.withResolvers());

/** Resolves, after the model request for `responseKey` arrives, with a function that appends a response delta. */
export const waitForAnswerWriter = (responseKey) => getAnswerResolvers(responseKey).promise;

function streamResponse(_, { messages }) {
  const events = createAssistantMessageEventStream();
  const part = { type: "text", text: "" };
  const partial = { ...fauxAssistantMessage([]), content: [part], stopReason: "pending" };
  events.push({ type: "start", partial });
  events.push({ type: "text_start", contentIndex: 0, partial });
  getAnswerResolvers(messages.findLast(({ role }) => role === "user").content).resolve((delta) => {
    part.text += delta;
    events.push({ type: "text_delta", contentIndex: 0, delta, partial });
  });
  return events;
}

const [modelDefinition] = fauxProvider().models;
export const model = { provider: modelDefinition.provider, modelId: modelDefinition.id };
export const models = createModels();
models.setProvider(
  createProvider({
    id: modelDefinition.provider,
    auth: { apiKey: { name: "None", resolve: async () => ({ auth: {} }) } },
    models: [modelDefinition],
    api: { stream: streamResponse, streamSimple: streamResponse },
  }),
);
