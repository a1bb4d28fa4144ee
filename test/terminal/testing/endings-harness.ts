import { Receipt, ToolOutcome, textOf } from "@midturn/protocol";
import { HarnessError } from "@midturn/sdk-server";

/** A compaction summary that contains markup and a terminal control sequence. */
export const summary = "<u>Earlier</u> \x1b[31mwork";

/** A harness whose turn ends by the cause in its message: complete, length, content_filter, steps or overflow. */
export const endingsHarness = {
  capabilities: { receipt: Receipt.MODEL_REQUEST, features: ["reports_steps", "compaction"] },
  async run({ input: [message], emit }) {
    const endCause = textOf(message);
    if (endCause === "overflow") throw new HarnessError("context_overflow", "The request is too large.");
    if (endCause === "complete") {
      const value = { server: "notes", message: 'The MCP server "notes" is unavailable: \x1b[2J' };
      await emit(
        { type: "custom", name: "mcp_server_unavailable", value },
        { type: "contextCompacted", summary, usage: { inputTokens: 1000, outputTokens: 20 } },
      );
    }
    await emit({ type: "stepStarted" }, { type: "delivered", messageIds: [message.id] });
    const usage = { inputTokens: 200, outputTokens: 10, cachedInputTokens: 150, model: "test-model" };
    if (endCause === "steps") {
      const files = [{ name: "report.txt", mediaType: "text/plain", data: Buffer.from("Report") }];
      await emit(
        { type: "toolCall", id: "call", name: "search", arguments: "{}" },
        { type: "toolResult", callId: "call", outcome: ToolOutcome.OK, output: "Found", files },
        { type: "stepEnded", finishReason: "tool_calls" },
        { type: "outOfSteps" },
      );
    } else {
      const finishReason = endCause === "complete" ? "stop" : endCause;
      await emit({ type: "text", text: "Answer" }, { type: "stepEnded", finishReason, usage });
    }
  },
};
