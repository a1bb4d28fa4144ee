import { Receipt, Steering, ToolOutcome, textOf } from "@midturn/protocol";

const formSchema = {
  type: "object",
  properties: {
    region: {
      title: "Region",
      oneOf: [
        { const: "eu", title: "Europe" },
        { const: "us", title: "America" },
      ],
    },
    replicas: { type: "integer", minimum: 1 },
    note: { type: "string" },
  },
  required: ["region", "replicas"],
};

/**
 * A harness with every conversation feature. The message "ask" makes it request input, and "cite" makes it emit a
 * source, a file and data. It answers any other message with the model option and the texts of the turn's input.
 */
export const conversationHarness = {
  capabilities: {
    steering: Steering.NATIVE,
    receipt: Receipt.MODEL_REQUEST,
    features: ["reports_steps", "rewind", "history_import", "context_messages", "input_requests"],
    options: { model: { choices: ["small", "large"], description: "The model." } },
  },
  async run({ input, emit, options, requestInput }) {
    await emit({ type: "stepStarted" }, { type: "delivered", messageIds: input.map(({ id }) => id) });
    const inputText = input.map(textOf).join(" + ");
    if (inputText === "ask") {
      await emit(
        { type: "toolCall", id: "call", name: "deploy", arguments: "{}" },
        { type: "toolProgress", callId: "call", message: "Planning", progress: 1, total: 2 },
      );
      const result = await requestInput("call", { prompt: "<u>Where</u>? \x1b[2J", schema: formSchema });
      await emit(
        { type: "toolResult", callId: "call", outcome: ToolOutcome.OK, output: "Done" },
        { type: "stepStarted" },
        { type: "text", text: `Result: ${JSON.stringify(result.value ?? result.type)}` },
      );
    } else if (inputText === "cite") {
      await emit(
        { type: "data", name: "weather", id: "today", value: "unknown" },
        { type: "stepStarted" },
        { type: "text", text: "Sunny" },
        { type: "source", id: "1", url: "https://example.test/a", title: "Forecast" },
        { type: "file", file: { name: "map.txt", mediaType: "text/plain", data: Buffer.from("Map") } },
        { type: "data", name: "weather", id: "today", value: "sunny" },
      );
    } else await emit({ type: "text", text: `${options.model} read ${inputText}` });
  },
};
