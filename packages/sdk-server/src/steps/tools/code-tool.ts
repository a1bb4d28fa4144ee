import { ToolOutcome } from "@midturn/protocol";
import type { Tool } from "ai";
import { stringifyJson } from "../normalization/json.js";
import { createClientCall, formatJsonOutput } from "./client-tool.js";
import { importAi } from "./peers.js";
import type { RegisteredTool, ToolOutput, ToolProgress } from "./tool.js";
import type { ToolContentFile } from "./tool-content.js";

type ModelOutput = Awaited<ReturnType<NonNullable<Tool["toModelOutput"]>>>;
type ModelOutputPart = Extract<ModelOutput, { type: "content" }>["value"][number];

/**
 * Adapts an AI SDK tool. Its `execute` receives the tenant, session, turn, sender and idempotency key as `context`.
 * A client runs a tool that has no `execute`.
 */
export async function adaptCodeTool(name: string, tool: Tool): Promise<RegisteredTool> {
  const { execute, needsApproval = execute !== undefined, strict, providerOptions } = tool;
  const { asSchema } = await importAi();
  const schema = asSchema(tool.inputSchema);
  const clientSchema = !execute && tool.outputSchema ? await asSchema(tool.outputSchema).jsonSchema : {};
  const description = typeof tool.description === "string" ? tool.description : undefined;

  return {
    definition: {
      type: "function",
      name,
      description,
      inputSchema: await schema.jsonSchema,
      strict,
      providerOptions,
    },
    async prepare(rawInput, toolCallId, { tenant, sessionId, turnId, sender, signal }) {
      async function parseInput(): Promise<unknown> {
        const value = structuredClone(rawInput);
        const validation = (await schema.validate?.(value)) ?? { success: true, value };
        if (!validation.success) throw new Error(`The arguments are invalid: ${validation.error.message}`);
        return validation.value;
      }
      const input = await parseInput();
      const context = { tenant, sessionId, turnId, sender };
      const options = { toolCallId, messages: [], abortSignal: signal, context };
      // The policy receives its own copy, so that it cannot change the input that runs.
      const policy =
        typeof needsApproval === "function"
          ? await needsApproval(await parseInput(), options)
          : needsApproval;
      const formatOutput = (output: unknown) => formatToolOutput(tool, { toolCallId, input, output });
      if (!execute) return { needsApproval: policy, ...createClientCall(clientSchema, formatOutput) };
      return {
        needsApproval: policy,
        async run({ idempotencyKey, reportProgress }) {
          const result = await execute(input, { ...options, context: { ...context, idempotencyKey } });
          return formatOutput(await resolveToolOutput(result, reportProgress));
        },
      };
    },
  };
}

/**
 * Returns an AI SDK tool's final output. For a tool that streams preliminary results, that is the last value, and
 * each value is passed to `reportProgress` as text.
 */
export async function resolveToolOutput(
  result: unknown,
  reportProgress: (progress: ToolProgress) => void,
): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let lastValue: unknown;
  for await (lastValue of result as AsyncIterable<unknown>)
    reportProgress({ message: typeof lastValue === "string" ? lastValue : stringifyJson(lastValue) });
  return lastValue;
}

/** Converts an AI SDK tool's output to the result that the model receives, using its `toModelOutput`. */
export async function formatToolOutput(
  tool: Tool,
  result: { toolCallId: string; input: unknown; output: unknown },
): Promise<ToolOutput> {
  const modelOutput = await tool.toModelOutput?.(result);
  const structuredOutput = typeof result.output === "string" ? undefined : result.output;
  if (modelOutput?.type === "content")
    return { outcome: ToolOutcome.OK, output: modelOutput.value.map(convertPart), structuredOutput };
  const { output } = formatJsonOutput(
    modelOutput && "value" in modelOutput ? modelOutput.value : result.output,
  );
  const outcome = modelOutput?.type.startsWith("error") ? ToolOutcome.ERROR : ToolOutcome.OK;
  return { outcome, output, structuredOutput };
}

function convertPart(part: ModelOutputPart): string | ToolContentFile {
  if (part.type === "text") return part.text;
  if ("url" in part) return { data: part.url };
  if (!("data" in part)) return `[The tool also returned a part of type ${part.type}, which is not shown.]`;
  const { data, mediaType } = part;
  const name = "filename" in part ? part.filename : undefined;
  if (typeof data === "string") return { data, mediaType, name };
  if (data.type === "text") return data.text;
  if (data.type === "url") return { data: data.url, mediaType, name };
  if (data.type !== "data")
    return `[The tool also returned a reference to a file (${mediaType}), which is not shown.]`;
  return { data: data.data instanceof ArrayBuffer ? new Uint8Array(data.data) : data.data, mediaType, name };
}
