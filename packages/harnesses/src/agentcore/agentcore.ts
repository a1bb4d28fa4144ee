import { randomUUID } from "node:crypto";
import {
  BedrockAgentCoreClient,
  type BedrockAgentCoreClientConfig,
  type HarnessTool,
  InvokeHarnessCommand,
  type InvokeHarnessRequest,
} from "@aws-sdk/client-bedrock-agentcore";
import { Receipt, Steering, SteerPlacement, StepOutcome } from "@midturn/protocol";
import { type Harness, type TurnContext, textMediaTypes } from "@midturn/sdk-server";
import {
  createToolRegistry,
  type McpServerOptions,
  normalizeToolSchema,
  runToolCalls,
  type TurnTools,
} from "@midturn/sdk-server/steps";
import type { ToolSet } from "ai";
import { toHarnessError } from "./errors.js";
import { buildMessages, getLatestRound, replaceCallIds } from "./messages.js";
import { reportStream, type StepMetadata } from "./stream.js";

/** Options for `createAgentCore`. */
export interface AgentCoreOptions {
  /** The harness to invoke, and its overrides. Its `tools` are sent together with the inline tools. */
  readonly request: Omit<InvokeHarnessRequest, "runtimeSessionId" | "messages">;
  /**
   * The region, credentials or endpoint.
   *
   * @defaultValue the AWS SDK's default configuration
   */
  readonly client?: BedrockAgentCoreClientConfig | undefined;
  /** AI SDK tools, offered as inline functions and run in this process. Each requires approval unless `needsApproval` is `false`. */
  readonly tools?: ToolSet | undefined;
  /** MCP servers whose tools are offered in the same way. */
  readonly mcpServers?: Readonly<Record<string, McpServerOptions>> | undefined;
  /**
   * Inserts a short assistant message between tool results and user text, for models that require it.
   *
   * @defaultValue false
   */
  readonly bridgeAfterTools?: boolean | undefined;
  /**
   * The maximum number of consecutive rounds of inline tools. The service's own limit resets with each round.
   *
   * @defaultValue 50
   */
  readonly maxSteps?: number | undefined;
}

/** The state that is saved between turns. */
interface ThreadState {
  readonly runtimeSessionId: string;
  /** The id of the latest round of inline calls whose results the service has accepted. */
  readonly answeredRound?: string | undefined;
  /** The id of the latest round that was sent, whether or not the service received it. */
  readonly sentRound?: string | undefined;
}

/**
 * Creates a harness on AWS's managed harness. A steer is sent with the invocation that follows an inline tool call.
 *
 * @example
 * ```ts
 * const harness = createAgentCore({ request: { harnessArn }, tools });
 * ```
 */
export function createAgentCore({
  request,
  bridgeAfterTools = false,
  maxSteps = 50,
  ...options
}: AgentCoreOptions): Harness {
  // An invocation is not idempotent: an automatic retry could send the same message to the model twice.
  const client = new BedrockAgentCoreClient({ ...options.client, maxAttempts: 1 });
  const toolRegistry = createToolRegistry(options.tools ?? {}, options.mcpServers ?? {});

  async function run(turn: TurnContext): Promise<void> {
    let thread: ThreadState = JSON.parse(turn.saved ?? "null") ?? { runtimeSessionId: randomUUID() };
    let pendingMessages = turn.input;
    const getPendingIds = () => pendingMessages.map(({ id }) => id);
    const createSavedReport = () => ({ type: "saved", state: JSON.stringify(thread) }) as const;
    let isSent = false;
    let stepMetadata: StepMetadata = {};
    async function endStep(outcome: StepOutcome): Promise<void> {
      const { finishReason, usage } = stepMetadata;
      stepMetadata = {};
      await turn.emit({ type: "stepEnded", outcome, finishReason, usage });
    }

    try {
      const tools = await toolRegistry.loadTools(turn);
      for (let stepCount = 1; ; stepCount++) {
        const round = await getLatestRound(turn);
        const unansweredRound = round?.id === thread.answeredRound ? undefined : round;
        const isResend = round?.id === thread.sentRound;
        const messages = await buildMessages(
          turn,
          unansweredRound && isResend ? replaceCallIds(unansweredRound) : unansweredRound,
          pendingMessages,
          bridgeAfterTools,
        );
        thread = { ...thread, sentRound: round?.id };
        await turn.emit(createSavedReport());
        turn.signal.throwIfAborted();

        isSent = true;
        const { stream } = await invokeHarness(turn, {
          runtimeSessionId: thread.runtimeSessionId,
          messages,
          tools: toHarnessTools(tools),
        });
        const { calls, isOutOfSteps } = await reportStream(turn, stream, stepMetadata, async () => {
          thread = { ...thread, answeredRound: round?.id };
          await turn.emit({ type: "delivered", messageIds: getPendingIds() }, createSavedReport());
        });
        if (calls.length === 0) {
          await endStep(StepOutcome.FINISHED);
          return isOutOfSteps ? await turn.emit({ type: "outOfSteps" }) : undefined;
        }

        await turn.emit(
          { type: "providerData", data: JSON.stringify(calls.map(({ id }) => id)) },
          { type: "usage", usage: stepMetadata.usage },
        );
        await runToolCalls(turn, tools, calls);
        await endStep(StepOutcome.FINISHED);
        if (stepCount >= maxSteps) return await turn.emit({ type: "outOfSteps" });
        isSent = false;
        pendingMessages = await turn.take();
      }
    } catch (error) {
      if (turn.signal.aborted && !isSent) await turn.emit({ type: "returned", messageIds: getPendingIds() });
      if (stepMetadata.usage) await endStep(StepOutcome.CUT);
      throw error;
    }
  }

  function invokeHarness(
    turn: TurnContext,
    fields: Pick<InvokeHarnessRequest, "runtimeSessionId" | "messages" | "tools">,
  ) {
    return client
      .send(new InvokeHarnessCommand({ ...request, ...fields }), { abortSignal: turn.signal })
      .catch((error) => {
        throw toHarnessError(error);
      });
  }

  // Sending any tools replaces those that the harness was created with.
  function toHarnessTools({ definitions }: TurnTools): HarnessTool[] | undefined {
    if (!definitions) return request.tools;
    const inlineTools = definitions.map(
      ({ name, description = name, inputSchema }): HarnessTool => ({
        type: "inline_function",
        name,
        config: {
          inlineFunction: {
            description,
            inputSchema: normalizeToolSchema(inputSchema) as Record<string, never>,
          },
        },
      }),
    );
    return [...(request.tools ?? []), ...inlineTools];
  }

  return {
    capabilities: {
      steering: Steering.EMULATED,
      steerPlacement: SteerPlacement.AFTER_TOOL_RESULTS,
      receipt: Receipt.MODEL_REQUEST,
      features: ["extends_turns", "approvals", "context_messages", "input_requests"],
      mediaTypes: textMediaTypes,
    },
    run,
    async close() {
      client.destroy();
      await toolRegistry.close();
    },
  };
}
