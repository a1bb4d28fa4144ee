import type { JSONSchema7 } from "@ai-sdk/provider";
import { ToolOutcome } from "@midturn/protocol";
import type { InputAnswer, PreparedCall, RegisteredTool, ToolOutput } from "./tool.js";

/** A tool that a client runs. Each call is an input request, and the answer is its result. */
export interface ClientToolOptions {
  /** Tells the model what the tool does. @defaultValue none */
  readonly description?: string | undefined;
  /** The JSON Schema of the arguments. @defaultValue no arguments */
  readonly inputSchema?: object | undefined;
  /** The JSON Schema that the client's result must satisfy. @defaultValue any JSON value */
  readonly outputSchema?: object | undefined;
}

/** Adapts a client's tool. It requires no approval, because the host runs nothing. */
export function adaptClientTool(name: string, options: ClientToolOptions): RegisteredTool {
  const { description, inputSchema = { type: "object", properties: {} }, outputSchema = {} } = options;
  return {
    definition: { type: "function", name, description, inputSchema: inputSchema as JSONSchema7 },
    prepare: async () => ({ needsApproval: false, ...createClientCall(outputSchema, formatJsonOutput) }),
  };
}

/** Returns the functions that request a call's result from the client, and convert it with `formatOutput`. */
export function createClientCall(
  schema: object,
  formatOutput: (value: unknown) => ToolOutput | Promise<ToolOutput>,
): Pick<PreparedCall, "run" | "resume"> {
  async function toToolOutput(answer: InputAnswer): Promise<ToolOutput> {
    if (answer.type === "answered") return formatOutput(answer.value);
    const output = `The client declined the call, or its tool failed${answer.note ? `: ${answer.note}` : "."}`;
    return { outcome: ToolOutcome.ERROR, output };
  }
  return {
    run: async (call) => toToolOutput(await call.requestInput({ schema, continuation: "client" })),
    resume: (_call, _continuation, answer) => toToolOutput(answer),
  };
}

/** Converts a tool's return value. A string is passed to the model unchanged, and any other value as JSON. */
export function formatJsonOutput(value: unknown): ToolOutput {
  return typeof value === "string"
    ? { outcome: ToolOutcome.OK, output: value }
    : { outcome: ToolOutcome.OK, output: JSON.stringify(value) ?? "null", structuredOutput: value };
}
