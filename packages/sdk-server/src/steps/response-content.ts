import type {
  LanguageModelV4ReasoningPart,
  LanguageModelV4StreamPart,
  LanguageModelV4TextPart,
  SharedV4ProviderMetadata,
} from "@ai-sdk/provider";
import type { AssistantContent } from "./prompt-parts.js";
import { ensureUniqueCallIds, type ModelToolCall, toToolCallPart } from "./tool-call.js";

type TextBlock = LanguageModelV4TextPart | LanguageModelV4ReasoningPart;

/** Accumulates a response stream in the form that later requests need, with the provider's signatures and ids. */
export class ResponseContent {
  readonly toolCalls: ModelToolCall[] = [];
  readonly parts: AssistantContent = [];
  readonly #blocks = new Map<string, TextBlock>();
  readonly #unfinishedCalls = new Map<string, { toolName: string; input: string }>();

  /** The parts of a response that was cut. An unfinished block has no signature, and providers reject its id. */
  get partialParts(): AssistantContent {
    const finishedCount = this.parts.findLastIndex(({ type }) => type === "tool-call") + 1;
    return this.parts.map((part, index) =>
      index < finishedCount ? part : { ...part, providerOptions: undefined },
    );
  }

  /** Adds a stream part, and returns it. A tool call is returned with an id that is unique in the response. */
  add(part: LanguageModelV4StreamPart): LanguageModelV4StreamPart {
    switch (part.type) {
      case "text-start":
      case "text-end":
      case "text-delta":
        this.#appendToBlock("text", part);
        return part;
      case "reasoning-start":
      case "reasoning-end":
      case "reasoning-delta":
        this.#appendToBlock("reasoning", part);
        return part;
      case "tool-input-start":
        if (!part.providerExecuted)
          this.#unfinishedCalls.set(part.id, { toolName: part.toolName, input: "" });
        return part;
      case "tool-input-delta": {
        const call = this.#unfinishedCalls.get(part.id);
        if (call) call.input += part.delta;
        return part;
      }
      case "tool-call": {
        this.#unfinishedCalls.delete(part.toolCallId);
        // The host neither stores nor approves a call that the provider executes.
        if (part.providerExecuted) return part;
        const call = { id: part.toolCallId, name: part.toolName, arguments: part.input };
        this.toolCalls.push(call);
        ensureUniqueCallIds(this.toolCalls);
        this.parts.push({ ...toToolCallPart(call), providerOptions: part.providerMetadata });
        return { ...part, toolCallId: call.id };
      }
      default:
        return part;
    }
  }

  /** Adds the calls that began and never ended, which some providers omit from a truncated response. */
  addUnfinishedCalls(): void {
    for (const [toolCallId, call] of this.#unfinishedCalls)
      this.add({ type: "tool-call", toolCallId, ...call });
  }

  #appendToBlock(
    type: TextBlock["type"],
    part: { id: string; delta?: string; providerMetadata?: SharedV4ProviderMetadata },
  ): void {
    const key = `${type} ${part.id}`;
    let block = this.#blocks.get(key);
    if (!block) {
      block = { type, text: "" } as TextBlock;
      this.#blocks.set(key, block);
      this.parts.push(block);
    }
    block.text += part.delta ?? "";
    block.providerOptions = part.providerMetadata ?? block.providerOptions;
  }
}
