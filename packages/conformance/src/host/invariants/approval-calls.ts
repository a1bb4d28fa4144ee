import { isDeepStrictEqual } from "node:util";
import { parseJson } from "../../provider/formats/json.js";
import { scriptedTool } from "../../provider/index.js";
import { formatValue } from "../kit/describe.js";
import { createAssert, type Trace } from "./trace.js";

/** Checks that each approval request has the tool name and the arguments of the model's tool call. */
export function checkApprovalCalls({ log, exchanges }: Trace): void {
  const modelCalls = exchanges.flatMap(({ request, toolUses }) =>
    toolUses.map(({ call }) => ({ call, modelArguments: request.getToolCallArguments(call) })),
  );
  for (const { sequence, value } of log.getEvents("approvalRequested")) {
    const { id, name = "", arguments: approvalArguments = "" } = value.call ?? {};
    const reportedArguments =
      log.getEvents("toolCall").findLast((event) => event.sequence < sequence && event.value.id === id)?.value
        .arguments ?? "";
    // A harness may assign its own call ids, so an approval with other arguments may match no call.
    const modelCall =
      modelCalls.find(({ call }) => call.id === id || reportedArguments.includes(call.ticket)) ??
      modelCalls.find(({ call }) => approvalArguments.includes(call.ticket)) ??
      modelCalls.at(-1);
    if (!modelCall) continue;
    const { call, modelArguments } = modelCall;
    createAssert(() => `the name ${formatValue(name)} in the approval at #${sequence}`)(
      "TOOL-4",
      name.includes(scriptedTool.name) || !call.name.includes(scriptedTool.name),
      `an approval that names the model's tool: ${call.name}`,
    );
    createAssert(() => `the arguments ${approvalArguments || "(none)"} in the approval at #${sequence}`)(
      "TOOL-4",
      containsValue(approvalArguments, parseJson(modelArguments) ?? modelArguments),
      `an approval with the arguments of the model's call: ${modelArguments}`,
    );
  }
}

/** Whether `value` is or contains `expected`. A harness may wrap arguments, as in `{ server, arguments }`. */
function containsValue(value: unknown, expected: unknown): boolean {
  if (isDeepStrictEqual(value, expected)) return true;
  const container = typeof value === "string" ? parseJson(value) : value;
  if (typeof container !== "object" || container === null) return false;
  return (
    isDeepStrictEqual(container, expected) ||
    Object.values(container).some((field) => containsValue(field, expected))
  );
}
