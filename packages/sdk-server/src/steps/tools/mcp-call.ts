import { setTimeout as sleep } from "node:timers/promises";
import {
  type CallToolResult,
  type Client,
  type ElicitResult,
  isInputRequiredResult,
  ProtocolError,
  ProtocolErrorCode,
  SdkError,
  SdkErrorCode,
  type Tool,
} from "@modelcontextprotocol/client";
import { maxTimerMs } from "../../timers.js";
import { type ElicitationRouter, toElicitResult, toInputRequest } from "./mcp-elicitation.js";
import { type McpServerOptions, redactSecrets } from "./mcp-options.js";
import type { InputAnswer, RunningCall } from "./tool.js";

/** The limit on consecutive `input_required` results with no input requests, and the delay after each. */
const [maxEmptyRoundCount, emptyRoundDelayMs] = [10, 250];

/** An `input_required` result of revision 2026-07-28, with the answers so far. */
export interface InputRound {
  readonly inputRequests: Record<string, { readonly params?: unknown }>;
  readonly inputResponses: Record<string, ElicitResult>;
  readonly requestState?: string | undefined;
}

/** Sends one request on the server's current connection. */
type SendRequest = (
  send: (client: Client, router: ElicitationRouter) => Promise<CallToolResult>,
) => Promise<CallToolResult>;

/** One call of an MCP tool, with its progress and its elicitations. */
export class McpCall {
  constructor(
    private readonly tool: Tool,
    private readonly input: Record<string, unknown>,
    private readonly call: RunningCall,
    private readonly options: McpServerOptions,
  ) {}

  /** Sends `tools/call` until its result is complete. @param round - The stored round, after a restart. */
  async run(sendRequest: SendRequest, round?: InputRound): Promise<CallToolResult> {
    for (let emptyRoundCount = 0; emptyRoundCount < maxEmptyRoundCount;) {
      const retryFields = round && (await this.#answerRound(round));
      const result = await sendRequest((client, router) => this.#sendCall(client, router, retryFields));
      if (!isInputRequiredResult(result)) return result;
      const { inputRequests = {}, requestState } = result;
      round = { inputRequests, requestState, inputResponses: {} };
      emptyRoundCount = Object.keys(inputRequests).length > 0 ? 0 : emptyRoundCount + 1;
      if (emptyRoundCount > 0) await sleep(emptyRoundDelayMs, undefined, { signal: this.call.signal });
    }
    const message = `The MCP server returned input_required ${maxEmptyRoundCount} times without a question.`;
    throw new ProtocolError(ProtocolErrorCode.InvalidRequest, message);
  }

  async #answerRound(round: InputRound): Promise<object> {
    for (let key = findUnansweredKey(round); key !== undefined; key = findUnansweredKey(round))
      round = addAnswer(round, await this.#requestInput(round.inputRequests[key]?.params, round));
    const { inputResponses, requestState } = round;
    return { requestState, ...(Object.keys(inputResponses).length > 0 && { inputResponses }) };
  }

  #requestInput(params: unknown, continuation?: InputRound): Promise<InputAnswer> {
    const { prompt, schema } = toInputRequest(params);
    return this.call.requestInput({ prompt: redactSecrets(prompt, this.options), schema, continuation });
  }

  async #sendCall(client: Client, router: ElicitationRouter, retryFields?: object): Promise<CallToolResult> {
    const { tool, call, options } = this;
    // The client's own timeout could not be suspended while a question is open.
    const timeoutController = new AbortController();
    let openQuestionCount = 0;
    const timer = setTimeout(() => {
      if (openQuestionCount === 0)
        timeoutController.abort(new SdkError(SdkErrorCode.RequestTimeout, "Request timed out"));
    }, options.timeoutMs ?? 600_000);

    const elicit = async (params: unknown) => {
      openQuestionCount++;
      try {
        return toElicitResult(await this.#requestInput(params));
      } finally {
        openQuestionCount--;
        timer.refresh();
      }
    };
    const _meta = { "midturn/idempotencyKey": call.idempotencyKey };
    const sendCall = () =>
      client.callTool(
        { name: tool.name, arguments: this.input, _meta, ...retryFields },
        {
          signal: AbortSignal.any([call.signal, timeoutController.signal]),
          timeout: maxTimerMs,
          // With the output schema, the client would discard a result that violates it.
          toolDefinition: { ...tool, outputSchema: undefined },
          allowInputRequired: true,
          onprogress({ message, progress, total }) {
            timer.refresh();
            call.reportProgress({ message: message && redactSecrets(message, options), progress, total });
          },
        },
      );
    const turnKey = JSON.stringify([call.tenant, call.sessionId, call.turnId]);
    return router.trackCall({ turnKey, elicit }, sendCall).finally(() => clearTimeout(timer));
  }
}

/** Returns `round` with `answer` as the response to its first unanswered request. */
export function addAnswer(round: InputRound, answer: InputAnswer): InputRound {
  const key = findUnansweredKey(round) ?? "";
  return { ...round, inputResponses: { ...round.inputResponses, [key]: toElicitResult(answer) } };
}

function findUnansweredKey({ inputRequests, inputResponses }: InputRound): string | undefined {
  return Object.keys(inputRequests).find((key) => !Object.hasOwn(inputResponses, key));
}
