import { type PromptResponse, RequestError } from "@agentclientprotocol/sdk";
import { FinishReason } from "@midturn/protocol";
import type { TokenUsage } from "@midturn/sdk-server";
import { toProviderError } from "@midturn/sdk-server";
import { z } from "zod";
import { getIncompleteReason, toHarnessError } from "../codex/failure.js";
import type { TurnError } from "../codex/protocol.js";
import type { AgentDialect } from "./dialects/dialect.js";
import { readUsage } from "./dialects/usage.js";

/** How a prompt ended: with the finish reason of its last response, or with an error. */
export type PromptResult = { readonly finishReason: string } | { readonly error: unknown };

const finishReasonsByStopReason: Record<string, string> = {
  end_turn: FinishReason.STOP,
  max_tokens: FinishReason.LENGTH,
  refusal: FinishReason.CONTENT_FILTER,
};

const quotaSchema = z.object({ model_usage: z.tuple([z.object({ model: z.string() })]) });

/** Returns the usage of all the prompt's requests together, if the agent reports it. */
export function getPromptUsage(response: PromptResponse & { usage?: unknown }): TokenUsage | undefined {
  const usage = readUsage(response.usage);
  const model = quotaSchema.safeParse(response._meta?.quota).data?.model_usage[0].model;
  return usage && { ...usage, model };
}

/** Interprets a response to `session/prompt`. `errorText` is a provider error that the agent wrote as a message. */
export function interpretResponse(
  { stopReason }: PromptResponse,
  errorText: string | undefined,
): PromptResult {
  if (stopReason === "cancelled")
    return { error: new Error("The ACP agent cancelled the prompt by itself.") };
  if (stopReason === "end_turn" && errorText !== undefined) return interpretErrorText(errorText);
  return { finishReason: finishReasonsByStopReason[stopReason] ?? stopReason };
}

/** Interprets a rejection of `session/prompt`. Only recognized provider errors are exposed to clients. */
export function interpretRejection(
  error: unknown,
  errorText: string | undefined,
  dialect: AgentDialect,
): PromptResult {
  if (!(error instanceof RequestError)) return { error };
  const details = dialect.getProviderError?.(error);
  if (details) return { error: toProviderError(details) };
  // These are set by claude-agent-acp and by codex-acp.
  const { errorKind, codexErrorInfo } = Object(error.data);
  if (errorKind === "max_output_tokens") return { finishReason: FinishReason.LENGTH };
  const message = errorText ?? error.message.replace(/^Internal error: /, "");
  if (errorText !== undefined || errorKind || codexErrorInfo)
    return interpretErrorText(message, codexErrorInfo);
  const providerError = toProviderError({ message });
  return { error: providerError.code === "context_overflow" ? providerError : error };
}

function interpretErrorText(
  message: string,
  codexErrorInfo: TurnError["codexErrorInfo"] = null,
): PromptResult {
  const finishReason = getIncompleteReason({ message, codexErrorInfo });
  if (finishReason) return { finishReason };
  if (codexErrorInfo) return { error: toHarnessError({ message, codexErrorInfo }) };
  const status = /(?:\berror: |\bstatus:? |\bHTTP |\()([45]\d\d)\b/i.exec(message)?.[1];
  return { error: toProviderError({ message, statusCode: Number(status) }) };
}
